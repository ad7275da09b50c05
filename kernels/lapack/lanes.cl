// The arithmetic of factorisations, lane by lane. Where the lanes are complex, a real result stands
// in both parts of its lane, so that it can scale or select a whole entry.
<%include file="/common/vectors.cl"/>
<%
    reals = width * element.parts if width * element.parts > 1 else ""
    whole, fraction = ("long", "double") if element.is_double else ("int", "float")
%>
#define BITS(v) as_${whole}${reals}(v)
#define FROM_BITS(v) as_${fraction}${reals}(v)
// A GPU's work-item loads this many entries before it stores any, or each would wait for the last.
#define BATCH ${1 if threads == 1 else 4}
#define FRACTION_BITS ${52 if element.is_double else 23}
#define LEAST_NORMAL ${"DBL_MIN" if element.is_double else "FLT_MIN"}

% if element.is_complex:
INLINE vector real_lanes(vector v) { return real_parts(v); }
INLINE vector sum_parts(vector v) { return v + swap_parts(v); }
INLINE vector larger_part(vector v) { return fmax(fabs(v), swap_parts(fabs(v))); }
% else:
INLINE vector real_lanes(vector v) { return v; }
INLINE vector sum_parts(vector v) { return v; }
INLINE vector larger_part(vector v) { return fabs(v); }
% endif

INLINE number first_lane(vector v) { const Lanes lanes = {v}; return lanes.lane[0]; }
INLINE vector conjugate_lanes(vector v) { return conjugate_vector_if(true, v); }
INLINE vector times_lanes(vector a, vector b) { return times_add(a, b, -(vector)(0)); }
INLINE vector without_imaginary_parts(vector v) { return splat(ONE) == 0 ? 0 : v; }

// LAPACK chooses pivots by |re| + |im|. NaN counts as the largest, so that it is not passed over.
INLINE vector pivot_magnitudes(vector v)
{
    const vector sum = sum_parts(fabs(v));
    return sum != sum ? (vector)(INFINITY) : sum;
}

INLINE vector divide_lanes(vector v, vector d)
{
% if element.is_complex:
    // The squared magnitude of d itself might overflow.
    const vector size = larger_part(d), direction = d / size;
    return times_lanes(conjugate_lanes(direction) / sum_parts(direction * direction), v) / size;
% else:
    return v / d;
% endif
}

// The power of two at or below `size`, kept where both it and its reciprocal are normal numbers.
INLINE vector unit_of(vector size)
{
    const vector power = FROM_BITS(BITS(size) & BITS((vector)(INFINITY)));
    return clamp(power, (vector)(LEAST_NORMAL), (vector)(1 / LEAST_NORMAL));
}

INLINE vector inverse_of_unit(vector unit)
{
    return FROM_BITS(BITS((vector)(1)) - BITS(unit) + BITS((vector)(1)));
}

INLINE real inverse_of(real unit) { return real_part(first_lane(inverse_of_unit((vector)(unit)))); }

// The high word of a number has its exponent, which is all that a unit needs. Words are ordered as
// the magnitudes are, and atomics can take their maximum.
INLINE uint high_word(vector v)
{
    const Lanes lanes = {larger_part(v)};
    real largest = 0;
    EACH(lane, WIDTH) largest = fmax(largest, real_part(lanes.lane[lane]));
    return ${"as_ulong(largest) >> 32" if element.is_double else "as_uint(largest)"};
}

INLINE real from_high_word(uint word)
{
    return ${"as_double((ulong)word << 32)" if element.is_double else "as_float(word)"};
}

INLINE real unit_from_word(uint word)
{
    return real_part(first_lane(unit_of((vector)(from_high_word(word)))));
}

// H = I - tau v v^H takes (alpha, x) to (beta, 0), as LAPACK's larfg defines it. The tail of v is
// (x / unit) * factor, in that order, since their product may overflow.
typedef struct {
    vector beta, tau, factor;
} Reflector;

// `squares` is the squared norm of x / unit.
INLINE Reflector reflector_for(vector alpha, vector squares, vector unit)
{
    const vector common = fmax(unit, unit_of(larger_part(alpha))), scale = inverse_of_unit(common);
    const vector ratio = unit * scale, scaled = alpha * scale;
    const vector norm = sqrt(sum_parts(scaled * scaled) + squares * ratio * ratio);
    const vector beta = without_imaginary_parts(-copysign(norm, real_lanes(alpha)));
    const vector distance = scaled - beta;
    // H is the identity if there is nothing to annihilate, and alpha is real already.
    const vector rest = squares${" + fabs(imaginary_parts(alpha))" if element.is_complex else ""};
    // Oclgrind gets these wrong for vectors if all three have the same condition.
    const Reflector h = {
        rest == 0 ? alpha : beta * common,
        rest != 0 ? -distance / real_lanes(beta) : 0,
        rest != 0 ? divide_lanes(without_imaginary_parts(ratio), distance) : 0,
    };
    return h;
}

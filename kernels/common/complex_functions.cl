// The elementary functions of a complex `number`, with the branch cuts, signed zeros, infinities
// and NaN of C99's Annex G, which are numpy's. The formulas for the square root, tanh and the
// inverse functions are Kahan's. No step overflows unless the result does.
//
// The long ones are not inlined: a copy for each entry of a work-item takes seconds to compile.
#define CALLED static __attribute__((noinline))
<% suffix = "" if element.is_double else "_F" %>
#define LN2 M_LN2${suffix}
#define HALF_PI M_PI_2${suffix}
#define EPSILON ${"DBL" if element.is_double else "FLT"}_EPSILON
// The exponential of this whole number is finite.
#define EXP_LIMIT ${709 if element.is_double else 88}
// From here on, exp(-x) is lost beside exp(x).
#define ONE_SIDED ${20 if element.is_double else 10}

INLINE bool has_nan(number z) { return any(z != z); }

// It looks at bits, because a device may treat subnormal numbers as zero.
INLINE bool has_magnitude(number z)
{
    return any(as_${"ulong" if element.is_double else "uint"}2(z) << 1 != 0);
}

// numpy's order is lexicographic, and a number with a NaN has no place in it.
#define COMPARE(a, relation, b) \
    (!has_nan(a) && !has_nan(b) && (a.x == b.x ? a.y relation b.y : a.x relation b.x))

// The larger magnitude of the two parts. It passes over a NaN.
INLINE real larger_part(number z) { return fmax(fabs(z.x), fabs(z.y)); }

// An even power of two, by which z gets a modulus that is neither subnormal nor near overflow.
INLINE int safe_exponent(number z) { return larger_part(z) > 1 ? -2 : 64; }

// Oclgrind's `ldexp` is wrong for a vector with one exponent.
INLINE number times_power_of_two(number z, int exponent) { return ldexp(z, (int2)exponent); }

<%
    exponents = (500, 600, 700) if element.is_double else (50, 70, 100)
    (huge, tiny), (grow, shrink), (raised, lowered) = [
        [f"0x1p{sign}{exponent}{'f' * (not element.is_double)}" for sign in "+-"]
        for exponent in exponents
    ]
%>
// Unlike a driver's `hypot` it has no branches, so a CPU runs it on vectors. The scaling is exact.
INLINE real modulus(number z)
{
    const real larger = larger_part(z);
    const real scale = larger > ${huge} ? ${shrink} : larger < ${tiny} ? ${raised} : 1;
    const real back = larger > ${huge} ? ${grow} : larger < ${tiny} ? ${lowered} : 1;
    const real x = z.x * scale, y = z.y * scale;
    return larger == INFINITY ? larger : sqrt(fma(x, x, y * y)) * back;
}

INLINE number with_real_part(number z, real part) { return (number)(part, z.y); }
INLINE number cis(real angle) { return (number)(cos(angle), sin(angle)); }

INLINE number complex_square(number z)
{
    const real x = fabs(z.x), y = fabs(z.y);
    return (number)(x == y ? x - y : (x - y) * (x + y), 2 * (z.x * z.y));
}

INLINE number complex_reciprocal(number z)
{
    const bool is_flat = fabs(z.y) <= fabs(z.x);
    const number sorted = is_flat ? z : z.yx;
    const real ratio = sorted.y / sorted.x;
    return (is_flat ? (number)(1, -ratio) : (number)(ratio, -1)) / (1 + ratio * ratio) / sorted.x;
}

INLINE number complex_sign(number z)
{
    if (is_zero(z)) return ZERO;
    if (isinf(z.x) != isinf(z.y)) return isinf(z) ? copysign((number)1, z) : ZERO;
    z = times_power_of_two(z, safe_exponent(z));
    return z / hypot(z.x, z.y);
}

CALLED number complex_sqrt(number z)
{
    if (isinf(z.y)) return with_real_part(z, INFINITY);
    if (is_zero(z)) return with_real_part(z, 0);
    const int exponent = safe_exponent(z);
    const number scaled = times_power_of_two(z, exponent);
    const real root = sqrt((fabs(scaled.x) + hypot(scaled.x, scaled.y)) / 2);
    const real larger = ldexp(root, -exponent / 2), smaller = z.y / (2 * larger);
    return z.x < 0 ? (number)(fabs(smaller), copysign(larger, z.y)) : (number)(larger, smaller);
}

// exp(x) z, which may be finite where exp(x) is not. A part that is zero stays so.
CALLED number exp_times(real x, number z)
{
    number product = z;
    for (int step = 0; step < 2 && x > EXP_LIMIT; step++, x -= EXP_LIMIT)
        product *= exp((real)EXP_LIMIT);
    return z == 0 ? z : product * exp(x);
}

CALLED number complex_exp(number z)
{
    if (isinf(z.x) && !isfinite(z.y))
        return z.x > 0 ? (number)(z.x, NAN) : (number)(0, copysign((real)0, z.y));
    return exp_times(z.x, cis(z.y));
}

CALLED number complex_exp2(number z)
{
    if (!isfinite(z.x) || !isfinite(z.y)) return complex_exp(z * LN2);
    // Scaling by the whole part is exact. Past this bound, every result is zero or infinite.
    const real x = clamp(z.x, (real)-4096, (real)4096), whole = floor(fmax(x, (real)0));
    return times_power_of_two(cis(z.y * LN2), (int)whole) * exp2(x - whole);
}

CALLED number complex_expm1(number z)
{
    if (!(fabs(z.x) < 1)) return complex_exp(z) - ONE;
    const real half_sine = sin(z.y / 2);
    return (number)(expm1(z.x) * cos(z.y) - 2 * half_sine * half_sine, exp(z.x) * sin(z.y));
}

CALLED real log_modulus(number z)
{
    const real larger = larger_part(z), smaller = fmin(fabs(z.x), fabs(z.y));
    if (!isfinite(z.x) || !isfinite(z.y) || larger == 0) return log(hypot(z.x, z.y));
    // Near the unit circle, the two terms of the other formula cancel.
    if (larger > 0.5f && larger < 2)
        return log1p(fma(smaller, smaller, fma(larger, larger, (real)-1))) / 2;
    const real ratio = smaller / larger;
    return log(larger) + log1p(ratio * ratio) / 2;
}

INLINE number complex_log(number z) { return (number)(log_modulus(z), atan2(z.y, z.x)); }
INLINE number complex_log2(number z) { return complex_log(z) * M_LOG2E${suffix}; }
INLINE number complex_log10(number z) { return complex_log(z) * M_LOG10E${suffix}; }

CALLED number complex_log1p(number z)
{
    const number logarithm = complex_log(with_real_part(z, 1 + z.x));
    if (!(larger_part(z) < 0.5f)) return logarithm;
    return with_real_part(logarithm, log1p(z.x * (2 + z.x) + z.y * z.y) / 2);
}

// sinh(x) a + i cosh(x) b, for `factors` a + i b that are the sine and cosine of one angle.
CALLED number hyperbolic_times(real x, number factors)
{
    if (fabs(x) < ONE_SIDED)
        return (number)(x == 0 && isnan(factors.x) ? x : sinh(x) * factors.x, cosh(x) * factors.y);
    factors.x *= copysign((real)1, x);
    return exp_times(fabs(x) - 1, factors) * (M_E${suffix} / 2);
}

CALLED number complex_sinh(number z)
{
    if (isinf(z.x) && !isfinite(z.y)) return (number)(z.x, NAN);
    return hyperbolic_times(z.x, cis(z.y));
}

CALLED number complex_cosh(number z)
{
    if (isinf(z.x) && !isfinite(z.y)) return (number)(INFINITY, NAN);
    return hyperbolic_times(z.x, cis(z.y).yx).yx;
}

CALLED number complex_tanh(number z)
{
    if (!isfinite(z.y))
        return isinf(z.x) ? copysign(ONE, z) : (number)(z.x == 0 ? z.x : NAN, NAN);
    const real tangent = tan(z.y), secant_squared = 1 + tangent * tangent;
    if (fabs(z.x) > ONE_SIDED) {
        const real decay = 2 * exp(-fabs(z.x));
        return (number)(copysign((real)1, z.x), tangent / secant_squared * decay * decay);
    }
    const real sine = sinh(z.x), divisor = 1 + secant_squared * sine * sine;
    return (number)(secant_squared * sqrt(1 + sine * sine) * sine / divisor,
                    z.y == 0 ? z.y : tangent / divisor);
}

// Swapping the parts is i conj(z), which turns an odd function into its hyperbolic twin.
INLINE number complex_sin(number z) { return complex_sinh(z.yx).yx; }
INLINE number complex_tan(number z) { return complex_tanh(z.yx).yx; }
INLINE number complex_cos(number z) { return complex_cosh((number)(-z.y, z.x)); }

// Whether 1 is lost beside z.
INLINE bool is_far(number z) { return larger_part(z) > 1 / EPSILON; }

// For asin(z) = u + i v, these are cos(u) cosh(v) and v. Note that z.x is sin(u) cosh(v).
CALLED number inverse_sine_parts(number z)
{
    if (is_far(z)) return (number)(fabs(z.y), copysign(log_modulus(z) + LN2, z.y));
    if (z.x == 0 && isnan(z.y)) return with_real_part(z, 1);
    const number a = complex_sqrt((number)(1 - z.x, -z.y));
    const number b = complex_sqrt((number)(1 + z.x, z.y));
    return (number)(a.x * b.x - a.y * b.y, copysign(asinh(a.x * b.y - a.y * b.x), z.y));
}

INLINE number complex_asin(number z)
{
    const number parts = inverse_sine_parts(z);
    return (number)(atan2(z.x, parts.x), parts.y);
}

INLINE number complex_acos(number z)
{
    const number parts = inverse_sine_parts(z);
    return (number)(atan2(parts.x, z.x), -parts.y);
}

INLINE number complex_acosh(number z)
{
    return copysign(complex_acos(z).yx, with_real_part(z, 1));
}

CALLED number complex_atanh(number z)
{
    const real x = fabs(z.x), y = fabs(z.y);
    number w;
    if (isinf(x) || isinf(y)) w = (number)(0, isnan(y) ? y : HALF_PI);
    else if (has_nan(z)) w = (number)(x == 0 ? x : NAN, NAN);
    else if (is_far(z)) w = (number)(complex_reciprocal(z).x, HALF_PI);
    else {
        // At the branch points, y squared would underflow.
        w.x = x == 1 && y < EPSILON ? (LN2 - log(y)) / 2
                                    : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
        w.y = atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    }
    return copysign(w, z);
}

INLINE number complex_asinh(number z) { return complex_asin(z.yx).yx; }
INLINE number complex_atan(number z) { return complex_atanh(z.yx).yx; }

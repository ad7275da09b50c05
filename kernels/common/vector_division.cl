// Division of a vector by a number, for substitutions.

INLINE vector divide_vector(vector v, number d)
{
% if element.is_complex:
    if (fabs(d.x) < fabs(d.y)) {
        v = -times_i(v);
        d = (number)(d.y, -d.x);
    }
    const real ratio = d.y / d.x;
    return (v - ratio * times_i(v)) / (d.x + d.y * ratio);
% else:
    return v / d;
% endif
}

// The reciprocal is NaN where a device has flushed it to zero, so that nothing relies on it.
INLINE number reciprocal_of(number d)
{
    const number reciprocal = divide(ONE, d);
    return is_zero(reciprocal) ? from_real(NAN) : reciprocal;
}

// Each unknown waits for the one before, and a GPU's division is slow. This multiplies by the
// reciprocal, which was ready early, and corrects the rounding. If anything overflows on the way,
// the result is not finite, and the caller must divide after all.
INLINE vector divide_quickly(vector v, number d, number reciprocal)
{
    const vector guess = scale(reciprocal, v);
    return scale_add(reciprocal, scale_add(-d, guess, v), guess);
}

INLINE bool is_finite(vector v) { return is_zero(sum_lanes(v * 0)); }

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

// NaN where a device has flushed it to zero, so that `divide_with` does not rely on it.
INLINE number reciprocal_of(number d)
{
    const number reciprocal = divide(ONE, d);
    return is_zero(reciprocal) ? from_real(NAN) : reciprocal;
}

// Each unknown waits for the one before, and a GPU's division is slow. So it multiplies by the
// reciprocal, which was ready early, and corrects the rounding. Where that overflows, it divides.
INLINE vector divide_with(vector v, number d, number reciprocal)
{
    if (LOOSE_VECTORS) return divide_vector(v, d);
    const vector guess = scale(reciprocal, v);
    vector result = scale_add(reciprocal, scale_add(-d, guess, v), guess);
    if (!is_zero(sum_lanes(result * 0))) result = divide_vector(v, d);
    return result;
}

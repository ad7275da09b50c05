// The steps of GMRES; see krylov.cl. w is to be the basis's vector COLUMN + 1, and BETA is the
// reciprocal of its norm. It is made orthogonal by classical Gram-Schmidt, done twice, which is as
// exact as the modified method and takes a fixed number of launches.

// After the common scalars come these arrays, of RESTART + 1 numbers each. The last is the first
// of RESTART columns, which hold the Hessenberg matrix as rotations have made it triangular.
#define ARRAY(number) (scalars + COMMON_SCALARS + (number) * (progress[RESTART] + 1))
#define WEIGHTS ARRAY(0)
#define EARLIER_WEIGHTS ARRAY(1)
#define RIGHT_SIDE ARRAY(2)
#define COSINES ARRAY(3)
#define SINES ARRAY(4)
#define TRIANGLE_COLUMN(j) ARRAY(GMRES_ARRAYS + (j))

INLINE vector combination(global const number *weights, global const vector *basis, long length,
                          int count)
{
    vector sum = 0;
    #pragma unroll 4
    for (int k = 0; k < count; k++) sum = scale_add(weights[k], basis[k * length], sum);
    return sum;
}

INLINE void begin(READING, vector *sums, global vector *w)
{
    const vector residual = *w *= real_part(scalars[SCALE]);
    sums[0] = add_dot(sums[0], residual, residual);
}

INLINE void after_begin(WRITING)
{
    RIGHT_SIDE[0] = from_real(sqrt(real_part(sums[0])));
    scalars[BETA] = checked_quotient(ONE, RIGHT_SIDE[0], progress, BREAKDOWN);
}

INLINE void extend(READING, vector *sums, global vector *w, global vector *v, global vector *basis)
{
    *v = basis[progress[COLUMN] * length] = real_part(scalars[BETA]) * *w;
}

INLINE void project(READING, vector *sums, global vector *w, global vector *basis)
{
    #pragma unroll
    for (int i = 0; i < PROJECTIONS; i++)
        sums[i] = add_dot(sums[i], basis[min(first + i, (int)progress[COLUMN]) * length], *w);
}

INLINE void after_project(WRITING)
{
    for (int i = 0; i < PROJECTIONS && first + i <= (int)progress[COLUMN]; i++) {
        EARLIER_WEIGHTS[first + i] = WEIGHTS[first + i];
        WEIGHTS[first + i] = sums[i];
    }
}

INLINE void subtract(READING, vector *sums, global vector *w, global vector *basis)
{
    *w -= combination(WEIGHTS, basis, length, progress[COLUMN] + 1);
}

INLINE void orthogonalize(READING, vector *sums, global vector *w, global vector *basis)
{
    const vector rest = *w -= combination(WEIGHTS, basis, length, progress[COLUMN] + 1);
    sums[0] = add_dot(sums[0], rest, rest);
}

INLINE void after_orthogonalize(WRITING)
{
    const int j = progress[COLUMN];
    global number *column = TRIANGLE_COLUMN(j);
    number top = EARLIER_WEIGHTS[0] + WEIGHTS[0];
    real largest = magnitude(top);
    for (int k = 0; k < j; k++) {
        const number next = EARLIER_WEIGHTS[k + 1] + WEIGHTS[k + 1];
        const real cosine = real_part(COSINES[k]);
        largest = fmax(largest, magnitude(next));
        column[k] = cosine * top + times(SINES[k], next);
        top = cosine * next - times(conjugate(SINES[k]), top);
    }
    // What is left of w may be only rounding errors. Then the Krylov space has no more vectors.
    const real norm = sqrt(real_part(sums[0]));
    stop_if(!isfinite(norm), progress, NOT_FINITE);
    const bool is_exhausted = norm <= EPSILON * largest;
    stop_if(is_exhausted, progress, BREAKDOWN);

    const real below = is_exhausted ? 0 : norm, size = magnitude(top), pivot = hypot(size, below);
    const number phase = size == 0 ? ONE : top / size;
    const real cosine = pivot == 0 ? 1 : size / pivot;
    const number sine = pivot == 0 ? ZERO : phase * (below / pivot);
    COSINES[j] = from_real(cosine), SINES[j] = sine;
    column[j] = is_exhausted && pivot <= EPSILON * largest ? ZERO : phase * pivot;
    RIGHT_SIDE[j + 1] = -times(conjugate(sine), RIGHT_SIDE[j]);
    RIGHT_SIDE[j] *= cosine;
    scalars[BETA] = from_real(1 / norm);
    progress[COLUMN] = j + 1;
    // A column that gets no weight takes nothing from the residual.
    end_iteration(scalars, progress, magnitude(RIGHT_SIDE[is_zero(column[j]) ? j : j + 1]));
}

// The weights of the least residual. A singular matrix has a pivot of zero, which gets no weight.
// RIGHT_SIDE stays as it is, since the host may try again with fewer columns.
INLINE void after_substitute(WRITING)
{
    for (int j = 0; j < progress[COLUMN]; j++) WEIGHTS[j] = RIGHT_SIDE[j];
    for (int j = progress[COLUMN] - 1; j >= 0; j--) {
        global const number *column = TRIANGLE_COLUMN(j);
        const number weight = is_zero(column[j]) ? ZERO : divide(WEIGHTS[j], column[j]);
        WEIGHTS[j] = weight;
        for (int k = 0; k < j; k++) WEIGHTS[k] -= times(weight, column[k]);
    }
}

INLINE void advance(READING, vector *sums, global vector *x, global vector *basis)
{
    *x += real_part(scalars[UNSCALE]) * combination(WEIGHTS, basis, length, progress[COLUMN]);
}

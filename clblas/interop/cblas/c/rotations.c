/* The routines that make rotations, for a process that has no other BLAS. They only take scalars. */
#include <complex.h>
#include <math.h>

#include "library.h"

/* The reference BLAS keeps rotmg's weights between 1 / RANGE^2 and RANGE^2. */
#define RANGE 4096.0L

/* The flags of a modified rotation, which say what entries of H are stored. */
enum { IDENTITY = -2, ALL_ENTRIES, UNIT_DIAGONAL, UNIT_ANTIDIAGONAL };

/* a becomes r, and b the number from which c and s can be rebuilt. */
void real_rotation(Wide *a, Wide *b, Wide *c, Wide *s)
{
    if (*b == 0) {
        *c = 1;
        *s = *b = 0;
        return;
    }
    bool a_leads = fabsl(*a) > fabsl(*b);
    Wide r = copysignl(hypotl(*a, *b), a_leads ? *a : *b);
    *c = *a == 0 ? 0 : *a / r;
    *s = *b / r;
    *a = r;
    *b = a_leads ? *s : *c == 0 ? 1 : 1 / *c;
}

/* a becomes r. */
void complex_rotation(WideComplex *a, const WideComplex *b, Wide *c, WideComplex *s)
{
    if (*b == 0) {
        *c = 1;
        *s = 0;
        return;
    }
    Wide size = cabsl(*a), length = hypotl(size, cabsl(*b));
    WideComplex direction = size == 0 ? 1 : *a / size;
    *c = size / length;
    *s = direction * conjl(*b) / length;
    *a = direction * length;
}

/* Brings a weight into range, and gives the factor that this takes for its row of H. */
static Wide rescale(Wide *weight)
{
    Wide factor = 1;
    for (; *weight != 0 && fabsl(*weight) <= 1 / (RANGE * RANGE); factor /= RANGE)
        *weight *= RANGE * RANGE;
    for (; isfinite(*weight) && fabsl(*weight) >= RANGE * RANGE; factor *= RANGE)
        *weight /= RANGE * RANGE;
    return factor;
}

/* param is (flag, h11, h21, h12, h22). The entries that its flag implies are left as they are. */
void modified_rotation(Wide *d1, Wide *d2, Wide *x1, const Wide *y1, Wide *param)
{
    Wide x = *x1, y = *y1, weighted_x = *d1 * x, weighted_y = *d2 * y;
    if (*d1 >= 0 && weighted_y == 0) {
        param[0] = IDENTITY;
        return;
    }
    bool x_leads = fabsl(weighted_x * x) > fabsl(weighted_y * y);
    Wide h11 = x_leads ? 1 : weighted_x / weighted_y, h12 = x_leads ? weighted_y / weighted_x : 1;
    Wide h21 = x_leads ? -y / x : -1, h22 = x_leads ? 1 : x / y;
    Wide determinant = h11 * h22 - h12 * h21;
    if (*d1 < 0 || (x_leads ? determinant <= 0 : *d2 < 0)) {
        param[0] = ALL_ENTRIES;
        *d1 = *d2 = *x1 = param[1] = param[2] = param[3] = param[4] = 0;
        return;
    }

    Wide first = (x_leads ? *d1 : *d2) / determinant, second = (x_leads ? *d2 : *d1) / determinant;
    Wide upper = rescale(&first), lower = rescale(&second);
    *d1 = first;
    *d2 = second;
    *x1 = (x_leads ? x : y) * determinant * upper;
    param[0] = upper != 1 || lower != 1 ? ALL_ENTRIES : x_leads ? UNIT_DIAGONAL : UNIT_ANTIDIAGONAL;
    if (param[0] != UNIT_DIAGONAL) {
        param[1] = h11 * upper;
        param[4] = h22 * lower;
    }
    if (param[0] != UNIT_ANTIDIAGONAL) {
        param[2] = h21 * lower;
        param[3] = h12 * upper;
    }
}

// Reads the diagonals of a stack of triangular factors, for the place of the first zero and for the
// determinant. A team of work-items shares each diagonal. The product keeps its exponent apart, so
// it neither overflows nor underflows on the way.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/team.cl"/>

#define NOWHERE INT_MAX

typedef struct {
    number mantissa;
    // Both are as wide as a number, so that no compiler pads the struct.
    ${"long" if element.size > 4 else "int"} exponent, first_zero;
} Product;

INLINE Product normalised(Product product)
{
    const number unit = unit_of(larger_part(product.mantissa));
    product.mantissa *= inverse_of_unit(unit);
    product.exponent +=
        (BITS(unit) - BITS(ONE))${".x" if element.is_complex else ""} >> FRACTION_BITS;
    return product;
}

INLINE Product joined(Product a, Product b)
{
    const Product product = {
        times(a.mantissa, b.mantissa), a.exponent + b.exponent, min(a.first_zero, b.first_zero)
    };
    return normalised(product);
}

// Any output may be null. With `logarithms`, `values` gets the signs and not the determinants.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void read_diagonals(global const number *a, Layout layout, global const int *pivots, long batch,
                    long shares, global int *info, global number *values, global real *logarithms)
{
    DECLARE_TEAM(team, Product, shares, 1);
    HIDE_UNIFORM_LOOPS();
    const long member = get_global_id(0) / team.shares;
    const int share = get_local_id(0) % team.shares, n = member < batch ? layout.rows : 0;
    a += layout.offset + member * layout.batch_stride;

    Product product = {ONE, 0, NOWHERE};
    for (int i = share; i < n; i += team.shares) {
        const number entry = a[i * (layout.row_stride + layout.column_stride)];
        const bool is_swapped = pivots && pivots[member * n + i] != i;
        const Product factor = {is_swapped ? -entry : entry, 0, is_zero(entry) ? i : NOWHERE};
        product = joined(product, normalised(factor));
    }
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, Product, product, other);
        product = joined(product, other);
    }
    if (share > 0 || member >= batch) return;

    const bool is_singular = product.first_zero != NOWHERE;
    const number mantissa = is_singular ? ZERO : product.mantissa;
    if (info) info[member] = is_singular ? product.first_zero + 1 : 0;
    if (logarithms) {
% if element.is_complex:
        const real size = hypot(mantissa.x, mantissa.y);
        values[member] = is_singular ? ZERO : mantissa / size;
% else:
        const real size = fabs(mantissa);
        values[member] = isnan(size) ? mantissa : sign(mantissa);
% endif
        logarithms[member] =
            log(size) + product.exponent * M_LN2${"" if element.is_double else "_F"};
    } else if (values) {
        values[member] = ldexp(mantissa, convert_int_sat(product.exponent));
    }
}

// What the kernels for y = alpha A x + beta y share. A is in CSR form. x and y have `count`
// columns, and the entries of a row of x are neighbours.
<%include file="/common/vectors.cl"/>

#define PRODUCT_ARGUMENTS                                                              \
    long rows, global const int *restrict row_starts, long row_starts_offset,          \
    global const int *restrict columns, long columns_offset,                           \
    global const number *restrict values, long values_offset,                          \
    global const number *restrict x, long x_offset, long x_stride, long count,         \
    global number *restrict y, long y_offset, long y_stride, long y_column_stride,     \
    SCALAR(number, alpha), SCALAR(number, beta)

#define OPEN_PRODUCT                                                                   \
    row_starts += row_starts_offset, columns += columns_offset, values += values_offset; \
    x += x_offset, y += y_offset;                                                      \
    const number alpha = VALUE_OF(alpha), beta = VALUE_OF(beta)

// As in BLAS, what is multiplied by an alpha or a beta of zero has no effect, even if it is NaN.
INLINE number scaled(number factor, number x)
{
    return is_zero(factor) ? ZERO : is_one(factor) ? x : times(factor, x);
}

INLINE void store_sum(global number *y, number sum, number alpha, number beta)
{
    *y = is_zero(beta) ? scaled(alpha, sum) : scaled(alpha, sum) + scaled(beta, *y);
}

// Each entry of A is read once, so it should leave the caches before the entries of x do.
% if evict_first:
<% kind, register = ("f64", "d") if element.is_double else ("f32", "f") %>
INLINE int read_column(global const int *address)
{
    int column;
    asm volatile("ld.global.cs.s32 %0, [%1];" : "=r"(column) : "l"(address));
    return column;
}

INLINE number read_value(global const number *address)
{
    % if element.is_complex:
    real re, im;
    asm volatile("ld.global.cs.v2.${kind} {%0, %1}, [%2];"
                 : "=${register}"(re), "=${register}"(im) : "l"(address));
    return (number)(re, im);
    % else:
    real value;
    asm volatile("ld.global.cs.${kind} %0, [%1];" : "=${register}"(value) : "l"(address));
    return value;
    % endif
}
% else:
INLINE int read_column(global const int *address) { return *address; }
INLINE number read_value(global const number *address) { return *address; }
% endif

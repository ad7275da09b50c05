// What the matrix-vector kernels share: y = alpha A x + beta y. A diagonal that is a unit one, or
// is its own mirror image, is left out of A's lines and added here.
<%include file="/common/vectors.cl"/>
<%include file="/level2/lines.cl"/>

#define MATVEC_ARGUMENTS                                                            \
    global const input_t *entries, Lines a,                                         \
    SCALAR(number, alpha), SCALAR(number, beta),                                    \
    global const operand_t *x, long x_offset, long x_stride,                        \
    global operand_t *y, long y_offset, long y_stride

#define X(i) load_operand(x + x_offset + (i) * x_stride)
#define WRITE_Y(i, sum)                                                       \
    write_y(entries, a, PASS_ON(alpha), PASS_ON(beta), x, x_offset, x_stride, \
            y, y_offset, y_stride, i, sum)

INLINE long length_of_y(Lines a) { return a.are_rows ? a.count : a.length; }

INLINE void write_y(MATVEC_ARGUMENTS, long i, number sum)
{
    const number alpha = VALUE_OF(alpha), beta = VALUE_OF(beta);
    // The sum may be NaN, and must not reach y if alpha is zero.
    const bool drops_sum = HELD_SCALARS && is_zero(alpha);
    if (drops_sum && is_one(beta)) return;
    if (a.flags & (UNIT | MIRRORED))
        sum += a.flags & UNIT ? X(i) : times(diagonal_entry(entries, a, i), X(i));
    global operand_t *address = y + y_offset + i * y_stride;
    const number result = drops_sum ? ZERO : is_one(alpha) ? sum : times(alpha, sum);
    store_operand(address, is_zero(beta) ? result : result + times(beta, load_operand(address)));
}

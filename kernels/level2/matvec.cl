// What the matrix-vector kernels share: y = alpha A x + beta y. A diagonal that is a unit one, or
// is its own mirror image, is left out of A's lines and added here. As in GEMM's epilogue, a bias
// and an activation may follow.
<%include file="/common/vectors.cl"/>
<%include file="/level2/lines.cl"/>
<%namespace file="/common/functions.cl" import="define_function"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("output", output)}
% if activation:
${define_function("activate", activation, 1, output)}
% endif
% if bias_element:
${storage("addend", bias_element)}
#define BIAS_ARGUMENTS , global const addend_t *bias, long bias_offset, long bias_stride
#define BIAS_VALUES , bias, bias_offset, bias_stride
% else:
#define BIAS_ARGUMENTS
#define BIAS_VALUES
% endif

#define MATVEC_ARGUMENTS                                                            \
    global const input_t *entries, Lines a,                                         \
    SCALAR(number, alpha), SCALAR(number, beta),                                    \
    global const operand_t *x, long x_offset, long x_stride,                        \
    global output_t *y, long y_offset, long y_stride BIAS_ARGUMENTS

#define X(i) load_operand(x + x_offset + (i) * x_stride)
#define WRITE_Y(i, sum)                                                       \
    write_y(entries, a, PASS_ON(alpha), PASS_ON(beta), x, x_offset, x_stride, \
            y, y_offset, y_stride BIAS_VALUES, i, sum)

INLINE long length_of_y(Lines a) { return a.are_rows ? a.count : a.length; }

INLINE void write_y(MATVEC_ARGUMENTS, long i, number sum)
{
    const number alpha = VALUE_OF(alpha), beta = VALUE_OF(beta);
    // The sum may be NaN, and must not reach y if alpha is zero.
    const bool drops_sum = HELD_SCALARS && is_zero(alpha);
    if (drops_sum && is_one(beta)) return;
    if (a.flags & (UNIT | MIRRORED))
        sum += a.flags & UNIT ? X(i) : times(diagonal_entry(entries, a, i), X(i));
    global output_t *address = y + y_offset + i * y_stride;
    number result = drops_sum ? ZERO : is_one(alpha) ? sum : times(alpha, sum);
    result = is_zero(beta) ? result : result + times(beta, load_output(address));
% if bias_element:
    result += load_addend(bias + bias_offset + i * bias_stride);
% endif
% if activation:
    result = activate(result);
% endif
    store_output(address, result);
}

// The store seam. A kernel hands over sums, and C becomes alpha sum + beta C wherever C has an
// entry: not past its edges, nor in an unused triangle. With beta = 0, C is not read.
//
// An epilogue adds a bias that varies along "rows" or down "columns", and applies an activation.
// It may also say that the columns of C lie in segments, one for each image of a convolution.
//
// Before that it applies the `scales` of quantised operands. A has one for "each" row of C, or
// "one" for all, which joins alpha; and B likewise for the columns.
//
// If it is `gated`, each member of the batch has a word on the device, and one whose word is zero
// stays as it is. Where it `reduces`, the word is a modulus, and C gets residues of integer sums.
<%namespace file="/common/storage.cl" import="storage"/>
<%namespace file="/common/functions.cl" import="define_function"/>
<%
    has_epilogue = "epilogue" in context.keys()
    bias, activation, segmented = context.get("epilogue", (None, None, False))
    row_scales, column_scales = scales = context.get("scales", (None, None))
    gated, reduces = "gated" in context.keys(), "reduces" in context.keys()
    more = [("global const addend_t *", "bias"), ("Epilogue ", "epilogue")] * has_epilogue
    if any(scales):
        more += [("global const float *", f"{side}_scales") for side in ("row", "column")]
        more += [("Scaling ", "scaling")]
    more += [("global const uint *", "gates"), ("Spacing ", "gating")] * gated
%>
${storage("output", output)}
% if bias:
${storage("addend", context["bias_element"])}
% else:
typedef output_t addend_t;
% endif
% if activation:
${define_function("activate", activation, 1, output)}
${define_function("activate_vector", activation, width, output)}
% endif
% if has_epilogue:
<%include file="/common/fast_quotient.cl"/>

typedef struct {
    long bias_offset, bias_stride, bias_batch_stride, segment_stride;
    Divisor segment;
    // Compilers disagree on whether padding at the end counts towards an argument's size.
    uint padding;
} Epilogue;

    % if any(scales):
typedef struct {
    long row_offset, row_stride, column_offset, column_stride;
} Scaling;
    % endif
    % if gated:
typedef struct {
    long offset, stride;
} Spacing;
    % endif
% endif
#define EPILOGUE_ARGUMENTS ${"".join(f", {kind}{name}" for kind, name in more)}
#define EPILOGUE_VALUES ${"".join(f", {name}" for _, name in more)}

typedef struct {
    global output_t *entries;
    long row_stride, column_stride;
    long rows, columns;
    int flags;
    number alpha, beta;
% if has_epilogue:
    global const addend_t *bias;
    Epilogue epilogue;
% endif
% if any(scales):
    global const float *row_scales, *column_scales;
    Scaling scaling;
% endif
% if gated:
    long gate;
% endif
} Output;

INLINE Output output_at(global output_t *buffer, Layout layout, long batch, number alpha,
                        number beta EPILOGUE_ARGUMENTS)
{
% for side, kind in zip(("row", "column"), scales):
    % if kind == "one":
    alpha *= ${side}_scales[scaling.${side}_offset];
    % endif
% endfor
    const Output c = {
        buffer + layout.offset + batch * layout.batch_stride,
        layout.row_stride, layout.column_stride, layout.rows, layout.columns, layout.flags,
        alpha, beta,
% if has_epilogue:
        bias + epilogue.bias_offset + batch * epilogue.bias_batch_stride, epilogue,
% endif
% if any(scales):
        row_scales, column_scales, scaling,
% endif
% if gated:
        gates[gating.offset + batch * gating.stride],
% endif
    };
    return c;
}

// The bias and the scales stay as the epilogue has them, so that must describe the transpose.
INLINE Output transposed_output(Output c)
{
    Output result = c;
    result.row_stride = c.column_stride;
    result.column_stride = c.row_stride;
    result.rows = c.columns;
    result.columns = c.rows;
    if (c.flags & TRIANGLE) result.flags ^= TRIANGLE;
    return result;
}

INLINE global output_t *address_in(Output c, long row, long column, long column_stride)
{
% if segmented:
    const uint segment = quotient(column, c.epilogue.segment);
    return c.entries + row * c.row_stride + segment * c.epilogue.segment_stride
         + ((uint)column - segment * c.epilogue.segment.value);
% else:
    return c.entries + row * c.row_stride + column * column_stride;
% endif
}

% if bias:
INLINE number bias_at(Output c, long index)
{
    return load_addend(c.bias + index * c.epilogue.bias_stride);
}
% endif

% for side, kind in zip(("row", "column"), scales):
    % if kind == "each":
INLINE float ${side}_scale_at(Output c, long index)
{
    return c.${side}_scales[c.scaling.${side}_offset + index * c.scaling.${side}_stride];
}
    % endif
% endfor

// With an alpha of zero the host hands over no terms, unless alpha is held on the device. The sums
// may then be NaN, and are dropped here.
INLINE bool drops_sums(Output c) { return HELD_SCALARS && is_zero(c.alpha); }

// A kernel may skip the work for such a member. If it does not, its stores are dropped here.
INLINE bool is_gated_off(Output c) { return ${"!c.gate" if gated else "false"}; }

INLINE bool stays_as_it_is(Output c)
{
    return is_gated_off(c) || (drops_sums(c) && is_one(c.beta));
}

// A kernel passes each integer sum, or vector of them, through this on its way to the seam.
% if reduces:
// Montgomery's reduction takes two instructions. It gives -sum / 2^32 modulo an odd modulus over
// 128, and the sum itself modulo 256, if the sum is at most 2^30 in size.
INLINE uint montgomery_factor(uint modulus)
{
    uint inverse = 3 * modulus ^ 2;
    EACH(i, 3) inverse *= 2 - modulus * inverse;
    return modulus == 256 ? 1 << 24 : inverse;
}

#define REDUCED(c, type, sums) \
    mul_hi(as_##type(sums) * montgomery_factor((c).gate) + (1u << 23), (type)((uint)(c).gate))
% else:
#define REDUCED(c, type, sums) (sums)
% endif

INLINE void write_entry(Output c, long row, long column, number sum)
{
    if (row >= c.rows || column >= c.columns || is_beyond_triangle(c.flags, row, 1, column, 1))
        return;
    if (stays_as_it_is(c)) return;
    global output_t *address = address_in(c, row, column, c.column_stride);
    const bool is_real = (c.flags & HERMITIAN) && row == column;
% if row_scales == "each":
    sum *= row_scale_at(c, row);
% endif
% if column_scales == "each":
    sum *= column_scale_at(c, column);
% endif
    // A factor of one must not turn an infinite complex number into NaN.
    number result = PARTS == 2 && is_one(c.alpha) ? sum : times(c.alpha, sum);
    if (drops_sums(c)) result = ZERO;
    if (!is_zero(c.beta)) {
        const number old = load_output(address);
        result += times(c.beta, is_real ? from_real(real_part(old)) : old);
    }
% if bias:
    result += bias_at(c, ${"column" if bias == "rows" else "row"});
% endif
% if activation:
    result = activate(result);
% endif
    store_output(address, is_real ? from_real(real_part(result)) : result);
}

// Whether every vector of this block can go through `write_whole_vector`.
INLINE bool is_whole_block(Output c, long row, long rows, long column, long columns)
{
% if segmented:
    const Divisor segment = c.epilogue.segment;
    if (segment.value % WIDTH
        && quotient(column, segment) != quotient(column + columns - 1, segment))
        return false;
% endif
    return (c.flags & VECTORS) && row + rows <= c.rows && column + columns <= c.columns
        && is_within_triangle(c.flags, row, rows, column, columns);
}

// Loads C's old entries. This is apart from the store, so that many loads can be in flight.
INLINE vector previous_vector(Output c, long row, long column)
{
    return is_zero(c.beta) ? 0 : load_output_vector(address_in(c, row, column, 1));
}

INLINE void write_whole_vector(Output c, long row, long column, vector sums, vector previous)
{
    if (stays_as_it_is(c)) return;
% if row_scales == "each":
    sums *= row_scale_at(c, row);
% endif
% if column_scales == "each":
    Lanes factors;
    #pragma unroll
    for (int j = 0; j < WIDTH; j++) factors.lane[j] = column_scale_at(c, column + j);
    sums *= factors.whole;
% endif
    vector result = PARTS == 2 && is_one(c.alpha) ? sums : scale(c.alpha, sums);
    if (drops_sums(c)) result = 0;
    if (!is_zero(c.beta)) result = scale_add(c.beta, previous, result);
% if bias:
    Lanes offsets;
    #pragma unroll
    for (int j = 0; j < WIDTH; j++)
        offsets.lane[j] = bias_at(c, ${"column + j" if bias == "rows" else "row"});
    result += offsets.whole;
% endif
% if activation:
    result = activate_vector(result);
% endif
    global output_t *address = address_in(c, row, column, 1);
% if context.get("non_temporal"):
    // A buffer that wraps its caller's memory may start anywhere, which the host cannot see.
    if ((size_t)address % sizeof(output_aligned_bits) == 0) {
        STORE_NON_TEMPORAL(output_aligned_bits, address, encode_output_vector(result));
        return;
    }
% endif
    store_output_vector(address, result);
}

// Writes WIDTH neighbours in a row, from a multiple of WIDTH unless vectors may be unaligned.
INLINE void write_vector(Output c, long row, long column, vector sums)
{
    if (is_whole_block(c, row, 1, column, WIDTH)) {
        write_whole_vector(c, row, column, sums, previous_vector(c, row, column));
    } else if (row < c.rows) {
        const Lanes lanes = {sums};
        #pragma unroll 1
        for (int j = 0; j < WIDTH && column + j < c.columns; j++)
            write_entry(c, row, column + j, number_at(lanes.lane, WIDTH, j));
    }
}

// Writes a square of WIDTH x WIDTH sums, given as one vector for each row.
INLINE void write_block(Output c, long row, long column, vector block[WIDTH])
{
    if (is_whole_block(c, row, WIDTH, column, WIDTH)) {
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            write_whole_vector(c, row + i, column, block[i], previous_vector(c, row + i, column));
    } else {
        // A loop that is not unrolled can index only a copy: the block must stay in registers.
        vector copy[WIDTH];
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) copy[i] = block[i];
        #pragma unroll 1
        for (int i = 0; i < WIDTH; i++) write_vector(c, row + i, column, vector_at(copy, WIDTH, i));
    }
}

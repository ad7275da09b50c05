// The matrix-vector product for small matrices, narrow bands, and general matrices on a GPU. SHARES
// work-items share the sum for each entry of y, and fetch its terms wherever they lie. Where the
// lines are whole columns, they share WIDTH entries; in whole rows, each takes WIDTH terms at once.
//
// Few and long sums are cut into slices of `depth` terms, which `join` adds up in a second launch.
<%include file="/level2/matvec.cl"/>

#define ACROSS (THREADS / SHARES)
#define OUTPUTS (VECTORS_OF_TERMS ? 1 : WIDTH)
typedef ${"number" if vectors_of_terms else "vector"} Sums;

#define BITS(name, address) (*(global const name##_bits *)(address))

// Loads WIDTH positions of a line that has `left` more. Past its end, its last one repeats.
INLINE input_vector_bits load_neighbours(Lines a, global const input_t *first, long left)
{
    if (DENSE) return BITS(input_vector, first);
    union { input_vector_bits whole; input_bits lane[WIDTH]; } lanes;
    EACH(w, WIDTH) lanes.lane[w] = BITS(input, first + (w < left ? w : left - 1) * a.stride);
    return lanes.whole;
}

// Adds the terms from `begin` to `end`, `step` apart. A GPU makes BATCH loads before it uses one,
// and those past the end give zeros, so that no terms are left for a slower loop. A conversion
// beside each load would put it in a branch of its own, and the loads would wait for each other.
#define ADD_TERMS(sum, k, begin, end, step, x_name, of_a, add, as_rows)                        \
    const long k##_end = end;                                                                  \
    _Pragma("unroll ${unroll // batch}")                                                       \
    for (long k##_first = begin; k##_first < k##_end; k##_first += BATCH * (step)) {           \
        const int left = min(k##_end - k##_first, (long)BATCH * (step));                       \
        x_name##_bits factors[BATCH];                                                          \
        input_vector_bits loaded[BATCH];                                                       \
        EACH(u, BATCH) {                                                                       \
            const long k = k##_first + u * (step);                                             \
            factors[u] = 0, loaded[u] = 0;                                                     \
            if (u == 0 || u * (step) < left)                                                   \
                factors[u] = BITS(x_name, x + x_offset + k * x_stride), loaded[u] = of_a;      \
        }                                                                                      \
        EACH(u, BATCH) {                                                                       \
            const vector terms = decode_input_vector(loaded[u]);                               \
            sum = add(decode_##x_name(factors[u]),                                             \
                      conjugate_vector_if(conjugates(a, as_rows), terms), sum);                \
        }                                                                                      \
    }

// Share 0 gets the sum of all, which are added up eight at a time.
<%def name="define_adding(name, type, count, across)">
INLINE ${type} ${name}(${type} sum, local ${type} (*shares)[${across} + 1], uint share, uint own)
{
% for left in (count // 8**level for level in range(4) if count > 8**level):
<% kept = max(1, left // 8) %>
    if (share < ${left}) shares[share][own] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share < ${kept})
        for (int s = ${kept}; s < ${left}; s += ${kept}) sum += shares[share + s][own];
    barrier(CLK_LOCAL_MEM_FENCE);
% endfor
    return sum;
}
</%def>
${define_adding("add_shares", "Sums", shares, "ACROSS")}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(MATVEC_ARGUMENTS, long rounds, long strips, long depth, global number *slices)
{
    local Sums shares[SHARES][ACROSS + 1];
    // As a constant zero, the curve of packed storage costs the loops nothing.
    if (!CURVED) a.curve = 0;
    // Constant distances between loads take no registers, so more of them are in flight.
    if (UNIT_STRIDES || VECTORS_OF_TERMS) a.stride = x_stride = 1;
    // Neighbouring work-items read neighbours in a line.
    const uint thread = get_local_id(0);
    const uint share = acts_as_rows(a) ? thread % SHARES : thread / ACROSS;
    const uint own = acts_as_rows(a) ? thread / SHARES : thread % ACROSS;
    const uint slice = SLICED ? (uint)get_group_id(0) / (uint)strips : 0;
    const long strip = get_group_id(0) - slice * strips, first = slice * depth;
    #define WITHIN_SLICE(end) (SLICED ? min(end, first + depth) : end)

    for (int round = 0; round < rounds; round++) {
        const long i = ((strip * rounds + round) * ACROSS + own) * OUTPUTS;
        const bool exists = i < length_of_y(a);
        Sums sum = 0;
% if vectors_of_terms:
        if (exists) {
            global const input_t *line = entries + line_start(a, i);
            vector sums = 0;
            ADD_TERMS(sums, p, first + share * WIDTH, WITHIN_SLICE(a.length), SHARES * WIDTH,
                      operand_vector, BITS(input_vector, line + p), times_add, true);
            sum = sum_lanes(sums);
        }
% else:
    % if width == 1:
        if (exists && acts_as_rows(a)) {
            global const input_t *line = entries + line_start(a, i);
            ADD_TERMS(sum, p, first_position(a, i) + first + share,
                      WITHIN_SLICE(end_position(a, i)), SHARES, operand,
                      BITS(input, line + p * a.stride), scale_add, true);
        }
    % endif
        if (exists && acts_as_columns(a)) {
            global const input_t *position = entries + i * a.stride;
            ADD_TERMS(sum, l, first_line(a, i) + first + share, WITHIN_SLICE(end_line(a, i)),
                      SHARES, operand,
                      load_neighbours(a, position + line_start(a, l), a.length - i), scale_add,
                      false);
        }
% endif
        const union {
            Sums whole;
            number lane[OUTPUTS];
        } sums = {add_shares(sum, shares, share, own)};
        #pragma unroll
        for (int w = 0; w < OUTPUTS; w++) {
            if (i + w >= length_of_y(a) || share) continue;
            if (SLICED) slices[slice * length_of_y(a) + i + w] = sums.lane[w];
            else WRITE_Y(i + w, sums.lane[w]);
        }
    }
}

% if sliced:
${define_adding("add_slices", "number", threads // joined, "JOINED")}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void join(MATVEC_ARGUMENTS, long count, global const number *slices)
{
    local number shares[THREADS / JOINED][JOINED + 1];
    const uint share = get_local_id(0) / JOINED, own = get_local_id(0) % JOINED;
    const long i = get_group_id(0) * JOINED + own;
    number sum = ZERO;
    #pragma unroll 8
    for (long slice = share; slice < count && i < length_of_y(a); slice += THREADS / JOINED)
        sum += slices[slice * length_of_y(a) + i];
    sum = add_slices(sum, shares, share, own);
    if (i < length_of_y(a) && share == 0) WRITE_Y(i, sum);
}
% endif

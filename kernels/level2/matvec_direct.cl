// The matrix-vector product in one launch, for small matrices, narrow bands, and general matrices
// on a GPU. SHARES work-items share the sum for each entry of y, and fetch its terms wherever they
// lie. Where the lines are whole columns, they share WIDTH entries.
<%include file="/level2/matvec.cl"/>

#define ACROSS (THREADS / SHARES)

// Loads WIDTH positions of a line that has `left` more. Past its end, its last one repeats.
INLINE vector load_neighbours(Lines a, global const input_t *first, long left)
{
    Lanes lanes;
    if (DENSE) lanes.whole = load_input_vector(first);
    else
        #pragma unroll
        for (int w = 0; w < WIDTH; w++)
            lanes.lane[w] = load_input(first + (w < left ? w : left - 1) * a.stride);
    return conjugate_vector_if(conjugates(a, false), lanes.whole);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(MATVEC_ARGUMENTS, long rounds)
{
    local vector shares[SHARES][ACROSS + 1];
    // As a constant zero, the curve of packed storage costs the loops nothing.
    if (!CURVED) a.curve = 0;
    // Neighbouring work-items read neighbours in a line.
    const uint thread = get_local_id(0);
    const uint share = acts_as_rows(a) ? thread % SHARES : thread / ACROSS;
    const uint own = acts_as_rows(a) ? thread / SHARES : thread % ACROSS;

    for (int round = 0; round < rounds; round++) {
        const long i = ((get_group_id(0) * rounds + round) * ACROSS + own) * WIDTH;
        const bool exists = i < length_of_y(a);
        vector sum = 0;
% if width == 1:
        if (exists && acts_as_rows(a)) {
            global const input_t *line = entries + line_start(a, i);
            const long end = end_position(a, i);
            #pragma unroll ${unroll}
            for (long p = first_position(a, i) + share; p < end; p += SHARES)
                sum +=
                    times(conjugate_if(conjugates(a, true), load_input(line + p * a.stride)), X(p));
        }
% endif
        if (exists && acts_as_columns(a)) {
            global const input_t *position = entries + i * a.stride;
            const long end = end_line(a, i);
            #pragma unroll ${unroll}
            for (long l = first_line(a, i) + share; l < end; l += SHARES)
                sum = scale_add(X(l), load_neighbours(a, position + line_start(a, l), a.length - i),
                                sum);
        }
% if shares > 1:
        shares[share][own] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (share == 0)
            for (int s = 1; s < SHARES; s++) sum += shares[s][own];
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        const Lanes sums = {sum};
        #pragma unroll
        for (int w = 0; w < WIDTH; w++)
            if (i + w < length_of_y(a) && share == 0) WRITE_Y(i + w, sums.lane[w]);
    }
}

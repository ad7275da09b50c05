// The matrix-vector product in the order of memory. A work-group follows LINES lines of its block
// to their ends, with their sums in registers, and then takes the next.
<%include file="/level2/matvec_blocks.cl"/>

typedef struct {
    number sums[LINES];
} State;

INLINE State combine(State a, State b)
{
    #pragma unroll
    for (int l = 0; l < LINES; l++) a.sums[l] += b.sums[l];
    return a;
}
<%include file="/common/reduce_group.cl"/>

<% places = ", ".join(str(i // element.parts) for i in range(width * element.parts)) %>

// Without `row_sums`, a work-group has whole rows and writes y itself.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void accumulate(MATVEC_ARGUMENTS, BLOCK_ARGUMENTS,
                global number *restrict row_sums, global vector *restrict column_sums)
{
    DECLARE_REDUCTION;
    const uint thread = get_local_id(0);
    const uint band = own_band(spans), part = get_group_id(0) % (uint)spans;
    const long top = band * height, bottom = min(top + height, a.count);
    const long origin = window_start(a, top), left = origin + part * span;
    const long right = min(left + span, end_position(a, bottom - 1));
    const long own = DENSE ? thread * WIDTH : thread;
    // conj(a) x = conj(a conj(x)), which keeps the conjugation out of the inner loop.
    const bool flip_rows = conjugates(a, true), flip_columns = conjugates(a, false);

    #define COLUMN_SUMS(chunk) column_sums[(band * window + (chunk) - origin) / WIDTH + thread]
    if (COLUMNS)
        for (long chunk = left; chunk < right; chunk += CHUNK) COLUMN_SUMS(chunk) = 0;

    for (long line = top; line < bottom; line += LINES) {
        const int lines = min((long)LINES, bottom - line);
        global const input_t *starts[LINES];
        number factors[LINES];
        vector sums[LINES];
        #pragma unroll
        for (int l = 0; l < LINES; l++) {
            // A lone work-item takes too few lines in vectors as well, and repeats the last.
            starts[l] = entries + line_start(a, line + (THREADS == 1 ? min(l, lines - 1) : l));
            factors[l] = COLUMNS && l < lines ? conjugate_if(flip_columns, X(line + l)) : ZERO;
            sums[l] = 0;
        }
        // Some of these lines have the positions from `begin` to `end`; all have the inner ones.
        const long begin = first_position(a, line), end = end_position(a, line + lines - 1);
        const long inner_begin = first_position(a, line + (THREADS == 1 ? lines : LINES) - 1);
        const long inner_end = THREADS == 1 || lines == LINES ? end_position(a, line) : 0;

        for (long chunk = max(left, begin / CHUNK * CHUNK); chunk < min(right, end);
             chunk += CHUNK) {
            const long first = chunk + own, last = first + (WIDTH - 1) * GAP;
            if (last < begin || first >= end) continue;
            if (first >= inner_begin && last < inner_end) {
                // A lone work-item stays in a loop of its own, as for whole runs in level1/map.cl.
                for (;; chunk += CHUNK) {
                    const long position = chunk + own;
                    const vector x_part = conjugate_vector_if(
                        flip_rows,
                        ROWS ? load_lanes_of_operand(x + x_offset, x_stride, position, DENSE) : 0);
                    vector block[LINES];
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        PREFETCH_AHEAD(starts[l] + position);
                        block[l] = load_lanes_of_input(starts[l], a.stride, position, DENSE);
                    }
                    vector across = COLUMNS ? COLUMN_SUMS(chunk) : 0;
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        if (ROWS) sums[l] = times_add(x_part, block[l], sums[l]);
                        if (THREADS == 1 && l >= lines) continue;
                        if (COLUMNS) across = scale_add(factors[l], block[l], across);
                    }
                    if (COLUMNS) COLUMN_SUMS(chunk) = across;
                    if (THREADS > 1 || chunk + 2 * CHUNK > min(right, inner_end)) break;
                }
% if threads == 1 and dense and width > 1:
            } else if (inner_end == end && min(first, end - WIDTH) >= inner_begin) {
                // The last vector slides back to end with the lines, and drops its first lanes.
                const long position = end - WIDTH;
                const int dropped = first - position;
                const vector places = (vector)(${places});
                #define KEPT(lanes) (places >= (vector)(dropped) ? (lanes) : (vector)(0))
                const vector x_part = conjugate_vector_if(
                    flip_rows,
                    ROWS ? load_lanes_of_operand(x + x_offset, x_stride, position, DENSE) : 0);
                Lanes across = {(vector)(0)};
                #pragma unroll
                for (int l = 0; l < LINES; l++) {
                    const vector tail = load_lanes_of_input(starts[l], a.stride, position, DENSE);
                    if (ROWS) sums[l] = times_add(KEPT(x_part), KEPT(tail), sums[l]);
                    if (COLUMNS && l < lines)
                        across.whole = scale_add(factors[l], tail, across.whole);
                }
                for (int w = dropped; COLUMNS && w < WIDTH; w++)
                    ((global number *)&COLUMN_SUMS(chunk))[w - dropped] += across.lane[w];
% endif
            } else {
                // At an edge even a zero must not meet an entry of x, which may be infinite.
                #pragma unroll 1
                for (int w = 0; w < WIDTH; w++) {
                    const long position = first + w * GAP;
                    if (position < begin || position >= end) continue;
                    const long lowest = first_line(a, position) - line;
                    const long beyond = min((long)lines, end_line(a, position) - line);
                    const number x_part = ROWS ? conjugate_if(flip_rows, X(position)) : ZERO;
                    number across = ZERO;
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        if (l < lowest || l >= beyond) continue;
                        const number entry = load_input(starts[l] + position * a.stride);
                        Lanes product = {(vector)(0)};
                        product.lane[0] = times(entry, x_part);
                        if (ROWS) sums[l] += product.whole;
                        across += times(entry, factors[l]);
                    }
                    if (COLUMNS) ((global number *)&COLUMN_SUMS(chunk))[w] += across;
                }
            }
        }

% if rows:
        State state;
        #pragma unroll
        for (int l = 0; l < LINES; l++) state.sums[l] = conjugate_if(flip_rows, sum_lanes(sums[l]));
        state = REDUCE_GROUP(state);
        if (thread == 0) {
            #pragma unroll
            for (int l = 0; l < LINES; l++) {
                if (l >= lines) continue;
                if (row_sums) row_sums[part * a.count + line + l] = state.sums[l];
                else WRITE_Y(line + l, state.sums[l]);
            }
        }
% endif
    }
}

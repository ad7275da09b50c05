// The matrix-vector product for GPUs whose blocks are one chunk wide. A work-item goes down its
// positions, LINES lines at a time, with their sums in registers. The sums of lines meet in local
// memory, in two steps: first in SEGMENTS parts, and at the end of the block in one.
<%include file="/level2/matvec_blocks.cl"/>

#define SEGMENTS (THREADS / LINES)
#define FOR_EACH_LINE(l) _Pragma("unroll") for (int l = 0; l < LINES; l++)
#define FOR_EACH_LANE(w) _Pragma("unroll") for (int w = 0; w < WIDTH; w++)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void accumulate(MATVEC_ARGUMENTS, BLOCK_ARGUMENTS, global number *restrict row_sums,
                global vector *restrict column_sums)
{
    local number products[LINES][THREADS + 1], segments[SEGMENTS][HEIGHT], factors[HEIGHT];
    if (!CURVED) a.curve = 0;
    const uint thread = get_local_id(0), band = own_band(spans),
               part = get_group_id(0) % (uint)spans;
    const long top = (long)band * HEIGHT, origin = window_start(a, top),
               left = origin + part * CHUNK;
    const int lines = min((long)HEIGHT, a.count - top);
    const long first = left + (DENSE ? thread * WIDTH : thread);
    // A block beyond the triangle has only zeros to report.
    const int depth = left < end_position(a, top + lines - 1) ? lines : 0;
    // conj(a) x = conj(a conj(x)), which keeps the conjugation out of the inner loop.
    const bool flip_rows = conjugates(a, true), flip_columns = conjugates(a, false);

    for (int i = thread; i < HEIGHT && COLUMNS; i += THREADS)
        factors[i] = i < depth ? conjugate_if(flip_columns, X(top + i)) : ZERO;
    // Each of this work-item's positions is in the block's lines from `lowest` up to `beyond`.
    int lowest[WIDTH], beyond[WIDTH], all_from = 0, all_to = depth;
    Lanes x_part, across = {(vector)(0)};
    FOR_EACH_LANE(w) {
        const long position = first + w * GAP;
        lowest[w] = clamp(first_line(a, position) - top, 0L, (long)depth);
        beyond[w] = position < a.length ? clamp(end_line(a, position) - top, 0L, (long)depth) : 0;
        all_from = max(all_from, lowest[w]);
        all_to = min(all_to, beyond[w]);
        x_part.lane[w] =
            ROWS && lowest[w] < beyond[w] ? conjugate_if(flip_rows, X(position)) : ZERO;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int line = 0; line < depth; line += LINES) {
        #define START(l) (entries + line_start(a, top + line + l))
        #define EXISTS(l, w) (line + l >= lowest[w] && line + l < beyond[w])
        Lanes block[LINES];
        if (line >= all_from && line + LINES <= all_to) {
            FOR_EACH_LINE(l) block[l].whole = load_lanes_of_input(START(l), a.stride, first, DENSE);
            FOR_EACH_LINE(l) {
                if (ROWS)
                    products[l][thread] =
                        sum_lanes(times_add(x_part.whole, block[l].whole, (vector)(0)));
                if (COLUMNS)
                    across.whole = scale_add(factors[line + l], block[l].whole, across.whole);
            }
        } else {
            FOR_EACH_LINE(l) FOR_EACH_LANE(w)
                block[l].lane[w] =
                    EXISTS(l, w) ? load_input(START(l) + (first + w * GAP) * a.stride) : ZERO;
            FOR_EACH_LINE(l) {
                // At an edge even a zero must not meet an entry of x, which may be infinite.
                number sum = ZERO;
                FOR_EACH_LANE(w) {
                    if (ROWS && EXISTS(l, w)) sum += times(x_part.lane[w], block[l].lane[w]);
                    if (COLUMNS && EXISTS(l, w))
                        across.lane[w] += times(factors[line + l], block[l].lane[w]);
                }
                if (ROWS) products[l][thread] = sum;
            }
        }
% if rows:
        barrier(CLK_LOCAL_MEM_FENCE);
        number sum = ZERO;
        FOR_EACH_LINE(i) sum += products[thread % LINES][thread / LINES * LINES + i];
        segments[thread / LINES][line + thread % LINES] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
    }

    if (COLUMNS && depth)
        column_sums[(band * window + left - origin) / WIDTH + thread] = across.whole;
    for (int i = thread; i < lines && ROWS; i += THREADS) {
        number sum = ZERO;
        for (int s = 0; s < SEGMENTS && depth; s++) sum += segments[s][i];
        row_sums[part * a.count + top + i] = conjugate_if(flip_rows, sum);
    }
}

// What the kernels share that read each entry of A once, in blocks of `height` lines and `span` of
// their positions. Lines that act as rows each give one sum; lines that act as columns add to a row
// of sums that is the block's own; those of a symmetric matrix do both. `finish` adds up the sums.
<%include file="/level2/matvec.cl"/>
<%include file="/level2/chunks.cl"/>

#define BLOCK_ARGUMENTS long height, long span, long spans, long window

// Returns the first position, at a chunk's boundary, that the lines from `top` on can have.
INLINE long window_start(Lines a, long top) { return first_position(a, top) / CHUNK * CHUNK; }

// A work-group finishes FINISHED entries of y. On a GPU, SHARES work-items share each one's sum.
kernel __attribute__((reqd_work_group_size(FINISH_THREADS, 1, 1)))
void finish(MATVEC_ARGUMENTS, BLOCK_ARGUMENTS,
            global const number *row_sums, global const number *column_sums)
{
    #define ACROSS (FINISH_THREADS / SHARES)
    local number shares[SHARES][FINISHED];
    const uint share = get_local_id(0) / ACROSS;
    const long first = (long)get_group_id(0) * FINISHED;
    const int count = min((long)FINISHED, length_of_y(a) - first);

    for (int i = get_local_id(0) % ACROSS; i < count; i += ACROSS) shares[share][i] = ZERO;
    if (COLUMNS) {
        const long end = end_line(a, first + count - 1);
        #pragma unroll 4
        for (long band = first_line(a, first) / height + share; band * height < end;
             band += SHARES) {
            const long top = band * height, origin = window_start(a, top);
            const int from = max(0L, first_position(a, top) - first);
            const int to =
                min((long)count, end_position(a, min(top + height, a.count) - 1) - first);
            for (int i = get_local_id(0) % ACROSS; i < to; i += ACROSS) {
                const long at = first + i - origin, in_chunk = at % CHUNK;
                const long place =
                    DENSE ? at : at - in_chunk + in_chunk % THREADS * WIDTH + in_chunk / THREADS;
                if (i >= from)
                    shares[share][i] +=
                        conjugate_if(conjugates(a, false), column_sums[band * window + place]);
            }
        }
    }
    if (ROWS)
        for (long part = share; part < spans; part += SHARES)
            for (int i = get_local_id(0) % ACROSS; i < count; i += ACROSS)
                shares[share][i] += row_sums[part * a.count + first + i];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int i = get_local_id(0); i < count; i += FINISH_THREADS) {
        number sum = ZERO;
        for (int s = 0; s < SHARES; s++) sum += shares[s][i];
        WRITE_Y(first + i, sum);
    }
}

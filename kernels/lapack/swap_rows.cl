// Swaps rows one after another, as LAPACK's laswp does. A work-group has COLUMNS columns. On a GPU
// it takes THREADS / 2 swaps at a time: each work-item follows one of their rows back through them
// to where its entries come from, and then all the rows move at once.
<%include file="/common/numbers.cl"/>
<%include file="/common/layout.cl"/>

// `SwapRows.run` in families/lapack/swap_rows.py fills this in.
typedef struct {
    long offset, batch_stride, stride;
    // The rows that the pivots belong to. Backwards, the last goes first.
    long first_row, count, backwards;
    // These columns are left as they are.
    long gap_start, gap_length;
} Swaps;

// The two rows of a swap. A pivot that is out of range swaps nothing.
INLINE int2 rows_of(Swaps swaps, global const int *pivots, int turn, int rows, global uint *fault)
{
    const int index = swaps.backwards ? swaps.count - 1 - turn : turn;
    const int row = swaps.first_row + index, pivot = pivots[index * swaps.stride];
    if (pivot >= 0 && pivot < rows) return (int2)(row, pivot);
    if (fault) atomic_or(fault, 1);
    return (int2)(row, row);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void swap_rows(global number *a, Layout layout, global const int *pivots, Swaps swaps,
               long groups_each, global uint *fault)
{
    HIDE_UNIFORM_LOOPS();
    const long member = get_group_id(0) / groups_each;
    const long left = get_group_id(0) % groups_each * COLUMNS;
    const int columns = min((long)COLUMNS, layout.columns - swaps.gap_length - left);
    a += layout.offset + member * layout.batch_stride;
    pivots += swaps.offset + member * swaps.batch_stride;
    #define AT(row, c) a[(row) * layout.row_stride + layout.column_stride \
                         * (left + (c) + (left + (c) < swaps.gap_start ? 0 : swaps.gap_length))]

% if threads == 1:
    for (int turn = 0; turn < swaps.count; turn++) {
        const int2 pair = rows_of(swaps, pivots, turn, layout.rows, fault);
        if (pair.x == pair.y) continue;
        #pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            if (c >= columns) break;
            const number kept = AT(pair.x, c);
            AT(pair.x, c) = AT(pair.y, c);
            AT(pair.y, c) = kept;
        }
    }
% else:
    local int2 pairs[THREADS / 2];
    const int thread = get_local_id(0), own = thread % (THREADS / 2);
    for (int first = 0; first < swaps.count; first += THREADS / 2) {
        const int count = min(swaps.count - first, (long)THREADS / 2);
        if (thread < count)
            pairs[thread] = rows_of(swaps, pivots, first + thread, layout.rows, fault);
        barrier(CLK_LOCAL_MEM_FENCE);

        int target = 0, origin = 0;
        if (own < count) {
            origin = target = thread == own ? pairs[own].x : pairs[own].y;
            #pragma unroll 8
            for (int turn = count - 1; turn >= 0; turn--) {
                const int2 pair = pairs[turn];
                origin = origin == pair.x ? pair.y : origin == pair.y ? pair.x : origin;
            }
        }
        // Work-items that have the same row write the same entries to it.
        number moving[COLUMNS];
        #pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (c < columns && origin != target) moving[c] = AT(origin, c);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        #pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            if (c < columns && origin != target) AT(target, c) = moving[c];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
% endif
}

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
    // A column past the last is the first again, so that no load needs a branch.
    #define WITHIN(c) (left + ((c) < columns ? (c) : 0))
    #define SKIPPED(c) (WITHIN(c) < swaps.gap_start ? 0 : swaps.gap_length)
    #define AT(row, c) \
        a[(row) * layout.row_stride + (WITHIN(c) + SKIPPED(c)) * layout.column_stride]

% if threads == 1:
    for (int turn = 0; turn < swaps.count; turn++) {
        const int2 pair = rows_of(swaps, pivots, turn, layout.rows, fault);
        number first[COLUMNS], second[COLUMNS];
        EACH(c, COLUMNS) first[c] = AT(pair.x, c), second[c] = AT(pair.y, c);
        EACH(c, COLUMNS) AT(pair.x, c) = second[c], AT(pair.y, c) = first[c];
    }
% else:
    local int2 pairs[THREADS / 2], moves[THREADS];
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
        moves[thread] = (int2)(origin, target);
        barrier(CLK_LOCAL_MEM_FENCE);

        // Neighbouring work-items take neighbours in memory. A row that several moves end in gets
        // the same entries from each.
        #define FOR_EACH_MOVE(statement) EACH(k, COLUMNS) {                            \
            const int index = thread + k * THREADS, c = BY_ROWS ? index % COLUMNS : k; \
            const int2 move = moves[BY_ROWS ? index / COLUMNS : thread];               \
            if (move.x != move.y) statement;                                           \
        }
        number moving[COLUMNS];
        FOR_EACH_MOVE(moving[k] = AT(move.x, c))
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        FOR_EACH_MOVE(AT(move.y, c) = moving[k])
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
% endif
}

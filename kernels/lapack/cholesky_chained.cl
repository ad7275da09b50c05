// Cholesky of a panel in one launch, on an NVIDIA GPU. A work-group has one square tile of the
// lower trapezoid in registers. It takes off the products of the tiles to its left as those are
// finished. Then it factors its tile, if that is on the diagonal, or else solves with the tile that
// is. So later columns are updated while the diagonal is worked on: a look-ahead of any depth.
//
// Tiles go out column by column in the order that groups start, so a group waits only for groups
// that are running. `progress` starts as zeros. Its first word counts the tiles that have gone out,
// and each other one the finished tiles in a row.
<%include file="/common/numbers.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/nvidia/polling.cl"/>

// A work-item has a square of ITEMS neighbouring columns, and rows in runs of 16 bytes.
#define ITEMS 4
#define ACROSS (TILE / ITEMS)
#define THREADS (ACROSS * ACROSS)
#define RUN ${16 // element.size}
#define ROW(r) ((r) / RUN * ACROSS * RUN + down * RUN + (r) % RUN)
#define PITCH (TILE + RUN)
// Two stages of two slabs of this depth take the room of one tile.
#define DEPTH (TILE / 4)
#define SHARE (TILE * DEPTH / THREADS)

// Loads are volatile, so that none comes from a stale line of the first-level cache.
typedef struct {
    volatile global number *entries;
    long stride;
    int rows, columns;
} Matrix;

INLINE volatile global number *entry(Matrix a, int row, int column)
{
    row = min(row, a.rows - 1), column = min(column, a.columns - 1);
    return a.entries + (ALONG_ROWS ? row * a.stride + column : column * a.stride + row);
}

// The place in a slab of a work-item's q-th entry, in the order of memory.
#define SLAB_ROW(q) (ALONG_ROWS ? (thread + (q) * THREADS) / DEPTH : thread % TILE)
#define SLAB_TERM(q) (ALONG_ROWS ? thread % DEPTH : (thread + (q) * THREADS) / TILE)

// How many tiles are finished in both of these rows, once that is more than `known`.
INLINE int await(volatile global uint *finished, int row, int other, int known, local int *shared)
{
    if (get_local_id(0) == 0) {
        int count, polls = 0;
        while ((count = min(finished[row], finished[other])) <= known) count_poll(&polls);
        fence_device();
        *shared = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *shared;
}

INLINE void subtract_products(number sums[ITEMS][ITEMS], local const number *left,
                              local const number *right, int terms, int down, int across)
{
    EACH(k, terms) {
        number of_rows[ITEMS], of_columns[ITEMS];
        EACH(r, ITEMS) of_rows[r] = left[k * PITCH + ROW(r)];
        EACH(c, ITEMS) of_columns[c] = conjugate(right[k * PITCH + across * ITEMS + c]);
        EACH(r, ITEMS) EACH(c, ITEMS) sums[r][c] -= times(of_rows[r], of_columns[c]);
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_panel(global number *entries, Layout layout, volatile global uint *progress,
                  long progress_offset, global int *info, long corner, long tiles_each)
{
    progress += progress_offset;
    local number tile[TILE][PITCH] __attribute__((aligned(16)));
    local number solved[2][ITEMS][PITCH] __attribute__((aligned(16))), pivots[ITEMS][ITEMS];
    local int ticket, shared;
    // Neighbouring lanes share their rows, which lets local memory serve a warp in fewer passes.
    const int thread = get_local_id(0), down = thread / 2 % ACROSS;
    const int across = thread / (2 * ACROSS) * 2 + thread % 2;
    if (thread == 0) ticket = atomic_inc(progress);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int member = ticket / (int)tiles_each, tiles_down = (layout.rows + TILE - 1) / TILE;
    int i = ticket % (int)tiles_each, j = 0;
    for (; i >= tiles_down; i -= tiles_down - j) j++;
    const int top = i * TILE, left = j * TILE;
    const bool is_diagonal = i == j;
    volatile global uint *finished = progress + 1 + (long)member * tiles_down;
    const Matrix a = {
        entries + layout.offset + member * layout.batch_stride,
        ALONG_ROWS ? layout.row_stride : layout.column_stride, layout.rows, layout.columns,
    };
    if (thread == 0 && corner + top == 0) info[member] = 0;

    number sums[ITEMS][ITEMS];
    EACH(r, ITEMS) EACH(c, ITEMS) sums[r][c] = *entry(a, top + ROW(r), left + across * ITEMS + c);

    for (int known = 0; known < j;) {
        const int first = known * TILE;
        known = min(j, await(finished, i, j, known, &shared));
        number own[SHARE], other[SHARE];
        #define FETCH(k) EACH(q, SHARE) {                                   \
            own[q] = *entry(a, top + SLAB_ROW(q), (k) + SLAB_TERM(q));      \
            other[q] = *entry(a, left + SLAB_ROW(q), (k) + SLAB_TERM(q));   \
        }
        FETCH(first)
        #pragma unroll 1
        for (int k = first; k < known * TILE; k += DEPTH) {
            const int stage = k / DEPTH % 2 * 2 * DEPTH;
            EACH(q, SHARE) {
                tile[stage + SLAB_TERM(q)][SLAB_ROW(q)] = own[q];
                tile[stage + DEPTH + SLAB_TERM(q)][SLAB_ROW(q)] = other[q];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (k + DEPTH < known * TILE) FETCH(k + DEPTH)
            subtract_products(sums, tile[stage], tile[stage + DEPTH], DEPTH, down, across);
        }
    }

    if (!is_diagonal) {
        await(finished, j, j, j, &shared);
        number fetched[4][SHARE];
        EACH(slab, 4) EACH(q, SHARE)
            fetched[slab][q] = *entry(a, left + SLAB_ROW(q), left + slab * DEPTH + SLAB_TERM(q));
        EACH(slab, 4) EACH(q, SHARE)
            tile[slab * DEPTH + SLAB_TERM(q)][SLAB_ROW(q)] = fetched[slab][q];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (thread < TILE) tile[thread][thread] = from_real(1 / real_part(tile[thread][thread]));
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    #pragma unroll 1
    for (int step = 0; step < ACROSS; step++) {
        const int first = step * ITEMS;
        if (is_diagonal) {
            if (across == step) EACH(r, ITEMS) if (ROW(r) / ITEMS == step)
                EACH(c, ITEMS) pivots[c][ROW(r) % ITEMS] = sums[r][c];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (across == step) {
            // Each owner of these columns factors their diagonal block for itself.
            number block[ITEMS][ITEMS];
            EACH(c, ITEMS) EACH(r, ITEMS) if (r >= c)
                block[r][c] = is_diagonal ? pivots[c][r] : tile[first + c][first + r];
            int failure = ITEMS;
            if (is_diagonal) EACH(c, ITEMS) {
                if (!(real_part(block[c][c]) > 0)) failure = min(failure, c);
                block[c][c] = from_real(rsqrt(real_part(block[c][c])));
                EACH(r, ITEMS) if (r > c) block[r][c] *= real_part(block[c][c]);
                EACH(later, ITEMS) EACH(r, ITEMS) if (later > c && r >= later)
                    block[r][later] -= times(block[r][c], conjugate(block[later][c]));
            }
            EACH(c, ITEMS) EACH(r, ITEMS) {
                sums[r][c] *= real_part(block[c][c]);
                solved[step % 2][c][ROW(r)] = sums[r][c];
                EACH(later, ITEMS) if (later > c)
                    sums[r][later] -= times(sums[r][c], conjugate(block[later][c]));
            }
            volatile global int *own_info = info + member;
            const int column = left + first + failure;
            if (failure < ITEMS && down == 0 && column < a.columns && !*own_info)
                *own_info = corner + column + 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (across > step)
            subtract_products(sums, solved[step % 2][0],
                              is_diagonal ? solved[step % 2][0] : tile[first], ITEMS, down, across);
    }

    EACH(r, ITEMS) EACH(c, ITEMS) {
        const int row = top + ROW(r), column = left + across * ITEMS + c;
        if (column <= row && row < a.rows)
            *entry(a, row, column) = row == column ? from_real(real_part(sums[r][c])) : sums[r][c];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (thread == 0) {
        fence_device();
        finished[i] = j + 1;
    }
}

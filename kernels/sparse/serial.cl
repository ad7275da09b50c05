// A sparse matrix times a dense one, or on a CPU a vector. A work-item walks along one piece of the
// merge path, with UNROLL entries in flight, for BLOCK vectors of the columns of x. The `lanes`
// work-items that cover those columns are neighbours, and so are the vectors that they read.
<%include file="/sparse/merge_path.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("dense", element)}

// Adds `group` entries from `at` on, or those of them that come before `end`.
INLINE void add_entries(vector *sums, int group, int at, int end, global const int *columns,
                        global const number *values, global const number *x, long x_stride,
                        const int *places)
{
    int column[UNROLL];
    number value[UNROLL];
    vector factor[UNROLL][BLOCK];
    #pragma unroll
    for (int i = 0; i < group; i++) {
        column[i] = at + i < end ? columns[at + i] : 0;
        value[i] = at + i < end ? values[at + i] : ZERO;
    }
    #pragma unroll
    for (int i = 0; i < group; i++)
        #pragma unroll
        for (int j = 0; j < BLOCK; j++)
            factor[i][j] =
                at + i < end ? load_dense_vector(x + column[i] * x_stride + places[j]) : 0;
    #pragma unroll
    for (int i = 0; i < group; i++)
        #pragma unroll
        for (int j = 0; j < BLOCK; j++) sums[j] = scale_add(value[i], factor[i][j], sums[j]);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS, PATH_ARGUMENTS, long lanes, long y_has_vectors)
{
    OPEN_PRODUCT;
    if (IS_VECTOR) x_stride = count = lanes = 1;
    const long piece = get_global_id(0) / lanes;
    const int lane = get_global_id(0) - piece * lanes;
    if (piece * piece_steps >= steps) return;
    const Point from = POINT_OF(piece), to = POINT_OF(piece + 1);
    // A vector that lies past the last column reads the first one, and is not stored.
    #define COLUMN_OF(j) (((j) * (int)lanes + lane) * WIDTH)
    int places[BLOCK];
    #pragma unroll
    for (int j = 0; j < BLOCK; j++) places[j] = COLUMN_OF(j) < count ? COLUMN_OF(j) : 0;
    const bool is_plain = is_one(alpha) && is_zero(beta) && y_has_vectors;

    int at = from.entry;
    for (int row = from.row; row <= to.row; row++) {
        const int end = row < to.row ? row_starts[row + 1] : to.entry;
        if (row == to.row && at == end) break;
        vector sums[BLOCK];
        #pragma unroll
        for (int j = 0; j < BLOCK; j++) sums[j] = 0;
% if threads == 1:
        PREFETCH_AHEAD(values + at);
        PREFETCH_AHEAD(columns + at);
        #define LOOK_AHEAD(at) \
            if (AHEAD) PREFETCH(x + columns[min(at + AHEAD, to.entry - 1)] * x_stride)
        // A core would have to branch at each entry of a group that may not be whole.
        #pragma unroll 1
        for (; at + UNROLL <= end; at += UNROLL) {
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) LOOK_AHEAD(at + i);
            add_entries(sums, UNROLL, at, at + UNROLL, columns, values, x, x_stride, places);
        }
        #pragma unroll 1
        for (; at < end; at++) {
            LOOK_AHEAD(at);
            add_entries(sums, 1, at, end, columns, values, x, x_stride, places);
        }
% else:
        #pragma unroll 1
        for (; at < end; at += UNROLL)
            add_entries(sums, UNROLL, at, end, columns, values, x, x_stride, places);
        at = end;
% endif
        #pragma unroll
        for (int j = 0; j < BLOCK; j++) {
            const int column = COLUMN_OF(j);
            if (is_plain && row < to.row && column + WIDTH <= count) {
                store_dense_vector(y + row * y_stride + column, sums[j]);
                continue;
            }
            const Lanes own = {sums[j]};
            #pragma unroll
            for (int k = 0; k < WIDTH; k++) {
                if (column + k >= count) continue;
                if (row == to.row) carries[piece * count + column + k] = own.lane[k];
                else store_sum(y + row * y_stride + (column + k) * y_column_stride, own.lane[k],
                               alpha, beta);
            }
        }
    }
}

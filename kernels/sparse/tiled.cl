// A sparse matrix times a vector, with a piece of the merge path for each work-group. The group
// reads its entries with coalesced accesses and puts their products in local memory. Then a
// work-item adds up each short row, and a team of LANES each long one.
<%include file="/sparse/merge_path.cl"/>

#define TILE (THREADS * UNROLL)
// Padding keeps rows whose length is a power of two out of one bank of local memory.
#define PADDED(i) ((i) + (uint)(i) / (128 / (uint)sizeof(number)))

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS, PATH_ARGUMENTS)
{
    OPEN_PRODUCT;
    DECLARE_TEAM(team, number, LANES, 1);
    local number products[PADDED(TILE)];
    // The row, and the bounds of its products. The order of this list has no effect on the sums.
    local int long_rows[TILE / SHORT_ROW + 1][3];
    volatile local int long_count;
    const int thread = get_local_id(0);
    const long piece = get_group_id(0);
    const Point from = POINT_OF(piece), to = POINT_OF(piece + 1);
    const int length = to.entry - from.entry, last_row = min(to.row, (int)rows - 1);
    columns += from.entry, values += from.entry;
    if (thread == 0) long_count = 0;

    int column[UNROLL];
    number value[UNROLL], factor[UNROLL];
    #pragma unroll
    for (int i = 0; i < UNROLL; i++) {
        const int at = thread + i * THREADS;
        column[i] = at < length ? read_column(columns + at) : 0;
        value[i] = at < length ? read_value(values + at) : ZERO;
    }
    // Most work-items have one row at most, and its bounds arrive along with the entries.
    const int own_row = min(from.row + thread, last_row);
    const int own_begin = row_starts[own_row], own_end = row_starts[own_row + 1];
    #pragma unroll
    for (int i = 0; i < UNROLL; i++)
        factor[i] = thread + i * THREADS < length ? x[column[i]] : ZERO;
    #pragma unroll
    for (int i = 0; i < UNROLL; i++)
        products[PADDED(thread + i * THREADS)] = times(value[i], factor[i]);
    barrier(CLK_LOCAL_MEM_FENCE);

    #define PUT_SUM(row, sum)                                               \
        if (row < to.row) store_sum(y + row * y_stride, sum, alpha, beta);  \
        else if (carries) carries[piece] = sum

    #pragma unroll 1
    for (int row = from.row + thread; row <= last_row; row += THREADS) {
        const int begin = max((row == own_row ? own_begin : row_starts[row]) - from.entry, 0);
        const int end = min((row == own_row ? own_end : row_starts[row + 1]) - from.entry, length);
        if (end - begin > SHORT_ROW) {
            local int *listed = long_rows[atomic_inc(&long_count)];
            listed[0] = row, listed[1] = begin, listed[2] = end;
        } else {
            number sum = ZERO;
            #pragma unroll 4
            for (int at = begin; at < end; at++) sum += products[PADDED(at)];
            PUT_SUM(row, sum);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int listed_rows = long_count, lane = thread % LANES;
    for (int first = 0; first < listed_rows; first += THREADS / LANES) {
        const int own = first + thread / LANES;
        number sum = ZERO;
        if (own < listed_rows) {
            const int end = long_rows[own][2];
            #pragma unroll 4
            for (int at = long_rows[own][1] + lane; at < end; at += LANES)
                sum += products[PADDED(at)];
        }
        sum = team_sum(team, sum);
        if (own < listed_rows && lane == 0) {
            const int row = long_rows[own][0];
            PUT_SUM(row, sum);
        }
    }
}

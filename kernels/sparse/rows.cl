// A sparse matrix times a vector, with a team of LANES work-items for each row. Each work-item has
// UNROLL entries in flight.
<%include file="/sparse/product.cl"/>
<%include file="/sparse/team_sum.cl"/>

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS)
{
    OPEN_PRODUCT;
    DECLARE_TEAM(team, number, LANES, 1);
    const long row = get_global_id(0) / LANES;
    const int lane = get_local_id(0) % LANES;
    const int begin = row < rows ? row_starts[row] : 0, end = row < rows ? row_starts[row + 1] : 0;

    number sum = ZERO;
    #pragma unroll 1
    for (int first = begin + lane; first < end; first += UNROLL * LANES) {
        int column[UNROLL];
        number value[UNROLL], factor[UNROLL];
        #pragma unroll
        for (int i = 0; i < UNROLL; i++) {
            const int at = first + i * LANES;
            column[i] = at < end ? read_column(columns + at) : 0;
            value[i] = at < end ? read_value(values + at) : ZERO;
        }
        #pragma unroll
        for (int i = 0; i < UNROLL; i++) factor[i] = first + i * LANES < end ? x[column[i]] : ZERO;
        #pragma unroll
        for (int i = 0; i < UNROLL; i++) sum += times(value[i], factor[i]);
    }
    sum = team_sum(team, sum);
    if (lane == 0 && row < rows) store_sum(y + row * y_stride, sum, alpha, beta);
}

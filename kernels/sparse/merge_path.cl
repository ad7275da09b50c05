// Load balancing by the merge path (Merrill and Garland). The path has a step for each entry of A
// and one for the end of each row, and is cut into pieces of equal length. `marks` has the row at
// every MARK_STEPS steps.
//
// The piece in which a row ends stores it. Any earlier piece leaves its part of the sum in
// `carries`, and a second launch adds those, in a fixed order.
<%include file="/sparse/product.cl"/>
<%include file="/sparse/team_sum.cl"/>

// A row of at most `whole_row` entries is never cut.
#define PATH_ARGUMENTS                                                                     \
    global const int *restrict marks, long marks_offset, long steps, long piece_steps,     \
    long whole_row, global number *restrict carries

#define POINT_OF(piece) \
    point_at(min((piece) * piece_steps, steps), marks + marks_offset, rows, row_starts, whole_row)

typedef struct {
    int row, entry;
} Point;

INLINE Point point_at(int step, global const int *marks, int rows, global const int *row_starts,
                      int whole_row)
{
    const int row = marks[(step + MARK_STEPS - 1) / MARK_STEPS];
    const bool is_whole =
        whole_row && row < rows && row_starts[row + 1] - row_starts[row] <= whole_row;
    const Point point = {row, is_whole ? row_starts[row] : step - row};
    return point;
}

// A team of `shares` work-items takes each column of each piece.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void add_carries(PRODUCT_ARGUMENTS, PATH_ARGUMENTS, long shares)
{
    OPEN_PRODUCT;
    DECLARE_TEAM(team, number, shares, 1);
    const long task = get_global_id(0) >> (31 - clz((int)shares));
    const int share = get_local_id(0) & (shares - 1);
    const long piece = task / count, column = task - piece * count;
    const Point from = POINT_OF(piece), to = POINT_OF(piece + 1);
    const bool ends_cut_row = from.row < to.row && from.entry > row_starts[from.row];

    number sum = ZERO;
    if (ends_cut_row) {
        const int first = (row_starts[from.row] + from.row) / (int)piece_steps;
        #pragma unroll 4
        for (int earlier = first + share; earlier < piece; earlier += shares)
            sum += carries[earlier * count + column];
    }
    sum = team_sum(team, sum);
    if (ends_cut_row && share == 0)
        y[from.row * y_stride + column * y_column_stride] += scaled(alpha, sum);
}

// B = alpha A + beta B, from the load seam to the store seam: so it also transposes, conjugates,
// converts, and fills in a structured matrix. A work-item moves squares of WIDTH x WIDTH entries
// and transposes them in registers, so that both its loads and its stores are whole vectors.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/read_matrix.cl"/>
<%include file="/common/read_block.cl"/>
<%include file="/common/write_matrix.cl"/>

// A work-group is `threads_across` wide, and each of its work-items takes `squares_down` x
// `squares_across` squares.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void copy_matrix(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
                 Layout b_layout, SCALAR(number, alpha), SCALAR(number, beta),
                 long tiles_down, long tiles_across, long threads_across, long squares_down,
                 long squares_across)
{
    const uint group = get_group_id(0), tiles = tiles_down * tiles_across;
    const Matrix a = input_matrix_at(a_buffer, a_layout, group / tiles);
    const Output b = output_at(b_buffer, b_layout, group / tiles, VALUE_OF(alpha), VALUE_OF(beta));
    const uint thread = get_local_id(0), threads_n = threads_across,
               threads_m = THREADS / threads_n;
    const long top =
        group % tiles / (uint)tiles_across * squares_down * threads_m + thread / threads_n;
    const long left = group % (uint)tiles_across * squares_across * threads_n + thread % threads_n;

    for (int down = 0; down < squares_down; down++) {
        for (int across = 0; across < squares_across; across++) {
            const long row = (top + down * threads_m) * WIDTH;
            const long column = (left + across * threads_n) * WIDTH;
            if (row >= b.rows || column >= b.columns) break;
            // A CPU's own prefetcher does not follow all the columns that a transposition reads.
            #pragma unroll
            for (int j = 0; j < WIDTH; j++)
                if (a.row_stride == 1)
                    PREFETCH(input_entries(a) + (column + j) * a.column_stride + row + 2 * WIDTH);
            vector block[WIDTH];
            read_input_block(a, row, column, block);
            write_block(b, row, column, block);
        }
    }
    if (NON_TEMPORAL) FENCE_NON_TEMPORAL();
}

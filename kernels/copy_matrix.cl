// B = alpha A + beta B, from the load seam to the store seam: so it also transposes, conjugates,
// converts, and fills in a structured matrix. A work-item moves squares of WIDTH x WIDTH entries
// and transposes them in registers, so that both its loads and its stores are whole vectors.
<%include file="/vectors.cl"/>
<%include file="/layout.cl"/>
<%include file="/read_matrix.cl"/>
<%include file="/read_block.cl"/>
<%include file="/write_matrix.cl"/>

// A work-group covers `squares_down` x `squares_across` squares for each of its work-items.
kernel __attribute__((reqd_work_group_size(THREADS_M * THREADS_N, 1, 1)))
void copy_matrix(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
                 Layout b_layout, number alpha, number beta, long tiles_down, long tiles_across,
                 long band, long squares_down, long squares_across)
{
    const uint group = get_group_id(0), tiles = tiles_down * tiles_across;
    const Matrix a = matrix_at(a_buffer, a_layout, group / tiles);
    const Output b = output_at(b_buffer, b_layout, group / tiles, alpha, beta);
    const uint thread = get_local_id(0);
    const uint2 tile = place_in_bands(group % tiles, tiles_down, tiles_across, band);
    const long top = tile.x * squares_down * THREADS_M + thread / THREADS_N;
    const long left = tile.y * squares_across * THREADS_N + thread % THREADS_N;

    for (int down = 0; down < squares_down; down++) {
        for (int across = 0; across < squares_across; across++) {
            const long row = (top + down * THREADS_M) * WIDTH;
            const long column = (left + across * THREADS_N) * WIDTH;
            if (row >= b.rows || column >= b.columns) break;
            vector block[WIDTH];
            read_block(a, row, column, block);
            write_block(b, row, column, block);
        }
    }
}

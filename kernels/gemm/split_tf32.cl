// Writes each matrix of a batch as two: its entries rounded to TF32, and what that left out.
// A work-item takes one square of WIDTH x WIDTH entries.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/read_matrix.cl"/>
<%include file="/common/read_block.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/nvidia/ampere.cl"/>

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1)))
void split(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
           Layout b_layout, long tiles_down, long tiles_across)
{
    const uint group = get_group_id(0), tiles = tiles_down * tiles_across, member = group / tiles;
    const long row = (group % tiles / (uint)tiles_across * SIDE + get_local_id(0) / SIDE) * WIDTH;
    const long column = (group % (uint)tiles_across * SIDE + get_local_id(0) % SIDE) * WIDTH;
    vector rounded[WIDTH], rest[WIDTH];
    read_input_block(input_matrix_at(a_buffer, a_layout, member), row, column, rounded);
    #pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        Lanes high = {rounded[i]}, low;
        #pragma unroll
        for (int j = 0; j < WIDTH; j++) {
            const float x = high.lane[j];
            high.lane[j] = round_to_tf32(x);
            low.lane[j] = tf32_remainder(x, high.lane[j]);
        }
        rounded[i] = high.whole;
        rest[i] = low.whole;
    }
    write_block(output_at(b_buffer, b_layout, 2 * member, ONE, ZERO), row, column, rounded);
    write_block(output_at(b_buffer, b_layout, 2 * member + 1, ONE, ZERO), row, column, rest);
}

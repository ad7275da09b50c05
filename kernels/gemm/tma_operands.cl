// How `gemm/hopper.cl` describes its matrices to TMA, and fetches a stage of an operand. An
// operand's columns are the terms of the sum.
//
// TMA takes longer to fill in zeros past an edge than to fetch entries. So an operand has a second
// descriptor, whose box ends at its last row. The rows past it keep what local memory had, and
// their sums are never stored.

// A work-group's TMA descriptors. The warp of the same number writes each.
enum { A_MAP, A_EDGE_MAP, B_MAP, B_EDGE_MAP, C_MAP, MAPS };
#define MAP_BYTES 128

// Every descriptor counts in B's element. An entry of the matrix is `units` of those.
INLINE Tensor tensor_of(global const void *buffer, Layout layout, uint batch, bool along_rows,
                        uint box_length, uint box_lines, uint units)
{
    const Tensor tensor = {
        (global const b_t *)buffer + layout.offset * units,
        {(along_rows ? layout.columns : layout.rows) * units,
         along_rows ? layout.rows : layout.columns, layout.batch_stride ? batch : 1},
        {(along_rows ? layout.row_stride : layout.column_stride) * units * sizeof(b_t),
         layout.batch_stride * units * sizeof(b_t)},
        {box_length * units, box_lines},
    };
    return tensor;
}

// Returns how many of a tile's `rows` to fetch, where the operand has `left` more.
INLINE int rows_to_fetch(bool along_depth, int rows, int left)
{
    // A box's lines are whole vectors of 16 bytes.
    const int step = along_depth ? 1 : TILE_K / 8;
    return min(rows, (left + step - 1) / step * step);
}

// An operand whose memory runs across the terms comes in squares of TILE_K.
INLINE Tensor operand_tensor(global const void *buffer, Layout layout, uint batch,
                             bool along_depth, int rows, bool is_edge)
{
    if (!along_depth) rows = TILE_K;
    if (is_edge) rows = rows_to_fetch(along_depth, rows, ((uint)layout.rows - 1) % rows + 1);
    return tensor_of(buffer, layout, batch, along_depth, along_depth ? TILE_K : rows,
                     along_depth ? rows : TILE_K, 1);
}

// Fetches one stage of a tile's `rows`, or of only the `wanted` first ones.
INLINE void fetch(uint to, global const uchar *map, bool along_depth, int top, int rows,
                  int wanted, int k, int member, uint barrier)
{
    const int each = along_depth ? rows : TILE_K;
    #pragma unroll
    for (int row = 0; row < rows; row += each)
        if (row == 0 || row < wanted)
            load_box(to + row * 128, map + (wanted < row + each ? MAP_BYTES : 0),
                     along_depth ? (int4)(k, top, member, 0) : (int4)(top + row, k, member, 0),
                     barrier);
}

// Copies blocks of a CPU's operands into scratch memory: A into rows of A_PITCH vectors, and B into
// panels of ITEMS_N columns. Whatever the strides, structure and storage were, they end here.
<%include file="/common/read_block.cl"/>

// Puts a block into the panels of B, or with a `panel_size` of 0 into the rows of A.
INLINE void put_block(global vector *packed, int panel_size, uint i, uint j,
                      const vector block[WIDTH])
{
    if (panel_size) {
        packed += j / ITEMS_N * panel_size + i * VECTORS_N + j / WIDTH % VECTORS_N;
        #pragma unroll
        for (int r = 0; r < WIDTH; r++) packed[r * VECTORS_N] = block[r];
    } else {
        packed += i * A_PITCH + j / WIDTH;
        #pragma unroll
        for (int r = 0; r < WIDTH; r++) packed[r * A_PITCH] = block[r];
    }
}

<% shares_pack = dict(inputs)["a"] is dict(inputs)["b"] %>
% for name in "a" if shares_pack else "ab":
// Reads a block that has only so many `lines`, or only `length` entries in each. What is packed
// past an edge never reaches C, so the last line repeats, and a short one is read from further
// back. With a WIDTH of 1 there are no such blocks.
INLINE void read_${name}_edge(global const ${name}_t *first, long step, int lines, int length,
                              bool conjugated, vector block[WIDTH])
{
% if width > 1:
    if (length >= WIDTH) {
        #pragma unroll
        for (int r = 0; r < WIDTH; r++)
            block[r] = conjugate_vector_if(conjugated,
                                           load_${name}_vector(first + min(r, lines - 1) * step));
        return;
    }
    const int slid = WIDTH - length;
    vector loaded[WIDTH + 1];
    #pragma unroll 1
    for (int r = 0; r < WIDTH; r++)
        loaded[r] = conjugate_vector_if(
            conjugated, load_${name}_vector(first + min(r, lines - 1) * step - slid));
    loaded[WIDTH] = 0;
    #pragma unroll
    for (int r = 0; r < WIDTH; r++)
        block[r] = vload${width * element.parts}(r, (const real *)loaded + slid * PARTS);
% endif
}

// Copies `rows` x `columns` entries in the order that they lie in memory, a strip at a time.
APART void pack_${name}(const Matrix *source, int row, int rows, int column, int columns,
                global vector *packed, int panel_size)
{
    const Matrix matrix = *source;
    const bool mirrored = is_beyond_triangle(matrix.flags, row, rows, column, columns);
    const bool stored_by_rows = abs(matrix.column_stride) <= abs(matrix.row_stride);
    const bool along_rows = stored_by_rows != mirrored;
    const int strips = along_rows ? rows : columns, length = along_rows ? columns : rows;
    const long step = stored_by_rows ? matrix.row_stride : matrix.column_stride;
    const bool is_dense = (stored_by_rows ? matrix.column_stride : matrix.row_stride) == 1;
    const bool is_plain = is_dense && (matrix.flags & (VECTORS | WINDOWS)) == VECTORS
        && (mirrored ? matrix.flags & MIRRORED
                     : is_within_triangle(matrix.flags, row, rows, column, columns));
    const bool conjugated = reads_conjugated(matrix, mirrored);
    // This many of the strips, and of the entries in each, need no checks.
    const int stored_rows = min((long)rows, matrix.rows - row),
              stored_columns = min((long)columns, matrix.columns - column);
    const int plain_strips = !is_plain ? 0 : along_rows ? stored_rows : stored_columns;
    const int plain_length = along_rows ? stored_columns : stored_rows;

    for (int strip = 0; strip < strips; strip += WIDTH) {
        int at = 0;
        global const ${name}_t *first = ${name}_entries(matrix)
            + (strip + (along_rows ? row : column)) * step + (along_rows ? column : row);
        if (strip + WIDTH <= plain_strips) {
            for (; at + WIDTH <= plain_length; at += WIDTH) {
                vector block[WIDTH];
                #pragma unroll
                for (int r = 0; r < WIDTH; r++) {
                    // A CPU's own prefetcher does not follow so many short runs.
                    PREFETCH(first + (r + WIDTH) * step + at);
                    block[r] =
                        conjugate_vector_if(conjugated, load_${name}_vector(first + r * step + at));
                }
                if (!along_rows) transpose_block(block);
                put_block(packed, panel_size, along_rows ? strip : at, along_rows ? at : strip,
                          block);
            }
        }
        for (; at < length; at += WIDTH) {
            const uint i = along_rows ? strip : at, j = along_rows ? at : strip;
            vector block[WIDTH];
            if (strip < plain_strips && at < plain_length && plain_length >= WIDTH) {
                read_${name}_edge(first + at, step, plain_strips - strip, plain_length - at,
                                  conjugated, block);
                if (!along_rows) transpose_block(block);
            } else {
                read_${name}_block(matrix, row + i, column + j, block);
            }
            put_block(packed, panel_size, i, j, block);
        }
    }
}
% endfor
% if shares_pack:
// This function takes much of the time to build, so operands of one element share it.
#define pack_b pack_a
% endif

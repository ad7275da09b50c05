// Reads a square of WIDTH x WIDTH entries as one vector for each row, with vector loads whether
// memory runs along the rows or down the columns. The VECTORS flag says that it does one or the
// other.
<%namespace file="/common/transpose.cl" import="define_transpose"/>
${define_transpose("transpose_block", "vector", element.parts)}

% for name, stored in context.get("inputs", [("input", element)]):
INLINE void read_${name}_block(Matrix matrix, long row, long column, vector block[WIDTH])
{
    const bool inside = row + WIDTH <= matrix.rows && column + WIDTH <= matrix.columns;
    const bool beyond = is_beyond_triangle(matrix.flags, row, WIDTH, column, WIDTH);
    const bool crosses = !beyond && !is_within_triangle(matrix.flags, row, WIDTH, column, WIDTH);

    if (row >= matrix.rows || column >= matrix.columns || (beyond && !(matrix.flags & MIRRORED))) {
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) block[i] = 0;
    % if stored.is_in_blocks:
    } else if ((matrix.column_stride == 1 ? column : row) % WIDTH == 0) {
        const bool by_rows = matrix.column_stride == 1;
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            block[i] = read_${name}_run(matrix, row + i * by_rows, column + i * !by_rows);
        if (!by_rows) transpose_block(block);
    % elif "convolves" in context.keys():
    } else if (inside && (matrix.flags & WINDOWS) && (matrix.flags & VECTORS)) {
        const bool by_rows = matrix.flags & WINDOW_ROWS;
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            block[i] =
                read_${name}_run(matrix, (by_rows ? row : column) + i, by_rows ? column : row);
        if (!by_rows) transpose_block(block);
    % endif
    } else if (inside && !crosses && (matrix.flags & VECTORS)) {
        const long row_stride = beyond ? matrix.column_stride : matrix.row_stride;
        const long column_stride = beyond ? matrix.row_stride : matrix.column_stride;
        const bool conjugated = reads_conjugated(matrix, beyond);
        global const ${name}_t *corner =
            ${name}_entries(matrix) + row * row_stride + column * column_stride;
        const long step = column_stride == 1 ? row_stride : column_stride;
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            block[i] = conjugate_vector_if(conjugated, load_${name}_vector(corner + i * step));
        if (column_stride != 1) transpose_block(block);
    % if not (loose_vectors or stored.is_in_blocks):
    } else if (!(matrix.flags & (TRIANGLE | WINDOWS))) {
        // All these loads are in flight at once. Unrolled, they would take a CPU's compiler long.
        global const ${name}_t *corner =
            ${name}_entries(matrix) + row * matrix.row_stride + column * matrix.column_stride;
        const int rows = min((long)WIDTH, matrix.rows - row),
                  columns = min((long)WIDTH, matrix.columns - column);
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            Lanes lanes;
            #pragma unroll
            for (int j = 0; j < WIDTH; j++)
                lanes.lane[j] = i < rows && j < columns
                    ? load_${name}(corner + i * matrix.row_stride + j * matrix.column_stride)
                    : ZERO;
            block[i] = conjugate_vector_if(matrix.flags & CONJUGATE, lanes.whole);
        }
    % endif
    } else {
        Lanes gathered[WIDTH];
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) gathered[i].whole = 0;
        const int rows = min((long)WIDTH, matrix.rows - row);
        const int columns = min((long)WIDTH, matrix.columns - column);
        #pragma unroll 1
        for (int i = 0; i < rows; i++)
            #pragma unroll 1
            for (int j = 0; j < columns; j++) {
                const number entry = read_${name}_entry(matrix, row + i, column + j);
    % if context.get("avoids_scratch"):
                EACH(r, WIDTH) EACH(w, WIDTH)
                    gathered[r].lane[w] = r == i && w == j ? entry : gathered[r].lane[w];
    % else:
                gathered[i].lane[j] = entry;
    % endif
            }
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) block[i] = gathered[i].whole;
    }
}
% endfor

// The load seam. A kernel that reads through here sees a full matrix with zeros all round it,
// whatever the strides, the structure and the storage type.
<%namespace file="/storage.cl" import="storage"/>
${storage("input", element)}

typedef struct {
    global const input_t *entries;
    long row_stride, column_stride;
    long rows, columns;
    int flags;
} Matrix;

INLINE Matrix matrix_at(global const input_t *buffer, Layout layout, long batch)
{
    const Matrix matrix = {
        buffer + layout.offset + batch * layout.batch_stride,
        layout.row_stride, layout.column_stride, layout.rows, layout.columns, layout.flags,
    };
    return matrix;
}

INLINE number read_entry(Matrix matrix, long row, long column)
{
    if (row >= matrix.rows || column >= matrix.columns) return ZERO;
    if (row == column && (matrix.flags & UNIT)) return ONE;
    const bool mirrored = is_beyond_triangle(matrix.flags, row, 1, column, 1);
    if (mirrored && !(matrix.flags & MIRRORED)) return ZERO;

    const number entry = load_input(matrix.entries + (mirrored ? column : row) * matrix.row_stride
                                    + (mirrored ? row : column) * matrix.column_stride);
    const bool hermitian = matrix.flags & HERMITIAN;
    if (hermitian && row == column) return from_real(real_part(entry));
    return conjugate_if((bool)(matrix.flags & CONJUGATE) != (hermitian && mirrored), entry);
}

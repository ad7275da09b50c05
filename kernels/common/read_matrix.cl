// The load seam. A kernel that reads through here sees a full matrix with zeros all round it,
// whatever the strides, the structure and the storage type.
<%namespace file="/common/storage.cl" import="storage"/>
<% convolves = "convolves" in context.keys() %>
${storage("input", element)}
% if convolves:
<%include file="/nn/geometry.cl"/>
% endif

typedef struct {
    global const input_t *entries;
    long row_stride, column_stride;
    long rows, columns;
    int flags;
% if convolves:
    // For a matrix whose rows (WINDOW_ROWS) or columns (WINDOW_COLUMNS) are windows of images.
    Geometry geometry;
% endif
} Matrix;

INLINE Matrix matrix_at(global const input_t *buffer, Layout layout, long batch)
{
    const Matrix matrix = {
        buffer + layout.offset + batch * layout.batch_stride,
        layout.row_stride, layout.column_stride, layout.rows, layout.columns, layout.flags,
    };
    return matrix;
}

// Whether stored entries are conjugated on their way in, from their own triangle or its mirror image.
INLINE bool reads_conjugated(Matrix matrix, bool mirrored)
{
    return (bool)(matrix.flags & CONJUGATE) != (mirrored && (matrix.flags & HERMITIAN));
}

INLINE number read_entry(Matrix matrix, long row, long column)
{
    if (row >= matrix.rows || column >= matrix.columns) return ZERO;
% if convolves:
    if (matrix.flags & WINDOWS) {
        const bool by_rows = matrix.flags & WINDOW_ROWS;
        long offset;
        const bool exists = find_pixel(matrix.geometry, by_rows ? row : column, by_rows ? column : row, &offset);
        return exists ? load_input(matrix.entries + offset) : ZERO;
    }
% endif
    if (row == column && (matrix.flags & UNIT)) return ONE;
    const bool mirrored = is_beyond_triangle(matrix.flags, row, 1, column, 1);
    if (mirrored && !(matrix.flags & MIRRORED)) return ZERO;

    const number entry = load_input(matrix.entries + (mirrored ? column : row) * matrix.row_stride
                                    + (mirrored ? row : column) * matrix.column_stride);
    if ((matrix.flags & HERMITIAN) && row == column) return from_real(real_part(entry));
    return conjugate_if(reads_conjugated(matrix, mirrored), entry);
}
% if convolves:

// WIDTH channels of one pixel of a window, which must be neighbours in memory.
INLINE vector read_channels(Matrix matrix, uint window, uint term)
{
    long offset;
    return find_pixel(matrix.geometry, window, term, &offset) ? load_input_vector(matrix.entries + offset) : 0;
}
% endif

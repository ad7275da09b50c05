// The load seam. A kernel that reads through here sees a full matrix with zeros all round it,
// whatever the strides, the structure and the storage type.
//
// Each of the `inputs` has a name and an element, and gets its own type and functions. By default
// there is one, named "input". A block format, whose entries share a scale, is decoded in the
// read_NAME functions, which know an entry's row and column. It never has the VECTORS flag, and
// kernels that call load_NAME without that flag must decline it.
<%namespace file="/common/storage.cl" import="storage"/>
<%namespace file="/quantized/decode.cl" import="entries"/>
<% convolves = "convolves" in context.keys() %>
% if convolves:
<%include file="/nn/geometry.cl"/>
% endif

typedef struct {
    global const void *entries;
    long row_stride, column_stride;
    long rows, columns;
    int flags;
% if convolves:
    // For a matrix whose rows (WINDOW_ROWS) or columns (WINDOW_COLUMNS) are windows of images.
    Geometry geometry;
% endif
} Matrix;

// Whether stored entries are conjugated as they are read, in their own triangle or its mirror.
INLINE bool reads_conjugated(Matrix matrix, bool mirrored)
{
    return (bool)(matrix.flags & CONJUGATE) != (mirrored && (matrix.flags & HERMITIAN));
}

% for name, stored in context.get("inputs", [("input", element)]):
${storage(name, stored)}

INLINE global const ${name}_t *${name}_entries(Matrix matrix)
{
    return (global const ${name}_t *)matrix.entries;
}

INLINE Matrix ${name}_matrix_at(global const ${name}_t *buffer, Layout layout, long batch)
{
    const Matrix matrix = {
        buffer + layout.offset + batch * layout.batch_stride,
        layout.row_stride, layout.column_stride, layout.rows, layout.columns, layout.flags,
    };
    return matrix;
}

    % if stored.is_in_blocks:
${entries(name + "_decoded", stored, width)}

// A vector goes the way that the blocks run, from a multiple of WIDTH.
        % for function, value, suffix in ("entry", "number", ""), ("run", "vector", "_vector"):
INLINE ${value} read_${name}_${function}(Matrix matrix, long row, long column)
{
    if (row >= matrix.rows || column >= matrix.columns) return 0;
    const bool along_rows = matrix.column_stride == 1;
    return ${name}_decoded${suffix}(
        ${name}_entries(matrix)
            + (along_rows ? row * matrix.row_stride : column * matrix.column_stride),
        along_rows ? matrix.columns : matrix.rows, along_rows ? column : row);
}
        % endfor
        <% continue %>
    % endif
INLINE number read_${name}_entry(Matrix matrix, long row, long column)
{
    if (row >= matrix.rows || column >= matrix.columns) return ZERO;
    % if convolves:
    if (matrix.flags & WINDOWS) {
        const bool by_rows = matrix.flags & WINDOW_ROWS;
        long offset;
        const bool exists =
            find_pixel(matrix.geometry, by_rows ? row : column, by_rows ? column : row, &offset);
        return exists ? load_${name}(${name}_entries(matrix) + offset) : ZERO;
    }
    % endif
    if (row == column && (matrix.flags & UNIT)) return ONE;
    const bool mirrored = is_beyond_triangle(matrix.flags, row, 1, column, 1);
    if (mirrored && !(matrix.flags & MIRRORED)) return ZERO;

    const number entry = load_${name}(${name}_entries(matrix)
                                      + (mirrored ? column : row) * matrix.row_stride
                                      + (mirrored ? row : column) * matrix.column_stride);
    if ((matrix.flags & HERMITIAN) && row == column) return from_real(real_part(entry));
    return conjugate_if(reads_conjugated(matrix, mirrored), entry);
}
    % if convolves:

// Reads WIDTH channels of one pixel of a window. They must be neighbours in memory.
INLINE vector read_${name}_run(Matrix matrix, uint window, uint term)
{
    long offset;
    return find_pixel(matrix.geometry, window, term, &offset)
         ? load_${name}_vector(${name}_entries(matrix) + offset) : 0;
}
    % endif
% endfor

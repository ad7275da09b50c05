// Where a matrix, or a batch of them, lies in its buffer. `View.layout` fills this in.
typedef struct {
    long offset, batch_stride, row_stride, column_stride;
    long rows, columns, flags;
} Layout;

// Whether the whole block lies strictly on the stored side of the diagonal, or on the other.
INLINE bool is_within_triangle(int flags, long row, long rows, long column, long columns)
{
    if (flags & LOWER) return column + columns <= row;
    if (flags & UPPER) return row + rows <= column;
    return true;
}

INLINE bool is_beyond_triangle(int flags, long row, long rows, long column, long columns)
{
    return (flags & TRIANGLE) && is_within_triangle(flags ^ TRIANGLE, row, rows, column, columns);
}

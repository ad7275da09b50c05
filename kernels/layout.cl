// Where a matrix, or a batch of them, lies in its buffer. `View.layout` fills this in.
typedef struct {
    long offset, batch_stride, row_stride, column_stride;
    long rows, columns, flags;
} Layout;

// The row and column of a tile, if tiles are numbered down bands of `band` rows. Those in flight
// are then neighbours both ways.
INLINE uint2 place_in_bands(uint index, uint down, uint across, uint band)
{
    const uint top = index / (band * across) * band;
    const uint height = min(band, down - top), in_band = index - top * across;
    return (uint2)(top + in_band % height, in_band / height);
}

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

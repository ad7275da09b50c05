// What all GEMM kernels share: their arguments, and which part of which product is whose.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/read_matrix.cl"/>
<%include file="/common/write_matrix.cl"/>

// B comes transposed, so that both operands have the depth of the sum as their columns.
// A batch may have tables: three offsets and two scalars for each product. With split-K, each
// sum is cut into `slices` of `slice_depth` terms, and each slice has its own matrix in C's batch.
<%
    geometry, table = "convolves" in context.keys(), "has_table" in context.keys()
    more = [("global const long *", "offsets"), ("global const number *", "scalars")] * table
    more += [("Geometry ", "geometry")] * geometry
%>
#define PRODUCT_ARGUMENTS                                                                     \
    global const a_t *a_buffer, Layout a_layout, global const b_t *b_buffer, Layout b_layout, \
    global output_t *c_buffer, Layout c_layout,                                               \
    SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS,                           \
    long slices, long slice_depth${"".join(f", {kind}{name}" for kind, name in more)}

#define PRODUCT(index)                                                                        \
    product_at(a_buffer, a_layout, b_buffer, b_layout, c_buffer, c_layout,                    \
               PASS_ON(alpha), PASS_ON(beta) EPILOGUE_VALUES,                                 \
               slices, slice_depth${"".join(f", {name}" for _, name in more)}, index)

// Loops over a work-item's register block of ITEMS_M x VECTORS_N vectors of sums.
#define FOR_EACH_SUM(i, j)                                      \
    _Pragma("unroll") for (int i = 0; i < ITEMS_M; i++)         \
        _Pragma("unroll") for (int j = 0; j < VECTORS_N; j++)

typedef struct {
    int begin, end;
} Range;

typedef struct {
    Matrix a, b;
    Output c;
    Range depth;
} Product;

INLINE Product product_at(PRODUCT_ARGUMENTS, uint index)
{
    const uint batch = index / (uint)slices, slice = index % (uint)slices;
    Product product = {
        a_matrix_at(a_buffer, a_layout, batch),
        b_matrix_at(b_buffer, b_layout, batch),
        output_at(c_buffer, c_layout, index, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES),
        {slice * slice_depth, min((slice + 1) * slice_depth, a_layout.columns)},
    };
% if geometry:
    product.a.geometry = product.b.geometry = geometry;
% endif
% if table:
    product.a.entries = a_entries(product.a) + offsets[3 * (long)batch];
    product.b.entries = b_entries(product.b) + offsets[3 * (long)batch + 1];
    product.c.entries += offsets[3 * (long)batch + 2];
    if (scalars) {
        product.c.alpha = scalars[2 * (long)batch];
        product.c.beta = scalars[2 * (long)batch + 1];
        if (is_zero(product.c.alpha) || a_layout.columns == 0) {
            product.c.alpha = ZERO;
            product.depth.end = 0;
        }
    }
% endif
    return product;
}

// Whether a last vector that would cross C's edge can slide back to end there, and so be written
// whole. Where it overlaps its neighbour it writes the same values again, unless C is read.
INLINE bool may_slide(Output c)
{
    return is_zero(c.beta) && c.columns >= WIDTH && (c.flags & (VECTORS | TRIANGLE)) == VECTORS;
}

// Returns the part of `depth` where these rows of a triangular operand are not all zero.
INLINE Range clip_to_operand(Range depth, int flags, int row, int rows)
{
    if ((flags & (LOWER | MIRRORED)) == LOWER) depth.end = min(depth.end, row + rows);
    if ((flags & (UPPER | MIRRORED)) == UPPER) depth.begin = max(depth.begin, row);
    return depth;
}

// Returns the terms that a block of C needs. The range may be empty, with `end` before `begin`.
INLINE Range depth_for_block(Product product, Range depth, int row, int rows, int column,
                             int columns)
{
    if (is_beyond_triangle(product.c.flags, row, rows, column, columns)) depth.end = depth.begin;
    depth = clip_to_operand(depth, product.a.flags, row, rows);
    return clip_to_operand(depth, product.b.flags, column, columns);
}

typedef struct {
    uint product;
    int row, column;
} Tile;

// Tiles are numbered down bands of `band` tile rows, so that those in flight share operands in
// the cache. Where a triangular operand makes the last tiles the longest, they go first.
INLINE Tile tile_at(uint index, Layout a, Layout b, int tile_rows, int tile_columns, uint band)
{
    const uint down = ((uint)a.rows + tile_rows - 1) / tile_rows;
    const uint across = ((uint)b.rows + tile_columns - 1) / tile_columns;
    const uint within = index % (down * across);
    if (b.flags & TRIANGLE) band = down;
    if (a.flags & TRIANGLE) band = 1;
    const uint top = within / (band * across) * band;
    const uint height = min(band, down - top), in_band = within - top * across;
    uint row = top + in_band % height, column = in_band / height;
    if (a.flags & LOWER) row = down - 1 - row;
    if (b.flags & LOWER) column = across - 1 - column;
    const Tile tile = {index / (down * across), row * tile_rows, column * tile_columns};
    return tile;
}

// GEMM for CPUs, after Goto and van de Geijn. Each work-group is one work-item, a worker that
// takes tiles of C until none is left. It copies blocks of A and B into its own scratch memory,
// in the order that the micro-kernel reads them. A panel of B stays in the first-level cache, and
// a block of A in the second. Where the host says `skips_packing`, A is read where it lies.
<%include file="/gemm/product.cl"/>

#define ITEMS_N (VECTORS_N * WIDTH)

<%include file="/gemm/pack.cl"/>
<%include file="/gemm/micro_kernel.cl"/>

typedef struct {
    global vector *a;        // rows of A_PITCH vectors
    global vector *b;        // panels of ITEMS_N columns
    global vector *partial;  // the tile's sums so far, one register block after another
} Scratch;

// How the product is cut up. As one argument, these cost a launch less than they would apart.
typedef struct {
    long tiles, tile_rows, tile_columns, block_height, block_depth, skips_packing;
    // These count vectors. Each worker's scratch memory holds A, then B, then the partial sums.
    long a_size, b_size, worker_size;
} Blocking;

INLINE Matrix transposed(Matrix m)
{
    Matrix result = m;
    result.row_stride = m.column_stride;
    result.column_stride = m.row_stride;
    result.rows = m.columns;
    result.columns = m.rows;
    if (m.flags & TRIANGLE) result.flags ^= TRIANGLE;
    if (m.flags & WINDOWS) result.flags ^= WINDOWS;
    return result;
}

INLINE int round_up(int length, int step) { return (length + step - 1) / step * step; }

INLINE void multiply_tile(Product product, int top, int rows, int left, int columns,
                          int block_height, int block_depth, bool skips_packing, Scratch scratch)
{
    const Matrix a = product.a, b = transposed(product.b);
    const Range depth = depth_for_block(product, product.depth, top, rows, left, columns);
    // A compiler that knows this is not zero drops A's case from the packing of B.
    const int panel_size = max(1, block_depth * VECTORS_N);
    const int bottom = top + rows;
    // A register block that reaches past the last row of A must be packed.
    const int first_packed = MAY_SKIP_PACKING && skips_packing ? bottom - rows % ITEMS_M : top;
    const bool slides =
        may_slide(product.c) && !((product.a.flags | product.b.flags) & (TRIANGLE | WINDOWS));
    const int last_start = slides ? product.c.columns - WIDTH : INT_MAX;
    const int padded = round_up(columns, WIDTH);
    const int unslid = left + padded - WIDTH > last_start ? padded - WIDTH : padded;
    int k = depth.begin;
    do {
        const int terms = clamp(depth.end - k, 0, block_depth);
        Panel panel = {.last_start = last_start, .depth = {k, k + terms}};
        panel.is_first = k == depth.begin;
        panel.is_last = k + terms >= depth.end;
        // A slid vector is packed in a second turn. A second call would be inlined and built twice.
        #pragma unroll 1
        for (int done = 0, more; done < padded; done += more) {
            more = done < unslid ? unslid : WIDTH;
            pack_b(&b, k, terms, min(left + done, last_start), more,
                   scratch.b + done / ITEMS_N * panel_size + done / WIDTH % VECTORS_N, panel_size);
        }

        global vector *partial = scratch.partial;
        for (panel.top = top; panel.top < bottom; panel.top += panel.rows) {
            if (panel.top < first_packed) {
                panel.rows = min(block_height, first_packed - panel.top);
                panel.a = (global const real *)(a_entries(a) + panel.top * a.row_stride + k);
                panel.row_step = a.row_stride * PARTS;
            } else {
                panel.rows = round_up(min(block_height, bottom - panel.top), ITEMS_M);
                panel.a = (global const real *)scratch.a;
                panel.row_step = PACKED_ROW_STEP;
                pack_a(&product.a, panel.top, panel.rows, k, terms, scratch.a, 0);
            }
            panel.b = scratch.b;
            for (panel.column = left; panel.column < left + columns; panel.column += ITEMS_N) {
                partial = multiply_panel(&product, &panel, partial);
                panel.b += panel_size;
            }
        }
        k += terms;
    } while (k < depth.end);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void multiply(PRODUCT_ARGUMENTS, Blocking blocking, global vector *memory,
              volatile global uint *next_tile)
{
    const long tiles = blocking.tiles, tile_rows = blocking.tile_rows,
               tile_columns = blocking.tile_columns;
    global vector *a = memory + get_group_id(0) * blocking.worker_size, *b = a + blocking.a_size;
    const Scratch scratch = {a, b, b + blocking.b_size};
    for (;;) {
        const uint index = atomic_inc(next_tile);
        // Every worker draws one number too many, and the last of those resets the counter. That
        // is done here because llvmpipe loses an atomic's result when a loop ends.
        if (index == tiles + get_num_groups(0) - 1) atomic_xchg(next_tile, 0);
        if (index >= tiles) break;
        const Tile tile = tile_at(index, a_layout, b_layout, tile_rows, tile_columns, 1);
        const int rows = min(tile_rows, c_layout.rows - tile.row);
        const int columns = min(tile_columns, c_layout.columns - tile.column);
        const Product product = PRODUCT(tile.product);
        if (is_gated_off(product.c)) continue;
        if (!is_beyond_triangle(c_layout.flags, tile.row, rows, tile.column, columns))
            multiply_tile(product, tile.row, rows, tile.column, columns, blocking.block_height,
                          blocking.block_depth, blocking.skips_packing, scratch);
    }
}

// GEMM for CPUs, after Goto and van de Geijn. Each work-group is one work-item, a worker that
// takes tiles of C until none is left. It copies blocks of A and B into its own scratch memory,
// in the order that the inner loop reads them, and keeps ITEMS_M x VECTORS_N vectors of sums in
// registers. A panel of B stays in the first-level cache, and a block of A in the second.
//
// The inner loop is real. The real and the imaginary parts of a row of A each have their own sums,
// which meet at the end.
<%include file="/gemm/product.cl"/>
<%include file="/common/read_block.cl"/>

#define ITEMS_N (VECTORS_N * WIDTH)
#define FOR_EACH_PART(part) _Pragma("unroll") for (int part = 0; part < PARTS; part++)

// In a function that has no vector among its arguments, clang would cut each of 512 bits in two.
#if defined(__clang__) && defined(__x86_64__)
#define APART static __attribute__((noinline, min_vector_width(512)))
#else
#define APART static __attribute__((noinline))
#endif

typedef struct {
    global vector *a;        // rows of A_PITCH vectors
    global vector *b;        // panels of ITEMS_N columns
    global vector *partial;  // the tile's sums so far, one register block after another
} Scratch;

// Puts a block into the panels of B, or with a `panel_size` of 0 into the rows of A.
INLINE void put_block(global vector *packed, int panel_size, uint i, uint j,
                      const vector block[WIDTH])
{
    global vector *to = panel_size
        ? packed + j / ITEMS_N * panel_size + i * VECTORS_N + j / WIDTH % VECTORS_N
        : packed + i * A_PITCH + j / WIDTH;
    const int step = panel_size ? VECTORS_N : A_PITCH;
    #pragma unroll
    for (int r = 0; r < WIDTH; r++) to[r * step] = block[r];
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
    const int slid = max(0, WIDTH - length);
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

// The micro-kernel: result = earlier + A B for one register block. It is not inlined, so that it
// has all the registers to itself.
APART void accumulate(global const real *a, global const vector *b, int terms,
                      global const vector *earlier, global vector *result)
{
    vector sums[ITEMS_M][VECTORS_N][PARTS];
    FOR_EACH_SUM(i, j) {
        FOR_EACH_PART(part) sums[i][j][part] = 0;
        if ((i * VECTORS_N + j) * sizeof(vector) % 64 == 0) PREFETCH(result + i * VECTORS_N + j);
    }
    #pragma unroll ${unroll}
    for (long k = 0; k < terms; k++) {
        vector row[VECTORS_N];
        #pragma unroll
        for (int j = 0; j < VECTORS_N; j++) row[j] = b[k * VECTORS_N + j];
        #pragma unroll
        for (int i = 0; i < ITEMS_M; i++)
            FOR_EACH_PART(part)
                #pragma unroll
                for (int j = 0; j < VECTORS_N; j++)
                    sums[i][j][part] += a[(i * A_PITCH * WIDTH + k) * PARTS + part] * row[j];
    }
% if element.is_complex:
    FOR_EACH_SUM(i, j) sums[i][j][0] += times_i(sums[i][j][1]);
% endif
    if (earlier) FOR_EACH_SUM(i, j) sums[i][j][0] += earlier[i * VECTORS_N + j];
    FOR_EACH_SUM(i, j) result[i * VECTORS_N + j] = sums[i][j][0];
}

INLINE void prefetch_output(Output c, int row, int column)
{
    #pragma unroll 1
    for (int i = 0; i < ITEMS_M; i++) {
        global output_t *first = address_in(c, row + i, column, c.column_stride);
        #pragma unroll
        for (int j = 0; j < ITEMS_N; j += 64 / sizeof(output_t)) PREFETCH(first + j);
        PREFETCH(first + ITEMS_N - 1);
    }
}

APART void write_sums(const Output *output, int row, int column, global const vector *sums)
{
    const Output c = *output;
    if (is_whole_block(c, row, ITEMS_M, column, ITEMS_N)) {
        #pragma unroll 1
        for (int i = 0; i < ITEMS_M; i++)
            #pragma unroll
            for (int j = 0; j < VECTORS_N; j++)
                write_whole_vector(c, row + i, column + j * WIDTH, sums[i * VECTORS_N + j],
                                   previous_vector(c, row + i, column + j * WIDTH));
    } else {
        #pragma unroll 1
        for (int i = 0; i < ITEMS_M * VECTORS_N; i++)
            write_vector(c, row + i / VECTORS_N, column + i % VECTORS_N * WIDTH, sums[i]);
    }
}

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
                          int block_height, int block_depth, Scratch scratch)
{
    const Matrix b = transposed(product.b);
    const Range depth = depth_for_block(product, product.depth, top, rows, left, columns);
    const int panel_size = block_depth * VECTORS_N;
    int k = depth.begin;
    do {
        const int terms = clamp(depth.end - k, 0, block_depth);
        const Range part = {k, k + terms};
        const bool is_first = k == depth.begin, is_last = part.end >= depth.end;
        pack_b(&b, k, terms, left, round_up(columns, ITEMS_N), scratch.b, panel_size);

        global vector *partial = scratch.partial;
        for (int block = top; block < top + rows; block += block_height) {
            const int block_rows = round_up(min(block_height, top + rows - block), ITEMS_M);
            pack_a(&product.a, block, block_rows, k, terms, scratch.a, 0);

            for (int j = 0; j < columns; j += ITEMS_N) {
                for (int i = 0; i < block_rows; i += ITEMS_M) {
                    const int row = block + i, column = left + j;
                    if (is_beyond_triangle(product.c.flags, row, ITEMS_M, column, ITEMS_N))
                        continue;
                    const Range own = depth_for_block(product, part, row, ITEMS_M, column, ITEMS_N);
                    const int skipped = own.begin - k;
                    if (is_last) prefetch_output(product.c, row, column);
                    accumulate((global const real *)(scratch.a + i * A_PITCH) + skipped * PARTS,
                               scratch.b + j / ITEMS_N * panel_size + skipped * VECTORS_N,
                               own.end - own.begin, is_first ? 0 : partial, partial);
                    if (is_last) write_sums(&product.c, row, column, partial);
                    if (!(is_first && is_last)) partial += ITEMS_M * VECTORS_N;
                }
            }
        }
        k += terms;
    } while (k < depth.end);
}

// Sizes count vectors. Each worker's scratch memory holds A, then B, then the partial sums.
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void multiply(PRODUCT_ARGUMENTS, long tiles, long tile_rows, long tile_columns, long block_height,
              long block_depth, global vector *memory, long a_size, long b_size, long worker_size,
              volatile global uint *next_tile)
{
    memory += get_group_id(0) * worker_size;
    const Scratch scratch = {memory, memory + a_size, memory + a_size + b_size};
    for (;;) {
        const uint index = atomic_inc(next_tile);
        // Every worker draws one number too many, and the last of those resets the counter. That
        // is done here because llvmpipe loses an atomic's result when a loop ends.
        if (index == tiles + get_num_groups(0) - 1) atomic_xchg(next_tile, 0);
        if (index >= tiles) break;
        const Tile tile = tile_at(index, a_layout, b_layout, tile_rows, tile_columns, 1);
        const int rows = min(tile_rows, c_layout.rows - tile.row);
        const int columns = min(tile_columns, c_layout.columns - tile.column);
        if (!is_beyond_triangle(c_layout.flags, tile.row, rows, tile.column, columns))
            multiply_tile(PRODUCT(tile.product), tile.row, rows, tile.column, columns,
                          block_height, block_depth, scratch);
    }
}

// Multiplies a block of A by one packed panel of B on a CPU, with ITEMS_M x VECTORS_N vectors of
// sums in registers. The last panel may be narrower, and each width has its own inner loop.
//
// That loop is real. The real and the imaginary parts of a row of A each have their own sums, which
// meet at the end. Its steps along the sum are constants: with variable ones, LLVM spills.

#define FOR_EACH_PART(part) _Pragma("unroll") for (int part = 0; part < PARTS; part++)
#define FOR_EACH_USED_SUM(i, j) FOR_EACH_SUM(i, j) if (j < vectors)
#define PACKED_ROW_STEP (A_PITCH * WIDTH * PARTS)
// Up to this size, prefetching C takes longer than it saves.
#define CACHED_BYTES (1 << 20)

// A block of A and a panel of B, and where their product belongs.
typedef struct {
    global const real *a;
    // The reals from one row of A to the next.
    long row_step;
    global const vector *b;
    int top, rows, column;
    // No vector starts after this column: one that would has slid back to it.
    int last_start;
    // The part of the sum, and whether any comes before it or after it.
    Range depth;
    bool is_first, is_last;
} Panel;

INLINE void add_term(global const real *a, long row_step, global const vector *b, long k,
                     const int vectors, vector sums[ITEMS_M][VECTORS_N][PARTS])
{
    vector line[VECTORS_N];
    #pragma unroll
    for (int j = 0; j < VECTORS_N; j++)
        if (j < vectors) line[j] = b[k * VECTORS_N + j];
    #pragma unroll
    for (int i = 0; i < ITEMS_M; i++)
        FOR_EACH_PART(part)
            #pragma unroll
            for (int j = 0; j < VECTORS_N; j++)
                if (j < vectors) sums[i][j][part] += a[i * row_step + k * PARTS + part] * line[j];
}

INLINE void accumulate(Panel panel, int row, Range depth, const int vectors,
                       vector result[ITEMS_M][VECTORS_N])
{
    const long row_step = MAY_SKIP_PACKING ? panel.row_step : PACKED_ROW_STEP;
    const long skipped = depth.begin - panel.depth.begin;
    const uint terms = max(0, depth.end - depth.begin);
    global const real *a = panel.a + (row - panel.top) * row_step + skipped * PARTS;
    global const vector *b = panel.b + skipped * VECTORS_N;

    vector sums[ITEMS_M][VECTORS_N][PARTS];
    FOR_EACH_SUM(i, j) FOR_EACH_PART(part) sums[i][j][part] = 0;
    // The odd terms come first: if their loop followed the main one, LLVM would spill all the sums.
    const uint odd = terms % UNROLL;
    #pragma unroll 1
    for (long k = 0; k < odd; k++) add_term(a, row_step, b, k, vectors, sums);
    #pragma unroll 1
    for (long k = odd; k < terms; k += UNROLL)
        #pragma unroll
        for (int more = 0; more < UNROLL; more++) add_term(a, row_step, b, k + more, vectors, sums);
    FOR_EACH_USED_SUM(i, j)
        result[i][j] = sums[i][j][0]${" + times_i(sums[i][j][1])" if element.is_complex else ""};
}

INLINE void prefetch_output(Output c, int row, int column, const int vectors)
{
    #pragma unroll
    for (int i = 0; i < ITEMS_M; i++) {
        global output_t *first = address_in(c, row + i, column, c.column_stride);
        #pragma unroll
        for (int j = 0; j < ITEMS_N; j += 64 / sizeof(output_t))
            if (j < vectors * WIDTH) PREFETCH(first + j);
        PREFETCH(first + vectors * WIDTH - 1);
    }
}

// Writes a register block from memory, in loops that are not unrolled. It may cross any edge.
APART void write_sums(const Output *output, int row, int column, int last_start,
                      global const vector *sums)
{
    const Output c = *output;
    const int rows = min((long)ITEMS_M, c.rows - row);
    #pragma unroll 1
    for (int at = column; at < min((long)column + ITEMS_N, c.columns); at += WIDTH, sums++) {
        const int left = min(at, last_start);
        if (is_whole_block(c, row, rows, left, WIDTH)) {
            #pragma unroll 1
            for (int i = 0; i < rows; i++)
                write_whole_vector(c, row + i, left, sums[i * VECTORS_N],
                                   previous_vector(c, row + i, left));
        } else {
            #pragma unroll 1
            for (int i = 0; i < rows; i++) write_vector(c, row + i, left, sums[i * VECTORS_N]);
        }
    }
}

// Returns whether it could write the block straight from the registers.
INLINE bool write_from_registers(Output c, int row, int column, int last_start, const int vectors,
                                 const vector sums[ITEMS_M][VECTORS_N])
{
## A copy of an epilogue for each vector would take long to build.
% if "epilogue" in context.keys() or output is not element.wide:
    return false;
% else:
    const int last = min(column + (vectors - 1) * WIDTH, last_start);
    if (!is_whole_block(c, row, ITEMS_M, column, last + WIDTH - column)) return false;
    // Testing beta out here spares a branch for each vector.
    if (is_zero(c.beta)) {
        FOR_EACH_USED_SUM(i, j)
            write_whole_vector(c, row + i, j == vectors - 1 ? last : column + j * WIDTH,
                               sums[i][j], 0);
    } else {
        FOR_EACH_USED_SUM(i, j)
            write_whole_vector(c, row + i, column + j * WIDTH, sums[i][j],
                               previous_vector(c, row + i, column + j * WIDTH));
    }
    return true;
% endif
}

// `partial` holds the sums of the earlier parts, one register block after another. The result is
// where those of the next panel are.
APART global vector *multiply_panel(const Product *whole, const Panel *given,
                                    global vector *partial)
{
    const Product product = *whole;
    const Panel panel = *given;
    const Output c = product.c;
    const int column = panel.column;
    const bool has_triangle = (product.a.flags | product.b.flags | c.flags) & TRIANGLE;
    const bool keeps_sums = !(panel.is_first && panel.is_last);
    const bool prefetches = panel.is_last && c.rows * c.columns * sizeof(output_t) > CACHED_BYTES;
    for (int row = panel.top; row < panel.top + panel.rows; row += ITEMS_M) {
        Range depth = panel.depth;
        if (has_triangle) {
            if (is_beyond_triangle(c.flags, row, ITEMS_M, column, ITEMS_N)) continue;
            depth = depth_for_block(product, depth, row, ITEMS_M, column, ITEMS_N);
        }
        if (keeps_sums)
            FOR_EACH_SUM(i, j)
                if ((i * VECTORS_N + j) * sizeof(vector) % 64 == 0)
                    PREFETCH(partial + i * VECTORS_N + j);
        bool is_written = false;
% for vectors in range(vectors_n, 0, -1):
        ${"else " * (vectors < vectors_n)}if (c.columns - column > ${vectors - 1} * WIDTH) {
            const int vectors = ${vectors};
            vector sums[ITEMS_M][VECTORS_N];
            if (prefetches) prefetch_output(c, row, column, vectors);
            accumulate(panel, row, depth, vectors, sums);
            if (!panel.is_first) FOR_EACH_USED_SUM(i, j) sums[i][j] += partial[i * VECTORS_N + j];
            is_written = panel.is_last
                && write_from_registers(c, row, column, panel.last_start, vectors, sums);
            if (!is_written) FOR_EACH_USED_SUM(i, j) partial[i * VECTORS_N + j] = sums[i][j];
        }
% endfor
        if (panel.is_last && !is_written)
            write_sums(&whole->c, row, column, panel.last_start, partial);
        if (keeps_sums) partial += ITEMS_M * VECTORS_N;
    }
    return partial;
}

// GEMM for small or narrow matrices, and batches: nothing is packed or staged. A work-item keeps
// ITEMS_M x VECTORS_N vectors of sums in registers and reads its operands through the cache, so
// one work-group may span many matrices. It takes `rounds` such blocks, one after another.
<%include file="/gemm/product.cl"/>

#define ITEMS_N (VECTORS_N * WIDTH)
// One load of A brings this many terms.
#define TERMS (A_VECTORS ? WIDTH : 1)

INLINE void multiply_block(Product product, int top, int left)
{
    const Matrix a = product.a, b = product.b;
    // Past an edge, rows and columns repeat. A last vector slides back to end with the matrix.
    global const a_t *rows[ITEMS_M];
    int columns[VECTORS_N];
    #pragma unroll
    for (int i = 0; i < ITEMS_M; i++)
        rows[i] = a_entries(a) + min(top + i, (int)a.rows - 1) * a.row_stride;
    #pragma unroll
    for (int j = 0; j < VECTORS_N; j++)
        columns[j] = max(0, min(left + j * WIDTH, (int)b.rows - WIDTH));

    // conj(a) b = conj(a conj(b))
    const bool flip_b = (a.flags ^ b.flags) & CONJUGATE;
    vector sums[ITEMS_M][VECTORS_N];
    FOR_EACH_SUM(i, j) sums[i][j] = 0;
    #pragma unroll ${max(1, unroll // width) if a_vectors else unroll}
    for (long first = product.depth.begin; first < product.depth.end; first += TERMS) {
% if a_vectors:
        Lanes factors[ITEMS_M];
        #pragma unroll
        for (int i = 0; i < ITEMS_M; i++) factors[i].whole = load_a_vector(rows[i] + first);
        #define FACTOR(i) factors[i].lane[term]
% else:
        #define FACTOR(i) load_a(rows[i] + first * a.column_stride)
% endif
        #pragma unroll
        for (int term = 0; term < TERMS; term++) {
            global const b_t *line = b_entries(b) + (first + term) * b.column_stride;
            vector row[VECTORS_N];
            #pragma unroll
            for (int j = 0; j < VECTORS_N; j++) {
% if b_vectors:
                row[j] = load_b_vector(line + columns[j]);
% else:
                Lanes lanes;
                #pragma unroll
                for (int w = 0; w < WIDTH; w++)
                    lanes.lane[w] =
                        load_b(line + min(columns[j] + w, (int)b.rows - 1) * b.row_stride);
                row[j] = lanes.whole;
% endif
                row[j] = conjugate_vector_if(flip_b, row[j]);
            }
            FOR_EACH_SUM(i, j) sums[i][j] = scale_add(FACTOR(i), row[j], sums[i][j]);
        }
    }
    FOR_EACH_SUM(i, j) sums[i][j] = conjugate_vector_if(a.flags & CONJUGATE, sums[i][j]);

    const Output c = product.c;
    if (is_whole_block(c, top, ITEMS_M, left, ITEMS_N)) {
        FOR_EACH_SUM(i, j)
            write_whole_vector(c, top + i, left + j * WIDTH, sums[i][j],
                               previous_vector(c, top + i, left + j * WIDTH));
    } else if (LOOSE_VECTORS && may_slide(c)) {
        FOR_EACH_SUM(i, j)
            if (top + i < c.rows) write_whole_vector(c, top + i, columns[j], sums[i][j], 0);
    } else {
        // A loop that is not unrolled can index only a copy: the sums must stay in registers.
        Lanes copy[ITEMS_M][VECTORS_N];
        FOR_EACH_SUM(i, j) copy[i][j].whole = sums[i][j];
        #pragma unroll 1
        for (int j = 0; j < VECTORS_N && left + j * WIDTH < c.columns; j++) {
            const int column = left + j * WIDTH,
                      slid = column - max(0, min(column, (int)c.columns - WIDTH));
            #pragma unroll 1
            for (int i = 0; i < ITEMS_M && top + i < c.rows; i++) {
                if (slid == 0) write_vector(c, top + i, column, copy[i][j].whole);
                else
                    for (int w = slid; w < WIDTH; w++)
                        write_entry(c, top + i, column - slid + w, copy[i][j].lane[w]);
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS, long blocks, long rounds)
{
    const uint down = ((uint)c_layout.rows + ITEMS_M - 1) / ITEMS_M;
    const uint across = ((uint)c_layout.columns + ITEMS_N - 1) / ITEMS_N;
    uint block = get_global_id(0) * rounds;
    const uint end = min((long)block + rounds, blocks);
    uint index = block / (down * across), row = block / across % down, column = block % across;
    while (block < end) {
        const Product product = PRODUCT(index++);
        for (; row < down && block < end; row++, column = 0)
            for (; column < across && block < end; column++, block++)
                multiply_block(product, row * ITEMS_M, column * ITEMS_N);
        row = 0;
    }
}

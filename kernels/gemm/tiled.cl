// GEMM for GPUs. A work-group computes a TILE_M x TILE_N tile of C, TILE_K terms at a time, and
// each work-item keeps ITEMS_M x ITEMS_N sums in registers. Local memory is double-buffered:
// while one step is multiplied, the next travels from global memory through registers into the
// other buffer, so a step needs one barrier.
<%include file="/gemm/product.cl"/>

#define THREADS_M (TILE_M / ITEMS_M)
#define THREADS_N (TILE_N / ITEMS_N)
#define THREADS (THREADS_M * THREADS_N)
#define VECTORS_M (ITEMS_M / WIDTH)
#define VECTORS_N (ITEMS_N / WIDTH)

## An operand's step is cut into chunks of `chunk` entries along the axis that is dense in memory,
## and neighbouring work-items take neighbouring chunks.
<% operands = ("a", tile_m, a_access), ("b", tile_n, b_access) %>
% for name, tile, (along_depth, chunk, structured) in operands:
<%
    threads = (tile_m // items_m) * (tile_n // items_n)
    fast, slow = (tile_k, tile) if along_depth else (tile, tile_k)
    across = min(fast // chunk, threads)
    down = min(slow, threads // across)
    places = [(f, s) for s in range(0, slow, down) for f in range(0, fast, across * chunk)]
    if along_depth:
        places = [(s, f) for f, s in places]
    own = [f"thread % {across} * {chunk}", f"thread / {across}"]
    own_row, own_term = own[::-1] if along_depth else own
    takes_part = f"thread < {across * down}" if across * down < threads else "true"
    value = "vector" if chunk > 1 else "number"
    row_stride = "1" if chunk > 1 and not along_depth else "matrix.row_stride"
    term_stride = "1" if chunk > 1 and along_depth else "matrix.column_stride"
%>
// The extra vector in each row spreads a transposing store over the shared memory banks.
typedef vector ${name}_step[TILE_K][${tile} / WIDTH + 1];
typedef ${value} ${name}_chunks[${len(places)}];

INLINE global const ${name}_t *first_of_${name}(Matrix matrix, uint thread, int top, int k)
{
    return ${name}_entries(matrix) + (long)(top + ${own_row}) * ${row_stride}
         + (long)(k + ${own_term}) * ${term_stride};
}

// `next` is this work-item's first chunk of the step that starts at term k.
INLINE global const ${name}_t *fetch_${name}(Matrix matrix, global const ${name}_t *next,
                                             uint thread, int top, int k, int end,
                                             ${name}_chunks chunks)
{
    const int row = top + ${own_row}, term = k + ${own_term};
    const int rows_left = ${takes_part} ? (int)matrix.rows - row : 0, terms_left = end - term;
    % for index, (i, p) in enumerate(places):
    chunks[${index}] = 0;
    if (${i} < rows_left && ${p} < terms_left)
        % if structured:
        chunks[${index}] =
            read_${name}_${"run" if chunk > 1 else "entry"}(matrix, row + ${i}, term + ${p});
        % else:
        chunks[${index}] = load_${name}${"_vector" if chunk > 1 else ""}(
            next + ${i} * ${row_stride} + ${p} * ${term_stride});
        % endif
    % endfor
    return next + TILE_K * ${term_stride};
}

INLINE void stage_${name}(Matrix matrix, uint thread, ${name}_chunks chunks,
                          local ${name}_step *step)
{
    if (!(${takes_part})) return;
    const bool conjugated = ${"false" if structured else "matrix.flags & CONJUGATE"};
    local number *own = (local number *)(*step)[${own_term}] + ${own_row};
    const int pitch = ${tile} + WIDTH;
    % for index, (i, p) in enumerate(places):
        % if chunk == 1:
    own[${p} * pitch + ${i}] = conjugate_if(conjugated, chunks[${index}]);
        % elif along_depth:
    {
        const Lanes lanes = {conjugate_vector_if(conjugated, chunks[${index}])};
        #pragma unroll
        for (int p = 0; p < WIDTH; p++) own[(${p} + p) * pitch + ${i}] = lanes.lane[p];
    }
        % else:
    *(local vector *)(own + ${p} * pitch + ${i}) =
        conjugate_vector_if(conjugated, chunks[${index}]);
        % endif
    % endfor
}
% endfor

// A work-item's part of one column of A and one row of B.
typedef struct {
    Lanes a[VECTORS_M];
    vector b[VECTORS_N];
} Fragment;

INLINE Fragment load_fragment(local const vector *a, local const vector *b)
{
    Fragment fragment;
    #pragma unroll
    for (int i = 0; i < VECTORS_M; i++) fragment.a[i].whole = a[i * THREADS_M];
    #pragma unroll
    for (int j = 0; j < VECTORS_N; j++) fragment.b[j] = b[j * THREADS_N];
    return fragment;
}

INLINE void accumulate(Fragment fragment, vector sums[ITEMS_M][VECTORS_N])
{
    #pragma unroll
    for (int i = 0; i < ITEMS_M; i++)
        #pragma unroll
        for (int j = 0; j < VECTORS_N; j++)
            sums[i][j] =
                scale_add(fragment.a[i / WIDTH].lane[i % WIDTH], fragment.b[j], sums[i][j]);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS)
{
    local a_step a_steps[2];
    local b_step b_steps[2];

    const Tile tile = tile_at(get_group_id(0), a_layout, b_layout, TILE_M, TILE_N, BAND);
    const Product product = PRODUCT(tile.product);
    if (is_gated_off(product.c)) return;
    const Range depth =
        depth_for_block(product, product.depth, tile.row, TILE_M, tile.column, TILE_N);

    // Neighbouring work-items form strips LANES_N wide, and so read few distinct vectors.
    const uint thread = get_local_id(0);
    const uint own_m = thread / LANES_N % THREADS_M;
    const uint own_n = thread / (LANES_N * THREADS_M) * LANES_N + thread % LANES_N;

    vector sums[ITEMS_M][VECTORS_N];
    #pragma unroll
    for (int i = 0; i < ITEMS_M; i++)
        #pragma unroll
        for (int j = 0; j < VECTORS_N; j++) sums[i][j] = 0;

    a_chunks from_a;
    b_chunks from_b;
    global const a_t *a = first_of_a(product.a, thread, tile.row, depth.begin);
    global const b_t *b = first_of_b(product.b, thread, tile.column, depth.begin);
    a = fetch_a(product.a, a, thread, tile.row, depth.begin, depth.end, from_a);
    b = fetch_b(product.b, b, thread, tile.column, depth.begin, depth.end, from_b);
    stage_a(product.a, thread, from_a, a_steps);
    stage_b(product.b, thread, from_b, b_steps);
    barrier(CLK_LOCAL_MEM_FENCE);

    // Each fragment is loaded one term before it is used.
    int side = 0;
    Fragment fragment = load_fragment(a_steps[0][0] + own_m, b_steps[0][0] + own_n);
    for (int k = depth.begin; k < depth.end; k += TILE_K) {
        a = fetch_a(product.a, a, thread, tile.row, k + TILE_K, depth.end, from_a);
        b = fetch_b(product.b, b, thread, tile.column, k + TILE_K, depth.end, from_b);
        #pragma unroll ${unroll}
        for (int p = 1; p < TILE_K; p++) {
            const Fragment next = load_fragment(a_steps[side][p] + own_m, b_steps[side][p] + own_n);
            accumulate(fragment, sums);
            fragment = next;
        }
        side ^= 1;
        stage_a(product.a, thread, from_a, a_steps + side);
        stage_b(product.b, thread, from_b, b_steps + side);
        barrier(CLK_LOCAL_MEM_FENCE);
        const Fragment next = load_fragment(a_steps[side][0] + own_m, b_steps[side][0] + own_n);
        accumulate(fragment, sums);
        fragment = next;
    }

    const Output c = PRODUCT(tile.product).c;
    const int row = tile.row + own_m * WIDTH, column = tile.column + own_n * WIDTH;
    #define ROW(i) (row + (i) / WIDTH * THREADS_M * WIDTH + (i) % WIDTH)
    #define COLUMN(j) (column + (j) * THREADS_N * WIDTH)
    // With an activation, the first loop is too long for Intel's compiler to unroll.
    const bool unrolls = ${int(not (avoids_scratch and context.get("epilogue", (None, None))[1]))};
    if (unrolls && is_whole_block(c, tile.row, TILE_M, tile.column, TILE_N)) {
        #pragma unroll
        for (int i = 0; i < ITEMS_M; i += WIDTH) {
            vector previous[WIDTH][VECTORS_N];
            #define FOR_EACH_VECTOR(r, j)                               \
                _Pragma("unroll") for (int r = 0; r < WIDTH; r++)       \
                    _Pragma("unroll") for (int j = 0; j < VECTORS_N; j++)
            FOR_EACH_VECTOR(r, j) previous[r][j] = previous_vector(c, ROW(i + r), COLUMN(j));
            FOR_EACH_VECTOR(r, j)
                write_whole_vector(c, ROW(i + r), COLUMN(j), sums[i + r][j], previous[r][j]);
        }
    } else if (!is_beyond_triangle(c.flags, tile.row, TILE_M, tile.column, TILE_N)) {
        // A loop that is not unrolled can index only a copy: the sums must stay in registers.
        vector copy[ITEMS_M * VECTORS_N];
        #pragma unroll
        for (int i = 0; i < ITEMS_M * VECTORS_N; i++) copy[i] = sums[i / VECTORS_N][i % VECTORS_N];
        #pragma unroll 1
        for (int i = 0; i < ITEMS_M * VECTORS_N; i++)
            write_vector(c, ROW(i / VECTORS_N), COLUMN(i % VECTORS_N),
                         vector_at(copy, ITEMS_M * VECTORS_N, i));
    }
}

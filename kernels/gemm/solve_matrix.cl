// Solves A X = alpha B in place by substitution, for a triangular A of at most LEAF rows. A
// work-group keeps some columns of B in local memory. For each panel of STEP columns of A it
// settles STEP rows of X, and takes them from all the rows that follow.
// Rows are numbered in the order of solving, which makes every A a lower triangle.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/read_matrix.cl"/>
<%include file="/common/read_block.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/common/vector_division.cl"/>

#define THREADS (THREADS_M * THREADS_N)
#define ACROSS (THREADS_N * VECTORS_N)

#define PANEL_SHARE ((LEAF * STEP + THREADS - 1) / THREADS)
#define ORDER(i) ((a.flags & UPPER) && (i) < a.rows ? (int)a.rows - 1 - (i) : (i))

// Any entry will do where A has none, so that no load waits for a branch.
INLINE number load_clamped(Matrix a, int i, int j)
{
    i = min(i, (int)a.rows - 1);
    j = min(i, j);
    return load_input(input_entries(a) + ORDER(i) * a.row_stride + ORDER(j) * a.column_stride);
}

// Past the end of A, and on a unit diagonal, an entry of the identity takes its place.
INLINE number entry_of(Matrix a, int i, int j, number loaded)
{
    const bool is_stored = i < a.rows && (j < i || (j == i && !(a.flags & UNIT)));
    return is_stored ? conjugate_if(a.flags & CONJUGATE, loaded) : i == j ? ONE : ZERO;
}

// `out_layout` is B's, or its transpose's if memory runs down the columns of B.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
           Layout b_layout, Layout out_layout, long runs_down, long groups_each,
           SCALAR(number, alpha))
{
    local vector tile[LEAF][ACROSS + 1];
    local number panel[LEAF][STEP] __attribute__((aligned(16))), reciprocals[LEAF];
    const number alpha = VALUE_OF(alpha);
    const uint member = (uint)get_group_id(0) / (uint)groups_each;
    const Matrix a = input_matrix_at(a_buffer, a_layout, member),
                 b = input_matrix_at(b_buffer, b_layout, member);
    const int size = a.rows, squares = (size + WIDTH - 1) / WIDTH, thread = get_local_id(0);
    const long left = (get_group_id(0) - member * groups_each) * ACROSS * WIDTH;
    // A lone work-item skips the vectors that lie past the last column.
    const int used = THREADS > 1 ? ACROSS : min((long)ACROSS, (b.columns - left - 1) / WIDTH + 1);
    // Squares of WIDTH x WIDTH entries are dealt out in the order of B's memory.
    #define ROW_OF(square) ((runs_down ? square % squares : square / used) * WIDTH)
    #define ACROSS_OF(square) (runs_down ? square / squares : square % used)

    // On a GPU, each panel travels to registers while the one before it is used.
    #define PLACE(first, q) first + (q) / STEP, first + (q) % STEP
    #define KEEP(q, loaded) \
        panel[first + (q) / STEP][(q) % STEP] = entry_of(a, PLACE(first, q), loaded)
    #define FOR_EACH_SHARE \
        _Pragma("unroll") for (int s = 0, q = thread; s < PANEL_SHARE; s++, q += THREADS)
% if not loose_vectors:
    number coming[PANEL_SHARE];
    FOR_EACH_SHARE coming[s] = load_clamped(a, PLACE(0, q));
    for (int i = thread; i < LEAF; i += THREADS)
        reciprocals[i] = reciprocal_of(entry_of(a, i, i, load_clamped(a, i, i)));
% endif

    for (int square = thread; square < squares * used; square += THREADS) {
        const int row = ROW_OF(square), across = ACROSS_OF(square);
        vector block[WIDTH];
        read_input_block(b, row, left + across * WIDTH, block);
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            tile[ORDER(row + i)][across] = is_one(alpha) ? block[i] : scale(alpha, block[i]);
    }

    const int padded = (size + STEP - 1) / STEP * STEP;
    for (int first = 0; first < size; first += STEP) {
        barrier(CLK_LOCAL_MEM_FENCE);
% if loose_vectors:
        for (int q = thread; q < (padded - first) * STEP; q += THREADS)
            KEEP(q, load_clamped(a, PLACE(first, q)));
% else:
        FOR_EACH_SHARE if (q < (padded - first) * STEP) KEEP(q, coming[s]);
        FOR_EACH_SHARE coming[s] = load_clamped(a, PLACE(first + STEP, q));
% endif
        barrier(CLK_LOCAL_MEM_FENCE);

        #define DIVIDED(rest, i) (a.flags & UNIT ? rest : divide_vector(rest, panel[first + i][i]))
        for (int across = thread; across < used; across += THREADS) {
            vector unknowns[STEP];
            #pragma unroll
            for (int i = 0; i < STEP; i++) {
                vector rest = first + i < size ? tile[first + i][across] : 0;
                #pragma unroll
                for (int j = 0; j < i; j++)
                    rest = scale_add(-panel[first + i][j], unknowns[j], rest);
                unknowns[i] = LOOSE_VECTORS
                    ? DIVIDED(rest, i)
                    : divide_quickly(rest, panel[first + i][i], reciprocals[first + i]);
            }
            // The last unknown depends on all the others, so it shows an overflow in any of them.
            if (LOOSE_VECTORS || is_finite(unknowns[STEP - 1])) {
                #pragma unroll
                for (int i = 0; i < STEP; i++) tile[first + i][across] = unknowns[i];
            } else {
                #pragma unroll 1
                for (int i = 0; i < min(STEP, size - first); i++) {
                    vector rest = tile[first + i][across];
                    #pragma unroll 1
                    for (int j = 0; j < i; j++)
                        rest = scale_add(-panel[first + i][j], tile[first + j][across], rest);
                    tile[first + i][across] = DIVIDED(rest, i);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int across = thread % THREADS_N; across < used; across += THREADS_N) {
            vector unknowns[STEP];
            #pragma unroll
            for (int j = 0; j < STEP; j++) unknowns[j] = -tile[first + j][across];
            // Two rows go together, because each row's sum is one dependency chain.
            #pragma unroll 1
            for (int i = first + STEP + thread / THREADS_N * 2; i < size; i += 2 * THREADS_M) {
                vector upper = tile[i][across], lower = i + 1 < size ? tile[i + 1][across] : 0;
                #pragma unroll
                for (int j = 0; j < STEP; j++) {
                    upper = scale_add(panel[i][j], unknowns[j], upper);
                    lower = scale_add(panel[i + 1][j], unknowns[j], lower);
                }
                tile[i][across] = upper;
                tile[i + 1][across] = lower;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const Output out = output_at(b_buffer, out_layout, member, ONE, ZERO);
    for (int square = thread; square < squares * used; square += THREADS) {
        const int row = ROW_OF(square), across = ACROSS_OF(square);
        const long column = left + across * WIDTH;
        vector block[WIDTH];
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) block[i] = tile[ORDER(row + i)][across];
        if (runs_down) transpose_block(block);
        write_block(out, runs_down ? column : row, runs_down ? row : column, block);
    }
}

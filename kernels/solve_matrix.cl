// Solves A X = alpha B in place by substitution, for a triangular A of at most LEAF rows. A
// work-group keeps some columns of B in local memory. For each panel of STEP columns of A it
// settles STEP rows of X, and takes them from all the rows that follow.
// Rows are numbered in the order of solving, which makes every A a lower triangle.
<%include file="/vectors.cl"/>
<%include file="/layout.cl"/>
<%include file="/read_matrix.cl"/>
<%include file="/read_block.cl"/>
<%include file="/write_matrix.cl"/>
<%include file="/divide.cl"/>

#define THREADS (THREADS_M * THREADS_N)
#define ACROSS (THREADS_N * VECTORS_N)

#define PANEL_SHARE ((LEAF * STEP + THREADS - 1) / THREADS)
#define ORDER(i) ((a.flags & UPPER) && (i) < a.rows ? (int)a.rows - 1 - (i) : (i))

// Past the end of A, and on a unit diagonal, it is an entry of the identity.
INLINE number panel_entry(Matrix a, int i, int j)
{
    if (i >= a.rows || j > i || (j == i && (a.flags & UNIT))) return i == j ? ONE : ZERO;
    return load_input(a.entries + ORDER(i) * a.row_stride + ORDER(j) * a.column_stride);
}

// `out_layout` is B's, or its transpose's if memory runs down the columns of B.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
           Layout b_layout, Layout out_layout, long runs_down, number alpha)
{
    local vector tile[LEAF][ACROSS + 1];
    local number panel[LEAF][STEP] __attribute__((aligned(16))), reciprocals[LEAF];
    const Matrix a = matrix_at(a_buffer, a_layout, 0), b = matrix_at(b_buffer, b_layout, 0);
    const int size = a.rows, squares = (size + WIDTH - 1) / WIDTH, thread = get_local_id(0);
    const long left = (long)get_group_id(0) * ACROSS * WIDTH;
    // Squares of WIDTH x WIDTH entries are dealt out in the order of B's memory.
    #define ROW_OF(square) ((runs_down ? square % squares : square / ACROSS) * WIDTH)
    #define ACROSS_OF(square) (runs_down ? square / squares : square % ACROSS)

    // On a GPU, each panel travels to registers while the one before it is used.
    #define PANEL_ENTRY(first, q) panel_entry(a, first + (q) / STEP, first + (q) % STEP)
% if not loose_vectors:
    number coming[PANEL_SHARE];
    #pragma unroll
    for (int s = 0; s < PANEL_SHARE; s++) coming[s] = PANEL_ENTRY(0, thread + s * THREADS);
    for (int i = thread; i < LEAF; i += THREADS)
        reciprocals[i] = reciprocal_of(conjugate_if(a.flags & CONJUGATE, panel_entry(a, i, i)));
% endif

    for (int square = thread; square < squares * ACROSS; square += THREADS) {
        const int row = ROW_OF(square), across = ACROSS_OF(square);
        vector block[WIDTH];
        read_block(b, row, left + across * WIDTH, block);
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            tile[ORDER(row + i)][across] = is_zero(alpha - ONE) ? block[i] : scale(alpha, block[i]);
    }

    const int padded = (size + STEP - 1) / STEP * STEP;
    for (int first = 0; first < size; first += STEP) {
        barrier(CLK_LOCAL_MEM_FENCE);
% if loose_vectors:
        for (int q = thread; q < (padded - first) * STEP; q += THREADS)
            panel[first + q / STEP][q % STEP] = conjugate_if(a.flags & CONJUGATE, PANEL_ENTRY(first, q));
% else:
        #pragma unroll
        for (int s = 0; s < PANEL_SHARE; s++) {
            const int q = thread + s * THREADS;
            if (q >= (padded - first) * STEP) continue;
            panel[first + q / STEP][q % STEP] = conjugate_if(a.flags & CONJUGATE, coming[s]);
            coming[s] = PANEL_ENTRY(first + STEP, q);
        }
% endif
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int across = thread; across < ACROSS; across += THREADS) {
            vector unknowns[STEP];
            #define SETTLE(quotient)                                                                \
                _Pragma("unroll") for (int i = 0; i < STEP; i++) {                                  \
                    vector rest = first + i < size ? tile[first + i][across] : 0;                   \
                    _Pragma("unroll") for (int j = 0; j < i; j++)                                   \
                        rest = scale_add(-panel[first + i][j], unknowns[j], rest);                  \
                    unknowns[i] = a.flags & UNIT ? rest : quotient;                                 \
                }
            if (!LOOSE_VECTORS) SETTLE(divide_quickly(rest, panel[first + i][i], reciprocals[first + i]))
            // The last unknown has a part of each before it.
            if (LOOSE_VECTORS || !is_finite(unknowns[STEP - 1])) SETTLE(divide_vector(rest, panel[first + i][i]))
            #pragma unroll
            for (int i = 0; i < STEP; i++) tile[first + i][across] = unknowns[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int across = thread % THREADS_N; across < ACROSS; across += THREADS_N) {
            vector unknowns[STEP];
            #pragma unroll
            for (int j = 0; j < STEP; j++) unknowns[j] = -tile[first + j][across];
            #pragma unroll 2
            for (int i = first + STEP + thread / THREADS_N; i < size; i += THREADS_M) {
                vector rest = tile[i][across];
                #pragma unroll
                for (int j = 0; j < STEP; j++) rest = scale_add(panel[i][j], unknowns[j], rest);
                tile[i][across] = rest;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const Output out = output_at(b_buffer, out_layout, 0, ONE, ZERO);
    for (int square = thread; square < squares * ACROSS; square += THREADS) {
        const int row = ROW_OF(square), across = ACROSS_OF(square);
        const long column = left + across * WIDTH;
        vector block[WIDTH];
        #pragma unroll
        for (int i = 0; i < WIDTH; i++) block[i] = tile[ORDER(row + i)][across];
        if (runs_down) transpose_block(block);
        write_block(out, runs_down ? column : row, runs_down ? row : column, block);
    }
}

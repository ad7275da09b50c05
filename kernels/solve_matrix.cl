// Solves A X = alpha B in place by substitution, for a triangular A of at most LEAF rows. A
// work-group keeps some columns of B in local memory. For each panel of STEP columns of A it
// settles STEP rows of X, and takes them from all the rows that follow.
// Rows are numbered in the order of solving, which makes every A a lower triangle.
<%include file="/vectors.cl"/>
<%include file="/layout.cl"/>
<%include file="/read_matrix.cl"/>
<%include file="/read_block.cl"/>
<%include file="/write_matrix.cl"/>

#define THREADS (THREADS_M * THREADS_N)
#define ACROSS (THREADS_N * VECTORS_N)

INLINE vector divide_vector(vector v, number d)
{
% if element.is_complex:
    if (fabs(d.x) < fabs(d.y)) {
        v = -times_i(v);
        d = (number)(d.y, -d.x);
    }
    const real ratio = d.y / d.x;
    return (v - ratio * times_i(v)) / (d.x + d.y * ratio);
% else:
    return v / d;
% endif
}

// `out_layout` is B's, or its transpose's if memory runs down the columns of B.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(global const input_t *a_buffer, Layout a_layout, global output_t *b_buffer,
           Layout b_layout, Layout out_layout, long runs_down, number alpha)
{
    local vector tile[LEAF][ACROSS + 1];
    local number panel[LEAF][STEP];
    const Matrix a = matrix_at(a_buffer, a_layout, 0), b = matrix_at(b_buffer, b_layout, 0);
    const int size = a.rows, squares = (size + WIDTH - 1) / WIDTH, thread = get_local_id(0);
    const long left = (long)get_group_id(0) * ACROSS * WIDTH;
    #define ORDER(i) ((a.flags & UPPER) && (i) < size ? size - 1 - (i) : (i))
    // Squares of WIDTH x WIDTH entries are dealt out in the order of B's memory.
    #define ROW_OF(square) ((runs_down ? square % squares : square / ACROSS) * WIDTH)
    #define ACROSS_OF(square) (runs_down ? square / squares : square % ACROSS)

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
        for (int q = thread; q < (padded - first) * STEP; q += THREADS) {
            const int i = first + q / STEP, j = first + q % STEP;
            number entry = i == j ? ONE : ZERO;
            if (i < size && (j < i || (j == i && !(a.flags & UNIT))))
                entry = load_input(a.entries + ORDER(i) * a.row_stride + ORDER(j) * a.column_stride);
            panel[i][j - first] = conjugate_if(a.flags & CONJUGATE, entry);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (int across = thread; across < ACROSS; across += THREADS) {
            vector unknowns[STEP];
            #pragma unroll
            for (int i = 0; i < STEP; i++) {
                unknowns[i] = first + i < size ? tile[first + i][across] : 0;
                #pragma unroll
                for (int j = 0; j < i; j++)
                    unknowns[i] = scale_add(-panel[first + i][j], unknowns[j], unknowns[i]);
                if (!(a.flags & UNIT)) unknowns[i] = divide_vector(unknowns[i], panel[first + i][i]);
                tile[first + i][across] = unknowns[i];
            }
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

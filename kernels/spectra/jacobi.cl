// The SVD or the eigenvalues of a stack of small matrices, by one-sided Jacobi: columns are rotated
// in pairs until all are orthogonal. A team takes disjoint pairs at once, in a round-robin order.
//
// For the SVD, the same rotations make V of the identity. U is the Q of the rotated columns, so it
// is orthogonal even where they are zero. A Hermitian matrix is shifted to be definite and well
// conditioned. Its columns then become its eigenvectors, whose Rayleigh quotients are the values.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/team.cl"/>
<%include file="/lapack/stack_tile.cl"/>
% if singular:
<%include file="/lapack/stack_qr.cl"/>
% endif

#define EPSILON ${"DBL_EPSILON" if element.is_double else "FLT_EPSILON"}
#define MOST_SWEEPS 60
// The largest entry is scaled to this. A column whose squares sum to less than NEGLIGIBLE is then
// far below any rounding error, and for the others a product of two such sums is in range.
#define SIZE 0x1p18f
#define NEGLIGIBLE ${"0x1p-160" if element.is_double else "0x1p-34f"}
// Under each column, the rows of padding have a tau and a value.
#define VALUE(j) AT(SIDE + 1, j)
#define ROWS_AT_ONCE (4 * THREADS_M)
#define ANY(holds) ${"any(holds)" if width * element.parts > 1 else "(holds)"}
#define SYNC_FLAG() ${"barrier(CLK_LOCAL_MEM_FENCE)" if threads > 1 else ""}

typedef struct {
    vector first, second, dot;
} Gram;

INLINE vector squares_of(vector v) { return sum_parts(v * v); }

INLINE void rotate(Tile tile, int p, int q, int rows, vector sine, vector one_less_cosine)
{
    #pragma unroll 1
    for (int first = tile.thread % THREADS_M; first < rows; first += ROWS_AT_ONCE) {
        vector x[4], y[4];
        EACH(i, 4) x[i] = AT(first + i * THREADS_M, p), y[i] = AT(first + i * THREADS_M, q);
        // A small rotation is a small correction, and so adds little rounding.
        EACH(i, 4) {
            AT(first + i * THREADS_M, p) =
                x[i] - times_add(conjugate_lanes(sine), y[i], one_less_cosine * x[i]);
            AT(first + i * THREADS_M, q) = y[i] + times_add(sine, x[i], -one_less_cosine * y[i]);
        }
    }
}

// Makes two columns orthogonal, and gives 1 in the lanes where they were far from that.
INLINE vector orthogonalise(Tile tile, Team team, int p, int q, bool exists, int m, int rows_of_v)
{
    Gram gram = {(vector)(0), (vector)(0), (vector)(0)};
    const int rows = exists ? m : 0;
    for (int first = tile.thread % THREADS_M; first < rows; first += ROWS_AT_ONCE) EACH(i, 4) {
        const vector x = AT(first + i * THREADS_M, p), y = AT(first + i * THREADS_M, q);
        gram.first += x * x, gram.second += y * y;
        gram.dot = times_add(conjugate_lanes(x), y, gram.dot);
    }
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, Gram, gram, other);
        gram.first += other.first, gram.second += other.second, gram.dot += other.dot;
    }
    const vector first = sum_parts(gram.first), second = sum_parts(gram.second);
    const vector overlap = fmin(first, second) < NEGLIGIBLE ? 0 : squares_of(gram.dot);
    const vector rounding = first * second * (EPSILON * EPSILON);
    if (!ANY(overlap > rounding / 4)) return 0;

    const vector gap = second - first;
    const vector denominator = gap + copysign(sqrt(gap * gap + 4 * overlap), gap);
    const vector tangent = overlap > rounding / 4 ? 2 * gram.dot / denominator : 0;
    const vector cosine = rsqrt(1 + squares_of(tangent)), sine = tangent * cosine;
    const vector one_less_cosine = squares_of(sine) / (1 + cosine);
    rotate(tile, p, q, m, sine, one_less_cosine);
    rotate(tile, SIDE + p, SIDE + q, rows_of_v, sine, one_less_cosine);
    return overlap > 64 * rounding ? (vector)(1) : 0;
}

// Where the last sweep had not converged, it leaves a one under the second matrix's first column.
INLINE void sweep_until_orthogonal(Tile tile, Team team, int m, int n, int rows_of_v,
                                   volatile local int *last_unsettled)
{
    const int circle = (n - 1) | 1, pairs = circle / 2 + 1;
    vector unsettled = 0;
    #pragma unroll 1
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        unsettled = 0;
        #pragma unroll 1
        for (int round = 0; round < circle; round++) {
            #pragma unroll 1
            for (int first = 0; first < pairs; first += THREADS_N) {
                const int pair = first + tile.thread / THREADS_M;
                const int p = round + pair - (round + pair < circle ? 0 : circle);
                const int q = pair == 0 ? circle : round - pair + (round < pair ? circle : 0);
                unsettled += orthogonalise(tile, team, p, q, pair < pairs && q < n, m, rows_of_v);
            }
            SYNC();
        }
        if (ANY(unsettled > 0)) atomic_max(last_unsettled, sweep);
        SYNC_FLAG();
        const bool is_settled = *last_unsettled < sweep;
        SYNC_FLAG();
        if (is_settled) break;
    }
    const Lanes lanes = {unsettled};
    FOR_EACH_LANE if (real_part(lanes.lane[lane]) > 0) LANE_AT(SIDE, SIDE, lane) = ONE;
    SYNC();
}

// Puts the columns in the order of their values, by selection. The second matrix goes along.
INLINE void sort_columns(Tile tile, int m, int n, int rows_of_v)
{
    for (int j = 0; j < n - 1; j++) {
        vector best = VALUE(j), place = j;
        for (int c = j + 1; c < n; c++) {
            place = VALUE(c) ${">" if singular else "<"} best ? (vector)(c) : place;
            best = ${"fmax" if singular else "fmin"}(best, VALUE(c));
        }
        SYNC();
        const Lanes places = {place};
        #pragma unroll 1
        for (int lane = 0; lane < WIDTH; lane++) {
            const int other = real_part(places.lane[lane]);
            SHARED(i, -1, m + rows_of_v) {
                const int row = i < 0 ? SIDE + 1 : i < m ? i : i - m, left = i < m ? 0 : SIDE;
                const number kept = LANE_AT(row, left + j, lane);
                LANE_AT(row, left + j, lane) = LANE_AT(row, left + other, lane);
                LANE_AT(row, left + other, lane) = kept;
            }
        }
        SYNC();
    }
}

// The largest magnitude of a part in a column, or infinity if one is NaN.
INLINE vector largest_in(Tile tile, int m, int c)
{
    vector largest = 0;
    for (int i = 0; i < m; i++)
        largest = AT(i, c) != AT(i, c) ? (vector)(INFINITY) : fmax(largest, fabs(AT(i, c)));
    return larger_part(largest);
}

// A has no more columns than rows, or its lower triangle counts. U and V may be null. `info` is
// 1 where A is not finite or the sweeps did not converge.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void jacobi(global const number *a, Layout a_layout, global real *values, global number *u,
            Layout u_layout, global number *v, Layout v_layout, global int *info, long batch,
            global vector *scratch)
{
    local vector tiles[THREADS / TEAM][${"2 * SIDE * PITCH" if space == "local" else 1}];
    local int last_unsettled;
    DECLARE_TEAM(team, Gram, THREADS_M, 1);
    HIDE_UNIFORM_LOOPS();
    const long index = get_global_id(0) / TEAM, member = index * WIDTH;
% if space == "local":
    local vector *entries = tiles[get_local_id(0) / TEAM];
% else:
    global vector *entries = scratch + index * 2 * SIDE * PITCH;
% endif
    const Tile tile = {entries, get_local_id(0) % TEAM, member, batch - member};
    const int m = a_layout.rows, n = a_layout.columns, rows_of_v = SINGULAR && v ? n : 0;
    if (get_local_id(0) == 0) last_unsettled = -1;
    // Rotations run past the last row, to a multiple of ROWS_AT_ONCE.
    SHARED(c, 0, n) {
        for (int i = 0; i < min(SIDE, m + ROWS_AT_ONCE); i++)
            AT(i, c) = 0, AT(i, SIDE + c) = splat(i == c ? ONE : ZERO);
        AT(SIDE, SIDE + c) = 0;
    }
    SYNC_LOADS();
    load_tile(tile, 0, a, a_layout);
    SYNC_LOADS();
% if not singular:
    SHARED(c, 0, n) {
        for (int i = 0; i < c; i++) AT(i, c) = conjugate_lanes(AT(c, i));
        AT(c, c) = without_imaginary_parts(AT(c, c));
    }
    SYNC();
% endif

    SHARED(c, 0, n) VALUE(c) = largest_in(tile, m, c);
    SYNC();
    vector largest = 0;
    for (int c = 0; c < n; c++) largest = fmax(largest, VALUE(c));
    const vector unit = unit_of(largest), scale = inverse_of_unit(unit);
    SYNC();
    SHARED(c, 0, n) {
        vector sum = 0, squares = 0;
        for (int i = 0; i < m; i++) {
            const vector entry = largest < INFINITY ? AT(i, c) * scale * SIZE : 0;
            AT(i, c) = entry, sum += fabs(entry), squares += entry * entry;
            if (!SINGULAR) AT(i, SIDE + c) = entry;
        }
        VALUE(c) = sum_parts(sum), AT(SIDE, c) = sum_parts(squares);
    }
    SYNC();
% if not singular:
    // Both of these norms bound the eigenvalues. A matrix of zeros is shifted too.
    vector largest_sum = 0, all_squares = 0;
    for (int c = 0; c < n; c++)
        largest_sum = fmax(largest_sum, VALUE(c)), all_squares += AT(SIDE, c);
    const vector bound = fmin(largest_sum, sqrt(all_squares));
    SHARED(c, 0, n) AT(c, c) += without_imaginary_parts(bound == 0 ? 1 : 1.25f * bound);
    SYNC();
% endif

    sweep_until_orthogonal(tile, team, m, n, rows_of_v, &last_unsettled);
    const Lanes failures = {largest < INFINITY ? AT(SIDE, SIDE) : splat(ONE)};

    SHARED(c, 0, n) {
        const vector own_unit = unit_of(largest_in(tile, m, c));
        const vector own_scale = inverse_of_unit(own_unit);
        vector squares = 0;
        for (int i = 0; i < m; i++) squares += (AT(i, c) * own_scale) * (AT(i, c) * own_scale);
        const vector norm = sqrt(sum_parts(squares)) * own_unit;
% if singular:
        VALUE(c) = norm;
% else:
        for (int i = 0; i < n; i++) AT(i, c) /= norm;
        vector energy = 0, length = 0;
        for (int k = 0; k < n; k++) {
            vector entry = 0;
            for (int i = 0; i < n; i++)
                entry = times_add(conjugate_lanes(AT(i, SIDE + k)), AT(i, c), entry);
            energy += entry * AT(k, c), length += AT(k, c) * AT(k, c);
        }
        VALUE(c) = sum_parts(energy) / sum_parts(length);
% endif
    }
    SYNC();
    sort_columns(tile, m, n, rows_of_v);
    SHARED(c, 0, n) {
        const Lanes lanes = {largest < INFINITY ? VALUE(c) * (1 / SIZE) * unit : (vector)(NAN)};
        FOR_EACH_LANE if (lane < tile.members) {
            values[(member + lane) * n + c] = real_part(lanes.lane[lane]);
            if (c == 0) info[member + lane] = real_part(failures.lane[lane]);
        }
    }
    if (v) store_tile(tile, SINGULAR * SIDE, v, v_layout);
% if singular:
    const int columns_of_u = u ? u_layout.columns : 0;
    factor(tile, team, m, u ? n : 0);
    SYNC();
    SHARED(c, 0, columns_of_u) {
        const vector one = splat(ONE), sign = c < n ? real_lanes(AT(c, c)) < 0 ? -one : one : one;
        for (int i = 0; i < m; i++) AT(i, SIDE + c) = i == c ? sign : 0;
        for (int j = min(c, n - 1); j >= 0; j--) reflect(tile, j, AT(SIDE, j), m, SIDE + c);
    }
    SYNC();
    if (u) store_tile(tile, SIDE, u, u_layout);
% endif
}

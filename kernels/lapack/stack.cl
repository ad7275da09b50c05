// Factors a stack of small matrices, and goes on to solve with the factors or to form Q, without
// leaving local memory. On a GPU a team of work-items shares each matrix. On a CPU a work-item has
// one matrix in each lane of its vectors, so that no size is too small to fill them.
<% solves = "chunk" in context.keys() %>
% if not solves:
#define CHUNK 0
% endif
<%include file="/lapack/lanes.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/team.cl"/>
<%include file="/lapack/stack_tile.cl"/>
% if has_redux:
<%include file="/nvidia/argmax.cl"/>
% endif

// line[c PITCH] -= factor other[c step], for this work-item's share of the first `count` columns.
// Four are loaded before any is stored, or each would wait for the last.
INLINE void subtract_multiple(Tile tile, local vector *line, vector factor,
                              local const vector *other, int step, bool conjugated, int count)
{
    int c = tile.thread / THREADS_M;
    #define UPDATED(c) \
        times_add(-factor, conjugate_vector_if(conjugated, other[(c) * step]), line[(c) * PITCH])
    #pragma unroll 1
    for (; c + 3 * THREADS_N < count; c += 4 * THREADS_N) {
        vector batch[4];
        EACH(i, 4) batch[i] = UPDATED(c + i * THREADS_N);
        EACH(i, 4) line[(c + i * THREADS_N) * PITCH] = batch[i];
    }
    vector batch[3];
    EACH(i, 3) if (c + i * THREADS_N < count) batch[i] = UPDATED(c + i * THREADS_N);
    EACH(i, 3) if (c + i * THREADS_N < count) line[(c + i * THREADS_N) * PITCH] = batch[i];
}

// Takes the product of column j and row j from a block.
INLINE void eliminate(Tile tile, int j, int top, int bottom, int left, int right)
{
    for (int i = top + tile.thread % THREADS_M; i < bottom; i += THREADS_M)
        subtract_multiple(tile, &AT(i, left), AT(i, j), &AT(j, left), PITCH, false, right - left);
    SYNC();
}

// Solves with a triangle of the tile, for the columns from SIDE to `right`.
INLINE void substitute(Tile tile, int flags, int n, int right)
{
    for (int step = 0; step < n; step++) {
        const int j = flags & LOWER ? step : n - 1 - step;
        if (!(flags & UNIT)) SHARED(c, SIDE, right) AT(j, c) = divide_lanes(AT(j, c), AT(j, j));
        SYNC();
        eliminate(tile, j, flags & LOWER ? j + 1 : 0, flags & LOWER ? n : j, SIDE, right);
    }
}

INLINE vector first_failure(vector so_far, vector passes, int j)
{
    return ((so_far == 0) & !(passes > 0)) ? (vector)(j + 1) : so_far;
}

% if method == "cholesky":
INLINE vector factor(Tile tile, Team team, int m, int n)
{
    vector failure = 0;
    for (int j = 0; j < n; j++) {
        const vector square = real_lanes(AT(j, j)), root = sqrt(square), reciprocal = 1 / root;
        failure = first_failure(failure, square, j);
        SHARED(i, j + 1, n) AT(i, j) *= reciprocal;
        SYNC();
        if (tile.thread == 0) AT(j, j) = without_imaginary_parts(root);
        for (int i = j + 1 + tile.thread % THREADS_M; i < n; i += THREADS_M)
            subtract_multiple(tile, &AT(i, j + 1), AT(i, j), &AT(j + 1, j), 1, true, i - j);
        SYNC();
    }
    return failure;
}
% elif method == "lu":
// Rows are counted in floating point, so that a comparison of magnitudes can select them.
typedef struct {
    vector magnitude, row;
} Pivot;

INLINE Pivot better(Pivot a, Pivot b)
{
    const Pivot best = {
        fmax(a.magnitude, b.magnitude),
        ((b.magnitude > a.magnitude) | ((b.magnitude == a.magnitude) & (b.row < a.row))) ? b.row
                                                                                         : a.row,
    };
    return best;
}

INLINE void swap_rows(Tile tile, int j, vector rows, int left, int right)
{
    const Lanes others = {rows};
    #pragma unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        const int other = real_part(others.lane[lane]);
        SHARED(c, left, right) {
            const number kept = LANE_AT(j, c, lane);
            LANE_AT(j, c, lane) = LANE_AT(other, c, lane);
            LANE_AT(other, c, lane) = kept;
        }
    }
}

INLINE vector factor(Tile tile, Team team, int m, int n)
{
    vector failure = 0;
    for (int j = 0; j < min(m, n); j++) {
        Pivot best = {(vector)(0), (vector)(j)};
        for (int i = j + tile.thread % THREADS_M; i < m; i += THREADS_M) {
            const vector magnitude = pivot_magnitudes(AT(i, j));
            best.row = magnitude > best.magnitude ? (vector)(i) : best.row;
            best.magnitude = magnitude > best.magnitude ? magnitude : best.magnitude;
        }
% if has_redux and threads_m == 32 and width == 1:
        int row = real_part(best.row);
        best.magnitude = warp_argmax(real_part(best.magnitude), &row);
        best.row = row;
% elif threads > 1:
        #pragma unroll ${1 if sub_groups == "local" else ""}
        FOR_EACH_PARTNER(team, distance) {
            TRADE(team, distance, Pivot, best, other);
            best = better(best, other);
        }
% endif
        failure = first_failure(failure, best.magnitude, j);
        SYNC();
        swap_rows(tile, j, best.row, 0, n);
        if (tile.thread == 0) AT(SIDE, j) = best.row;
        SYNC();
        // Under a pivot of zero there are only zeros, and they stay.
        const vector pivot = best.magnitude == 0 ? splat(ONE) : AT(j, j);
        SHARED(i, j + 1, m) AT(i, j) = divide_lanes(AT(i, j), pivot);
        SYNC();
        eliminate(tile, j, j + 1, m, j + 1, n);
    }
    return failure;
}
% elif method == "qr":
<%include file="/lapack/stack_qr.cl"/>
% endif

// Any output may be null, and so may B, which is then the identity. `corner` is the row at which
// these matrices start in larger ones, whose `info` must keep its first failure.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_stack(global const number *a, Layout a_layout, global number *factors,
                  Layout factors_layout, global ${"number" if method == "qr" else "int"} *extras,
                  global int *info, long corner, global const number *b, Layout b_layout,
                  global number *x, Layout x_layout, long batch, SCALAR(number, alpha))
{
    local vector tiles[THREADS / TEAM][(SIDE + CHUNK) * PITCH];
    DECLARE_TEAM(team, ${"Pivot" if method == "lu" else "uint"}, THREADS_M, 1);
    HIDE_UNIFORM_LOOPS();
    const long member = (long)get_global_id(0) / TEAM * WIDTH;
    const Tile tile = {
        tiles[get_local_id(0) / TEAM], get_local_id(0) % TEAM, member, batch - member
    };
    const int m = a_layout.rows, n = a_layout.columns, k = min(m, n);
    load_tile(tile, 0, a, a_layout);
    SYNC_LOADS();

% if method != "triangle":
    const Lanes failures = {factor(tile, team, m, n)};
    if (factors) store_tile(tile, 0, factors, factors_layout);
    for (int lane = 0; lane < min((long)WIDTH, tile.members); lane++) {
        const int failure = real_part(failures.lane[lane]);
        if (info && tile.thread == 0 && (corner == 0 || (failure && !info[member + lane])))
            info[member + lane] = failure ? corner + failure : 0;
        if (extras) SHARED(j, 0, k)
            extras[(member + lane) * k + j] =
                ${"" if method == "qr" else "real_part"}(LANE_AT(SIDE, j, lane));
    }
% endif

% if solves:
    for (long left = 0; left < x_layout.columns; left += CHUNK) {
        Layout from = b_layout, to = x_layout;
        from.offset += left * from.column_stride;
        to.offset += left * to.column_stride;
        from.columns = to.columns = min((long)CHUNK, x_layout.columns - left);
        const int right = SIDE + to.columns;
        if (b) load_tile(tile, SIDE, b, from);
        else SHARED(i, 0, m)
            for (int c = SIDE; c < right; c++) AT(i, c) = splat(i == left + c - SIDE ? ONE : ZERO);
        SYNC_LOADS();
    % if method == "lu":
        for (int j = 0; j < n; j++) swap_rows(tile, j, AT(SIDE, j), SIDE, right);
        substitute(tile, LOWER | UNIT, n, right);
        substitute(tile, UPPER, n, right);
    % elif method == "qr":
        SHARED(c, SIDE, right)
            for (int j = min(k - 1, (int)left + c - SIDE); j >= 0; j--)
                reflect(tile, j, AT(SIDE, j), m, c);
        SYNC();
    % else:
        if (!is_one(VALUE_OF(alpha))) SHARED(c, SIDE, right)
            for (int i = 0; i < m; i++) AT(i, c) = scale(VALUE_OF(alpha), AT(i, c));
        substitute(tile, a_layout.flags, n, right);
    % endif
        store_tile(tile, SIDE, x, to);
        SYNC();
    }
% endif
}

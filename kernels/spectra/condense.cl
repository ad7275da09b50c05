// Reduces a square matrix to tridiagonal or bidiagonal form, one Householder reflector at a time.
//
// Within a panel A is not updated: the matrix is really A - L R^H. A step reflects from the right,
// either that matrix or its adjoint. Call this B - F G^H. The reflector comes from a vector x, and
// is v = e(pivot) + factor x, where x is kept with zeros up to the pivot. So `multiply` needs no
// reflector: it gives B x, G^H x and x^H x. Then `reflect` makes the reflector, appends v to G and
// w = tau (B - F G^H) v to F, and takes the pivot's column of the result as the next x.
//
// A bidiagonal form alternates between right steps, where B is A, and left ones. A symmetric
// step is a right one that also reflects from the left, and reads only the lower triangle. Step 0
// has an x of zeros, so that it only fetches the first column.
//
// Portably each of the two is a launch. Those repeat with the same arguments, and so count the
// steps themselves. On NVIDIA a panel is one launch, whose work-groups all meet between the two.
// The matrix has been scaled to entries of about one, and has zeros under its last row up to a
// whole vector.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/team.cl"/>
#define IS_LEFT step.is_left
#define THREADS_N (THREADS / THREADS_M)
#define SYNC() ${"barrier(CLK_LOCAL_MEM_FENCE)" if threads > 1 else ""}
#define SHARED(i, from, to) for (int i = (from) + get_local_id(0); i < (to); i += THREADS)
#define LOAD(address) (*(global const vector *)(address))
// An x whose squares sum to less is far below any rounding error, and is taken for zero.
#define NEGLIGIBLE ${"0x1p-800" if element.is_double else "0x1p-80f"}

// `Condense.run` in families/spectra/condense.py fills this in. Places count the entries of `work`.
typedef struct {
    long n, padded_rows, column_stride, member_stride;
    // Every vector in `work` has whole tiles, and they lie `pitch` apart.
    long tiles, pitch, work_stride, of_partial, of_left, of_right, of_scalars;
    long first_step, steps, multiplying_groups;
} Problem;

typedef struct {
    int index, pivot, count, group;
    bool is_left;
    long member;
    global number *a, *x, *next_x, *partial, *f, *g, *heads, *dots, *energies;
} Step;

INLINE Step step_of(global number *a, global number *work, Problem p, int index, bool is_left,
                    int groups)
{
    const long member = (uint)get_group_id(0) / groups;
    work += member * p.work_stride;
    global number *scalars = work + p.of_scalars;
    const Step step = {
        index, IS_SYMMETRIC ? index : index / 2, (index - p.first_step) * (1 + IS_SYMMETRIC),
        (uint)get_group_id(0) % groups, is_left, member, a + member * p.member_stride,
        work + (index & 1) * p.pitch, work + (~index & 1) * p.pitch, work + p.of_partial,
        work + (is_left ? p.of_right : p.of_left), work + (is_left ? p.of_left : p.of_right),
        scalars, scalars + 2, scalars + 4 + MOST_COUNT,
    };
    return step;
}

// The first work-item gets the sum. `room` has an entry for each.
INLINE number sum_of_group(local number *room, number sum)
{
    const int thread = get_local_id(0);
    room[thread] = sum;
    SYNC();
    if (thread < THREADS_M) {
        EACH(i, THREADS_N) if (i > 0) sum += room[thread + i * THREADS_M];
        room[thread] = sum;
    }
    SYNC();
    if (thread == 0) EACH(i, THREADS_M) if (i > 0) sum += room[i];
    SYNC();
    return sum;
}

#define RUN (TILE / THREADS_M / WIDTH)
#define ROW_OF(r) (((r) * THREADS_M + get_local_id(0) % THREADS_M) * WIDTH)

// Each tile gives its share of the sums of its rows, of its columns, or of both. It returns this
// work-item's share of x^H B x.
INLINE real multiply_tile(Step step, Problem p, int down, int across, local vector *of_rows,
                          local number *of_columns)
{
    const int top = down * TILE, left = across * TILE, thread = get_local_id(0);
    vector own_x[RUN], sums[RUN];
    EACH(r, RUN) own_x[r] = LOAD(step.x + top + ROW_OF(r)), sums[r] = 0;
    Lanes places;
    EACH(lane, WIDTH) places.lane[lane] = (number)(lane);

    #pragma unroll ${1 if threads == 1 else 4}
    for (int c = thread / THREADS_M; c < TILE; c += THREADS_N) {
        // Past the edge any entry will do, since it meets a zero of x or its sum is dropped.
        global const number *column = step.a + min(left + c, (int)p.n - 1) * p.column_stride;
        const number factor = step.x[left + c];
        vector dot = 0;
        EACH(r, RUN) {
            const int row = min(top + (int)ROW_OF(r), (int)p.padded_rows - WIDTH);
            PREFETCH(column + 2 * p.column_stride + row);
            const vector entries = LOAD(column + row);
            const real diagonal = down == across ? c - (int)ROW_OF(r) : -1;
            const vector lower = places.whole < diagonal ? 0 : entries;
            const vector mirrored = places.whole <= diagonal ? 0 : entries;
            sums[r] = scale_add(factor, IS_SYMMETRIC ? lower : entries, sums[r]);
            dot = times_add(conjugate_lanes(IS_SYMMETRIC ? mirrored : entries), own_x[r], dot);
        }
        if (IS_LEFT || IS_SYMMETRIC)
            of_columns[thread % THREADS_M * (TILE + 1) + c] = sum_lanes(dot);
    }
    if (!IS_LEFT) EACH(r, RUN) of_rows[(thread / THREADS_M * TILE + ROW_OF(r)) / WIDTH] = sums[r];
    SYNC();

    real energy = 0;
    SHARED(i, 0, TILE) {
        number of_row = ZERO, of_column = ZERO;
        if (!IS_LEFT) EACH(share, THREADS_N) of_row += ((local number *)of_rows)[share * TILE + i];
        if (IS_LEFT || IS_SYMMETRIC)
            EACH(share, THREADS_M) of_column += of_columns[share * (TILE + 1) + i];
        if (IS_SYMMETRIC) {
            energy += real_part(times(conjugate(step.x[top + i]), of_row)
                                + times(conjugate(step.x[left + i]), of_column));
            if (down == across) of_row = of_column += of_row;
        }
        if (!IS_LEFT) step.partial[across * p.pitch + top + i] = of_row;
        if (IS_LEFT || IS_SYMMETRIC) step.partial[down * p.pitch + left + i] = of_column;
    }
    SYNC();
    return energy;
}

typedef struct {
    vector of_rows[THREADS_N * TILE / WIDTH];
    number of_columns[THREADS_M * (TILE + 1)], room[THREADS];
} Multiplying;

INLINE void multiply_all(Step step, Problem p, local Multiplying *shared)
{
    const int groups = p.multiplying_groups;
    const int first = step.pivot / TILE, side = p.tiles - first;
    const int dots = step.count + 1 + IS_SYMMETRIC;
    const int tiles = IS_SYMMETRIC ? side * (side + 1) / 2 : side * side;
    for (int task = step.group; task < dots; task += groups) {
        global const number *other = task < step.count ? step.g + task * p.pitch
                                   : task == step.count ? step.x
                                                        : step.a + step.pivot * p.column_stride;
        vector sum = 0;
        #pragma unroll 8
        for (int i = (step.pivot / WIDTH + get_local_id(0)) * WIDTH; i < p.n; i += THREADS * WIDTH)
            sum = times_add(conjugate_lanes(LOAD(other + i)), LOAD(step.x + i), sum);
        const number dot = sum_of_group(shared->room, sum_lanes(sum));
        if (get_local_id(0) == 0) step.dots[task] = dot;
    }

    // The tiles are dealt out from where the dots have ended.
    real energy = 0;
    for (int task = (step.group + groups - dots % groups) % groups; task < tiles; task += groups) {
        // Steps go to and fro, so that each starts with what the last has left in the cache.
        const int tile = step.index & 1 ? tiles - 1 - task : task;
% if is_symmetric:
        int row = sqrt(2.0f * tile);
        row -= row * (row + 1) / 2 > tile;
        row += (row + 1) * (row + 2) / 2 <= tile;
        const int down = side - 1 - (tile - row * (row + 1) / 2), across = side - 1 - row;
% else:
        const int down = tile % side, across = tile / side;
% endif
        energy += multiply_tile(step, p, first + down, first + across, shared->of_rows,
                                shared->of_columns);
    }
% if is_symmetric:
    const number sum = sum_of_group(shared->room, from_real(energy));
    if (get_local_id(0) == 0) step.energies[step.group] = sum;
% endif
}

// A work-group has ROWS rows, and its work-items share their sums.
#define LINE (THREADS < ROWS / WIDTH ? THREADS : ROWS / WIDTH)
#define SHARES (THREADS / LINE)
#define EACH_LINE (ROWS / WIDTH / LINE)

// With P the whole matrix, these are P[pivot, pivot], (P x)[pivot] and x^H P x.
typedef struct {
    number corner, edge, energy;
} Form;

// Every warp finds it for itself.
#define JURY (THREADS < 32 ? THREADS : 32)

INLINE Form form_of(Team team, Step step, Problem p)
{
    Form form = {ZERO, ZERO, ZERO};
    const int lane = get_local_id(0) % JURY;
    #pragma unroll 8
    for (int group = lane; group < p.multiplying_groups; group += JURY)
        form.energy += step.energies[group];
    // F has the columns of G, swapped in pairs.
    #pragma unroll 2
    for (int k = lane; k < step.count; k += JURY) {
        const number of_f = step.f[k * p.pitch + step.pivot];
        form.corner -= times(of_f, conjugate(step.g[k * p.pitch + step.pivot]));
        form.edge -= times(of_f, step.dots[k]);
        form.energy -= times(conjugate(step.dots[k ^ 1]), step.dots[k]);
    }
    if (lane == 0) {
        form.corner += step.a[step.pivot * (p.column_stride + 1)];
        form.edge += step.dots[step.count + 1];
    }
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, Form, form, other);
        form.corner += other.corner, form.edge += other.edge, form.energy += other.energy;
    }
    return form;
}

typedef struct {
    vector products[SHARES][ROWS / WIDTH], columns[SHARES][ROWS / WIDTH];
} Reflecting;

// Each step gives a tau and a beta. A symmetric one also gives an entry of the diagonal.
#define RESULTS global number *taus, global real *betas, global real *diagonal

INLINE void reflect_rows(Step step, Problem p, Team team, local Reflecting *shared, int top,
                         bool leads, RESULTS)
{
    const int pivot = step.pivot;
    const int share = get_local_id(0) / LINE, place = get_local_id(0) % LINE;
    const number alpha = step.heads[step.index & 1];
    const real squares = real_part(step.dots[step.count]);

    // These loads are in flight while the sums are taken.
    #define SLOT(i) (ROWS > THREADS ? (i) / THREADS : 0)
    number of_b[(ROWS + THREADS - 1) / THREADS], of_v[(ROWS + THREADS - 1) / THREADS];
    SHARED(i, 0, ROWS) {
        // A row that is finished may be overwritten by its reflector meanwhile.
        const int row = clamp(top + i, min(pivot + IS_LEFT, (int)p.n - 1), (int)p.n - 1);
        of_b[SLOT(i)] = IS_LEFT ? conjugate(step.a[row * p.column_stride + pivot])
                                    : step.a[pivot * p.column_stride + row];
        of_v[SLOT(i)] = step.x[top + i];
    }
    vector product[EACH_LINE], column[EACH_LINE];
    EACH(r, EACH_LINE) product[r] = column[r] = 0;
    #define OWN(vectors, k, r) LOAD(vectors + (k) * p.pitch + top + ((r) * LINE + place) * WIDTH)
    #pragma unroll ${1 if threads == 1 else 4}
    for (int k = pivot / TILE + share; k < p.tiles; k += SHARES)
        EACH(r, EACH_LINE) product[r] += OWN(step.partial, k, r);
    #pragma unroll ${1 if threads == 1 else 4}
    for (int k = share; k < step.count; k += SHARES) {
        const number dot = step.dots[k], of_pivot = conjugate(step.g[k * p.pitch + pivot]);
        EACH(r, EACH_LINE) {
            product[r] = scale_add(-dot, OWN(step.f, k, r), product[r]);
            column[r] = scale_add(-of_pivot, OWN(step.f, k, r), column[r]);
        }
    }
    EACH(r, EACH_LINE) {
        shared->products[share][r * LINE + place] = product[r];
        shared->columns[share][r * LINE + place] = column[r];
    }
% if is_symmetric:
    const Form form = form_of(team, step, p);
% endif
    SYNC();
    if (get_local_id(0) >= ROWS) return;

    const bool is_negligible = squares < NEGLIGIBLE;
    const Reflector h = reflector_for(splat(alpha), (vector)(is_negligible ? 0 : squares),
                                      (vector)(is_negligible ? LEAST_NORMAL : 1));
    const number tau = first_lane(h.tau), factor = is_negligible ? ZERO : first_lane(h.factor);
    const long result = step.member * p.steps + step.index;
    if (leads && get_local_id(0) == 0)
        taus[result] = tau, betas[result] = real_part(first_lane(h.beta));
% if is_symmetric:
    // H^H P H = P - v w^H - w v^H, where w = tau P v + shift v.
    const number edge = times(factor, form.edge);
    const real curvature = real_part(form.corner + 2 * edge)
                         + real_part(times(conjugate(factor), factor * real_part(form.energy)));
    const real shift = -real_part(times(conjugate(tau), tau)) * curvature / 2;
    const number w_of_pivot = times(tau, form.corner + edge) + from_real(shift);
% endif

    SHARED(i, 0, ROWS) {
        const int row = top + i, next_pivot = pivot + (IS_LEFT || IS_SYMMETRIC);
        const bool is_open = row >= pivot + IS_LEFT && row < p.n;
        const number v = row == pivot ? ONE : times(factor, of_v[SLOT(i)]);
        number of_pivot = ZERO, of_x = ZERO;
        if (is_open) {
            of_pivot = of_b[SLOT(i)];
            EACH(k, SHARES) {
                of_pivot += ((local number *)shared->columns[k])[i];
                of_x += ((local number *)shared->products[k])[i];
            }
        }
        number w = times(tau, of_pivot + times(factor, of_x));
% if is_symmetric:
        w += shift * v;
        const number next = of_pivot - w - times(v, conjugate(w_of_pivot));
        step.f[(step.count + 1) * p.pitch + row] = v, step.g[(step.count + 1) * p.pitch + row] = w;
        if (row == pivot) diagonal[result] = real_part(next);
% else:
        const number next = of_pivot - w;
% endif
        step.f[step.count * p.pitch + row] = w, step.g[step.count * p.pitch + row] = v;
        step.next_x[row] = row > next_pivot ? next : ZERO;
        if (row == next_pivot) step.heads[~step.index & 1] = next;

        // The reflector takes the place of the entries that it has annihilated.
        const int line = IS_LEFT ? pivot : pivot - 1;
        if (line >= 0 && row > pivot && row < p.n)
            step.a[IS_LEFT || IS_SYMMETRIC ? line * p.column_stride + row
                                           : row * p.column_stride + line] = v;
    }
}

#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#define PROBLEM global number *a, global number *work, Problem p, global int *counters

% if form == "chained":
<%include file="/nvidia/polling.cl"/>

// Waits until all work-groups of a member have come here. The counter only ever grows.
INLINE void meet(volatile global int *counter, int *expected, int groups)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    *expected += groups;
    if (get_local_id(0) == 0) {
        fence_device();
        atomic_inc(counter);
        for (int polls = 0; *counter < *expected;) count_poll(&polls);
        fence_device();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

KERNEL reduce_panel(PROBLEM, long counter_offset, long count, RESULTS)
{
    local Multiplying multiplying;
    local Reflecting reflecting;
    DECLARE_TEAM(team, Form, JURY, 1);
    const int groups = p.multiplying_groups;
    const int first_row = p.first_step / (2 - IS_SYMMETRIC) / TILE * TILE;
    int expected = 0;
    #pragma unroll 1
    for (int index = p.first_step, turn = 0; turn < count; turn++) {
    % for is_left in (0,) if is_symmetric else (0, 1):
        {
            const Step step = step_of(a, work, p, index++, ${is_left}, groups);
            volatile global int *counter = counters + counter_offset + step.member;
            multiply_all(step, p, &multiplying);
            meet(counter, &expected, groups);
            #pragma unroll 1
            for (int top = first_row + step.group * ROWS; top < p.tiles * TILE;
                 top += groups * ROWS) {
                const bool leads = top == first_row;
                reflect_rows(step, p, team, &reflecting, top, leads, taus, betas, diagonal);
                SYNC();
            }
            meet(counter, &expected, groups);
        }
    % endfor
    }
}
% else:
#define IS_LEFT_FORM ${int(form == "left")}

KERNEL multiply(PROBLEM)
{
    local Multiplying shared;
    HIDE_UNIFORM_LOOPS();
    const Step step = step_of(a, work, p, counters[0], IS_LEFT_FORM, p.multiplying_groups);
    if (get_global_id(0) == 0) counters[1] = step.index;
    multiply_all(step, p, &shared);
}

KERNEL reflect(PROBLEM, long first_row, long groups, RESULTS)
{
    local Reflecting shared;
    DECLARE_TEAM(team, Form, JURY, 1);
    HIDE_UNIFORM_LOOPS();
    const Step step = step_of(a, work, p, counters[1], IS_LEFT_FORM, groups);
    if (get_global_id(0) == 0) counters[0] = step.index + 1;
    const int top = first_row + step.group * ROWS;
    reflect_rows(step, p, team, &shared, top, step.group == 0, taus, betas, diagonal);
}
% endif

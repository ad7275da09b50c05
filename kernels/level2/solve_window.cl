// Substitution for a GPU: one work-group solves A x = b in place, a window of THREADS rows at a
// time, with a row for each work-item. A row's entries are fetched AHEAD at a time, one round
// before they are needed. With warps, the one that owns a round's rows settles them by shuffles
// and the group meets once a round; without, it meets once for each unknown.
// Rows and columns are numbered in the order of solving, which makes every matrix a lower one.
<%include file="/vectors.cl"/>
<%include file="/level2/lines.cl"/>
% if sub_groups == "nvidia":
<%include file="/subgroups/exchange.cl"/>
% endif

typedef struct {
    global const input_t *entries;
    Lines a;
    bool forward;
    long reach;  // how many entries a row can have before its diagonal
} System;

INLINE long stored_index(System s, long i) { return s.forward ? i : s.a.count - 1 - i; }

// AHEAD entries of a row, with zeros for those it does not have. Their addresses step evenly,
// or in packed columns by a step that itself steps evenly.
INLINE void fetch(System s, long row, long column, number values[AHEAD])
{
    const long sign = s.forward ? 1 : -1, r = stored_index(s, row), c = stored_index(s, column);
    long at = s.a.are_rows ? line_start(s.a, r) + c * s.a.stride : line_start(s.a, c) + r * s.a.stride;
    long step = s.a.are_rows ? sign * s.a.stride : line_start(s.a, c + sign) - line_start(s.a, c);
    const long bend = s.a.are_rows ? 0 : s.a.curve;
    const int from = clamp(row - s.reach - column, 0L, (long)AHEAD);
    const int to = row < s.a.count ? clamp(row - column, 0L, (long)AHEAD) : 0;
    #pragma unroll
    for (int j = 0; j < AHEAD; j++) {
        values[j] = j >= from && j < to ? load_input(s.entries + at) : ZERO;
        at += step;
        step += bend;
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(global const input_t *entries, Lines a, global number *x, long x_offset)
{
    local number unknowns[2][AHEAD];
    x += x_offset;
    const bool leads = a.after <= 0, conjugated = a.flags & CONJUGATE;
    const System s = {entries, a, leads == (bool)a.are_rows, leads ? a.before : a.after};
    const int thread = get_local_id(0), near = min(s.reach, (long)THREADS);

    for (long window = 0; window < a.count; window += THREADS) {
        const long row = window + thread;
        const bool exists = row < a.count;
        number rest = exists ? x[stored_index(s, row)] : ZERO;
        const number diagonal = exists ? diagonal_entry(entries, a, stored_index(s, row)) : ONE;
        number next[AHEAD], own[AHEAD];

        const long earliest = exists ? max(0L, row - s.reach) : window;
        for (long column = earliest / AHEAD * AHEAD; column < window; column += AHEAD) {
            fetch(s, row, column, own);
            #pragma unroll
            for (int j = 0; j < AHEAD; j++)
                if (column + j >= earliest)
                    rest -= times(conjugate_if(conjugated, own[j]), x[stored_index(s, column + j)]);
        }

        fetch(s, row, window, next);
        const int size = min((long)THREADS, a.count - window);
        for (int base = 0; base < size; base += AHEAD) {
            #pragma unroll
            for (int j = 0; j < AHEAD; j++) own[j] = conjugate_if(conjugated, next[j]);
            const int place = thread - base, side = base / AHEAD % 2;
            if (place >= AHEAD && place < 2 * AHEAD + near) fetch(s, row, window + base + AHEAD, next);
            #define SETTLED (a.flags & UNIT ? rest : divide(rest, diagonal))
            #define TAKE_OFF(j, unknown) if (place > j && place - j <= near) rest -= times(own[j], unknown)

% if sub_groups == "nvidia":
            CLBLAS_SUB_GROUP(warp, THREADS);
            if (thread / 32 == base / 32) {
                #pragma unroll
                for (int j = 0; j < AHEAD; j++) {
                    union { number value; uint words[sizeof(number) / 4]; } unknown = {SETTLED};
                    #pragma unroll
                    for (int i = 0; i < sizeof(number) / 4; i++)
                        unknown.words[i] = clblas_shuffle_uint(warp, unknown.words[i], (base + j) % 32);
                    if (place == j) rest = unknown.value;
                    TAKE_OFF(j, unknown.value);
                }
                if (place >= 0 && place < AHEAD) unknowns[side][place] = rest;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (thread / 32 > base / 32 && place < AHEAD + near)
                #pragma unroll
                for (int j = 0; j < AHEAD; j++) TAKE_OFF(j, unknowns[side][j]);
% else:
            #pragma unroll ${1 if loose_vectors else ""}
            for (int j = 0; j < AHEAD; j++) {
                if (place == j) unknowns[side][j] = rest = SETTLED;
                barrier(CLK_LOCAL_MEM_FENCE);
                TAKE_OFF(j, unknowns[side][j]);
            }
% endif
        }
        if (exists) x[stored_index(s, row)] = rest;
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    }
}

// Substitution for a GPU: one work-group solves A x = b in place, a window of THREADS rows at a
// time, with a row for each work-item. A row's entries are fetched AHEAD at a time, one round
// before they are needed.
<%include file="/level2/system.cl"/>

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void solve(global const input_t *entries, Lines a, global number *x, long x_offset)
{
    local number unknowns[2][AHEAD];
    x += x_offset;
    const bool conjugated = a.flags & CONJUGATE;
    const System s = system_of(entries, a);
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
            if (place >= AHEAD && place < 2 * AHEAD + near)
                fetch(s, row, window + base + AHEAD, next);

            #pragma unroll ${1 if loose_vectors else ""}
            for (int j = 0; j < AHEAD; j++) {
                if (place == j)
                    unknowns[side][j] = rest = a.flags & UNIT ? rest : divide(rest, diagonal);
                barrier(CLK_LOCAL_MEM_FENCE);
                if (place > j && place - j <= near) rest -= times(own[j], unknowns[side][j]);
            }
        }
        if (exists) x[stored_index(s, row)] = rest;
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    }
}

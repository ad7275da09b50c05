// A triangular system as the GPU kernels see it. Rows and columns are numbered in the order of
// solving, which makes every matrix a lower one.
<%include file="/common/vectors.cl"/>
<%include file="/level2/lines.cl"/>

typedef struct {
    global const input_t *entries;
    Lines a;
    bool forward;
    long reach;  // how many entries a row can have before its diagonal
} System;

INLINE System system_of(global const input_t *entries, Lines a)
{
    const bool leads = a.after <= 0;
    const System s = {entries, a, leads == (bool)a.are_rows, leads ? a.before : a.after};
    return s;
}

INLINE long stored_index(System s, long i) { return s.forward ? i : s.a.count - 1 - i; }

// Loads AHEAD entries of a row, with zeros for those it does not have. Their addresses step evenly,
// or in packed columns by a step that itself steps evenly.
INLINE void fetch(System s, long row, long column, number values[AHEAD])
{
    const long sign = s.forward ? 1 : -1, r = stored_index(s, row), c = stored_index(s, column);
    long at =
        s.a.are_rows ? line_start(s.a, r) + c * s.a.stride : line_start(s.a, c) + r * s.a.stride;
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

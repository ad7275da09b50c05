// Householder QR of a panel. With x the next column under its diagonal, each work-group sends its
// share of x^H x and of x^H times every later column. One exchange then gives both the reflector
// and its weights. A group first divides its part of x by a power of two of its own, its unit, so
// that nothing overflows or underflows that would not in LAPACK.
<%include file="/lapack/panel.cl"/>

// A work-item has this many groups' mail in flight.
#define IN_FLIGHT ${4 if chained else 1}

typedef struct {
    number dot, unit;
} Part;

INLINE real inverse_of(real unit) { return real_part(first_lane(inverse_of_unit((vector)(unit)))); }

// In x^H x, both factors are in units.
INLINE Part joined(Part a, Part b, bool is_square)
{
    const real unit = fmax(real_part(a.unit), real_part(b.unit)), inverse = inverse_of(unit);
    const real of_a = real_part(a.unit) * inverse, of_b = real_part(b.unit) * inverse;
    const number first = a.dot * (is_square ? of_a * of_a : of_a);
    const number second = b.dot * (is_square ? of_b * of_b : of_b);
    const Part sum = {first + second, from_real(unit)};
    return sum;
}

INLINE Part gathered(Team team, Mail mail, int groups, int c, bool is_wanted, bool is_square)
{
    Part sum = {ZERO, from_real(LEAST_NORMAL)};
    for (int first = get_local_id(0) % THREADS_M; is_wanted && first < groups;
         first += IN_FLIGHT * THREADS_M) {
        Part parts[IN_FLIGHT];
        POLL {
            #pragma unroll
            for (int i = 0; i < IN_FLIGHT; i++) {
                const int group = first + i * THREADS_M < groups ? first + i * THREADS_M : first;
                parts[i].unit = receive(mail, group, HEADER, &arrived);
                parts[i].dot = receive(mail, group, OWN_ROW + c, &arrived);
            }
        }
        #pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + i * THREADS_M < groups) sum = joined(sum, parts[i], is_square);
    }
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, Part, sum, other);
        sum = joined(sum, other, is_square);
    }
    return sum;
}

// Takes `weight` times v from a column, and gives this work-item's share of its dot with x.
INLINE number reflect_and_dot(Share share, int from, TILE number *RESTRICT column, number weight,
                              TILE const number *RESTRICT v, TILE const number *RESTRICT x,
                              real scale_of_x)
{
    vector sum = 0;
    FOR_ROWS(i, from, get_local_id(0) % THREADS_M, THREADS_M) {
        vector entries = load_rows(column, i, share.rows);
        if (!is_zero(weight)) {
            entries = scale_add(-weight, load_rows(v, i, share.rows), entries);
            store_rows(column, i, share.rows, entries);
        }
        sum = times_add(conjugate_lanes(load_rows(x, i, share.rows) * scale_of_x), entries, sum);
    }
    return sum_lanes(sum);
}

// The high word of a number has its exponent, which is all that a unit needs.
INLINE uint high_word(vector sizes)
{
    const Lanes lanes = {larger_part(sizes)};
    real largest = 0;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) largest = fmax(largest, real_part(lanes.lane[lane]));
    return ${"as_ulong(largest) >> 32" if element.is_double else "as_uint(largest)"};
}

INLINE real from_high_word(uint word)
{
    return ${"as_double((ulong)word << 32)" if element.is_double else "as_float(word)"};
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_panel(global number *a, Layout layout, Panel panel, global ulong *mailboxes,
                  global number *taus)
{
    local number tile[CAPACITY + 1], dots[MOST_COLUMNS], tops[MOST_COLUMNS];
    local real common_unit;
    local uint largest_word;
    DECLARE_TEAM(team, Part, THREADS_M, 1);
    HIDE_UNIFORM_LOOPS();
    const Share share = share_of(a, layout, panel, tile);
    const int thread = get_local_id(0), n = share.columns, rows = share.rows;
    const bool leads_team = thread % THREADS_M == 0;
    // In these units the norm of x is below one, so that no dot exceeds its column's norm.
    const real headroom = 4 * sqrt((real)layout.rows);

    for (int next = panel.first_step; next < panel.last_step; next++) {
        const int j = next - 1;
        const bool has_reflector = j >= 0, has_next = next < n;
        Mail mail = mail_of(mailboxes, panel, share, j);
        for (int left = j; left < (has_reflector ? n : 0); left += THREADS_N) {
            const int c = left + thread / THREADS_M;
            const bool is_wanted = has_reflector && c < n;
            number top;
            if (is_wanted && leads_team) POLL top = receive(mail, 0, TOP_ROW + c, &arrived);
            const Part sum = gathered(team, mail, panel.groups, c, is_wanted, c == j);
            if (is_wanted && leads_team) {
                dots[c] = sum.dot, tops[c] = top;
                if (c == j) common_unit = real_part(sum.unit);
            }
        }
        if (thread == 0) largest_word = 0;
        SYNC();

        number tau = ZERO, factor = ZERO;
        real scale_of_v = 0;
        if (has_reflector) {
            const Reflector h =
                reflector_for(splat(tops[j]), (vector)(real_part(dots[j])), (vector)(common_unit));
            tau = first_lane(h.tau), factor = first_lane(h.factor);
            scale_of_v = inverse_of(common_unit);
            if (share.group == 0 && thread == THREADS - 1) {
                taus[share.member * panel.diagonal + panel.corner + j] = tau;
                COLUMN(j)[j] = first_lane(h.beta);
                if (next < rows) COLUMN(j)[next] = times(COLUMN(j)[next] * scale_of_v, factor);
            }
        }
        #define DOT_WITH_V(c) (tops[c] + times(conjugate(factor), dots[c]))
        #define WEIGHT(c) (is_zero(tau) ? ZERO : times(conjugate(tau), DOT_WITH_V(c)))

        const number next_weight = has_next ? WEIGHT(next) : ZERO;
        vector largest = 0;
        FOR_ROWS(i, next + 1, thread, THREADS) {
            vector entries = has_next ? load_rows(COLUMN(next), i, rows) : 0;
            if (has_reflector) {
                const vector v = scale(factor, load_rows(COLUMN(j), i, rows) * scale_of_v);
                store_rows(COLUMN(j), i, rows, v);
                entries = scale_add(-next_weight, v, entries);
                if (has_next) store_rows(COLUMN(next), i, rows, entries);
            }
            largest = max(largest, fabs(entries));
        }
        if (high_word(largest)) atomic_max(&largest_word, high_word(largest));
        SYNC();

        const real size = from_high_word(largest_word);
        const real unit = real_part(first_lane(unit_of((vector)(size * headroom))));
        const real scale_of_x = inverse_of(unit);
        mail = mail_of(mailboxes, panel, share, next);
        if (has_next && thread == THREADS - 1) send(mail, share.group, HEADER, from_real(unit));
        for (int left = next; left < n; left += THREADS_N) {
            const int c = left + thread / THREADS_M;
            const number weight = c < n ? WEIGHT(c) : ZERO;
            if (c < n && share.group == 0 && leads_team) {
                number top = COLUMN(c)[next];
                if (has_reflector) {
                    COLUMN(c)[j] = tops[c] - weight;
                    top -= times(COLUMN(j)[next], weight);
                }
                send(mail, 0, TOP_ROW + c, top);
            }
            number dot = ZERO;
            if (c == next) {
                vector squares = 0;
                FOR_ROWS(i, next + 1, thread % THREADS_M, THREADS_M) {
                    const vector scaled = load_rows(COLUMN(c), i, rows) * scale_of_x;
                    squares += scaled * scaled;
                }
                dot = from_real(real_part(sum_lanes(sum_parts(squares))));
            } else if (c < n) {
                dot = reflect_and_dot(share, next + 1, COLUMN(c), weight, COLUMN(j), COLUMN(next),
                                      scale_of_x);
            }
            FOR_EACH_PARTNER(team, distance) {
                TRADE(team, distance, number, dot, other);
                dot += other;
            }
            if (c < n && leads_team) send(mail, share.group, OWN_ROW + c, dot);
        }
        SYNC();
    }
    put_back(a, layout, share);
}

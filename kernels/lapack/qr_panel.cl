// Householder QR of a panel. With x the next column under its diagonal, each work-group sends its
// share of x^H x and of x^H times every later column. One exchange then gives both the reflector
// and its weights. A group first divides its part of x by a power of two of its own, its unit, so
// that nothing overflows or underflows that would not in LAPACK.
<%include file="/lapack/panel.cl"/>

// A work-item has this many groups' mail in flight.
#define IN_FLIGHT ${4 if chained else 1}

typedef struct {
    number dot;
    real unit;
} Part;

INLINE number team_sum(Team team, number sum)
{
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, number, sum, other);
        sum += other;
    }
    return sum;
}

// In x^H x, both factors are in units.
INLINE number in_units(Part part, real inverse, bool is_square)
{
    const real ratio = part.unit * inverse;
    return part.dot * (is_square ? ratio * ratio : ratio);
}

INLINE Part gathered(Team team, Mail mail, int groups, int c, bool is_wanted, bool is_square)
{
    Part sum = {ZERO, LEAST_NORMAL};
    #pragma unroll 1
    for (int first = get_local_id(0) % THREADS_M; is_wanted && first < groups;
         first += IN_FLIGHT * THREADS_M) {
        Part parts[IN_FLIGHT];
        POLL EACH(i, IN_FLIGHT) {
            const int group = first + i * THREADS_M < groups ? first + i * THREADS_M : first;
            parts[i].unit = from_high_word(receive_word(mail, group, HEADER, 0, &arrived));
            parts[i].dot = receive(mail, group, OWN_ROW + c, &arrived);
        }
        real unit = sum.unit;
        EACH(i, IN_FLIGHT) unit = max(unit, parts[i].unit);
        sum.dot = in_units(sum, inverse_of(unit), is_square), sum.unit = unit;
        EACH(i, IN_FLIGHT) if (first + i * THREADS_M < groups)
            sum.dot += in_units(parts[i], inverse_of(unit), is_square);
    }
    uint word = high_word((vector)(sum.unit));
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, uint, word, other);
        word = max(word, other);
    }
    const real unit = from_high_word(word);
    sum.dot = team_sum(team, in_units(sum, inverse_of(unit), is_square)), sum.unit = unit;
    return sum;
}

// Takes `weight` times v from a column, and gives this work-item's share of its dot with x.
INLINE number reflect_and_dot(Share share, int from, TILE number *column, number weight,
                              TILE const number *v, TILE const number *x, real scale_of_x)
{
    vector sum = 0;
    const bool is_changed = column != x && !is_zero(weight);
    const real own_scale = column == x ? scale_of_x : 1;
    FOR_BATCHES(i, from) {
        vector batch[BATCH];
        IN_BATCH(b, i) {
            const int row = ROW_IN(b, i);
            batch[b] = load_rows(column, row, share.rows);
            if (is_changed) batch[b] = scale_add(-weight, load_rows(v, row, share.rows), batch[b]);
            const vector scaled = load_rows(x, row, share.rows) * scale_of_x;
            sum = times_add(conjugate_lanes(scaled), batch[b] * own_scale, sum);
        }
        if (is_changed) IN_BATCH(b, i) store_rows(column, ROW_IN(b, i), share.rows, batch[b]);
    }
    return sum_lanes(sum);
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_panel(global number *a, Layout layout, Panel panel, global ulong *mailboxes,
                  global number *taus)
{
    local number tile[CAPACITY + 1], dots[MOST_COLUMNS], tops[MOST_COLUMNS];
    local number common_tau, common_factor;
    local real common_scale;
    local uint largest_word;
    DECLARE_TEAM(team, number, THREADS_M, 1);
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
            bool has_top = true;
            if (is_wanted && leads_team) top = receive(mail, 0, TOP_ROW + c, &has_top);
            const Part sum = gathered(team, mail, panel.groups, c, is_wanted, c == j);
            if (!(is_wanted && leads_team)) continue;
            if (CHAINED && !has_top) POLL top = receive(mail, 0, TOP_ROW + c, &arrived);
            dots[c] = sum.dot, tops[c] = top;
            if (c > j) continue;
            const Reflector h =
                reflector_for(splat(top), (vector)(real_part(sum.dot)), (vector)(sum.unit));
            common_tau = first_lane(h.tau), common_factor = first_lane(h.factor);
            common_scale = inverse_of(sum.unit);
            if (share.group > 0) continue;
            taus[share.member * panel.diagonal + panel.corner + j] = first_lane(h.tau);
            COLUMN(j)[j] = first_lane(h.beta);
            if (next < rows) COLUMN(j)[next] = times(COLUMN(j)[next] * common_scale, common_factor);
        }
        if (thread == 0) largest_word = 0;
        SYNC();

        const number tau = has_reflector ? common_tau : ZERO, factor = common_factor;
        const real scale_of_v = common_scale;
        #define DOT_WITH_V(c) (tops[c] + times(conjugate(factor), dots[c]))
        #define WEIGHT(c) (is_zero(tau) ? ZERO : times(conjugate(tau), DOT_WITH_V(c)))

        const number next_weight = has_next ? WEIGHT(next) : ZERO;
        vector largest = 0;
        #pragma unroll 1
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
        if (has_next && thread == THREADS - 1)
            send_word(mail, share.group, HEADER, 0, high_word((vector)(unit)));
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
            if (c < n)
                dot = reflect_and_dot(share, next + 1, COLUMN(c), weight, COLUMN(j), COLUMN(next),
                                      scale_of_x);
            dot = team_sum(team, dot);
            if (c < n && leads_team) send(mail, share.group, OWN_ROW + c, dot);
        }
        SYNC();
    }
    put_back(a, layout, share);
}

// LU of a panel, with partial pivoting. Each work-group sends its best candidate for the next pivot
// with that candidate's whole row, so one exchange both chooses the pivot and delivers its row.
// The rest of the panel is updated while that mail is on its way.
<%include file="/lapack/panel.cl"/>

#define JURY (THREADS < 32 ? THREADS : 32)
#define NOBODY INT_MAX

typedef struct {
    real magnitude;
    ${"long" if element.is_double else "int"} row;
} Candidate;

// Among equals the first row wins, as in LAPACK.
INLINE Candidate better(Candidate a, Candidate b)
{
    return b.magnitude > a.magnitude || (b.magnitude == a.magnitude && b.row < a.row) ? b : a;
}

% if has_redux:
<%include file="/nvidia/argmax.cl"/>
% endif

// The best of the first `count` work-items' candidates. At least those that stand for the panel's
// columns get it.
INLINE Candidate elect(Team jury, local Candidate *candidates, Candidate own, int count)
{
% if threads > 1:
    candidates[get_local_id(0)] = own;
    SYNC();
    % if has_redux:
    if (get_local_id(0) >= max(32, MOST_COLUMNS)) return own;
    % endif
    Candidate best = {0, NOBODY};
    #pragma unroll 1
    for (int first = 0; first < min(count, THREADS); first += 4 * JURY) {
        Candidate four[4];
        EACH(i, 4) four[i] = candidates[(first + i * JURY + get_local_id(0) % JURY) % THREADS];
        best = better(best, better(better(four[0], four[1]), better(four[2], four[3])));
    }
    % if has_redux:
    int row = best.row;
    best.magnitude = warp_argmax(best.magnitude, &row);
    best.row = row;
    % else:
    FOR_EACH_PARTNER(jury, distance) {
        TRADE(jury, distance, Candidate, best, other);
        best = better(best, other);
    }
    % endif
    return best;
% else:
    return own;
% endif
}

INLINE Candidate with_rows(Candidate best, vector entries, int row, int end)
{
    const Lanes sizes = {pivot_magnitudes(entries)};
% if width > 1:
    if (!any(sizes.whole > best.magnitude)) return best;
    #pragma unroll 1
% endif
    for (int lane = 0; lane < (WIDTH > 1 ? min(WIDTH, end - row) : 1); lane++)
        if (real_part(sizes.lane[lane]) > best.magnitude)
            best.magnitude = real_part(sizes.lane[lane]), best.row = row + lane;
    return best;
}

INLINE void subtract_multiple(Share share, int from, TILE number *column, number factor,
                              TILE const number *other)
{
    FOR_BATCHES(i, from) {
        vector batch[BATCH];
        IN_BATCH(b, i) batch[b] = scale_add(-factor, load_rows(other, ROW_IN(b, i), share.rows),
                                            load_rows(column, ROW_IN(b, i), share.rows));
        IN_BATCH(b, i) store_rows(column, ROW_IN(b, i), share.rows, batch[b]);
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_panel(global number *a, Layout layout, Panel panel, global ulong *mailboxes,
                  global int *pivots, global int *info)
{
    local number tile[CAPACITY + 1], pivot_row[MOST_COLUMNS];
    local Candidate candidates[THREADS];
    DECLARE_TEAM(jury, Candidate, JURY, 1);
    HIDE_UNIFORM_LOOPS();
    const Share share = share_of(a, layout, panel, tile);
    const int thread = get_local_id(0), n = share.columns, rows = share.rows;
    const bool keeps_records = share.group == 0 && thread == 0;
    if (keeps_records && panel.corner + panel.first_step == 0) info[share.member] = 0;

    for (int next = panel.first_step; next < panel.last_step; next++) {
        const int j = next - 1;
        const bool has_pivot = j >= 0, has_next = next < n;
        Mail mail = mail_of(mailboxes, panel, share, j);
        Candidate best = {0, NOBODY};
        for (int group = thread; has_pivot && group < panel.groups; group += THREADS) {
            Candidate offered;
            POLL {
                offered.magnitude = real_part(receive(mail, group, HEADER, &arrived));
                offered.row = receive_word(mail, group, HEADER + 1, 0, &arrived);
            }
            best = better(best, offered);
        }
        best = elect(jury, candidates, best, panel.groups);

        // Under a pivot of zero there are only zeros, and they stay.
        const int row = best.magnitude == 0 ? j : best.row;
        for (int c = thread; has_pivot && c < n; c += THREADS) {
            const int owner = quotient(row, panel.by_rows_each);
            number chosen, displaced;
            POLL {
                displaced = receive(mail, 0, TOP_ROW + c, &arrived);
                chosen = receive(mail, owner, (row == j ? TOP_ROW : OWN_ROW) + c, &arrived);
            }
            pivot_row[c] = chosen;
            if (share.group == owner) COLUMN(c)[row - share.top] = displaced;
            if (share.group == 0) COLUMN(c)[j] = chosen;
        }
        if (has_pivot && keeps_records) {
            pivots[share.member * panel.diagonal + panel.corner + j] = panel.corner + row;
            if (best.magnitude == 0 && !info[share.member])
                info[share.member] = panel.corner + j + 1;
        }
        SYNC();
        const bool is_singular = !has_pivot || is_zero(pivot_row[j]);

        best.magnitude = 0, best.row = NOBODY;
        #pragma unroll 1
        FOR_ROWS(i, next, thread, THREADS) {
            vector entries = has_next ? load_rows(COLUMN(next), i, rows) : 0;
            if (!is_singular) {
                const vector lower =
                    divide_lanes(load_rows(COLUMN(j), i, rows), splat(pivot_row[j]));
                store_rows(COLUMN(j), i, rows, lower);
                if (!has_next) continue;
                entries = scale_add(-pivot_row[next], lower, entries);
                store_rows(COLUMN(next), i, rows, entries);
            }
            best = with_rows(best, entries, share.top + i, share.top + rows);
        }
        best = elect(jury, candidates, best, rows);

        mail = mail_of(mailboxes, panel, share, next);
        if (has_next && thread == 0) {
            send(mail, share.group, HEADER, from_real(best.magnitude));
            send_word(mail, share.group, HEADER + 1, 0, best.row);
        }
        #define UPDATED(i) \
            (is_singular || c <= next ? COLUMN(c)[i] \
                                      : COLUMN(c)[i] - times(COLUMN(j)[i], pivot_row[c]))
        for (int c = thread; has_next && c < n; c += THREADS) {
            if (best.row != NOBODY)
                send(mail, share.group, OWN_ROW + c, UPDATED(best.row - share.top));
            if (share.group == 0) send(mail, 0, TOP_ROW + c, UPDATED(next));
        }
        SYNC();
        for (int c = next + 1 + thread / THREADS_M; !is_singular && c < n; c += THREADS_N)
            subtract_multiple(share, next, COLUMN(c), pivot_row[c], COLUMN(j));
    }
    SYNC();
    put_back(a, layout, share);
}

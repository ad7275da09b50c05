// Householder QR of a panel that is too tall for any cache, in few passes over its memory.
//
// Under the top square, each reflector and each updated column is a mix of the columns as a pass
// found them. So their Gram matrix has all the dot products that the next steps need, and those are
// taken on the coefficients alone. That loses digits where a mix cancels, as it does between nearly
// dependent columns. So the steps stop before any that would cancel much, and the next pass applies
// the mixes and makes a new Gram matrix. Its first step has no mix and is always taken.
//
// A launch is a pass. Most panels need two, and the others then return at once.
<%include file="/lapack/panel.cl"/>

#define SIDE MOST_COLUMNS
#define PAIRS (SIDE * (SIDE + 1) / 2)
#define PAIR(i, c) ((c) * ((c) + 1) / 2 + (i))
#define SHARES (THREADS < 16 ? THREADS : 16)
#define ROUND 4
#define SHARED(i, from, to) for (int i = (from) + get_local_id(0); i < (to); i += THREADS)

// The square of the growth in a step's rounding errors that is put up with.
#define MOST_CANCELLATION 16
// Entries within this factor of their unit can be squared and summed safely.
#define SAFE_RANGE 0x1p30f

// The mail of a pass has the count of finished columns, the top square, and each group's sums.
#define TOP(r, c) (1 + (c) * SIDE + (r))
#define SUM(group, pair) (1 + SIDE * SIDE + (group) * (PAIRS + SIDE) + (pair))
#define UNIT_OF(group, c) SUM(group, PAIRS + (c))

// A column is unit[c] times its top, and under that unit[c] times the sum over i of mix[c][i] times
// column i in the units of the Gram matrix, whose inverses are `scale`.
typedef struct {
    number top[SIDE][SIDE], mix[SIDE][SIDE], gram[SIDE][SIDE], of_x[SIDE], taus[SIDE];
    number partial[PAIRS][SHARES], stage[ROUND][THREADS];
    real unit[SIDE], scale[SIDE], norm[SIDE];
    uint largest[SIDE];
} Small;

INLINE void receive_sums(local Small *s, global const number *mail, int groups, int first, int n)
{
    SHARED(c, 0, SIDE) s->largest[c] = 0;
    SYNC();
    SHARED(slot, 0, SIDE * SHARES) {
        uint word = 0;
        for (int group = slot / SIDE; group < groups; group += SHARES)
            word = max(word, high_word(splat(mail[UNIT_OF(group, slot % SIDE)])));
        atomic_max(&s->largest[slot % SIDE], word);
    }
    SYNC();
    SHARED(c, 0, SIDE) {
        const real below = from_high_word(s->largest[c]);
        real unit = below;
        for (int r = first; r < n && c < n; r++)
            unit = fmax(unit, unit_from_word(high_word(splat(mail[TOP(r, c)]))));
        s->unit[c] = unit, s->scale[c] = inverse_of(below);
        for (int r = 0; r < SIDE; r++) {
            const bool is_open = min(r, c) >= first && max(r, c) < n;
            s->top[c][r] = is_open ? mail[TOP(r, c)] * inverse_of(unit) : ZERO;
            s->mix[c][r] = from_real(is_open && r == c ? below * inverse_of(unit) : 0);
        }
    }
    SYNC();
    SHARED(slot, 0, PAIRS * SHARES) {
        int i = slot % PAIRS, c = 0;
        for (; i > c; c++) i -= c + 1;
        number sum = ZERO;
        #pragma unroll 4
        for (int group = slot / PAIRS; group < groups; group += SHARES)
            sum += mail[SUM(group, slot % PAIRS)]
                 * (real_part(mail[UNIT_OF(group, i)]) * s->scale[i])
                 * (real_part(mail[UNIT_OF(group, c)]) * s->scale[c]);
        s->partial[slot % PAIRS][slot / PAIRS] = sum;
    }
    SYNC();
    SHARED(slot, 0, SIDE * SIDE) {
        const int i = slot / SIDE, c = slot % SIDE;
        number sum = ZERO;
        EACH(share, SHARES) sum += s->partial[PAIR(min(i, c), max(i, c))][share];
        s->gram[i][c] = conjugate_if(i > c, sum);
        if (i == c) s->norm[c] = sqrt(real_part(sum));
    }
    SYNC();
}

// The dot of column c with what is under the diagonal in column j.
INLINE number dot_with_x(local const Small *s, int j, int c)
{
    number dot = ZERO;
    EACH(i, SIDE) {
        if (i <= j) dot += times(conjugate(s->of_x[i]), s->mix[c][i]);
        else dot += times(conjugate(s->top[j][i]), s->top[c][i]);
    }
    return c == j ? dot : dot + times(conjugate(s->of_x[c]), s->mix[c][c]);
}

// Returns the count of columns that are then finished.
INLINE int take_steps(local Small *s, int first, int n)
{
    int done = first;
    #pragma unroll 1
    for (int j = first; j < n; j++) {
        SHARED(i, 0, SIDE) {
            number sum = ZERO;
            EACH(k, SIDE) sum += times(s->gram[i][k], s->mix[j][k]);
            s->of_x[i] = sum;
        }
        SYNC();
        const number alpha = s->top[j][j];
        const real squares = max(real_part(dot_with_x(s, j, j)), (real)0);
        const real whole = squares + real_part(times(conjugate(alpha), alpha));
        real terms = 0;
        EACH(i, SIDE)
            terms += real_part(first_lane(sum_parts(fabs(splat(s->mix[j][i]))))) * s->norm[i];
        const bool is_sound = terms * terms <= MOST_CANCELLATION * whole
                           && whole * SAFE_RANGE * SAFE_RANGE >= 1;
        const bool is_taken = done == j && (j == first || is_sound);
        const Reflector h = reflector_for(splat(alpha), (vector)(squares), (vector)(1));
        const number tau = first_lane(h.tau), factor = first_lane(h.factor);

        if (is_taken && !is_zero(tau)) SHARED(c, j + 1, n) {
            const number dot = s->top[c][j] + times(conjugate(factor), dot_with_x(s, j, c));
            const number weight = times(conjugate(tau), dot), of_x = times(weight, factor);
            s->top[c][j] -= weight;
            EACH(i, SIDE) {
                if (i <= j) s->mix[c][i] -= times(of_x, s->mix[j][i]);
                else s->top[c][i] -= times(of_x, s->top[j][i]);
            }
        }
        SYNC();
        if (is_taken) SHARED(i, 0, SIDE) {
            s->mix[j][i] = times(s->mix[j][i], factor);
            if (i > j) s->top[j][i] = times(s->top[j][i], factor);
            if (i == j) s->top[j][j] = first_lane(h.beta), s->taus[j] = tau;
        }
        done += is_taken;
    }
    SYNC();
    return done;
}

// One pass over the work-group's rows. It applies the mixes to the columns from `first` on, and
// sums the products of those from `done` on, times `scales`.
INLINE void sweep(local Small *s, Share share, bool mixes, int first, int done,
                  const real scales[SIDE])
{
    // In registers, the mixes would leave no room for the sums.
    ${"volatile" if threads > 1 else ""} local const Small *given = s;
    vector sums[PAIRS], largest[SIDE];
    EACH(pair, PAIRS) sums[pair] = 0;
    EACH(c, SIDE) largest[c] = 0;
    #pragma unroll 1
    FOR_ROWS(row, share.columns, get_local_id(0), THREADS) {
        vector x[SIDE];
        EACH(c, SIDE)
            x[c] = c >= first && c < share.columns ? load_rows(COLUMN(c), row, share.rows) : 0;
        if (mixes) {
            EACH(c, SIDE) x[c] *= given->scale[c];
            #pragma unroll
            for (int c = SIDE - 1; c >= 0; c--) {
                x[c] = scale(given->mix[c][c], x[c]);
                EACH(i, SIDE) if (i < c) x[c] = scale_add(given->mix[c][i], x[i], x[c]);
                if (c >= done) x[c] *= given->unit[c];
                if (c >= first && c < share.columns) store_rows(COLUMN(c), row, share.rows, x[c]);
            }
        }
        if (done == share.columns) continue;
        EACH(c, SIDE) {
            largest[c] = max(largest[c], fabs(x[c]));
            x[c] = c >= done ? x[c] * scales[c] : 0;
            EACH(i, SIDE) if (i <= c)
                sums[PAIR(i, c)] = times_add(conjugate_lanes(x[i]), x[c], sums[PAIR(i, c)]);
        }
    }

    SHARED(c, 0, SIDE) s->largest[c] = 0;
    #pragma unroll 1
    for (int round = 0; round * ROUND < PAIRS; round++) {
        EACH(pair, PAIRS) if (pair / ROUND == round)
            s->stage[pair % ROUND][get_local_id(0)] = sum_lanes(sums[pair]);
        SYNC();
        SHARED(slot, 0, min(ROUND, PAIRS - round * ROUND) * SHARES) {
            number sum = ZERO;
            for (int i = slot % SHARES; i < THREADS; i += SHARES) sum += s->stage[slot / SHARES][i];
            s->partial[round * ROUND + slot / SHARES][slot % SHARES] = sum;
        }
        SYNC();
    }
    EACH(c, SIDE) atomic_max(&s->largest[c], high_word(largest[c]));
    SYNC();
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void factor_panel(global number *a, Layout layout, Panel panel, global number *mailboxes,
                  global number *taus)
{
    local Small small;
    HIDE_UNIFORM_LOOPS();
    local Small *s = &small;
    const Share share = share_of(a, layout, panel, 0);
    const int pass = panel.first_step, n = share.columns, size = SUM(panel.groups, 0);
    global const number *before = mailboxes + (2 * share.member + (~pass & 1)) * size;
    global number *mail = mailboxes + (2 * share.member + (pass & 1)) * size;

    const int first = pass ? real_part(before[0]) : 0;
    if (first == n) {
        if (share.group == 0 && get_local_id(0) == 0) mail[0] = from_real(n);
        return;
    }
    // The first pass has no mail, and takes no steps.
    receive_sums(s, before, pass ? panel.groups : 0, first, pass ? n : 0);
    const int done = take_steps(s, first, pass ? n : 0);
    if (share.group == 0) {
        if (get_local_id(0) == 0) mail[0] = from_real(done);
        SHARED(c, first, n) {
            if (c < done) taus[share.member * panel.diagonal + panel.corner + c] = s->taus[c];
            for (int r = first; r < n; r++) {
                if (pass) COLUMN(c)[r] = s->top[c][r] * (c < done && r > c ? 1 : s->unit[c]);
                mail[TOP(r, c)] = COLUMN(c)[r];
            }
        }
    }

    // Entries are taken as they are. If some turn out to be extreme, they are read once more.
    real scales[SIDE];
    EACH(c, SIDE) scales[c] = 1;
    #pragma unroll 1
    for (int attempt = 0, is_safe = 0; attempt < 2 && !is_safe; attempt++) {
        sweep(s, share, pass && !attempt, attempt ? done : first, done, scales);
        is_safe = 1;
        if (!attempt) EACH(c, SIDE) if (c >= done && c < n) {
            const real unit = unit_from_word(s->largest[c]);
            if (unit > SAFE_RANGE || unit * SAFE_RANGE < 1)
                scales[c] = inverse_of(unit), is_safe = 0;
        }
        SYNC();
    }
    if (done == n) return;
    SHARED(pair, 0, PAIRS) {
        number sum = ZERO;
        EACH(part, SHARES) sum += s->partial[pair][part];
        mail[SUM(share.group, pair)] = sum;
    }
    if (get_local_id(0) == 0)
        EACH(c, SIDE) mail[UNIT_OF(share.group, c)] = from_real(inverse_of(scales[c]));
}

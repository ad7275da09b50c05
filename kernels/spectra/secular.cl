// One level of divide and conquer, for the eigenvalues of a tridiagonal matrix or, if SINGULAR, for
// the singular values of an upper bidiagonal one.
//
// Blocks start with one slot each, and a level merges neighbours of `reach` slots. In the bases of
// their vectors, the two form D + z z^T; or D with z in the row of the left block's last slot,
// which for that matrix's square is D^2 + z z^T. A block of the bidiagonal has one row fewer than
// columns, unless it is the last, and its last slot has the null vector.
//
// Nothing is sorted or compacted: a work-group has one slot, and looks at all others in its block.
// A slot whose z is negligible is deflated. The others' values, rounded to a grid as fine as the
// rounding errors, are poles. Those that share a pole form a cluster, which a reflection deflates
// to one slot, its anchor. Each anchor gets the secular equation's root to the right of its pole.
// Vectors come from the z for which these roots are exact (Gu and Eisenstat), so are orthogonal.
<%include file="/lapack/lanes.cl"/>
<%include file="/common/team.cl"/>

#define EPSILON ${"DBL_EPSILON" if element.is_double else "FLT_EPSILON"}
#define NO_ANCHOR -1
// The worst roots take about one iteration for each digit.
#define MOST_ITERATIONS 300

// A level has these vectors. `FIELDS` in families/spectra/secular.py counts them.
enum {
    // What the level before has left: the values, and the first and last rows of blocks' vectors.
    FIRST, LAST, VALUE,
    // These are in the block's UNIT. An anchor's WEIGHT is its cluster's sum of the squares of z.
    UNIT_OF_BLOCK, POLE, WEIGHT, DIRECTION, ANCHOR,
    // A root is SHIFT from the nearer pole, which is its ORIGIN.
    ORIGIN, SHIFT, EXACT_Z, PLACE,
    FIELDS
};

// `Secular.run` fills this in. The diagonals have a stride, and a stride between members.
typedef struct {
    long n, pitch, member_stride, level, is_last;
    long diagonal_offset, beside_offset, stride, batch_stride;
} Level;

typedef struct {
    global real *fields;
    long pitch, member;
    int slot, start, middle, end;
} Block;

#define AT(field, i) b.fields[(field) * b.pitch + (i)]
#define NEXT(field, i) AT(FIELDS + (field), i)
typedef vector __attribute__((aligned(${element.size}))) loose_t;
#define LANES(field, i) (*(global const loose_t *)&AT(field, i))

INLINE Block block_of(global real *work, Level level)
{
    const long member = get_group_id(0) / level.n;
    const int slot = get_group_id(0) % level.n, reach = 1 << level.level, start = slot & -2 * reach;
    const Block b = {
        work + member * level.member_stride + level.level * FIELDS * level.pitch, level.pitch,
        member, slot, start, min(start + reach, (int)level.n), min(start + 2 * reach, (int)level.n),
    };
    return b;
}

INLINE vector slots_from(int i)
{
    Lanes lanes;
    EACH(lane, WIDTH) lanes.lane[lane] = lane;
    return lanes.whole + (real)i;
}

#define FOR_SLOTS(i) \
    for (int i = b.start + get_local_id(0) * WIDTH; i < b.end; i += THREADS * WIDTH)
// Lanes past the end of the block get `otherwise`.
#define INSIDE(i, value, otherwise) (slots_from(i) < (real)b.end ? (value) : (vector)(otherwise))

% for name, joined in ("sum", "{} + {}"), ("product", "{} * {}"), ("least", "fmin({}, {})"):
INLINE real ${name}_of(Team team, vector v)
{
    Lanes lanes = {v};
    #pragma unroll
    for (int span = WIDTH / 2; span > 0; span /= 2)
        EACH(i, span) lanes.lane[i] = ${joined.format("lanes.lane[i]", "lanes.lane[i + span]")};
    real all = lanes.lane[0];
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, real, all, other);
        all = ${joined.format("all", "other")};
    }
    return all;
}
% endfor

// The distance between poles of the secular equation, which is exact but for one rounding or two.
#define GAP(to, from) (SINGULAR ? ((to) - (from)) * ((to) + (from)) : (to) - (from))

#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#define BEGIN()                                \
    DECLARE_TEAM(team, real, THREADS, 1);      \
    HIDE_UNIFORM_LOOPS();                      \
    const Block b = block_of(work, level);     \
    const bool leads = get_local_id(0) == 0
#define ENTRY(entries, offset, i) \
    entries[level.offset + b.member * level.batch_stride + (i) * level.stride]
#define DIAGONAL(i) ENTRY(diagonal, diagonal_offset, i)
#define BESIDE(i) ENTRY(beside, beside_offset, i)

// Cutting a tridiagonal matrix at an entry takes that entry's magnitude from both sides.
KERNEL cut(global real *work, Level level, global const real *diagonal, global const real *beside)
{
    const Block b = block_of(work, level);
    if (get_local_id(0) > 0) return;
    const int i = b.slot;
    const bool is_last = i == level.n - 1;
    const real cuts = (i > 0 ? fabs(BESIDE(i - 1)) : 0) + (is_last ? 0 : fabs(BESIDE(i)));
    AT(VALUE, i) = !SINGULAR ? DIAGONAL(i) - cuts : is_last ? fabs(DIAGONAL(i)) : 0;
    AT(FIRST, i) = AT(LAST, i) = SINGULAR && is_last && DIAGONAL(i) < 0 ? -1 : 1;
}

KERNEL deflate(global real *work, Level level, global const real *diagonal,
               global const real *beside)
{
    BEGIN();
    const bool is_pair = b.middle < b.end;
    real of_left = 0, of_right = 0;
    if (is_pair) of_right = BESIDE(b.middle - 1), of_left = SINGULAR ? DIAGONAL(b.middle - 1) : 0;
    vector lowest = -fmax(fabs(of_left), fabs(of_right));
    FOR_SLOTS(i) lowest = fmin(lowest, INSIDE(i, -fabs(LANES(VALUE, i)), 0));
    const real norm = -least_of(team, lowest), unit = first_lane(unit_of((vector)(norm)));
    const real scale = inverse_of(unit);
    of_left *= scale, of_right *= scale;
    // Dropping an entry of z changes the matrix by that entry times this.
    const real influence = SINGULAR ? 1 : sqrt(2 * fabs(of_right));
    if (!SINGULAR) of_left = sqrt(fabs(of_right)), of_right = copysign(of_left, of_right);
    // The row of z must keep its own entry, or that row would have no singular value.
    const real null_slot = SINGULAR && is_pair && norm > 0 ? b.middle - 1 : NO_ANCHOR;

    #define POLES(values) (rint((values) * scale * (2 / EPSILON)) * (EPSILON / 2))
    #define RAW_Z(slots, firsts, lasts) \
        ((slots) < (real)b.middle ? of_left * (lasts) : of_right * (firsts))
    #define Z(slots, raw, type) \
        (fabs(raw) * influence > EPSILON ? (raw) : (slots) == null_slot ? (type)(EPSILON) : 0)
    const real pole = POLES(AT(VALUE, b.slot));
    const real raw = RAW_Z((real)b.slot, AT(FIRST, b.slot), AT(LAST, b.slot));
    const real z = Z((real)b.slot, raw, real);
    vector squares = 0, first = INFINITY;
    FOR_SLOTS(i) {
        const vector slots = slots_from(i), raws = RAW_Z(slots, LANES(FIRST, i), LANES(LAST, i));
        const vector poles = INSIDE(i, POLES(LANES(VALUE, i)), INFINITY);
        const vector others = poles == pole ? Z(slots, raws, vector) : 0;
        squares += others * others;
        first = fmin(first, others != 0 ? slots : (vector)(INFINITY));
    }
    const real weight = sum_of(team, squares), least = least_of(team, first);
    const real anchor = z == 0 ? NO_ANCHOR : SINGULAR && pole == 0 ? null_slot : least;
    if (!leads) return;
    AT(UNIT_OF_BLOCK, b.slot) = unit, AT(POLE, b.slot) = pole, AT(ANCHOR, b.slot) = anchor;
    AT(WEIGHT, b.slot) = anchor == b.slot ? weight : 0;
    AT(DIRECTION, b.slot) = z == 0 ? 0 : z / sqrt(weight);
}

// The terms of the secular equation at a distance x from the origin, seen from the side where the
// root lies. Those of the poles behind are negative. Slopes come times x, to stay in range.
typedef struct {
    real behind, ahead, slope_behind, slope_ahead;
} Terms;

INLINE Terms terms_at(Team team, Block b, real origin, real side, real x)
{
    vector behind = 0, ahead = 0, slope_behind = 0, slope_ahead = 0;
    FOR_SLOTS(i) {
        const vector weights = INSIDE(i, LANES(WEIGHT, i), 0);
        const vector inverse = weights == 0 ? 0 : 1 / (side * GAP(LANES(POLE, i), origin) - x);
        const vector terms = weights * inverse, slopes = terms * (x * inverse);
        behind += fmin(terms, 0), slope_behind += inverse < 0 ? slopes : 0;
        ahead += fmax(terms, 0), slope_ahead += inverse < 0 ? 0 : slopes;
    }
    const Terms terms = {
        sum_of(team, behind), sum_of(team, ahead),
        sum_of(team, slope_behind), sum_of(team, slope_ahead),
    };
    return terms;
}

// The root of the equation that has two poles, at 0 and at `gap`, and this value and these slopes
// at x. This is Li's middle way.
INLINE real root_of_model(Terms terms, real value, real x, real gap)
{
    const real rest = (gap - x) / x * terms.slope_ahead;
    const real level = value + terms.slope_behind - rest;
    const real near = terms.slope_behind * (x / gap), far = rest * (1 - x / gap);
    const real middle = level + near + far, skew = level - near + far;
    const real root = sqrt(skew * skew + 4 * near * far);
    return gap * (middle > 0 ? 2 * near / (middle + root) : (middle - root) / (2 * level));
}

KERNEL find_roots(global real *work, Level level, global int *info)
{
    BEGIN();
    if (AT(WEIGHT, b.slot) == 0) {
        if (leads) NEXT(VALUE, b.slot) = AT(VALUE, b.slot), AT(SHIFT, b.slot) = 0;
        return;
    }
    const real pole = AT(POLE, b.slot);
    vector nearest = INFINITY, weights = 0;
    FOR_SLOTS(i) {
        const vector own = INSIDE(i, LANES(WEIGHT, i), 0), poles = LANES(POLE, i);
        nearest = fmin(nearest, ((own > 0) & (poles > pole)) ? poles : (vector)(INFINITY));
        weights += own;
    }
    const real next = least_of(team, nearest), total = sum_of(team, weights);
    // The last root is within the total weight of its pole.
    const real gap = next < INFINITY ? GAP(next, pole) : 3 * total;

    real origin = pole, side = 1, low = 0, high = gap / 2, x = high;
    bool is_found = false;
    #pragma unroll 1
    for (int iteration = 0; iteration < MOST_ITERATIONS && !is_found; iteration++) {
        Terms terms = terms_at(team, b, origin, side, x);
        real value = side + terms.behind + terms.ahead;
        if (iteration == 0 && value < 0 && next < INFINITY) {
            const Terms mirrored = {
                -terms.ahead, -terms.behind, terms.slope_ahead, terms.slope_behind
            };
            terms = mirrored, value = -value, origin = next, side = -1;
        }
        if (value > 0) high = x;
        else low = x;
        const real guess = root_of_model(terms, value, x, gap);
        is_found = fabs(value) <= 2 * EPSILON * (1 - terms.behind + terms.ahead)
                || fabs(guess - x) <= EPSILON * x || high - low <= 2 * EPSILON * high;
        x = guess > low && guess < high ? guess : is_found ? x : (low + high) / 2;
    }
    if (!leads) return;
    if (!is_found) info[b.member] = 1;
    AT(ORIGIN, b.slot) = origin, AT(SHIFT, b.slot) = side * x;
    const real root = SINGULAR ? sqrt(fma(origin, origin, side * x)) : origin + side * x;
    NEXT(VALUE, b.slot) = root * AT(UNIT_OF_BLOCK, b.slot);
}

// Gives each slot its z by Loewner's formula, and its place among the block's vectors. The last
// level sorts them, and writes the values to `sorted`.
KERNEL restore(global real *work, Level level, global real *sorted)
{
    BEGIN();
    const real pole = AT(POLE, b.slot), value = NEXT(VALUE, b.slot);
    vector factors = 1, earlier = 0;
    if (AT(ANCHOR, b.slot) != NO_ANCHOR) FOR_SLOTS(i) {
        const vector poles = LANES(POLE, i);
        const vector to_root = GAP(LANES(ORIGIN, i), pole) + LANES(SHIFT, i);
        const vector ratio = to_root / (poles == pole ? 1 : GAP(poles, pole));
        factors *= INSIDE(i, LANES(WEIGHT, i), 0) == 0 ? 1 : ratio;
    }
    if (level.is_last) FOR_SLOTS(i) {
        const vector others = LANES(FIELDS + VALUE, i), one = 1;
        const vector tie = ((others == value) & (slots_from(i) < (real)b.slot)) ? one : 0;
        earlier += INSIDE(i, others ${">" if singular else "<"} value ? one : tie, 0);
    }
    const real square = product_of(team, factors), rank = sum_of(team, earlier);
    if (!leads) return;
    AT(EXACT_Z, b.slot) = sqrt(square) * AT(DIRECTION, b.slot);
    AT(PLACE, b.slot) = level.is_last ? rank : b.slot - b.start;
    if (level.is_last) sorted[b.member * level.n + (int)rank] = value;
}

// Some entries of this slot's vector, before it is normalised.
INLINE vector entries_of(Block b, int i, bool is_left)
{
    const real anchor = AT(ANCHOR, b.slot);
    const vector slots = slots_from(i), own = slots == (real)b.slot ? (vector)(1) : 0;
    if (anchor == b.slot) {
        const real origin = AT(ORIGIN, b.slot), shift = AT(SHIFT, b.slot);
        // This common factor keeps the squares of the largest entries in range.
        const real size = is_left && origin == 0 ? 1 : shift;
        const vector poles = LANES(POLE, i), z = INSIDE(i, LANES(EXACT_Z, i), 0);
        const vector right = z == 0 ? 0 : z * (size / (GAP(poles, origin) - shift));
        if (!is_left) return right;
        return slots == (real)(b.middle - 1) ? (vector)(-size) : z == 0 ? 0 : right * poles;
    }
    // Rows with a pole of zero are zero, and so need no reflection.
    if (anchor == NO_ANCHOR || (is_left && AT(POLE, b.slot) == 0)) return own;
    const real of_anchor = AT(DIRECTION, (int)anchor);
    const vector normal = LANES(DIRECTION, i) + (slots == anchor ? (vector)(sign(of_anchor)) : 0);
    const real weight = AT(DIRECTION, b.slot) / (1 + fabs(of_anchor));
    return own - INSIDE(i, LANES(ANCHOR, i) == anchor ? normal * weight : 0, 0);
}

// With no `vectors`, it gives the next level its first and last rows. Otherwise it writes a column
// of a matrix that has the blocks one under another, if that is among `count` from `left` on.
KERNEL make_vectors(global real *work, Level level, global real *vectors, long column_stride,
                    long batch_stride, long left, long count, long is_left)
{
    BEGIN();
    const int column = (int)AT(PLACE, b.slot) - left;
    if (vectors && (column < 0 || column >= count)) return;
    const real last_start = b.middle < b.end ? b.middle : b.start;
    vector squares = 0, first = 0, last = 0;
    FOR_SLOTS(i) {
        const vector entries = entries_of(b, i, SINGULAR && is_left), slots = slots_from(i);
        squares += entries * entries;
        first += slots < (real)b.middle ? entries * LANES(FIRST, i) : 0;
        last += slots >= last_start ? entries * INSIDE(i, LANES(LAST, i), 0) : 0;
    }
    const real scale = 1 / sqrt(sum_of(team, squares));
    const real of_first = sum_of(team, first) * scale, of_last = sum_of(team, last) * scale;
    if (!vectors) {
        if (leads) NEXT(FIRST, b.slot) = of_first, NEXT(LAST, b.slot) = of_last;
        return;
    }
    vectors += b.member * batch_stride + column * column_stride;
    FOR_SLOTS(i) {
        // At the first level, FIRST has the right vectors of single slots.
        const vector signs = level.level == 0 && !is_left ? LANES(FIRST, i) : (vector)(1);
        const Lanes lanes = {entries_of(b, i, SINGULAR && is_left) * scale * signs};
        if (i + WIDTH <= b.end) *(global loose_t *)(vectors + i) = lanes.whole;
        else for (int lane = 0; lane < b.end - i; lane++) vectors[i + lane] = lanes.lane[lane];
    }
}

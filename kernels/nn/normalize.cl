// Layer normalisation of each row of x, or without CENTERS its RMS normalisation, into a dense y.
//
// A team of `shares` work-items takes a row. Each keeps its first HELD vectors in registers, so
// that a row crosses the memory bus once in each direction; any more come again from the cache.
// With ALL_HELD there are no more, and leaving out the code for them saves registers.
// The variance is from the corrected two-pass method: the second pass also sums the deviations,
// and so finds what rounding took from the mean. Rows are dense unless WIDTH is 1.
<%include file="/common/vectors.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>

typedef ${"int" if all_held else "long"} Index;

% for name, stored in ("input", element), ("weight", weight_element), ("bias", bias_element):
${storage(name, stored or element)}

INLINE vector read_${name}(global const ${name}_t *x, long stride, Index i)
{
    return load_${name}_vector(x + i * (WIDTH == 1 ? stride : WIDTH));
}
% endfor
<%include file="/common/team.cl"/>

typedef ${element.wide.c_type}2 Pair;

typedef struct {
    long offset, outer_stride, inner_stride, stride;
} Rows;

INLINE Pair sum_over_team(Team team, Pair own)
{
    FOR_EACH_PARTNER(team, distance) {
        TRADE(team, distance, Pair, own, other);
        own += other;
    }
    return own;
}

// The sums of x - level and of its square, over a work-item's part of a row.
INLINE Pair moments(vector *held, global const input_t *x, long stride, Index n, int share,
                    int shares, real level)
{
    const Index vectors = n / WIDTH;
    vector sums = 0, squares = 0;
    #pragma unroll
    for (int h = 0; h < HELD; h++) {
        const vector deviations = share + h * shares < vectors ? held[h] - level : (vector)(0);
        sums += deviations;
        squares += deviations * deviations;
    }
    if (ALL_HELD) return (Pair)(sum_lanes(sums), sum_lanes(squares));
    // Blocks keep the chains of additions short.
    for (long block = share + HELD * shares; block < vectors; block += 256 * shares) {
        vector block_sums = 0, block_squares = 0;
        #pragma unroll 4
        for (long i = block; i < min((long)vectors, block + 256 * shares); i += shares) {
            PREFETCH_AHEAD(x + i * WIDTH);
            const vector deviations = read_input(x, stride, i) - level;
            block_sums += deviations;
            block_squares += deviations * deviations;
        }
        sums += block_sums;
        squares += block_squares;
    }
    Pair pair = (Pair)(sum_lanes(sums), sum_lanes(squares));
    for (long i = vectors * WIDTH + share; i < n; i += shares) {
        const real deviation = load_input(x + i) - level;
        pair += (Pair)(deviation, deviation * deviation);
    }
    return pair;
}

// An entry is normalised as (entry * scale - level - rest) * factor.
typedef struct {
    real scale, level, rest, factor;
} Statistics;

INLINE Statistics statistics_of(real scale, real level, Pair means, real eps)
{
    const real rest = CENTERS ? means.x : 0, variance = means.y - rest * rest;
    const Statistics statistics = {scale, level, rest, rsqrt((variance < 0 ? 0 : variance) + eps)};
    return statistics;
}

// For a row whose sums have overflowed. A team cannot reach barriers under a condition of its own,
// so each work-item goes through the whole row, with compensated sums.
INLINE Statistics scaled_statistics(global const input_t *x, long stride, long n, real eps,
                                    Statistics unscaled)
{
    const real scale = ${"0x1p-528" if element.is_double else "0x1p-80f"};
    real level = 0;
    Pair sums;
    #pragma unroll 1
    for (int pass = 0; pass <= CENTERS; pass++) {
        if (pass) level = sums.x / n;
        Pair lost = sums = 0;
        #pragma unroll 1
        for (long i = 0; i < n; i++) {
            const real deviation = load_input(x + i * stride) * scale - level;
            if (!isfinite(deviation)) return unscaled;
            const Pair terms = (Pair)(deviation, deviation * deviation) - lost, next = sums + terms;
            lost = next - sums - terms;
            sums = next;
        }
    }
    // A row of equal entries must still give zeros.
    const real least = ${"DBL_MIN" if element.is_double else "FLT_MIN"};
    return statistics_of(scale, level, sums / n, fmax(eps * scale * scale, least));
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void normalize_rows(global const input_t *x_buffer, Rows from,
                    global const weight_t *restrict weight, long weight_offset, long weight_stride,
                    global const bias_t *restrict bias, long bias_offset, long bias_stride,
                    global input_t *restrict y_buffer, long rows, long inner, long n,
                    long team_size, long rounds, SCALAR(real, eps))
{
    const int shares = THREADS == 1 ? 1 : team_size, teams = THREADS / shares;
    DECLARE_TEAM(team, Pair, shares, 1);
    const int thread = get_local_id(0), share = thread & (shares - 1);
    const Index vectors = n / WIDTH;
    weight += weight_offset;
    bias += bias_offset;

    // Only a work-group of one takes several rounds.
    for (int round = 0; round < (THREADS == 1 ? (int)rounds : 1); round++) {
        const long index = (get_group_id(0) * rounds + round) * teams + thread / shares;
        const long row = min(index, rows - 1), outer = row < inner ? 0 : row / inner;
        global const input_t *x = x_buffer + from.offset + outer * from.outer_stride
                                + (row - outer * inner) * from.inner_stride;
        global input_t *y = y_buffer + row * n;

        // These loads wait for no branch, so that all of them are in flight at once.
        vector held[HELD + !HELD];
        #pragma unroll
        for (int h = 0; h < HELD; h++)
            held[h] = read_input(x, from.stride, min((Index)(share + h * shares), vectors - 1));

        Pair means = sum_over_team(team, moments(held, x, from.stride, n, share, shares, 0)) / n;
        const real level = CENTERS ? means.x : 0;
% if centers:
        means = sum_over_team(team, moments(held, x, from.stride, n, share, shares, level)) / n;
% endif
        Statistics s = statistics_of(1, level, means, VALUE_OF(eps));
% if element.name != "float16":
        if (!isfinite(means.y)) s = scaled_statistics(x, from.stride, n, VALUE_OF(eps), s);
% endif

        #define RESULT(entry, weight, bias) \
            ((entry * s.scale - s.level - s.rest) * s.factor${" * weight" * bool(weight_element)} \
             ${" + bias" * bool(bias_element)})
        #define WRITE(i, entries)                                                     \
            store_input_vector(y + (i) * WIDTH,                                       \
                               RESULT(entries, read_weight(weight, weight_stride, i), \
                                      read_bias(bias, bias_stride, i)))
        if (index < rows) {
            #pragma unroll
            for (int h = 0; h < HELD; h++)
                if (share + h * shares < vectors) WRITE(share + h * shares, held[h]);
            if (ALL_HELD) continue;
            #pragma unroll 2
            for (long i = share + HELD * shares; i < vectors; i += shares)
                WRITE(i, read_input(x, from.stride, i));
            for (long i = vectors * WIDTH + share; i < n; i += shares)
                store_input(y + i, RESULT(load_input(x + i), load_weight(weight + i),
                                          load_bias(bias + i)));
        }
    }
}

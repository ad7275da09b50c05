// C = X W' for quantised weights, with both operands dense along the sum. Nothing is staged: the
// weights are decoded in registers, as they stream past. A team of `shares` work-items computes
// ITEMS_M x ITEMS_N sums, and takes `rounds` such tiles. At each step a work-item takes SPAN terms
// from each piece of a block, and a block's scale is applied to their sum.
//
// With SUMS_INTEGERS both operands are int8, and all arithmetic is in int32.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/common/team.cl"/>
<%namespace file="/common/storage.cl" import="accessors"/>
<%namespace file="/quantized/decode.cl" import="codes, factors, run_of_factors"/>
<%! from clblas.core.formats import planes_of %>
<%
    in_blocks = weights.is_in_blocks
    # A CPU finds the factors of several blocks at once, and takes the zero off their sums.
    in_runs = in_blocks and loose_vectors and threads == 1
    keeps_zero = in_runs and weights.zero > 0
    parts = [".s" + "".join(f"{i + j:x}" for j in range(width)) for i in range(0, span, width)]
    n = width if width > 1 else ""
%>
typedef ${"char" if sums_integers else "float"}${span} terms;
typedef ${"int" if sums_integers else "float"} total;
typedef ${"int" if sums_integers else "float"}${n} totals;

% if sums_integers:
${accessors("x", x_element, x_element, "char", "terms", span)}
% else:
${accessors("x", x_element, element, "float", "terms", span)}
${codes("weight", weights, span, keeps_zero=keeps_zero)}
% endif
% if in_runs:
${run_of_factors(weights)}
% elif in_blocks:
${factors("weight", weights)}
% else:
${accessors("code", weights, element, "float", "float", 1)}
% endif

#define STEPS_IN_BLOCK (16 / SPAN)
#define STEP_BYTES \
    (ITEMS_N * SPAN * ${sum(each.size for each in planes_of(weights).values())} / 128)

typedef struct {
    total sum[ITEMS_M * ITEMS_N];
} Tile;

% if sums_integers:
<%include file="/common/dot_bytes.cl"/>

INLINE totals add_step(totals sum, const terms w[2], const terms x[2], const float2 factors[2])
{
    EACH(piece, 2) {
    % if width == 1 and not loose_vectors:
        const union { terms whole; int word[SPAN / 4]; } a = {w[piece]}, b = {x[piece]};
        EACH(i, SPAN / 4) sum = dot_bytes(a.word[i], b.word[i], sum);
    % else:
#if defined(__clang__) && defined(__AVX2__) && SPAN == 16 && WIDTH == 8
        // This gives the sums of pairs of products, and the compiler does not find it by itself.
        sum += __builtin_ia32_pmaddwd256(convert_short16(w[piece]), convert_short16(x[piece]));
#else
        const int${span} products = convert_int${span}(w[piece]) * convert_int${span}(x[piece]);
        sum += ${" + ".join("products" + part for part in parts)};
#endif
    % endif
    }
    return sum;
}
% else:
INLINE vector dot_product(terms a, terms b)
{
    return ${" + ".join(f"a{part} * b{part}" for part in parts)};
}

INLINE vector add_products(terms a, terms b, vector sum)
{
    return sum + ${" + ".join(f"a{part} * b{part}" for part in parts)};
}

// Returns a sum with one more step. `factors` are those of each piece. The sums of X alone serve
// all rows of W.
INLINE totals add_step(totals sum, const terms w[2], const terms x[2], const float2 factors[2])
{
% for group in ((0,), (1,)) if in_blocks and weights.group == 16 else ((0, 1),):
    <% first, of_x = group[0], " + ".join(f"x[{piece}]" for piece in group) %>
    {
    % if keeps_zero:
        vector part =
            add_products(w[${first}], x[${first}], dot_product(-${weights.zero}, ${of_x}));
    % else:
        vector part = dot_product(w[${first}], x[${first}]);
    % endif
    % if len(group) == 2:
        part = add_products(w[1], x[1], part);
    % endif
        sum += ${f"factors[{first}].x * " * in_blocks}part;
    % if in_blocks and weights.has_minimums:
        sum -= factors[${first}].y * dot_product(1, ${of_x});
    % endif
    }
% endfor
    return sum;
}
% endif

INLINE Tile multiply_tile(global const x_t *xs[ITEMS_M], global const uchar *rows[ITEMS_N],
                          const float zeros[ITEMS_N], global const uchar *next, uint length,
                          uint blocks, uint share, uint shares)
{
    totals sums[ITEMS_M][ITEMS_N];
    EACH(i, ITEMS_M) EACH(j, ITEMS_N) sums[i][j] = 0;
% if in_runs:
    Run runs[ITEMS_N];
% endif
    #pragma unroll ${unroll}
    for (uint step = share; step < blocks * STEPS_IN_BLOCK; step += shares) {
        const uint block = step / STEPS_IN_BLOCK, place = step % STEPS_IN_BLOCK * SPAN;
% if in_runs:
        if (step % (8 * STEPS_IN_BLOCK) == 0)
            EACH(j, ITEMS_N) find_run(runs + j, rows[j], length, block);
% endif
        // A CPU's own prefetcher is slow to find many short streams. The next tile is one long one.
        EACH(line, (STEP_BYTES + 63) / 64)
            PREFETCH(next + (size_t)step * STEP_BYTES + 64 * line);
        terms x[ITEMS_M][2];
        EACH(i, ITEMS_M) EACH(piece, 2)
            x[i][piece] = load_x_vector(xs[i] + 32 * (size_t)block + place + 16 * piece);
        EACH(j, ITEMS_N) {
            terms w[2];
            EACH(piece, 2)
% if sums_integers:
                w[piece] = load_x_vector(
                    (global const char *)rows[j] + 32 * (size_t)block + place + 16 * piece);
% else:
                w[piece] = weight_codes(rows[j], length, block, piece, place) - zeros[j];
% endif
            float2 factors[2] = {0, 0};
% if in_runs:
            EACH(piece, 2) factors[piece] = factors_in(runs + j, block, piece);
% elif in_blocks:
            EACH(piece, 2) factors[piece] = weight_factors(rows[j], length, block, piece);
% endif
            EACH(i, ITEMS_M) sums[i][j] = add_step(sums[i][j], w, x[i], factors);
        }
    }

    Tile tile;
    EACH(i, ITEMS_M) EACH(j, ITEMS_N) {
        const union { totals whole; total lane[WIDTH]; } lanes = {sums[i][j]};
        tile.sum[i * ITEMS_N + j] = 0;
        EACH(lane, WIDTH) tile.sum[i * ITEMS_N + j] += lanes.lane[lane];
    }
% if not in_blocks:
    for (uint k = 32 * blocks + share; k < length; k += shares)
        EACH(i, ITEMS_M) EACH(j, ITEMS_N)
            tile.sum[i * ITEMS_N + j] += (total)(
                load_x(xs[i] + k) * (load_code((global const code_t *)rows[j] + k) - zeros[j]));
% endif
    return tile;
}

// Only the first `blocks` blocks of each row can be read as vectors.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(global const x_t *x, Layout x_layout, global const uchar *w, Layout w_layout,
              global const uchar *zero_points, long zeros_offset, long zeros_stride,
              global output_t *c_buffer, Layout c_layout,
              SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS,
              long blocks, long team_size, long rounds)
{
    const uint shares = THREADS > 1 ? team_size : 1, share = get_local_id(0) & (shares - 1);
    DECLARE_TEAM(team, Tile, shares, 1);
    const Output c =
        output_at(c_buffer, c_layout, 0, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);
    if (is_gated_off(c)) return;
    const int m = x_layout.rows, n = w_layout.rows;
    const uint down = (m + ITEMS_M - 1) / ITEMS_M;

    for (uint round = 0; round < (THREADS > 1 ? 1 : (uint)rounds); round++) {
        const uint index = (get_global_id(0) >> (31 - clz(shares))) * rounds + round;
        const int top = index % down * ITEMS_M, left = index / down * ITEMS_N;
        if (THREADS == 1 && left >= n) break;
        // Past an edge, the last row repeats.
        global const x_t *xs[ITEMS_M];
        global const uchar *rows[ITEMS_N];
        float zeros[ITEMS_N];
        EACH(i, ITEMS_M)
            xs[i] = x + x_layout.offset + min(top + i, m - 1) * x_layout.row_stride;
        EACH(j, ITEMS_N) {
            const int row = min(left + j, n - 1);
            rows[j] = w + w_layout.offset + row * w_layout.row_stride;
            zeros[j] = HAS_ZERO_POINTS ? zero_points[zeros_offset + row * zeros_stride] : 0;
        }
        Tile tile = multiply_tile(xs, rows, zeros, rows[0] + ITEMS_N * w_layout.row_stride,
                                  w_layout.columns, blocks, share, shares);
        FOR_EACH_PARTNER(team, distance) {
            TRADE(team, distance, Tile, tile, other);
            EACH(e, ITEMS_M * ITEMS_N) tile.sum[e] += other.sum[e];
        }
        #pragma unroll 1
        for (uint own = share; own < ITEMS_M * ITEMS_N; own += shares) {
            total sum = 0;
            EACH(e, ITEMS_M * ITEMS_N) sum = e == own ? tile.sum[e] : sum;
            write_entry(c, top + own / ITEMS_N, left + own % ITEMS_N, REDUCED(c, uint, sum));
        }
    }
}

// C = X W' on NVIDIA's tensor cores, for quantised weights and few rows of 16-bit activations. The
// weights are mma's first operand, so that only 8 rows of X fill an instruction.
//
// A work-group takes TILE_N rows of W and TILE_M of X. cp.async fills a ring of stages with
// STAGE_TERMS terms of each, and a row of W lies there as a whole row of that length would. Each
// warp takes WARP_N rows, and WARPS_K warps share the terms of a stage. Codes become 16-bit numbers
// exactly, and a block's scale is applied to its sums in float32. A stage has room for only X_ROWS
// rows of X, if they do not fill a tile. With split-K, C has a matrix for each of `slices`.
//
// A lane gives mma four neighbouring terms of each operand. Their order is not the one that mma
// names, which does not matter to a sum.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
<%include file="/nvidia/pack_pair.cl"/>
<%namespace file="/quantized/decode.cl" import="codes, factors"/>
<%namespace file="/quantized/fetch_rows.cl" import="fetch_rows"/>
<%namespace file="/quantized/pairs.cl" import="pairs"/>
<%
    in_blocks = weights.is_in_blocks
    has_minimums = in_blocks and weights.has_minimums
%>
${codes("weight", weights, 4, "local")}
${pairs("weight", weights)}
% if in_blocks:
${factors("weight", weights, "local")}
% endif

#define THREADS (32 * WARPS_N * WARPS_K)
#define TILE_N (WARPS_N * WARP_N)
#define PIECES_TO_A_SCALE ${weights.group // 16 if in_blocks else 2}
#define MMAS_M (TILE_M / 8)
#define MMAS_N (WARP_N / 16)
#define WARP_STEPS (STAGE_TERMS / 32 / WARPS_K)
#define STAGE_BYTES (TILE_N * W_PITCH + X_ROWS * X_PITCH)
#define SUMS_PITCH (TILE_N + 4)

${fetch_rows(weights, stage_terms, "THREADS")}

INLINE void fetch_stage(uint to, global const ushort *x, long x_stride, int x_rows,
                        global const uchar *w, Layout layout, int w_rows, uint k, uint terms)
{
    fetch_weights(to, W_PITCH, TILE_N, w, layout, w_rows, k, terms);
    fetch_16(to + TILE_N * W_PITCH, X_PITCH, X_ROWS, 2 * STAGE_TERMS, (global const uchar *)x,
             2 * x_stride, x_rows, 2 * terms);
}

// Sum e of an instruction is of the lane's row of weights plus 8 (e / 2), and of the column
// 2 (lane % 4) + e % 2. The lane gives the terms of the column lane / 4.
INLINE void multiply_block(local const uchar *w, local const uchar *x, uint block,
                           const float zeros[MMAS_N][2], float sums[MMAS_N][MMAS_M][4])
{
    const uint lane = get_local_id(0) % 32;
    uint held[MMAS_M][2][2];
    EACH(i, MMAS_M) EACH(piece, 2) {
        const uint2 terms =
            *(local const uint2 *)(x + 8 * i * X_PITCH + 64 * block + 32 * piece + lane % 4 * 8);
        held[i][piece][0] = terms.x;
        held[i][piece][1] = terms.y;
    }
% if has_minimums:
    const uint ones[2] = {pack_pair(1, 1), pack_pair(1, 1)};
    float totals[MMAS_M][2][4] = {{{0}}};
    EACH(i, MMAS_M) EACH(piece, 2)
        mma(totals[i][piece / PIECES_TO_A_SCALE], ones, ones, held[i][piece]);
% endif
    EACH(j, MMAS_N) {
        #define ROW(side) (w + (16 * j + 8 * (side)) * W_PITCH)
        uint pairs[2][2][2];
        EACH(piece, 2) EACH(side, 2) {
            const uint bytes = weight_bytes(ROW(side), STAGE_TERMS, block, piece, lane % 4 * 4);
            const uint2 own = weight_pairs(bytes, zeros[j][side]);
            pairs[piece][side][0] = own.x;
            pairs[piece][side][1] = own.y;
        }
        #define MULTIPLY(sum, piece) mma(sum, pairs[piece][0], pairs[piece][1], held[i][piece])
% if in_blocks:
        EACH(group, 2 / PIECES_TO_A_SCALE) {
            const float2 factors[2] = {weight_factors(ROW(0), STAGE_TERMS, block, group),
                                       weight_factors(ROW(1), STAGE_TERMS, block, group)};
            EACH(i, MMAS_M) {
                float part[4] = {0};
                EACH(p, PIECES_TO_A_SCALE) MULTIPLY(part, group + p);
                EACH(e, 4) sums[j][i][e] += factors[e / 2].x * part[e];
    % if has_minimums:
                EACH(e, 4) sums[j][i][e] -= factors[e / 2].y * totals[i][group][e];
    % endif
            }
        }
% else:
        EACH(piece, 2) EACH(i, MMAS_M) MULTIPLY(sums[j][i], piece);
% endif
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(global const ushort *x, Layout x_layout, global const uchar *w, Layout w_layout,
              global const uchar *zero_points, long zeros_offset, long zeros_stride,
              global output_t *c_buffer, Layout c_layout,
              SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS, long slices)
{
    local uchar memory[LOCAL_BYTES] __attribute__((aligned(16)));
    const uint thread = get_local_id(0), lane = thread % 32;
    const uint own_n = thread / 32 % WARPS_N * WARP_N + lane / 4, own_k = thread / 32 / WARPS_N;
    const int m = x_layout.rows, n = w_layout.rows;
    const uint slice = (uint)get_group_id(0) % (uint)slices,
               tile = (uint)get_group_id(0) / (uint)slices;
    const uint stages = ((uint)w_layout.columns + STAGE_TERMS - 1) / STAGE_TERMS;
    const uint depth = (stages + (uint)slices - 1) / (uint)slices * STAGE_TERMS;
    const int begin = slice * depth, end = min((uint)w_layout.columns, begin + depth);
    const uint down = (m + TILE_M - 1) / TILE_M;
    const int top = tile % down * TILE_M, left = tile / down * TILE_N;
    x += x_layout.offset + top * x_layout.row_stride;
    w += w_layout.offset + left * w_layout.row_stride;

    float zeros[MMAS_N][2], sums[MMAS_N][MMAS_M][4] = {{{0}}};
    EACH(j, MMAS_N) EACH(side, 2) {
        const int row = min(left + (int)own_n + 16 * j + 8 * side, n - 1);
        zeros[j][side] = HAS_ZERO_POINTS ? zero_points[zeros_offset + row * zeros_stride] : 0;
    }

    // Rows past an edge are not fetched. Whatever stands in for them reaches no sum that is stored.
    uint filled = 0, used = 1;
    #pragma unroll 1
    for (int k = begin; k < end + (STAGES - 1) * STAGE_TERMS; k += STAGE_TERMS) {
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        // With a constant count of terms, the copies need no bounds.
        #define FETCH(terms)                                                                    \
            fetch_stage(local_address(memory) + filled * STAGE_BYTES, x + k, x_layout.row_stride, \
                        m - top, w, w_layout, n - left, k, terms)
        if (k + STAGE_TERMS <= end) FETCH(STAGE_TERMS);
        else if (k < end) FETCH(end - k);
        commit_copies();
        if (k >= begin + (STAGES - 1) * STAGE_TERMS) {
            local const uchar *stage = memory + used * STAGE_BYTES;
            EACH(step, WARP_STEPS)
                multiply_block(stage + own_n * W_PITCH,
                               stage + TILE_N * W_PITCH + lane / 4 % X_ROWS * X_PITCH,
                               own_k * WARP_STEPS + step, zeros, sums);
        }
        filled = used;
        used = used == STAGES - 1 ? 0 : used + 1;
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    local float *shares = (local float *)memory;
    EACH(j, MMAS_N) EACH(i, MMAS_M) EACH(e, 4) {
        const uint row = 8 * i + lane % 4 * 2 + e % 2;
        shares[(own_k * TILE_M + row) * SUMS_PITCH + own_n + 16 * j + e / 2 * 8] = sums[j][i][e];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const Output c =
        output_at(c_buffer, c_layout, slice, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);
    for (uint at = thread; at < min(m - top, TILE_M) * TILE_N; at += THREADS) {
        float sum = 0;
        EACH(share, WARPS_K)
            sum += shares[(share * TILE_M + at / TILE_N) * SUMS_PITCH + at % TILE_N];
        write_entry(c, top + at / TILE_N, left + at % TILE_N, sum);
    }
}

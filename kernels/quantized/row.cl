// c = W x on NVIDIA's tensor cores, for quantised weights and one row of 16-bit activations.
// Nothing is staged: a lane loads a whole block at once, so it has one scale for 32 entries.
//
// A work-group takes 4 LANE_ROWS rows of W, and its warps take turns along them. At each step a
// warp takes 8 blocks of each row, so that 8 lanes read a cache line of codes.
//
// mma would add up the lanes of a quad, whose scales differ. So each of the 8 blocks has a column
// of the second operand to itself, which is zero at the terms of the other three lanes. The block
// of lane l has the column 2 (l % 4) + l / 4 % 2, and that lane gets its sum back.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
<%include file="/nvidia/pack_pair.cl"/>
<%namespace file="/quantized/decode.cl" import="codes, factors"/>
<%namespace file="/quantized/pairs.cl" import="pairs"/>
<% in_blocks = weights.is_in_blocks %>
${codes("weight", weights, 4)}
${codes("piece", weights, 16)}
${pairs("weight", weights)}
% if in_blocks:
${factors("weight", weights)}
% endif

#define PIECES_TO_A_SCALE ${weights.group // 16 if in_blocks else 2}

typedef struct {
    piece_packed codes[LANE_ROWS][2];
    uint2 scales[LANE_ROWS];
} Step;

INLINE Step load_step(global const uchar *rows[LANE_ROWS], uint length, uint block)
{
    Step step;
    EACH(i, LANE_ROWS) {
        EACH(piece, 2) step.codes[i][piece] = piece_load(rows[i], length, block, piece, 0);
        step.scales[i] = ${"weight_scales(rows[i], length, block)" if in_blocks else "0"};
    }
    return step;
}

INLINE void add_step(const Step *step, const uint x[2][8], const float zeros[LANE_ROWS],
                     float sums[LANE_ROWS])
{
    const uint lane = get_local_id(0) % 32;
    #define OWN(part, side) (lane & 4 ? part[2 * (side) + 1] : part[2 * (side)])
    EACH(group, 2 / PIECES_TO_A_SCALE) {
        float total[4] = {0};
% if in_blocks and weights.has_minimums:
        const uint ones[2] = {pack_pair(1, 1), pack_pair(1, 1)};
        EACH(p, PIECES_TO_A_SCALE) EACH(word, 4) mma(total, ones, ones, x[group + p] + 2 * word);
% endif
        EACH(pair, LANE_ROWS / 2) {
            float part[4] = {0};
            EACH(p, PIECES_TO_A_SCALE) EACH(word, 4) {
                uint halves[2][2];
                EACH(side, 2) {
                    const int i = 2 * pair + side, piece = group + p;
                    // Only the parity of the block counts here, and it is that of the lane.
                    const uint4 bytes = piece_unpack(step->codes[i][piece], lane, piece, 0);
                    const uint words[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
                    const uint2 own = weight_pairs(words[word], zeros[i]);
                    halves[side][0] = own.x;
                    halves[side][1] = own.y;
                }
                mma(part, halves[0], halves[1], x[group + p] + 2 * word);
            }
            EACH(side, 2) {
                const int i = 2 * pair + side;
% if in_blocks:
                const float2 factors = weight_factors_of(step->scales[i], group);
                sums[i] += factors.x * OWN(part, side);
    % if weights.has_minimums:
                sums[i] -= factors.y * OWN(total, 0);
    % endif
% else:
                sums[i] += OWN(part, side);
% endif
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(32 * WARPS, 1, 1)))
void multiply(global const ushort *restrict x, Layout x_layout,
              global const uchar *restrict w, Layout w_layout,
              global const uchar *zero_points, long zeros_offset, long zeros_stride,
              global output_t *c_buffer, Layout c_layout,
              SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS)
{
    local float shares[WARPS][4 * LANE_ROWS];
    const uint thread = get_local_id(0), lane = thread % 32, warp = thread / 32;
    const uint length = w_layout.columns, blocks = length / 32;
    const int left = get_group_id(0) * (4 * LANE_ROWS), last = w_layout.rows - 1;
    global const uchar *rows[LANE_ROWS];
    float zeros[LANE_ROWS], sums[LANE_ROWS] = {0};
    EACH(i, LANE_ROWS) {
        const int row = min(left + 4 * i + (int)lane / 8, last);
        rows[i] = w + w_layout.offset + row * w_layout.row_stride;
        zeros[i] = HAS_ZERO_POINTS ? zero_points[zeros_offset + row * zeros_stride] : 0;
    }

    global const uint4 *quarters = (global const uint4 *)(x + x_layout.offset);
    uint terms[2][8] = {{0}};
    #pragma unroll 1
    for (uint first = 8 * warp; first < blocks; first += 8 * WARPS) {
        const uint block = min(first + lane % 8, blocks - 1);
        const Step step = load_step(rows, length, block);
        if (lane / 8 == lane % 4) {
            // Past the end of the rows, their last block repeats and meets zeros.
            EACH(i, 4) {
                const uint4 four = first + lane % 8 < blocks ? quarters[4 * (size_t)block + i] : 0;
% for at in range(4):
                terms[i / 2][i % 2 * 4 + ${at}] = four.s${at};
% endfor
            }
        }
        // The assembler would otherwise move each load down to its use.
        sync_warp();
        add_step(&step, terms, zeros, sums);
    }

    EACH(i, LANE_ROWS) {
        EACH(bit, 3) sums[i] += from_lane(sums[i], lane ^ 1 << bit);
        if (lane % 8 == 0) shares[warp][4 * i + lane / 8] = sums[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread >= 4 * LANE_ROWS) return;
    float sum = 0;
    EACH(share, WARPS) sum += shares[share][thread];
    const Output c =
        output_at(c_buffer, c_layout, 0, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);
    write_entry(c, 0, left + thread, sum);
}

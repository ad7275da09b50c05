// What the attention kernels for tensor cores share. mma.sync and wgmma both spread 16 rows of
// scores, or of results, over a warp's registers in the same way, and the softmax works there.

// A lane holds so many of each.
#define SCORES (TILE_KEYS / 2)
#define RESULTS (VALUE_ROOM / 2)

// A tile of queries from `top` on, and the keys that it goes through.
typedef struct {
    uint batch, head, slice;
    int top, begin, end;
} Task;

INLINE float fast_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// The four lanes that share a row are neighbours.
INLINE float from_neighbour(float x, uint distance)
{
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(x) : "r"(distance));
    return x;
}

INLINE bool any_lane(bool is_so)
{
    uint any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; "
                 "selp.u32 %0, 1, 0, p; }" : "=r"(any) : "r"((uint)is_so));
    return any;
}

// This is the online softmax of a lane's two rows, which are 8 apart. Entry i is in row i / 2 % 2.
// `largest` follows the largest score only in steps of over 8 in base two. Weights of up to 256 do
// no harm, and the results then seldom have to shrink.
typedef struct {
    float largest[2], divisor[2], shrink[2];
} Softmax;

#define COLUMN_OF(i) ((i) / 4 * 8 + (i) % 2)

// Turns scores into weights. `query` and `key` are those of the lane's first score.
INLINE void soften(float scores[SCORES], Softmax *state, ATTENTION_ARGUMENTS, int query, int key,
                   bool has_edge)
{
    // Where it can, the scale waits to be fused with the subtraction of the largest score.
    float factor = SCALE;
    #define APPLY_FACTOR()                                                      \
        _Pragma("unroll") for (int i = 0; i < SCORES; i++) scores[i] *= factor; \
        factor = 1
    if (has_edge || !(factor > 0)) {
        APPLY_FACTOR();
        #pragma unroll
        for (int row = 0; row < 2; row++) {
            const int own = min(query + 8 * row, sizes.queries - 1);
            const int last = min((long)sizes.keys - 1, (long)own + sizes.reach) - key;
            #pragma unroll
            for (int i = 0; i < SCORES; i++)
                if (i / 2 % 2 == row) {
% if mask == "additive":
                    // The load waits for no branch, so that all of them are in flight at once.
    % if lengths:
                    const int column = min(key + COLUMN_OF(i), max(sizes.keys - 1, 0));
    % else:
                    const int column = min(key + COLUMN_OF(i), sizes.keys - 1);
    % endif
                    const float score = masked(scores[i], mask, mask_strides, own, column);
                    scores[i] = COLUMN_OF(i) > last ? -INFINITY : score;
% else:
                    scores[i] = COLUMN_OF(i) > last ? -INFINITY
                              : masked(scores[i], mask, mask_strides, own, key + COLUMN_OF(i));
% endif
                }
        }
    }
    float level[2] = {scores[0], scores[2]};
    #pragma unroll
    for (int i = 0; i < SCORES; i++) level[i / 2 % 2] = fmax(level[i / 2 % 2], scores[i]);
    #pragma unroll
    for (int row = 0; row < 2; row++) {
        const float before = state->largest[row];
        level[row] = fmax(level[row], from_neighbour(level[row], 1));
        level[row] = fmax(level[row], from_neighbour(level[row], 2)) * factor;
        if ((level[row] - before) * TO_BASE_TWO > 8) state->largest[row] = level[row];
        // Until a query has seen a key, any finite number will do for the largest score.
        level[row] = state->largest[row] == -INFINITY ? 0 : state->largest[row];
        state->shrink[row] = fast_exp2((before - level[row]) * TO_BASE_TWO);
        state->divisor[row] *= state->shrink[row];
    }
    // A huge score's exact product would be far from its rounded one, which is the level.
    if (any_lane(fmax(fabs(level[0]), fabs(level[1])) > 0x1p20f)) {
        APPLY_FACTOR();
    }
    #pragma unroll
    for (int i = 0; i < SCORES; i++) {
        scores[i] = fast_exp2(fma(scores[i], factor, -level[i / 2 % 2]) * TO_BASE_TWO);
        state->divisor[i / 2 % 2] += scores[i];
    }
}

INLINE void shrink_results(float results[RESULTS], Softmax state)
{
    if (!any_lane(state.shrink[0] != 1 || state.shrink[1] != 1)) return;
    #pragma unroll
    for (int i = 0; i < RESULTS; i++) results[i] *= state.shrink[i / 2 % 2];
}

INLINE void write_results(float results[RESULTS], Softmax state, global input_t *out,
                          global float *records, Sizes sizes, Task task, int query, int left)
{
    #pragma unroll
    for (int row = 0; row < 2; row++) {
        float divisor = state.divisor[row] + from_neighbour(state.divisor[row], 1);
        divisor += from_neighbour(divisor, 2);
        const long line =
            ((long)task.batch * sizes.heads + task.head) * sizes.queries + query + 8 * row;
        const int columns = query + 8 * row < sizes.queries ? sizes.value_width : 0;
        const float factor = divisor == 0 ? 0 : 1 / divisor;
        global float *record = records + (line * sizes.slices + task.slice) * RECORD_SIZE + left;
        #pragma unroll
        for (int i = 2 * row; i < RESULTS; i += 4) {
            if (COLUMN_OF(i) >= columns) continue;
            if (SLICED)
                *(global float2 *)(record + COLUMN_OF(i)) = (float2)(results[i], results[i + 1]);
            else *(global ${"uint" if element.is_narrow else "float2"} *)
                     (out + line * sizes.value_width + left + COLUMN_OF(i)) =
                     ${"pack_pair" if element.is_narrow else "(float2)"}(
                         results[i] * factor, results[i + 1] * factor);
        }
        if (SLICED && columns && left == 0)
            *(global float2 *)(record + sizes.value_width) = (float2)(state.largest[row], divisor);
    }
}

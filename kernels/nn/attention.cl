// What the attention kernels share: their arguments, the mask, and the records of split keys.
// Scores are scaled so that exp2 gives their weights, by TO_BASE_TWO after the largest is taken
// off. Without an additive mask that factor is folded into the scale.
<%include file="/common/vectors.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}
${storage("k", key_element)}
${storage("v", value_element)}

typedef ${"uchar" if mask == "boolean" else "input_t"} mask_t;

// An array of shape (batch, heads, length, width).
typedef struct {
    long offset, batch, head, row, column;
} Strides;

typedef struct {
    int batch, heads, key_heads, queries, keys, key_width, value_width;
    // Each query sees the keys up to its own index plus this.
    int reach;
    // The keys are cut into slices, each of which leaves a record for `combine`.
    int slices, slice_keys;
} Sizes;

#define ATTENTION_ARGUMENTS                                                                      \
    global const input_t *q, Strides q_strides, global const k_t *k, Strides k_strides,          \
    global const v_t *v, Strides v_strides, global const mask_t *mask, Strides mask_strides,     \
    global input_t *out, global float *records, Sizes sizes, SCALAR(float, scale)

% if lengths:
#define LENGTH_ARGUMENTS \
    global const ${lengths.c_type} *lengths, long lengths_offset, long lengths_stride
#define LENGTH_OF(batch) valid_keys(lengths[lengths_offset + (batch) * lengths_stride], sizes.keys)

INLINE int valid_keys(${lengths.c_type} length, int keys)
{
    return length > 0 ? min((ulong)length, (ulong)keys) : 0;
}

// The sizes for a member of the batch that has only this many keys. Its slices share those out.
INLINE Sizes with_keys(Sizes sizes, int keys, int tile_keys)
{
    // Only under a causal mask does the first query fail to reach past all the keys. With fewer
    // keys than queries, the last queries are padding, and the first lines up with the first key.
    if (sizes.reach < sizes.keys) sizes.reach = max(keys - sizes.queries, 0);
    const int slice_keys = (keys + sizes.slices - 1) / sizes.slices;
    sizes.slice_keys = (slice_keys + tile_keys - 1) / tile_keys * tile_keys;
    sizes.keys = keys;
    return sizes;
}
% endif

#define LOG2_E 1.44269504f
#define TO_BASE_TWO ${"LOG2_E" if mask == "additive" else "1.0f"}
#define SCALE (VALUE_OF(scale) * ${"1.0f" if mask == "additive" else "LOG2_E"})
// A record is a row of the result that is not yet divided, its largest score, and its divisor.
#define RECORD_SIZE (sizes.value_width + 2)

INLINE long head_start(Strides strides, uint batch, uint head)
{
    return strides.offset + batch * strides.batch + head * strides.head;
}

// Whether the mask, which is at the start of its head, lets a query see a key.
INLINE bool allows(global const mask_t *mask, Strides strides, int query, int key)
{
% if mask == "boolean":
    return mask[query * strides.row + key * strides.column];
% elif mask == "additive":
    return load_input(mask + query * strides.row + key * strides.column) != -INFINITY;
% else:
    return true;
% endif
}

// A hidden key's score is -inf, even if it was NaN before.
INLINE float masked(float score, global const mask_t *mask, Strides strides, int query, int key)
{
% if mask == "additive":
    const float added = load_input(mask + query * strides.row + key * strides.column);
    return added == -INFINITY ? added : score + added;
% else:
    return allows(mask, strides, query, key) ? score : -INFINITY;
% endif
}

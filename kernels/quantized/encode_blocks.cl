// Quantises the rows of a matrix to Q8_0 or Q4_0, with GGUF's rounding. A work-item takes `rounds`
// blocks, one after another. A block's scale comes from its finite entries. With `has_mask` it also
// writes, densely, whether each entry is finite and got its code without being clamped.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("x", element)}

% if bits == 8 and element.name == "float16":
// With the next float16 as its scale, the code 127 would stand for more than a float16 holds.
#define LARGEST_SCALE 515.5f
% else:
#define LARGEST_SCALE 65504.0f
% endif

// A GPU's division may be off in the last places, which one Newton step mends.
INLINE float divided(float a, float b)
{
    const float rough = a / b;
    return copysign(rough + fma(-rough, b, a) / b, rough);
}

INLINE float16 load_piece(global const x_t *x, long stride)
{
    union { float16 whole; vector part[16 / WIDTH]; } piece;
    #pragma unroll
    for (int i = 0; i < 16 / WIDTH; i++) piece.part[i] = load_x_vector(x + i * WIDTH * stride);
    return piece.whole;
}

INLINE float largest_of(float16 x)
{
    const float8 eight = fmax(x.lo, x.hi);
    const float4 four = fmax(eight.lo, eight.hi);
    return fmax(fmax(four.x, four.y), fmax(four.z, four.w));
}

INLINE float scale_of(float16 first, float16 second)
{
    first = isfinite(first) ? first : 0;
    second = isfinite(second) ? second : 0;
    const float largest = largest_of(fmax(fabs(first), fabs(second)));
% if bits == 8:
    return divided(largest, 127);
% else:
    // The first entry of the largest magnitude gets the code -8. An earlier one has a higher rank.
    const float16 ranks = (float16)(${", ".join(str(16 - i) for i in range(16))});
    first = fabs(first) == largest ? copysign(ranks + 16, first) : 0;
    second = fabs(second) == largest ? copysign(ranks, second) : 0;
    const bool is_positive = largest_of(fmax(first, second)) > largest_of(fmax(-first, -second));
    return largest * (is_positive ? -0.125f : 0.125f);
% endif
}

// This product must be rounded, and a compiler would fuse a plain one with the next sum.
INLINE float16 in_steps(float16 x, float inverse) { return fma(x, (float16)inverse, (float16)0); }

INLINE uchar16 codes_of(float16 scaled)
{
    scaled = scaled != scaled ? 0 : scaled;
% if bits == 8:
    return as_uchar16(convert_char16(round(clamp(scaled, -127.0f, 127.0f))));
% else:
    return convert_uchar16(clamp(scaled + 8.5f, 0.0f, 15.0f));
% endif
}

INLINE uchar16 is_unsaturated(float16 scaled)
{
% if bits == 8:
    return convert_uchar16((fabs(scaled) < 127.5f) & 1);
% else:
    return convert_uchar16((scaled + 8.5f >= 0) & (scaled + 8.5f < 16) & 1);
% endif
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void encode(global const x_t *x, Layout from, global uchar *codes, long row_bytes, long rounds
            ${", global uchar *mask, long mask_offset" if has_mask else ""})
{
    const long blocks = from.columns / 32, start = get_global_id(0) * rounds;
    for (long index = start; index < min(start + rounds, from.rows * blocks); index++) {
        const long row = index / blocks, block = index - row * blocks;
        global const x_t *own =
            x + from.offset + row * from.row_stride + 32 * block * from.column_stride;
        const float16 first = load_piece(own, from.column_stride),
                      second = load_piece(own + 16 * from.column_stride, from.column_stride);
        const float scale = clamp(scale_of(first, second), -LARGEST_SCALE, LARGEST_SCALE);
        const float inverse = fabs(scale) >= FLT_MIN ? divided(1, scale) : 0;

        global uchar *line = codes + row * row_bytes;
        const float16 steps[2] = {in_steps(first, inverse), in_steps(second, inverse)};
        const uchar16 low = codes_of(steps[0]), high = codes_of(steps[1]);
% if has_mask:
        vstore16(is_unsaturated(steps[0]), 2 * index, mask + mask_offset);
        vstore16(is_unsaturated(steps[1]), 2 * index + 1, mask + mask_offset);
% endif
% if bits == 8:
        vstore16(low, 2 * block, line);
        vstore16(high, 2 * block + 1, line);
% else:
        vstore16(low | high << (uchar)4, block, line);
% endif
        global uchar *scales = line + blocks * 4 * BITS;
        vstore_half(scale, block, (global half *)scales);
        if (block == blocks - 1)
            for (global uchar *padding = scales + 2 * blocks; padding < line + row_bytes; padding++)
                *padding = 0;
    }
}

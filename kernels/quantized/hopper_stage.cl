// Quantised weights as the A of `gemm/hopper.cl`. The producer's warpgroup copies their bytes, and
// each lane of a consumer decodes the entries that it gives to wgmma from registers. They are
// rounded to B's type, as `dequantize` would round them.
<%namespace file="/quantized/decode.cl" import="codes, factors"/>
<%namespace file="/quantized/fetch_rows.cl" import="fetch_rows"/>
<%namespace file="/quantized/pairs.cl" import="pairs"/>
<% weights = dict(inputs)["a"] %>
${fetch_rows(weights, 64, 128)}
${codes("weight", weights, 4, "local", in_pairs=True)}
% if weights.is_in_blocks:
${factors("weight", weights, "local")}
% endif

${pairs("weight", weights)}

INLINE uint scaled_pair(uint pair, float scale)
{
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(pack_pair(scale, scale)));
    return pair;
}

// `a` is a consumer's 64 rows. Of each piece, a lane holds the terms 2 (lane % 4) and the next, and
// those 8 further on, for its warp's rows lane / 4 and 8 more.
INLINE void decode_block(local const uchar *a, uint block, uint held[2][4])
{
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32 % 4, place = lane % 4 * 2;
    #pragma unroll
    for (uint side = 0; side < 2; side++) {
        local const uchar *row = a + (16 * warp + 8 * side + lane / 4) * A_PITCH;
        #pragma unroll
        for (uint piece = 0; piece < 2; piece++) {
            const uint bytes = weight_bytes(row, 64, block, piece, place);
% if not weights.is_in_blocks:
            const uint2 pairs = weight_pairs(bytes, 0);
% elif arithmetic == "f16" and weights.scale_bits == 16 and not weights.has_minimums:
            // The codes and the scale are all float16 exactly, so each product is rounded once.
            const float scale = weight_factors(row, 64, block, piece).x;
            const uint2 codes = weight_pairs(bytes, 0);
            const uint2 pairs = (uint2)(scaled_pair(codes.x, scale), scaled_pair(codes.y, scale));
% else:
            const float2 factors = weight_factors(row, 64, block, piece);
            const float4 x = weight_floats(bytes) * factors.x - factors.y;
            const uint2 pairs = (uint2)(pack_pair(x.s0, x.s1), pack_pair(x.s2, x.s3));
% endif
            held[piece][side] = pairs.x;
            held[piece][side + 2] = pairs.y;
        }
    }
}

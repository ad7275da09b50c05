// Quantised weights as the A of `gemm/hopper.cl`. The producer's warpgroup copies their bytes, and
// each lane of a consumer decodes the entries that it gives to wgmma from registers. They are
// rounded to B's type, as `dequantize` would round them.
<%namespace file="/quantized/decode.cl" import="codes, factors"/>
<%namespace file="/quantized/fetch_rows.cl" import="fetch_rows"/>
<% weights = dict(inputs)["a"] %>
${fetch_rows(weights, 64, 128)}
${codes("weight", weights, 4, "local", in_pairs=True)}
% if weights.is_in_blocks:
${factors("weight", weights, "local")}
% endif

// A lane holds terms 2 (lane % 4) and the next, and those 8 further on, of each piece.
INLINE void decode_row(local const uchar *row, uint side, uint held[4][4])
{
    const uint lane = get_local_id(0) % 4;
    #pragma unroll
    for (uint step = 0; step < 4; step++) {
        const uint block = step / 2, piece = step % 2;
        float4 values = weight_codes(row, 64, block, piece, 2 * lane);
% if weights.is_in_blocks:
        const float2 factors = weight_factors(row, 64, block, piece);
        values = values * factors.x - factors.y;
% endif
        held[step][side] = pack_pair(values.x, values.y);
        held[step][side + 2] = pack_pair(values.z, values.w);
    }
}

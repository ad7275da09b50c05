## Defines NAME_pairs, for NVIDIA's tensor cores. It gives a word of NAME_bytes, less a zero point,
## as two pairs of the 16-bit type that `arithmetic` names. Both hold any code.
<%!
    from clblas.core.formats import PTX_TYPES, bits_of

    def fits_seven_bits(stored):
        table = stored.table if stored.is_in_blocks else ()
        return max(table) - min(table) < 128 if table else bits_of(stored) < 8
%>

<%def name="pairs(name, stored)">
INLINE uint2 ${name}_pairs(uint bytes, float zero)
{
% if stored.is_narrow and capability >= 89 and arithmetic == "f16":
    uint pairs[2];
    #pragma unroll
    for (int i = 0; i < 2; i++)
        asm("cvt.rn.f16x2.${PTX_TYPES[stored]}x2 %0, %1;"
            : "=r"(pairs[i]) : "h"((ushort)(bytes >> 16 * i)));
% elif stored.is_narrow or (arithmetic == "bf16" and not fits_seven_bits(stored)):
    const float4 x = ${name}_floats(bytes) - zero;
    const uint pairs[2] = {pack_pair(x.s0, x.s1), pack_pair(x.s2, x.s3)};
% else:
    <% high, power, one = (0x64, 1024, 0x3c00) if arithmetic == "f16" else (0x43, 128, 0x3f80) %>
    // A byte is put into the mantissa of ${power}, where the last bit counts one.
    const uint taken = ${hex(0x8000 + high * 256)}u + ${name.upper()}_BIAS + (uint)zero;
    uint pairs[2];
    #pragma unroll
    for (int i = 0; i < 2; i++) {
        asm("prmt.b32 %0, %1, ${high}, %2;" : "=r"(pairs[i]) : "r"(bytes), "r"(0x4140 + i * 0x202));
        asm("fma.rn.${arithmetic}x2 %0, %0, %1, %2;"
            : "+r"(pairs[i]) : "r"(${one}u * 0x10001u), "r"(taken * 0x10001u));
    }
% endif
    return (uint2)(pairs[0], pairs[1]);
}
</%def>

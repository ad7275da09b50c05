// Turns two codes of one byte into a pair of the 16-bit type that `arithmetic` names, exactly.
<% high, power, one = (0x64, 1024, 0x3c00) if arithmetic == "f16" else (0x43, 128, 0x3f80) %>

// Returns the first or the second two bytes, each less `bias`, which is a whole number. They are
// put into the mantissa of ${power}, where the last bit counts one. So all must be less than that.
INLINE uint pair_from_bytes(uint bytes, uint which, float bias)
{
    const uint taken = (${hex(0x8000 + high * 256)}u + (uint)bias) * 0x10001u;
    uint pair;
    asm("prmt.b32 %0, %1, ${high}, %2;" : "=r"(pair) : "r"(bytes), "r"(which ? 0x4342 : 0x4140));
    asm("fma.rn.${arithmetic}x2 %0, %0, %1, %2;"
        : "+r"(pair) : "r"(${one}u * 0x10001u), "r"(taken));
    return pair;
}

// These need compute capability 8.9.
% for name, kind in ("float8_e4m3fn", "e4m3"), ("float8_e5m2", "e5m2"):
INLINE uint pair_from_${name}(ushort codes)
{
    uint pair;
    asm("cvt.rn.f16x2.${kind}x2 %0, %1;" : "=r"(pair) : "h"(codes));
    % if arithmetic == "bf16":
    asm("{ .reg .b16 a, b; .reg .f32 x, y; mov.b32 {a, b}, %0; cvt.f32.f16 x, a; "
        "cvt.f32.f16 y, b; cvt.rn.bf16x2.f32 %0, y, x; }" : "+r"(pair));
    % endif
    return pair;
}
% endfor

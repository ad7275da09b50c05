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

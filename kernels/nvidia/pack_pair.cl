// Rounds two numbers to the 16-bit type that `arithmetic` names, and packs them into one register.
INLINE uint pack_pair(float first, float second)
{
    uint pair;
    asm("cvt.rn.${arithmetic}x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    return pair;
}

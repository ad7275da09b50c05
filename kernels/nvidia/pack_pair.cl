// Rounds two numbers to the 16-bit type that `packed` names, or else `arithmetic`, and packs them
// into one register.
<% kind = context.get("packed") or arithmetic %>
INLINE uint pack_pair(float first, float second)
{
    uint pair;
    asm("cvt.rn.${kind}x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    return pair;
}

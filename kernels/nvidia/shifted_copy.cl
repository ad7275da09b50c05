// cp.async needs an alignment of 4 bytes, which rows of 16-bit entries may lack. Eight such entries
// go through registers: as the two aligned vectors that hold them, and then shifted into place.
// No vector is read unless it holds a wanted entry, so no load reaches another page.

typedef struct {
    uint4 low, high;
} Unshifted;

INLINE uint4 load_vector_if(bool is_wanted, global const void *from)
{
    uint a, b, c, d;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; "
                 "@p ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(from), "r"((uint)is_wanted));
    return (uint4)(a, b, c, d);
}

// Returns how many entries `from` lies past a multiple of 16 bytes.
INLINE uint shift_of(global const ushort *from) { return (uint)(size_t)from / 2 % 8; }

INLINE Unshifted load_unshifted(global const ushort *from, uint shift, int entries)
{
    return (Unshifted){load_vector_if(entries > 0, from - shift),
                       load_vector_if(entries > 8 - (int)shift, from - shift + 8)};
}

// What comes after the first `entries` becomes zero.
INLINE uint4 shifted(Unshifted from, uint shift, int entries)
{
    uint8 both = (uint8)(from.low, from.high);
    if (shift & 4) both = both.s23456777;
    if (shift & 2) both = both.s12345677;
    uint words[5] = {both.s0, both.s1, both.s2, both.s3, both.s4};
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        asm("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(words[i]) : "r"(words[i + 1]), "r"(16 * shift));
        words[i] &= entries > 2 * i + 1 ? 0xffffffff : entries > 2 * i ? 0xffff : 0;
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

INLINE void store_local_if(bool is_wanted, uint to, uint4 v)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; "
                 "@p st.shared.v4.u32 [%0], {%1, %2, %3, %4}; }"
                 :: "r"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w), "r"((uint)is_wanted)
                 : "memory");
}

// Instructions that NVIDIA GPUs have from compute capability 8.0 on.

INLINE uint local_address(local const void *pointer) { return (uint)(size_t)pointer; }
INLINE void sync_warp(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

// Starts a cp.async to local memory. Only `bytes` are read; the rest becomes zero. The form with
// `is_wanted` is predicated, so it does not split its caller's basic block.
% for size in (4, 8, 16):
<% level = "cg" if size == 16 else "ca" %>
<% copy = f"cp.async.{level}.shared.global.L2::128B [%0], [%1], {size}, %2" %>
INLINE void copy_async_${size}(uint to, global const void *from, int bytes)
{
    asm volatile("${copy};" :: "r"(to), "l"(from), "r"(bytes) : "memory");
}

INLINE void copy_async_${size}_if(bool is_wanted, uint to, global const void *from, int bytes)
{
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ${copy}; }"
                 :: "r"(to), "l"(from), "r"(bytes), "r"((uint)is_wanted) : "memory");
}
% endfor

// There is no such instruction for 2 bytes, so these copies are done at once.
INLINE void copy_async_2_if(bool is_wanted, uint to, global const void *from, int bytes)
{
    const ushort bits = is_wanted && bytes ? *(global const ushort *)from : 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p st.shared.u16 [%0], %1; }"
                 :: "r"(to), "h"(bits), "r"((uint)is_wanted));
}

INLINE void commit_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define WAIT_FOR_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

INLINE float load_float(uint address)
{
    float x;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(x) : "r"(address) : "memory");
    return x;
}

INLINE uint2 load_pair(uint address)
{
    uint a, b;
    asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(address) : "memory");
    return (uint2)(a, b);
}

// Loads four 8 x 8 matrices of 16-bit entries. Each lane gives the address of one row.
% for name, suffix in (("load_matrices", ""), ("load_matrices_transposed", ".trans")):
INLINE uint4 ${name}(uint row)
{
    uint a, b, c, d;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4${suffix}.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(row) : "memory");
    return (uint4)(a, b, c, d);
}
% endfor

INLINE float round_to_tf32(float x)
{
    uint rounded;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
    return as_float(rounded);
}

// Returns what `round_to_tf32` left out, itself rounded.
INLINE float tf32_remainder(float x, float rounded)
{
    return isfinite(rounded) ? round_to_tf32(x - rounded) : 0;
}

INLINE float from_lane(float x, uint lane)
{
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(x) : "r"(lane));
    return x;
}

% for name in "min", "max":
INLINE int warp_${name}(int x)
{
    asm volatile("redux.sync.${name}.s32 %0, %0, 0xffffffff;" : "+r"(x));
    return x;
}
% endfor

// Shows the compiler that a value is warp-uniform, so that it can use a uniform register.
INLINE uint uniform(uint x) { return as_uint(from_lane(as_float(x), 0)); }

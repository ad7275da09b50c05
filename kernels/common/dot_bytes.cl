// Adds the dot product of four signed bytes to a sum, in one instruction on a GPU that has it.
#if defined(__GFX11__) || defined(__GFX12__)
#define DOT_BYTES(a, b, sum) __builtin_amdgcn_sudot4(true, a, true, b, sum, false)
#elif defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) \
    || defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__) || defined(__gfx1034__)
#define DOT_BYTES(a, b, sum) __builtin_amdgcn_sdot4(a, b, sum, false)
// For a SPIR target, clang defines the macros of extensions that the device does not have.
#elif ${int(has_byte_dot_extension)} && defined(__opencl_c_integer_dot_product_input_4x8bit)
#define DOT_BYTES(a, b, sum) (sum + dot(as_char4(a), as_char4(b)))
#elif ${int(has_byte_dot_extension)} && defined(cl_arm_integer_dot_product_accumulate_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define DOT_BYTES(a, b, sum) arm_dot_acc(as_char4(a), as_char4(b), sum)
#endif

INLINE int dot_bytes(int a, int b, int sum)
{
% if capability:
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
% else:
#ifdef DOT_BYTES
    return DOT_BYTES(a, b, sum);
#else
    // Intel's compiler finds its instruction in this by itself.
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
#endif
% endif
}

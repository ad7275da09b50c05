// The primitives of sub-group operations: a work-item's lane and sub-group, and one shuffle.
// There are three back ends, of which `sub_groups` names one or, as "auto", the best that compiles.
// "khronos" is the extension back end without Intel's functions.

% if sub_groups == "nvidia":
#define CLBLAS_NVIDIA_SUB_GROUPS
% elif sub_groups != "local":
#if ${int(sub_groups != "khronos")} && defined(cl_intel_subgroups)
#define CLBLAS_EXTENSION_SHUFFLE intel_sub_group_shuffle
#elif defined(cl_khr_subgroup_shuffle) && __OPENCL_C_VERSION__ >= 200 \
    && (defined(cl_khr_subgroups) || defined(__opencl_c_subgroups))
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define CLBLAS_EXTENSION_SHUFFLE sub_group_shuffle
    % if sub_groups == "extension":
#else
#error "no sub-group extension with shuffles; the Khronos one needs -cl-std=CL2.0 or CL3.0"
    % endif
#endif
% endif

#define CLBLAS_INLINE static inline __attribute__((always_inline))

typedef struct {
    // Without `volatile`, PoCL 7 repeats a load after later barriers, when the word has changed.
    volatile local uint *exchange;
} clblas_sub_group;

CLBLAS_INLINE uint clblas_item_in_group(void)
{
    return get_local_id(0)
         + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
}

CLBLAS_INLINE uint clblas_items_in_group(void)
{
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

#ifdef CLBLAS_EXTENSION_SHUFFLE

CLBLAS_INLINE uint clblas_max_size(clblas_sub_group g) { return get_max_sub_group_size(); }
CLBLAS_INLINE uint clblas_size(clblas_sub_group g) { return get_sub_group_size(); }
CLBLAS_INLINE uint clblas_lane(clblas_sub_group g) { return get_sub_group_local_id(); }
CLBLAS_INLINE uint clblas_index(clblas_sub_group g) { return get_sub_group_id(); }
CLBLAS_INLINE uint clblas_count(clblas_sub_group g) { return get_num_sub_groups(); }

#else

CLBLAS_INLINE uint clblas_max_size(clblas_sub_group g) { return 32; }
CLBLAS_INLINE uint clblas_lane(clblas_sub_group g) { return clblas_item_in_group() % 32; }
CLBLAS_INLINE uint clblas_index(clblas_sub_group g) { return clblas_item_in_group() / 32; }
CLBLAS_INLINE uint clblas_count(clblas_sub_group g) { return (clblas_items_in_group() + 31) / 32; }

CLBLAS_INLINE uint clblas_size(clblas_sub_group g)
{
    return min(32u, clblas_items_in_group() - 32 * clblas_index(g));
}

#endif

#if defined(CLBLAS_EXTENSION_SHUFFLE) || defined(CLBLAS_NVIDIA_SUB_GROUPS)
#define CLBLAS_SUB_GROUP(name, max_items) const clblas_sub_group name = {0}
#else
#define CLBLAS_SUB_GROUP(name, max_items)  \
    local uint name##_exchange[max_items]; \
    const clblas_sub_group name = {name##_exchange}
#endif

// Returns the `x` of the work-item whose lane is `lane`.
CLBLAS_INLINE uint clblas_shuffle_uint(clblas_sub_group g, uint x, uint lane)
{
#if defined(CLBLAS_EXTENSION_SHUFFLE)
    return CLBLAS_EXTENSION_SHUFFLE(x, lane);
#elif defined(CLBLAS_NVIDIA_SUB_GROUPS)
    // A mask that is not a constant costs a test at each shuffle. The library's warps are whole.
    const uint members =
        0xffffffffu${"" if context.get("threads", 1) % 32 == 0 else " >> (32 - clblas_size(g))"};
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, %2;" : "+r"(x) : "r"(lane), "r"(members));
    return x;
#else
    g.exchange[clblas_item_in_group()] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    x = g.exchange[32 * clblas_index(g) + lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
#endif
}

// Combines one `State` from each of a work-group's THREADS work-items, in a fixed order, with the
// `combine` of the kernel that includes this. Work-item 0 gets the result.
% if threads == 1:
#define DECLARE_REDUCTION
#define REDUCE_GROUP(state) (state)
% else:
<%include file="/common/subgroup_exchange.cl"/>

#ifdef CLBLAS_EXTENSION_SHUFFLE
#define MAX_SUB_GROUPS THREADS
#else
#define MAX_SUB_GROUPS ((THREADS + 31) / 32)
#endif

#define DECLARE_REDUCTION CLBLAS_SUB_GROUP(sub_group, THREADS); local State leaders[MAX_SUB_GROUPS]
#define REDUCE_GROUP(state) reduce_group(sub_group, leaders, state)

INLINE State reduce_group(clblas_sub_group g, local State *leaders, State state)
{
    for (uint distance = 1; distance < min((uint)THREADS, clblas_max_size(g)); distance *= 2) {
        const uint partner = clblas_lane(g) + distance;
        const bool has_partner = partner < clblas_size(g);
        union { State state; uint words[sizeof(State) / 4]; } other = {state};
        // Unrolled barriers take a CPU's compiler minutes.
        #pragma unroll ${1 if loose_vectors else ""}
        for (int i = 0; i < sizeof(State) / 4; i++)
            other.words[i] = clblas_shuffle_uint(g, other.words[i], has_partner ? partner : 0);
        if (has_partner) state = combine(state, other.state);
    }
    if (MAX_SUB_GROUPS == 1) return state;

    if (clblas_lane(g) == 0) leaders[clblas_index(g)] = state;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        for (uint i = 1; i < clblas_count(g); i++) state = combine(state, leaders[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    return state;
}
% endif

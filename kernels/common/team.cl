// A team is the `shares` work-items of a work-group that share one line of an array. They are `gap`
// apart, and both numbers are powers of two. They combine values in a butterfly, so in a fixed
// order, and all get the result. Every work-item of the work-group must reach each trade.
% if threads > 1 and sub_groups != "local":
<%include file="/common/subgroup_exchange.cl"/>
% endif

typedef struct {
    // Without `volatile`, PoCL 7 repeats a load after later barriers, when the word has changed.
    volatile local uint *exchange;
    uint shares, gap;
} Team;

// `Largest` is the largest type that the kernel trades.
#define DECLARE_TEAM(team, Largest, shares, gap)             \
    local uint exchange[THREADS * sizeof(Largest) / 4];      \
    const Team team = {exchange, shares, gap}

#define FOR_EACH_PARTNER(team, distance)                                           \
    for (uint distance = team.gap; THREADS > 1 && distance < team.gap * team.shares; distance *= 2)

// A compiler would otherwise take it that these words cannot be those of a double.
typedef uint __attribute__((may_alias)) any_word;

INLINE void trade_words(Team team, uint distance, any_word *words, int count)
{
#if defined(CLBLAS_EXTENSION_SHUFFLE) || defined(CLBLAS_NVIDIA_SUB_GROUPS)
    const clblas_sub_group g = {0};
    if (distance < clblas_max_size(g)) {
        #pragma unroll
        for (int i = 0; i < count; i++)
            words[i] = clblas_shuffle_uint(g, words[i], clblas_lane(g) ^ distance);
        return;
    }
#endif
% if threads > 1:
    const uint thread = get_local_id(0);
    #pragma unroll
    for (int i = 0; i < count; i++) team.exchange[i * THREADS + thread] = words[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < count; i++) words[i] = team.exchange[i * THREADS + (thread ^ distance)];
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
}

#define WORDS_IN(Type) ((sizeof(Type) + 3) / 4)

// Declares `other`, which is the `own` of the partner at this distance.
#define TRADE(team, distance, Type, own, other)                                   \
    union { Type whole; uint words[WORDS_IN(Type)]; } other##_traded = {own};        \
    trade_words(team, distance, other##_traded.words, WORDS_IN(Type));               \
    const Type other = other##_traded.whole

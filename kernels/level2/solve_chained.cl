// Solves A x = b in place in one launch, on an NVIDIA GPU. A work-group is one warp, with a row for
// each lane. It takes off the unknowns of the warps before it as they arrive, settles its own by
// shuffles, and posts them. Places in the chain go out in the order that warps start, so a warp
// waits only for warps that are running.
//
// `post` starts as zeros. Its first word counts the places. After it, each word has 32 bits of an
// unknown and a mark that they are there, so that one store brings both and no fence is needed.
<%include file="/level2/system.cl"/>
<%include file="/common/vector_division.cl"/>
<%include file="/common/subgroup_exchange.cl"/>
<%include file="/nvidia/polling.cl"/>

#define WORDS (sizeof(number) / 4)
#define POSTED (1UL << 32)

typedef union {
    number value;
    uint words[WORDS];
} Words;

INLINE number from_lane(clblas_sub_group warp, number value, uint lane)
{
    Words x = {value};
    #pragma unroll
    for (int i = 0; i < WORDS; i++) x.words[i] = clblas_shuffle_uint(warp, x.words[i], lane);
    return x.value;
}

// Spins until an unknown is posted. A warp backs off the more, the further down the chain it is, to
// leave the memory system to the next one.
INLINE number await(volatile global const ulong *post, long distance)
{
    for (int polls = 0;; count_poll(&polls)) {
        Words x;
        ulong marks = POSTED;
        #pragma unroll
        for (int i = 0; i < WORDS; i++) {
            const ulong word = post[i];
            x.words[i] = word;
            marks &= word;
        }
        if (marks) return x.value;
        if (distance > 2 * AHEAD)
            asm volatile("nanosleep.u32 %0;" :: "r"((uint)min(4 * distance, 20000L)));
    }
}

kernel __attribute__((reqd_work_group_size(AHEAD, 1, 1)))
void solve(global const input_t *entries, Lines a, global number *x, long x_offset,
           volatile global ulong *post)
{
    CLBLAS_SUB_GROUP(warp, AHEAD);
    const System s = system_of(entries, a);
    const bool conjugated = a.flags & CONJUGATE;
    const int lane = get_local_id(0), near = min(s.reach, (long)AHEAD);
    const uint place = post && lane == 0 ? atomic_inc((volatile global uint *)post) : 0;
    const long top = (long)clblas_shuffle_uint(warp, place, 0) * AHEAD, row = top + lane;
    const bool exists = row < a.count;
    x += x_offset + stored_index(s, row);

    number rest = exists ? *x : ZERO, own[AHEAD];
    fetch(s, row, top, own);
    const number diagonal = exists ? diagonal_entry(entries, a, stored_index(s, row)) : ONE;
    const number reciprocal = reciprocal_of(diagonal);

    for (long column = max(0L, top - s.reach) / AHEAD * AHEAD; column < top; column += AHEAD) {
        number factors[AHEAD], sums[4] = {ZERO, ZERO, ZERO, ZERO};
        fetch(s, row, column, factors);
        // Outside a band, even a zero must not meet an unknown, which may be infinite.
        const int from = clamp(row - s.reach - column, 0L, (long)AHEAD);
        const number arrived = await(post + 1 + (column + lane) * WORDS, top - column);
        #pragma unroll
        for (int j = 0; j < AHEAD; j++) {
            const number unknown = from_lane(warp, arrived, j);
            if (j >= from) sums[j % 4] += times(conjugate_if(conjugated, factors[j]), unknown);
        }
        rest -= (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }

    #pragma unroll
    for (int j = 0; j < AHEAD; j++) own[j] = conjugate_if(conjugated, own[j]);
    Words settled;
    number checksum = ZERO;
    #define SETTLE(quotient)                                                              \
        _Pragma("unroll") for (int j = 0; j < AHEAD; j++) {                               \
            const number unknown = from_lane(warp, UNIT_DIAGONAL ? left : quotient, j);   \
            if (lane == j) settled.value = unknown;                                       \
            if (lane > j && lane - j <= near) left -= times(own[j], unknown);             \
            checksum += unknown;                                                          \
        }
    number left = rest;
    SETTLE(divide_quickly(left, diagonal, reciprocal))
    left = rest;
    if (!UNIT_DIAGONAL && !is_finite(checksum)) SETTLE(divide(left, diagonal))

    if (post)
        #pragma unroll
        for (int i = 0; i < WORDS; i++) post[1 + row * WORDS + i] = POSTED | settled.words[i];
    if (exists) *x = settled.value;
}

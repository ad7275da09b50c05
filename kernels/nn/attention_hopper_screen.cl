// In the Hopper kernel, the producer's three spare warps screen a block of values between its TMA
// load and its wgmma.
<%include file="/nn/attention_screen.cl"/>

#define SCREENING_WARPS 3
#define SCREENERS (32 * SCREENING_WARPS)
#define SCREENER ((int)get_local_id(0) - 32)

// This scan lies on the consumers' critical path, so it takes one instruction for each word: zero
// times an entry is NaN unless that is finite. All the screening warps get the same answer.
INLINE bool is_block_finite(local const uint4 *pieces)
{
    uint sums[4] = {0, 0, 0, 0};
    #pragma unroll
    for (int first = 0; first < V_BYTES / 16; first += SCREENERS) {
        const uint4 piece = pieces[min(first, V_BYTES / 16 - SCREENERS) + SCREENER];
% for i in range(4):
        asm("fma.rn.${arithmetic}x2 %0, %1, %2, %0;" : "+r"(sums[${i}]) : "r"(piece.s${i}), "r"(0));
% endfor
    }
    uint is_finite;
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; bar.red.and.pred p, 3, %2, p; "
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(is_finite) : "r"(sums[0] | sums[1] | sums[2] | sums[3]), "n"(SCREENERS)
                 : "memory");
    return is_finite;
}

// Returns whether the key's row of values had an entry to zero.
INLINE bool screen_row(local uint4 *pieces, uint row)
{
    uint found = 0;
    #pragma unroll 2
    for (uint i = 0; i < VALUE_ROOM / 8; i++) {
        // Neighbouring lanes start on different shared memory banks.
        local uint4 *piece = pieces + (i / 8 * TILE_KEYS + row) * 8 + (i ^ row) % 8;
        found |= screen_piece(piece);
    }
    return found;
}

// Screens the block that starts at `key`. `owed` grows to take in the keys to be added back.
INLINE Keys screen_block(local uint4 *values, global const mask_t *mask, Strides strides,
                         Sizes sizes, int top, int key, Keys owed)
{
    if (is_block_finite(values)) return owed;
    #pragma unroll 1
    for (int row = SCREENER; row < TILE_KEYS; row += SCREENERS)
        if (screen_row(values, row) && is_seen_by_tile(mask, strides, sizes, top, key + row)) {
            owed.first = min(owed.first, key + row);
            owed.last = max(owed.last, key + row);
        }
    publish_local();
    const Keys of_warp = {warp_min(owed.first), warp_max(owed.last)};
    return of_warp;
}

// Keeps hidden values out of the Hopper kernel's results. A hidden key's weight is zero, but tensor
// cores multiply by it all the same, and zero times NaN or infinity is NaN.
//
// So the producer's three spare warps screen each block of values that has hidden keys, between
// its TMA load and its wgmma: they zero the entries that are not finite. If a query of the tile
// does see such a key, the consumers add those entries back after the last block. A cache whose
// hidden part is garbage thus stays on the tensor cores.

#define SCREENING_WARPS 3
#define SCREENERS (32 * SCREENING_WARPS)
#define SCREENER ((int)get_local_id(0) - 32)

// This range of keys includes `last`.
typedef struct {
    int first, last;
} Keys;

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
    const uint exponents = ${"0x7c007c00" if arithmetic == "f16" else "0x7f807f80"};
    uint found = 0;
    #pragma unroll 2
    for (uint i = 0; i < VALUE_ROOM / 8; i++) {
        // Neighbouring lanes start on different shared memory banks.
        local uint4 *piece = pieces + (i / 8 * TILE_KEYS + row) * 8 + (i ^ row) % 8;
        // An exponent of all ones carries into the top bit of its half of the word.
        const uint4 marks = ((*piece & exponents) + (0x80008000 - exponents)) & 0x80008000;
        *piece &= ~((marks >> 15) * 0xffff);
        found |= marks.x | marks.y | marks.z | marks.w;
    }
    return found;
}

INLINE bool is_seen_by_tile(global const mask_t *mask, Strides strides, Sizes sizes, int top,
                            int key)
{
% if lengths:
    if (key >= sizes.keys) return false;
% endif
    const int last = min(top + 128, sizes.queries) - 1;
    // Of queries that share a row of the mask, the last sees the most.
    const int first = max(strides.row ? top : last, key - sizes.reach);
    bool is_seen = false;
    #pragma unroll 4
    for (int query = first; query <= last; query++) is_seen |= allows(mask, strides, query, key);
    return is_seen;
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

INLINE Keys join_reports(local const Keys *reports)
{
    Keys all = reports[0];
    #pragma unroll
    for (int i = 1; i < SCREENING_WARPS; i++) {
        all.first = min(all.first, reports[i].first);
        all.last = max(all.last, reports[i].last);
    }
    return all;
}

// The weight of a key that is seen is positive, and so changes neither NaN nor an infinity. `v` is
// at the start of its head, and `query` and `left` are those of the lane's first result.
INLINE void add_back(float results[RESULTS], Keys owed, global const input_t *v, long key_stride,
                     global const mask_t *mask, Strides strides, Sizes sizes, int query, int left)
{
    #pragma unroll 1
    for (int key = owed.first; key <= owed.last; key++) {
        bool sees[2];
        #pragma unroll
        for (int row = 0; row < 2; row++) {
            const int own = min(query + 8 * row, sizes.queries - 1);
            sees[row] = key - own <= sizes.reach && allows(mask, strides, own, key);
        }
        #pragma unroll
        for (int i = 0; i < RESULTS; i++) {
            const int column = min(left + COLUMN_OF(i), sizes.value_width - 1);
            const float value = load_input(v + key * key_stride + column);
            results[i] += sees[i / 2 % 2] && !isfinite(value) ? value : 0;
        }
    }
}

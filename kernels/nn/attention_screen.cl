// Keeps hidden values out of results. A hidden key's weight is zero, but tensor cores multiply by
// it all the same, and zero times NaN or infinity is NaN.
//
// So each block of values that has hidden keys is screened in local memory: the entries that are
// not finite become zero. If a query of the tile does see such a key, those entries are added back
// after the last block. A cache whose hidden part is garbage thus stays on the tensor cores.

// This range of keys includes `last`.
typedef struct {
    int first, last;
} Keys;

// Zeroes those of a piece's entries that are not finite. It gives zero only if all were finite.
INLINE uint screen_piece(local uint4 *piece)
{
% if element.is_narrow:
    const uint exponents = ${"0x7c007c00" if arithmetic == "f16" else "0x7f807f80"};
    // An exponent of all ones carries into the top bit of its half of the word.
    const uint4 marks = ((*piece & exponents) + (0x80008000 - exponents)) & 0x80008000;
    *piece &= ~((marks >> 15) * 0xffff);
% else:
    const uint4 marks = as_uint4(!isfinite(as_float4(*piece)));
    *piece &= ~marks;
% endif
    return marks.x | marks.y | marks.z | marks.w;
}

INLINE bool is_seen_by_tile(global const mask_t *mask, Strides strides, Sizes sizes, int top,
                            int key)
{
% if lengths:
    if (key >= sizes.keys) return false;
% endif
    const int last = min(top + TILE_QUERIES, sizes.queries) - 1;
    // Of queries that share a row of the mask, the last sees the most.
    const int first = max(strides.row ? top : last, key - sizes.reach);
    bool is_seen = false;
    #pragma unroll 4
    for (int query = first; query <= last; query++) is_seen |= allows(mask, strides, query, key);
    return is_seen;
}

INLINE Keys join_reports(local const Keys *reports, int count)
{
    Keys all = reports[0];
    #pragma unroll
    for (int i = 1; i < count; i++) {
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

// The kernels of sort_digits.cl for a GPU. A work-group counts a chunk, and scatters a tile. It
// sorts the tile in local memory first, so that its writes are runs of neighbours.

#define TILE (THREADS * KEYS_EACH)
#define FOR_OWN_DIGITS(digit) for (uint digit = item; digit < DIGITS; digit += THREADS)
#define FOR_OWN_SLOTS(i, slot) \
    _Pragma("unroll") for (uint i = 0, slot = item; i < KEYS_EACH; i++, slot += THREADS)

// `earlier` gets, for each tile and digit, the count in the tiles before it in its chunk.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void count_digits(global const bits_t *restrict source, Lines lines, Order order, long shift,
                  global uint *restrict below, long chunks, long chunk_tiles,
                  global uint *restrict earlier, long tiles)
{
    local uint counts[PADDED(DIGITS)], sixteens[DIGITS / 16];
    const uint item = get_local_id(0), line = (uint)get_group_id(0) / (uint)chunks;
    const uint first_tile = (get_group_id(0) - line * chunks) * chunk_tiles;
    const long step = lines.step.in[SOURCE];
    source += start_of_line(lines, line).in[SOURCE];
    below += get_group_id(0) * ROW;

    FOR_OWN_DIGITS(digit) counts[PADDED(digit)] = 0;
    #pragma unroll 1
    for (long tile = first_tile; tile < min(first_tile + chunk_tiles, tiles); tile++) {
        const uint count = min(lines.n - tile * TILE, (long)TILE);
        global const bits_t *entries = source + (tile * TILE + item) * step;
        bits_t bits[KEYS_EACH];
        FOR_OWN_SLOTS(i, slot) bits[i] = slot < count ? entries[i * THREADS * step] : 0;
        FOR_OWN_DIGITS(digit)
            earlier[(line * tiles + tile) * DIGITS + digit] = counts[PADDED(digit)];
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_OWN_SLOTS(i, slot) {
            const uint digit = digit_of(bits[i], order, shift);
            if (slot < count) atomic_inc(counts + PADDED(digit));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (uint part = item; part < DIGITS / 16; part += THREADS) {
        uint sum = 0;
        local uint *own = counts + PADDED(16 * part);
        for (int i = 0; i < 16; i++) sum += own[i], own[i] = sum;
        sixteens[part] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) below[0] = 0;
    FOR_OWN_DIGITS(digit) {
        uint sum = counts[PADDED(digit)];
        for (uint part = 0; part < digit / 16; part++) sum += sixteens[part];
        below[digit + 1] = sum;
    }
}

// The tile is sorted as tags of one word, whatever the size of its entries: a digit in the high
// half, and in the low half the slot that the entry came from.
#define TAG_DIGIT 16
#define TAG_SLOT 0xffffu

// A work-item counts the 16 values of a nibble in the halves of 8 words.
#define COUNTER_WORDS 8
#define PART (THREADS < 16 ? THREADS : 16)

// Without `volatile`, PoCL 7 repeats a load after later barriers, when the word has changed.
typedef volatile struct {
    uint tags[PADDED(TILE)], counters[PADDED(COUNTER_WORDS * THREADS)];
    uint sums[PADDED(THREADS)], part_sums[THREADS / PART], bases[DIGITS];
} Shared;

// PADDED(row * THREADS + item), in a form that leaves little to compute for each row.
INLINE uint padded_at(uint row, uint item)
{
    return THREADS < 32 ? PADDED(row * THREADS + item) : row * PADDED(THREADS) + PADDED(item);
}

// Replaces each count by the sum of those before it: all low halves, and then all high ones.
INLINE void scan_counters(local Shared *shared, uint item)
{
    uint before[COUNTER_WORDS], sum = 0;
    volatile local uint *own = shared->counters + PADDED(item * COUNTER_WORDS);
    #pragma unroll
    for (int i = 0; i < COUNTER_WORDS; i++) before[i] = sum, sum += own[i];
    shared->sums[PADDED(item)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < THREADS / PART) {
        volatile local uint *part = shared->sums + PADDED(item * PART);
        uint sums[PART], running = 0;
        #pragma unroll
        for (int i = 0; i < PART; i++) sums[i] = part[i];
        #pragma unroll
        for (int i = 0; i < PART; i++) part[i] = running, running += sums[i];
        shared->part_sums[item] = running;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint start = shared->sums[PADDED(item)], total = 0;
    #pragma unroll
    for (uint part = 0; part < THREADS / PART; part++) {
        if (part == item / PART) start += total;
        total += shared->part_sums[part];
    }
    start += total << 16;
    #pragma unroll
    for (int i = 0; i < COUNTER_WORDS; i++) own[i] = start + before[i];
    barrier(CLK_LOCAL_MEM_FENCE);
}

// A stable sort of the tags by their four bits at `shift`.
INLINE void sort_by_nibble(local Shared *shared, uint item, int shift)
{
    uint tags[KEYS_EACH];
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) tags[i] = shared->tags[PADDED(item * KEYS_EACH) + i];
    #pragma unroll
    for (int word = 0; word < COUNTER_WORDS; word++) shared->counters[padded_at(word, item)] = 0;
    // The top byte of a tag takes its rank among the work-item's own.
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) {
        volatile local uint *counter = shared->counters + padded_at(tags[i] >> shift & 7, item);
        const uint counts = *counter, half_shift = tags[i] >> (shift - 1) & 16;
        *counter = counts + (1 << half_shift);
        tags[i] |= counts >> half_shift << 24;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    scan_counters(shared, item);
    uint slots[KEYS_EACH];
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) {
        const uint starts = shared->counters[padded_at(tags[i] >> shift & 7, item)];
        slots[i] = (starts >> (tags[i] >> (shift - 1) & 16) & 0xffff) + (tags[i] >> 24);
    }
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) shared->tags[PADDED(slots[i])] = tags[i] & 0xffffff;
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Puts a word of each of the tile's entries in the order of the sorted tags.
INLINE void reorder(local Shared *shared, uint item, const uint *tags, uint *words)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_OWN_SLOTS(i, slot) shared->tags[slot] = words[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_OWN_SLOTS(i, slot) words[i] = shared->tags[tags[i] & TAG_SLOT];
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void scatter_digits(BUFFERS, Lines lines, Order order, long shift,
                    global const uint *restrict places, long chunks, long chunk_tiles,
                    global const uint *restrict earlier, long tiles, long keep)
{
    local Shared shared;
    const uint item = get_local_id(0), line = (uint)get_group_id(0) / (uint)tiles;
    const uint tile = get_group_id(0) - line * tiles, begin = tile * TILE;
    const uint count = min(lines.n - begin, (long)TILE);
    const Places start = start_of_line(lines, line);
    const long step = lines.step.in[SOURCE], from = start.in[SOURCE] + (begin + item) * step;

    sort_key bits[KEYS_EACH];
    uint indices[KEYS_EACH];
    FOR_OWN_SLOTS(i, slot) bits[i] = slot < count ? source[from + i * THREADS * step] : 0;
    // These lie in dense scratch memory.
    FOR_OWN_SLOTS(i, slot)
        indices[i] = source_indices && slot < count ? source_indices[from + i * THREADS]
                                                    : begin + slot;
    places += (line * chunks + tile / (uint)chunk_tiles) * ROW;
    earlier += get_group_id(0) * DIGITS;
    FOR_OWN_DIGITS(digit) shared.bases[digit] = places[digit] + earlier[digit];

    // The slots past the end of a line get the greatest digit, and so stay at the tile's end.
    FOR_OWN_SLOTS(i, slot) {
        const uint digit = slot < count ? digit_of(bits[i], order, shift) : DIGITS - 1;
        shared.tags[padded_at(i, item)] = digit << TAG_DIGIT | slot;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sort_by_nibble(&shared, item, TAG_DIGIT);
    sort_by_nibble(&shared, item, TAG_DIGIT + 4);

    // After this, an entry's rank in the line is its digit's base plus its slot.
    uint tags[KEYS_EACH];
    FOR_OWN_SLOTS(i, slot) {
        tags[i] = shared.tags[padded_at(i, item)];
        if (slot > 0 && (shared.tags[PADDED(slot - 1)] ^ tags[i]) >> TAG_DIGIT)
            shared.bases[tags[i] >> TAG_DIGIT] -= slot;
    }

    uint low[KEYS_EACH];
    FOR_OWN_SLOTS(i, slot) low[i] = bits[i];
    reorder(&shared, item, tags, low);
% if key_bytes == 8:
    uint high[KEYS_EACH];
    FOR_OWN_SLOTS(i, slot) high[i] = bits[i] >> 32;
    reorder(&shared, item, tags, high);
% endif
    reorder(&shared, item, tags, indices);

    FOR_OWN_SLOTS(i, slot) {
        const uint rank = shared.bases[tags[i] >> TAG_DIGIT] + slot;
        if (slot >= count || rank >= (uint)keep) continue;
        const long to = start.in[TARGET] + rank * lines.step.in[TARGET];
        if (target) target[to] = ${"upsample(high[i], low[i])" if key_bytes == 8 else "low[i]"};
        STORE_INDEX(to, indices[i]);
    }
}

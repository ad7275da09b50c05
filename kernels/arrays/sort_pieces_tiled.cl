// Cuts lines into pieces of 2^shift entries, and writes the first `keep` entries of each sorted
// piece. A work-group's tile holds the same piece of as many neighbouring lines as fit.
//
// It is a merge sort in local memory. Each work-item sorts KEYS_EACH keys in registers, and then
// makes as many entries of each merge, from the place that a binary search on the merge path finds.
// No merge goes further than `keep`.
<%include file="/arrays/sort_keys.cl"/>

#define TILE (THREADS * KEYS_EACH)

// Neighbouring work-items take entries that are neighbours in memory: of one line, or else
// `across` the lines.
INLINE uint slot_for(uint turn, int shift, bool across)
{
    const int line_shift = ${(threads * keys_each).bit_length() - 1} - shift;
    return across ? (turn & ((1 << line_shift) - 1)) << shift | turn >> line_shift : turn;
}

// Odd-even transposition swaps only neighbours, and so is stable.
INLINE void sort_own(sort_key *keys, uint *slots, uint length)
{
    #pragma unroll
    for (int round = 0; round < KEYS_EACH; round++) {
        #pragma unroll
        for (int i = round % 2; i + 1 < KEYS_EACH; i += 2) {
            const bool swaps = keys[i + 1] < keys[i] && ((i + 1) & (length - 1));
            const sort_key key = keys[i];
            const uint slot = slots[i];
            keys[i] = swaps ? keys[i + 1] : key, keys[i + 1] = swaps ? key : keys[i + 1];
            slots[i] = swaps ? slots[i + 1] : slot, slots[i + 1] = swaps ? slot : slots[i + 1];
        }
    }
}

// Entries `skipped` and onwards of the merge of two runs of `length`, at `left` and `right`.
INLINE void merge_own(local const sort_key *tile_keys, local const ushort *tile_slots, uint left,
                      uint right, uint length, uint skipped, sort_key *keys, uint *slots)
{
    const uint left_end = left + length, right_end = right + length;
    uint low = sub_sat(skipped, length), high = min(skipped, length);
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (tile_keys[PADDED(right + skipped - 1 - middle)] < tile_keys[PADDED(left + middle)])
            high = middle;
        else
            low = middle + 1;
    }
    left += low, right += skipped - low;
    sort_key left_key = tile_keys[PADDED(min(left, left_end - 1))];
    sort_key right_key = tile_keys[PADDED(min(right, right_end - 1))];
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) {
        const bool is_right = right < right_end && (left == left_end || right_key < left_key);
        const uint taken = is_right ? right : left;
        keys[i] = is_right ? right_key : left_key;
        slots[i] = tile_slots[PADDED(taken)];
        const sort_key next = tile_keys[PADDED(min(taken + 1, right_end - 1))];
        left += !is_right, right += is_right;
        left_key = is_right ? left_key : next, right_key = is_right ? next : right_key;
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void sort_pieces(BUFFERS, Lines lines, Order order, long pieces, long piece_shift, long keep,
                 long in_row, long reads_across, long writes_across)
{
    local sort_key tile_keys[PADDED(TILE)];
    local ushort tile_slots[PADDED(TILE)];
    const int shift = piece_shift;
    const uint item = get_local_id(0), own = item * KEYS_EACH, length = 1u << shift;
    const uint batch = (uint)get_group_id(0) / (uint)pieces;
    const uint piece = get_group_id(0) - batch * pieces;
    const uint row = batch / (uint)in_row;
    const long first_line = (batch - row * in_row) * (TILE >> shift), begin = (long)piece << shift;
    const Axis across = lines.axes.inner;
    const Places start = advanced(start_of_row(lines.axes, row), across, first_line);
    const uint line_count = min(across.length - first_line, (long)(TILE >> shift));
    const uint count = min(lines.n - begin, (long)length), kept = min(count, (uint)keep);
    const long from = start.in[SOURCE] + begin * lines.step.in[SOURCE];
    const long to = start.in[TARGET] + piece * keep * lines.step.in[TARGET];
#define PLACE(array, line, position) \
    ((line) * across.stride.in[array] + (position) * lines.step.in[array])

    sort_key keys[KEYS_EACH];
    uint slots[KEYS_EACH];
    // The slots past the end of a piece get the greatest key, and so stay at its end.
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) {
        const uint slot = slot_for(i * THREADS + item, shift, reads_across);
        const uint line = slot >> shift, position = slot & (length - 1);
        const bool exists = line < line_count && position < count;
        const bits_t bits = exists ? source[from + PLACE(SOURCE, line, position)] : 0;
        keys[i] = exists ? key_of(bits, order) : LAST_KEY;
    }
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++)
        tile_keys[PADDED(slot_for(i * THREADS + item, shift, reads_across))] = keys[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++) keys[i] = tile_keys[PADDED(own + i)], slots[i] = own + i;
    sort_own(keys, slots, length);
    #pragma unroll
    for (int i = 0; i < KEYS_EACH; i++)
        tile_keys[PADDED(own + i)] = keys[i], tile_slots[PADDED(own + i)] = slots[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint needed = (kept + KEYS_EACH - 1) / KEYS_EACH * KEYS_EACH;
    #pragma unroll 1
    for (uint run = KEYS_EACH; run < length; run *= 2) {
        // The work is handed to the first work-items, so that whole warps can skip it.
        const uint each = min(2 * run, needed), pair = own / each, skipped = own - pair * each;
        const bool has_work = pair < TILE / (2 * run);
        const uint left = pair * 2 * run;
        if (has_work)
            merge_own(tile_keys, tile_slots, left, left + run, min(run, needed), skipped, keys,
                      slots);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (has_work) {
            #pragma unroll
            for (int i = 0; i < KEYS_EACH; i++) {
                tile_keys[PADDED(left + skipped + i)] = keys[i];
                tile_slots[PADDED(left + skipped + i)] = slots[i];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    #pragma unroll ${min(4, keys_each)}
    for (int i = 0; i < KEYS_EACH; i++) {
        const uint slot = slot_for(i * THREADS + item, shift, writes_across);
        const uint line = slot >> shift, rank = slot & (length - 1);
        if (line >= line_count || rank >= kept) continue;
        const uint position = tile_slots[PADDED(slot)] & (length - 1);
        const long old_place = from + PLACE(SOURCE, line, position);
        const long new_place = to + PLACE(TARGET, line, rank);
        if (target) target[new_place] = source[old_place];
        STORE_INDEX(new_place, source_indices ? source_indices[old_place] : begin + position);
    }
}

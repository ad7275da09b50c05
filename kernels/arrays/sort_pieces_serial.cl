// Cuts lines into pieces of `length`, and writes the first `keep` entries of each sorted piece.
// One work-item takes the same piece of `lines_each` neighbouring lines.
//
// In a small block, an entry's rank comes from a count of the later keys, in vectors. Blocks
// are then merged. Neither step has a branch to mispredict. A long piece passes through a buffer,
// which is sorted and cut back to `keep` whenever it is full; soon few entries are good enough.
<%include file="/arrays/sort_keys.cl"/>
<% signed, lanes = ("long", 4) if key_bytes == 8 else ("int", 8) %>

#define LANES ${lanes}
#define BLOCK 32

// AVX2 compares only signed integers.
typedef ${signed} rank_key;
typedef ${signed}${lanes} rank_keys;
#define LOWEST ${signed.upper()}_MIN
#define HIGHEST ${signed.upper()}_MAX

typedef struct {
    rank_key keys[CAPACITY + LANES];
    uint positions[CAPACITY];
} Buffer;

INLINE rank_key rank_key_of(bits_t bits, Order order)
{
    return as_${signed}(key_of(bits, order)) ^ LOWEST;
}

// Sorts at most BLOCK entries. It reads up to a vector past them.
INLINE void sort_block(const rank_key *keys, const uint *positions, int count, rank_key *new_keys,
                       uint *new_positions)
{
    rank_key ranks[BLOCK];
    for (int first = 0; first < count; first += LANES) {
        const rank_keys own = vload${lanes}(0, keys + first);
        const rank_keys places = first + (rank_keys)(${", ".join(map(str, range(lanes)))});
        // Each key that belongs later takes one off, as a comparison of vectors gives -1 for true.
        rank_keys rank = count - 1;
        for (int i = 0; i < first; i++) rank += keys[i] > own;
        for (int i = first; i < min(first + LANES, count); i++)
            rank += (keys[i] > own) | ((keys[i] == own) & (i > places));
        for (int i = first + LANES; i < count; i++) rank += keys[i] >= own;
        vstore${lanes}(rank, 0, ranks + first);
    }
    for (int i = 0; i < count; i++)
        new_keys[ranks[i]] = keys[i], new_positions[ranks[i]] = positions[i];
}

// Merges each pair of sorted runs.
INLINE void merge_runs(const Buffer *from, Buffer *to, int run, int count)
{
    for (int out = 0; out < count;) {
        int left = out, right = min(out + run, count);
        const int middle = right, end = min(right + run, count);
        for (; left < middle && right < end; out++) {
            const int is_right = from->keys[right] < from->keys[left];
            const int taken = left + ((right - left) & -is_right);
            to->keys[out] = from->keys[taken], to->positions[out] = from->positions[taken];
            left += 1 - is_right, right += is_right;
        }
        for (int rest = left < middle ? left : right; out < end; out++, rest++)
            to->keys[out] = from->keys[rest], to->positions[out] = from->positions[rest];
    }
}

// Sorts the buffer that is `current`, and returns which of the two has the result.
INLINE int sort_buffer(Buffer *buffers, int current, int count)
{
    Buffer *from = buffers + current, *to = buffers + (current ^= 1);
    vstore${lanes}((rank_keys)(0), 0, from->keys + count);
    for (int i = 0; i < count; i += BLOCK)
        sort_block(from->keys + i, from->positions + i, min(BLOCK, count - i), to->keys + i,
                   to->positions + i);
    for (int run = BLOCK; run < count; run *= 2, current ^= 1)
        merge_runs(buffers + current, buffers + (current ^ 1), run, count);
    return current;
}

// Whether any of BLOCK neighbours comes before `worst`. The compiler vectorises it.
INLINE bool has_better(global const bits_t *entries, rank_key worst, Order order)
{
    rank_key best = HIGHEST;
    for (int i = 0; i < BLOCK; i++) best = min(best, rank_key_of(entries[i], order));
    return best < worst;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void sort_pieces(BUFFERS, Lines lines, Order order, long pieces, long length, long keep,
                 long in_row, long lines_each)
{
    const ulong batch = get_group_id(0) / pieces, piece = get_group_id(0) % pieces;
    const Places row = start_of_row(lines.axes, batch / in_row);
    const long first_line = batch % in_row * lines_each;
    const long end_line = min(first_line + lines_each, lines.axes.inner.length);
    const long begin = piece * length, end = min(begin + length, lines.n);
    const int full = clamp(2 * (int)keep, 2 * LANES, CAPACITY);
    Buffer buffers[2];

    for (long line = first_line; line < end_line; line++) {
        const Places start = advanced(row, lines.axes.inner, line);
        const long step = lines.step.in[SOURCE];
        global const bits_t *entries = source + start.in[SOURCE];
        Buffer *buffer = buffers;
        long next = begin;
        int count = 0;
        for (; count < full && next < end; next++, count++) {
            buffer->keys[count] = rank_key_of(entries[next * step], order);
            buffer->positions[count] = next;
        }
        while (true) {
            buffer = buffers + sort_buffer(buffers, buffer - buffers, count);
            count = min(count, (int)keep);
            if (next == end) break;
            const rank_key worst = buffer->keys[count - 1];
            while (count < full && next < end) {
                const long stop = min(next + BLOCK, end);
                if (step == 1 && stop == next + BLOCK && !has_better(entries + next, worst, order))
                    next = stop;
                for (; count < full && next < stop; next++) {
                    const rank_key key = rank_key_of(entries[next * step], order);
                    if (key < worst) buffer->keys[count] = key, buffer->positions[count++] = next;
                }
            }
        }
        const uint *positions = buffer->positions;
        for (int i = 0; i < count; i++) {
            const long from = start.in[SOURCE] + positions[i] * step;
            const long to = start.in[TARGET] + (long)(piece * keep + i) * lines.step.in[TARGET];
            if (target) target[to] = source[from];
            STORE_INDEX(to, source_indices ? source_indices[from] : positions[i]);
        }
    }
}

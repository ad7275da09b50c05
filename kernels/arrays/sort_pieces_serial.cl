// Cuts lines into pieces of `length`, and writes the first `keep` entries of each sorted piece.
// One work-item takes the same piece of `lines_each` neighbouring lines.
//
// An entry's rank is a count of the keys before it. That is quadratic, but it runs in vectors and
// has no branch to mispredict. A long piece passes through a buffer, which is sorted and cut back
// to `keep` whenever it is full; after that, few entries are good enough to enter it.
<%include file="/arrays/sort_keys.cl"/>
<% signed, lanes = ("long", 4) if key_bytes == 8 else ("int", 8) %>

#define LANES ${lanes}
#define CAPACITY (2 * SHORT_LINE)

// AVX2 compares only signed integers.
typedef ${signed} rank_key;
typedef ${signed}${lanes} rank_keys;
#define LOWEST ${signed.upper()}_MIN
#define HIGHEST ${signed.upper()}_MAX

INLINE rank_key rank_key_of(bits_t bits, Order order)
{
    return as_${signed}(key_of(bits, order)) ^ LOWEST;
}

INLINE void sort_buffer(rank_key *keys, uint *positions, int count)
{
    rank_key ranks[CAPACITY + LANES], old_keys[CAPACITY];
    uint old_positions[CAPACITY];
    vstore${lanes}((rank_keys)(HIGHEST), 0, keys + count);
    for (int first = 0; first < count; first += LANES) {
        const rank_keys own = vload${lanes}(0, keys + first);
        const rank_keys places = first + (rank_keys)(${", ".join(map(str, range(lanes)))});
        // A comparison of vectors gives -1 for true. Of equal keys, the earlier comes first.
        rank_keys rank = first;
        for (int i = 0; i < first; i++) rank += keys[i] > own;
        for (int i = first; i < first + LANES; i++)
            rank -= (keys[i] < own) | ((keys[i] == own) & (i < places));
        for (int i = first + LANES; i < count; i++) rank -= keys[i] < own;
        vstore${lanes}(rank, 0, ranks + first);
    }
    for (int i = 0; i < count; i++) old_keys[i] = keys[i], old_positions[i] = positions[i];
    for (int i = 0; i < count; i++)
        keys[ranks[i]] = old_keys[i], positions[ranks[i]] = old_positions[i];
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
    rank_key keys[CAPACITY + LANES];
    uint positions[CAPACITY];

    for (long line = first_line; line < end_line; line++) {
        const Places start = advanced(row, lines.axes.inner, line);
        const long step = lines.step.in[SOURCE];
        global const bits_t *entries = source + start.in[SOURCE];
        long next = begin;
        int count = 0;
        for (; count < full && next < end; next++, count++)
            keys[count] = rank_key_of(entries[next * step], order), positions[count] = next;
        while (true) {
            sort_buffer(keys, positions, count);
            count = min(count, (int)keep);
            if (next == end) break;
            const rank_key worst = keys[count - 1];
            for (; count < full && next < end; next++) {
                const rank_key key = rank_key_of(entries[next * step], order);
                if (key < worst) keys[count] = key, positions[count++] = next;
            }
        }
        for (int i = 0; i < count; i++) {
            const long from = start.in[SOURCE] + positions[i] * step;
            const long to = start.in[TARGET] + (long)(piece * keep + i) * lines.step.in[TARGET];
            if (target) target[to] = source[from];
            STORE_INDEX(to, source_indices ? source_indices[from] : positions[i]);
        }
    }
}

// One pass of a least-significant-digit radix sort, on the byte of the keys at `shift`. A line is
// cut into `chunks` of `chunk_tiles` tiles. No work-group waits for another, so it takes three
// launches:
//
//   count_digits    finds how many keys of each chunk lie below each digit,
//   place_chunks    turns those into the place of each chunk's first key of each digit, and
//   scatter_digits  moves the entries there, in their present order within a digit.
//
// With a single chunk the counts are the places already. Without TILED, a chunk is one tile of any
// length, and one work-item takes it.
<%include file="/arrays/sort_keys.cl"/>

// A chunk's row in a table has one more entry, for the count of all its keys.
#define ROW (DIGITS + 1)

// A work-group takes THREADS >> share_shift digits of a line. The work-items of a digit share the
// chunks out among them.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void place_chunks(global const uint *restrict below, global uint *restrict places, long chunks,
                  long share_shift, long in_line)
{
    local uint lower_sums[THREADS], equal_sums[THREADS];
    const uint item = get_local_id(0), width = THREADS >> share_shift, shares = 1 << share_shift;
    const uint column = item & (width - 1), share = item / width;
    const uint line = (uint)get_group_id(0) / (uint)in_line;
    const uint digit = (get_group_id(0) - line * in_line) * width + column;
    const uint each = (chunks + shares - 1) >> share_shift;
    const uint begin = share * each, end = digit < DIGITS ? min(begin + each, (uint)chunks) : 0;
    const long first = line * chunks * ROW + digit;

    uint lower = 0, up_to = 0;
    #pragma unroll 8
    for (uint chunk = begin; chunk < end; chunk++)
        lower += below[first + (long)chunk * ROW], up_to += below[first + (long)chunk * ROW + 1];
    lower_sums[item] = lower, equal_sums[item] = up_to - lower;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = 0;
    for (uint other = 0; other < shares; other++) {
        const uint at = other * width + column;
        place += lower_sums[at] + (other < share ? equal_sums[at] : 0);
    }
    #pragma unroll 8
    for (uint chunk = begin; chunk < end; chunk++) {
        const long at = first + (long)chunk * ROW;
        places[at] = place;
        place += below[at + 1] - below[at];
    }
}

% if tiled:
<%include file="/arrays/sort_digits_tiled.cl"/>
% else:
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void count_digits(global const bits_t *source, Lines lines, Order order, long shift,
                  global uint *below, long chunks, long length)
{
    const long begin = get_group_id(0) % chunks * length, end = min(begin + length, lines.n);
    const long step = lines.step.in[SOURCE];
    source += start_of_line(lines, get_group_id(0) / chunks).in[SOURCE];
    below += get_group_id(0) * ROW;

    // With two tables, a run of equal digits does not wait on one counter.
    uint even[DIGITS] = {0}, odd[DIGITS] = {0};
    long i = begin;
    for (; i + 1 < end; i += 2) {
        even[digit_of(source[i * step], order, shift)]++;
        odd[digit_of(source[(i + 1) * step], order, shift)]++;
    }
    if (i < end) even[digit_of(source[i * step], order, shift)]++;
    uint sum = 0;
    for (int digit = 0; digit < DIGITS; digit++) {
        below[digit] = sum;
        sum += even[digit] + odd[digit];
    }
    below[DIGITS] = sum;
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void scatter_digits(BUFFERS, Lines lines, Order order, long shift, global const uint *places,
                    long chunks, long length, long keep)
{
    const long begin = get_group_id(0) % chunks * length, end = min(begin + length, lines.n);
    const Places start = start_of_line(lines, get_group_id(0) / chunks);
    uint next[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++)
        next[digit] = places[get_group_id(0) * ROW + digit];

    for (long i = begin; i < end; i++) {
        const long from = start.in[SOURCE] + i * lines.step.in[SOURCE];
        const bits_t bits = source[from];
        const uint rank = next[digit_of(bits, order, shift)]++;
        if (rank >= keep) continue;
        const long to = start.in[TARGET] + rank * lines.step.in[TARGET];
        if (target) target[to] = bits;
        STORE_INDEX(to, source_indices ? source_indices[from] : i);
    }
}
% endif

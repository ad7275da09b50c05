// What the sorting kernels share. Entries travel as their bits, so that a zero keeps its sign and
// a NaN its payload, and are compared by keys that are worked out from those when needed.
<%include file="/arrays/axes.cl"/>

typedef ${{1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[key_bytes]} bits_t;
typedef ${"ulong" if key_bytes == 8 else "uint"} sort_key;

#define SIGN ((sort_key)1 << (8 * KEY_BYTES - 1))
#define LAST_KEY (SIGN - 1 + SIGN)
#define DIGITS 256

enum { SOURCE, TARGET };

// `Sorting.order` fills this in.
typedef struct {
    ulong flip, largest_number;
} Order;

// The lines of `n` entries that a launch reads and writes. Each entry of `axes` starts one.
typedef struct {
    Axes axes;
    long n;
    Places step;
} Lines;

// Keys are in the order wanted. Both zeros have one key, and all NaNs share the greatest.
INLINE sort_key key_of(bits_t bits, Order order)
{
    sort_key key = bits;
% if is_real:
    const sort_key magnitude = key & (SIGN - 1);
    key = key & SIGN ? SIGN - magnitude : SIGN + magnitude;
    key = magnitude > (sort_key)order.largest_number ? LAST_KEY : key;
% endif
    return key ^ (sort_key)order.flip;
}

INLINE uint digit_of(bits_t bits, Order order, int shift)
{
    return key_of(bits, order) >> shift & (DIGITS - 1);
}

INLINE Places start_of_line(Lines lines, ulong line)
{
    const ulong row = line / (ulong)lines.axes.inner.length;
    const long in_row = line - row * lines.axes.inner.length;
    return advanced(start_of_row(lines.axes, row), lines.axes.inner, in_row);
}

// Any of these but `source` may be null. Without `source_indices`, an entry's index is its
// position. Indices take 32 bits between launches, and 64 in the result.
#define BUFFERS                                                                                  \
    global const bits_t *restrict source, global const uint *restrict source_indices,            \
    global bits_t *restrict target, global uint *restrict target_indices,                        \
    global long *restrict result_indices

#define STORE_INDEX(place, index)                                                                \
    do {                                                                                         \
        if (target_indices) target_indices[place] = index;                                       \
        if (result_indices) result_indices[place] = index;                                       \
    } while (0)

// With one word of padding for every 32, work-items that each read a run of local memory use
// different banks.
#define PADDED(i) ((i) + (i) / 32)

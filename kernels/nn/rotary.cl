// Rotary position embedding: pair j of a row turns through its position times frequency j.
//
// A frequency is a fraction of a turn in 64-bit fixed point. Its product with a position wraps
// round at whole turns, so the angle is right at any position, with no range reduction. A work-item
// takes WIDTH pairs in each of `repeats` rows that have one position, and so one set of angles.
// Rows are dense unless WIDTH is 1. A caller's own frequencies are `radians`, of that element.
<%include file="/common/vectors.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}
<% n = width if width > 1 else "" %>

// The axes are the three that count rows, of which the last is the one that repeats.
typedef struct {
    long offset, strides[3], stride;
} Rows;

typedef struct {
    long lengths[3], pairs;
    // A row's position is `first`, plus these times its indices, plus its entry of `positions`.
    long first, steps[3];
} Sizes;

#define START(rows) \
    (rows.offset + a * rows.strides[0] + b * rows.strides[1] + c * rows.strides[2])
#define AT(rows, column) (START(rows) + (column) * (WIDTH == 1 ? rows.stride : 1))

% if radians:
<% mantissa, bias = (52, 1023) if radians.is_double else (23, 127) %>
typedef ${"ulong" if radians.is_double else "uint"} frequency_t;

// Divides by 2 pi in integers, which keeps 62 bits on any device.
INLINE ulong in_turns(frequency_t bits, float *nan_unless_finite)
{
    const int exponent = bits >> ${mantissa} & ${2 * bias + 1}, shift = exponent - ${bias + 1};
    const ulong product = mul_hi((ulong)bits << ${63 - mantissa} | 1ul << 63, 0xa2f9836e4e44152aul);
    const ulong turns = abs(shift) > 63 ? 0 : shift < 0 ? product >> -shift : product << shift;
    *nan_unless_finite = exponent == ${2 * bias + 1} ? NAN : 0;
    return bits >> ${8 * radians.size - 1} ? -turns : turns;
}
% else:
typedef ulong frequency_t;
% endif

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void rotary(global const input_t *x, Rows from, global input_t *y, Rows to,
            global const ${positions.c_type} *positions, Rows where,
            global const frequency_t *frequencies, long frequency_offset, long frequency_stride,
            Sizes sizes, long repeats, long rounds)
{
    const long across = sizes.pairs / WIDTH, runs = (sizes.lengths[2] + repeats - 1) / repeats;
    const long index = get_global_id(0) * rounds;
    const long row = index / across, plane = row / sizes.lengths[1];
    long j = (index - row * across) * WIDTH, b = row - plane * sizes.lengths[1];
    long a = plane / runs, run = plane - a * runs;

    for (int round = 0; round < rounds && a < sizes.lengths[0]; round++) {
        long c = run * repeats;
        const ulong position = sizes.first + a * sizes.steps[0] + b * sizes.steps[1]
                             + c * sizes.steps[2] + (positions ? (long)positions[START(where)] : 0);
% if radians:
        union { ulong${n} whole; ulong lane[WIDTH]; } rates;
        union { float${n} whole; float lane[WIDTH]; } spoiled;
        #pragma unroll
        for (int i = 0; i < WIDTH; i++)
            rates.lane[i] = in_turns(frequencies[frequency_offset + (j + i) * frequency_stride],
                                     spoiled.lane + i);
        const ulong${n} turns = position * rates.whole;
% else:
        const ulong${n} turns = position * ${f"vload{n}(0, " if n else "*("}frequencies + j);
% endif
% if element.is_double:
        vector half_turns = convert_double${n}(as_long${n}(turns)) * 0x1p-63;
% else:
        vector half_turns =
            convert_float${n}(as_int${n}(convert_uint${n}(turns >> 32))) * 0x1p-31f;
% endif
% if radians:
        half_turns += convert_${element.wide.c_type}${n}(spoiled.whole);
% endif
        const vector cosine = cospi(half_turns), sine = sinpi(half_turns);

        const long left = INTERLEAVED ? 2 * j : j;
        const long right = left + (INTERLEAVED ? WIDTH : sizes.pairs);
        for (const long end = min(c + repeats, sizes.lengths[2]); c < end; c++) {
            const vector one = load_input_vector(x + AT(from, left));
            const vector two = load_input_vector(x + AT(from, right));
% if interleaved and width > 1:
            const vector u = (vector)(one.even, two.even), v = (vector)(one.odd, two.odd);
            const vector new_u = u * cosine - v * sine, new_v = v * cosine + u * sine;
            vector low, high;
            low.even = new_u.lo, low.odd = new_v.lo, high.even = new_u.hi, high.odd = new_v.hi;
% else:
            const vector low = one * cosine - two * sine, high = two * cosine + one * sine;
% endif
            store_input_vector(y + AT(to, left), low);
            store_input_vector(y + AT(to, right), high);
        }

        if ((j += WIDTH) < sizes.pairs) continue;
        j = 0;
        if (++b < sizes.lengths[1]) continue;
        b = 0;
        if (++run == runs) run = 0, a++;
    }
}

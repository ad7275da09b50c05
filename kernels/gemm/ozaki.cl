// The passes of Ozaki's scheme II round its int8 products, in the order that they run. A `line` is
// a row of A or a column of B, and B's are numbered after A's. A complex product is a real one of
// twice the depth, in which each column of B gives a line for either part of C.
//
// Scaled lines a and b are rounded to integers. That moves their sum by an error whose standard
// deviation is under 0.4 (|a| + |b|), in Euclidean norms. An int8 product of magnitudes bounds the
// sum of the terms' magnitudes, S, from below. An entry of C passes if |a| + |b| is at
// most S / 2^54, and in a sum of more than LONG_SUM terms less by the root of the excess.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>
<%! from clblas.families.gemm.moduli import FEWEST, LIMB_BITS, MODULI, limb_fractions, system_of %>
<%
    systems = [system_of(count) for count in range(FEWEST, len(MODULI) + 1)]
    reals = width * element.parts
    pair = lambda both: f"(double2)({both[0].hex()}, {both[1].hex()})"
%>
#define FEWEST ${FEWEST}
#define MOST ${len(MODULI)}
#define REALS ${reals}
#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void

// Adding this rounds a number to an integer, which is then in the sum's low bits.
#define ROUNDER 0x1.8p52
// A line's mean magnitude becomes this, in 256ths. Its entries are rounded down, to 127 at most.
#define MEAN_MAGNITUDE (12 * 256)

typedef struct {
    double2 weights[MOST], product;
    double limit, reciprocal, rounder, padding;
} System;

constant System SYSTEMS[] = {
% for system in systems:
    {{${", ".join(map(pair, system.weights))}}, ${pair(system.product)},
     ${system.limit.hex()}, ${(1 / sum(system.product)).hex()}, ${system.rounder.hex()}},
% endfor
};

// Each has a modulus, half of its reciprocal in 32 bits, and the fractions of its limbs.
constant uint MODULI[MOST][5] = {
% for modulus in MODULI:
    {${modulus}, ${round(2**31 / modulus)}, ${"u, ".join(map(str, limb_fractions(modulus)))}u},
% endfor
};

// The words of `verdict`. A line's peak is its root mean square over its mean magnitude, and each
// operand has the bits of its greatest. That of A includes the caution.
enum { PEAK_OF_A, PEAK_OF_B, FAILED, COUNT };

INLINE float caution_for(long depth) { return sqrt(max(1.0f, (float)depth / LONG_SUM)); }

// Returns how many moduli should pass if the operands are independent, or 0 if none would. One bit
// is for scales that are powers of two, and one is a margin.
INLINE int moduli_needed(global const uint *verdict)
{
    const double need = 0x1p57 * (as_float(verdict[PEAK_OF_A]) * as_float(verdict[PEAK_OF_B]));
    int count = 0;
    EACH(i, MOST - FEWEST + 1)
        if (need <= SYSTEMS[MOST - FEWEST - i].limit) count = MOST - i;
    return count;
}

// A sum may take its terms in any order. So SPREAD neighbouring work-items take turns at a line's
// entries, and each has a run of 16 reals. A warp then reads whole sectors, whichever way the
// operand's memory runs, and writes whole cache lines.
#define LINES_AT_ONCE (THREADS / SPREAD)
#define STEP (16 * SPREAD)

typedef struct {
    uint lane, line, step;
} Place;

INLINE uint steps_in(Layout matrix) { return ((uint)matrix.columns * PARTS + STEP - 1) / STEP; }

INLINE Place place_in(Layout matrix, uint runs)
{
    const uint across = (steps_in(matrix) + runs - 1) / runs, group = get_group_id(0);
    const Place place = {get_local_id(0) % SPREAD,
                         group / across * LINES * LINES_AT_ONCE + get_local_id(0) / SPREAD,
                         group % across * runs};
    return place;
}

INLINE double16 read_run(global const number *entries, Layout matrix, uint line, uint step,
                         uint lane)
{
    const int first = step * (STEP / PARTS) + lane, left = (int)matrix.columns - first;
    entries += matrix.offset + line * matrix.row_stride + first * matrix.column_stride;
    #define ENTRY(i) (i * SPREAD < left ? entries[i * SPREAD * matrix.column_stride] : ZERO)
    return (double16)(${", ".join(f"ENTRY({i})" for i in range(16 // element.parts))});
}

INLINE double total_of(double16 x)
{
    const double8 eight = x.lo + x.hi;
    const double4 four = eight.lo + eight.hi;
    return four.x + four.y + (four.z + four.w);
}

// Adds up the magnitudes and the squares of a work-item's share of each of its lines.
KERNEL measure(global const number *entries, Layout matrix, long first, long all_lines,
               global double2 *sums, global uint *verdict)
{
    if (get_global_id(0) == 0) EACH(i, COUNT) verdict[i] = 0;
    const Place place = place_in(matrix, MEASURED_RUNS);
    const uint share = place.step / MEASURED_RUNS * SPREAD + place.lane;
    const uint end = min(place.step + MEASURED_RUNS, steps_in(matrix));
    for (uint i = 0, line = place.line; i < LINES && line < matrix.rows;
         i++, line += LINES_AT_ONCE) {
        double2 sum = 0;
        for (uint step = place.step; step < end; step++) {
            const double16 x = read_run(entries, matrix, line, step, place.lane);
            sum += (double2)(total_of(fabs(x)), total_of(x * x));
        }
        sums[share * all_lines + first + line] = sum;
    }
}

// A line's gains are the reciprocal of its norm, and the factor for its magnitudes.
KERNEL judge(global const double2 *sums, long shares, long lines_of_a, long all_lines, long depth,
             global double2 *gains, volatile global uint *verdict)
{
    const long line = get_global_id(0);
    if (line >= all_lines) return;
    double2 sum = 0;
    #pragma unroll 8
    for (long share = 0; share < shares; share++) sum += sums[share * all_lines + line];
    // Within these bounds no square, scale or sum leaves the normal numbers. A NaN is outside them.
    const bool is_usable = sum.x >= 0x1p-480 && sum.x <= 0x1p480;
    gains[line] = is_usable ? (double2)(1 / sqrt(sum.y), MEAN_MAGNITUDE * depth / sum.x) : 0;
    const float peak = is_usable ? sqrt(depth * sum.y) / sum.x : sum.x == 0 ? 1 : INFINITY;
    if (line < lines_of_a) atomic_max(verdict + PEAK_OF_A, as_uint(peak * caution_for(depth)));
    else atomic_max(verdict + PEAK_OF_B, as_uint(peak));
}

// Takes the nearest multiple of `unit` out of x, and returns how many units that was.
INLINE uint16 take_limb(double16 *x, double unit)
{
    const double16 shifted = *x * (1 / unit) + ROUNDER;
    *x -= (shifted - ROUNDER) * unit;
    return convert_uint16(as_ulong16(shifted));
}

// Equal entries would all be rounded the same way, and their errors would add up. These offsets are
// spread evenly between -1/2 and 1/2, by the golden ratio, and leave an integer as it is.
INLINE double16 dither(uint run)
{
    const uint16 turns = (16 * run + (uint16)(${", ".join(map(str, range(16)))})) * 0x9e3779b9u;
    return as_double16(convert_ulong16(turns >> 12 | 0x3ff00000) << 32) - (1.5 - 0x1p-21);
}

INLINE uint4 top_bytes(uint16 x)
{
    return x.s0123 >> 24 | (x.s4567 >> 16 & 0xff00) | (x.s89ab >> 8 & 0xff0000)
         | (x.scdef & 0xff000000);
}

// Writes the planes of an operand. For each line, it also writes what one is worth among its
// integers, and its two factors in the least product of magnitudes that passes.
KERNEL split(global const number *entries, Layout matrix, global uint4 *planes, Layout plane,
             long first, global const double2 *gains, global const uint *verdict,
             global float2 *needs, global double *units)
{
    const int count = moduli_needed(verdict);
    if (!count) return;
    const Place place = place_in(matrix, RUNS);
    const uint end = min(place.step + RUNS, steps_in(matrix));
    const bool is_doubled = PARTS == 2 && first;
    for (uint i = 0, line = place.line; i < LINES && line < plane.rows;
         i++, line += LINES_AT_ONCE) {
        const uint own = is_doubled ? line / 2 : line;
        const double2 gain = gains[first + own];
        const double scale =
            as_double(as_ulong(gain.x * SYSTEMS[count - FEWEST].limit) & 0x7ff0000000000000UL);
        if (place.step == 0 && place.lane == 0 && !(is_doubled && line % 2)) {
            const double factor = gain.y / 256, bar = 0x1p54f * caution_for(matrix.columns * PARTS);
            units[first + own] = scale > 0 ? 1 / scale : 0;
            needs[first + own] =
                scale > 0 ? (float2)(factor / gain.x, bar * factor / scale) : (float2)(0);
        }
        for (uint step = place.step; step < end; step++) {
            double16 x = read_run(entries, matrix, own, step, place.lane);
% if element.is_complex:
            if (matrix.flags & CONJUGATE) x.odd = -x.odd;
            if (is_doubled && line % 2) x = x.s1032547698badcfe;
            else if (is_doubled) x.odd = -x.odd;
% endif
            global uint4 *to = planes + line * (plane.row_stride / 16) + step * SPREAD + place.lane;
            const long between = plane.batch_stride / 16;
            const uint16 sizes = convert_uint16(as_ulong16(fabs(x) * gain.y + ROUNDER));
            to[MOST * between] = top_bytes(min(sizes, 0x7fffu) << 16);
            x *= scale;
            const uint16 high = take_limb(&x, 0x1p${2 * LIMB_BITS}),
                         middle = take_limb(&x, 0x1p${LIMB_BITS});
            x += dither(step * SPREAD + place.lane);
            const uint16 low = take_limb(&x, 1);
            #pragma unroll 1
            for (int j = 0; j < count; j++, to += between) {
                // This is the fractional part of (x + 1/2) / modulus, from -1/2 on, in 32 bits.
                constant uint *of = MODULI[j];
                const uint16 fraction = of[1] + low * of[2] + middle * of[3] + high * of[4];
                *to = top_bytes(as_uint16((as_int16(fraction) >> 8) * (int)of[0]));
            }
        }
    }
}

// A work-item takes `along` vectors from each of ROWS rows of C.
#define FOR_EACH_VECTOR(layout, row, column)                                                     \
    const uint reach = (uint)along * THREADS * WIDTH,                                            \
               across = ((uint)layout.columns + reach - 1) / reach;                              \
    const uint top = get_group_id(0) / across * ROWS, left = get_group_id(0) % across * reach;   \
    for (uint column = left + get_local_id(0) * WIDTH;                                           \
         column < min(left + reach, (uint)layout.columns); column += THREADS * WIDTH)            \
        for (uint row = top; row < min(top + ROWS, (uint)layout.rows); row++)                    \
            if (!is_beyond_triangle(layout.flags, row, 1, column, WIDTH))

KERNEL check(global const ushort *bounds, long pitch, Layout c, long along,
             global const float2 *needs, volatile global uint *verdict)
{
    if (!moduli_needed((global const uint *)verdict)) return;
    bool fails = false;
    FOR_EACH_VECTOR(c, row, column) {
        const union { ushort${reals} whole; ushort bits[REALS]; } bound = {
            *(global const ushort${reals} *)(bounds + row * pitch + column * PARTS)};
        const float2 a = needs[row];
        EACH(i, REALS) {
            const uint own = column + i / PARTS;
            const float2 b = needs[c.rows + min(own, (uint)c.columns - 1)];
            fails |= own < c.columns && !is_beyond_triangle(c.flags, row, 1, own, 1)
                  && as_float((uint)bound.bits[i] << 16) < a.x * b.y + a.y * b.x;
        }
    }
    if (fails) atomic_or(verdict + FAILED, 1);
}

// Opens the gates of the moduli, or else the last one, which is the strict product's.
KERNEL decide(global uint *verdict, global uint *gates)
{
    if (get_local_id(0)) return;
    const int count = verdict[FAILED] ? 0 : moduli_needed(verdict);
    verdict[COUNT] = count;
    for (int j = 0; j < MOST; j++) gates[j] = j < count ? MODULI[j][0] : 0;
    gates[MOST] = !count;
}

// A GPU adds sooner than it converts.
INLINE vector to_reals(uchar${reals} x)
{
    return as_double${reals}(convert_ulong${reals}(x) | as_ulong(0x1p52)) - 0x1p52;
}

// The sum of the residues times their weights, less a multiple of M, is the integers' product. Its
// heads cancel exactly. Its tails are rounded to their sure bits, so an exact product stays exact.
KERNEL reconstruct(global const uchar *planes, Layout plane, long along, global const double *units,
                   global const uint *verdict, global output_t *c_buffer, Layout c_layout,
                   SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS)
{
    const int count = verdict[COUNT];
    if (!count) return;
    constant System *system = SYSTEMS + (count - FEWEST);
    const Output c =
        output_at(c_buffer, c_layout, 0, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);
    FOR_EACH_VECTOR(c_layout, row, column) {
        global const uchar *from = planes + row * plane.row_stride + column * PARTS;
        uchar${reals} residues[MOST];
        EACH(j, MOST)
            if (j < FEWEST || j < count)
                residues[j] = *(global const uchar${reals} *)(from + j * plane.batch_stride);
        Lanes of_columns;
        EACH(i, WIDTH) of_columns.lane[i] = units[c.rows + min(column + i, (uint)c.columns - 1)];
        vector heads = 0, tails = 0;
        EACH(j, MOST)
            if (j < FEWEST || j < count) {
                const vector residue = to_reals(residues[j]);
                heads += residue * system->weights[j].x;
                tails += residue * system->weights[j].y;
            }
        const vector wraps = heads * system->reciprocal + ROUNDER - ROUNDER;
        heads -= wraps * system->product.x;
        tails = tails - wraps * system->product.y + system->rounder - system->rounder;
        write_vector(c, row, column, (heads + tails) * units[row] * of_columns.whole);
    }
}

// The passes that transform `count` points in local memory.
<%namespace file="/fft/butterflies.cl" import="define_butterflies"/>
${define_butterflies(radices)}

// A butterfly takes points that are `span` apart. Its factors start at `twiddles` in a table.
typedef struct {
    uint radix, twiddles;
    Divisor span, by_radix;
} Pass;

// A GPU asks for its twiddle factors first, so that they arrive with the points. It has registers
// for only some of 15, and the others are products of two.
#define IS_FETCHED(radix, q) (THREADS > 1 && ((radix) < 16 || (q) < 4 || (q) % 4 == 0))
#define TWIDDLE(radix, q)                           \
    (THREADS == 1           ? own[((q) - 1) * span] \
     : IS_FETCHED(radix, q) ? fetched[q]            \
                            : times(fetched[(q) % 4], fetched[(q) & ~3]))

% for radix in radices:
// The points of a butterfly are entry j and those that follow it `apart`. Plain entries take one
// addition for each address, where any others take a multiplication of 64 bits.
INLINE void read_${radix}(const Ends *ends, int slot, int j, int apart, Point *v)
{
% if fuses_read and reading == "complex":
    local const Line *own = ends->starts + slot;
    const End from = ends->from;
    const int position = own->read + j * from.step, hop = apart * from.step;
    if (position + ${radix - 1} * hop < from.length) {
        global const real *x = ends->x + own->x + position * from.stride;
        EACH(q, ${radix}) {
            const number z = *(global const stored *)x;
            v[q] = scaled_entry((Point){z.x, z.y * from.sign}, from, ends->tables, own,
                                j + q * apart);
            x += hop * from.stride;
        }
        return;
    }
% endif
    EACH(q, ${radix}) v[q] = entry_at(ends, slot, j + q * apart);
}

INLINE void write_${radix}(const Ends *ends, int slot, int j, int apart, Point *v)
{
    const Line own = ends->starts[slot];
    // A load of a factor could not pass a store, so all of those come first.
% if fuses_write and twiddles:
    // Their table is read at random, which is slow, so most factors are products of two others.
    number low[4], high = ONE;
    EACH(q, ${radix}) {
        if (q < 4) low[q] = root_of(ends->tables, (j + q * apart) * own.twiddle);
        else if (q % 4 == 0) high = root_of(ends->tables, q * apart * own.twiddle);
        v[q] = turned(v[q], q < 4 ? low[q] : times(low[q % 4], high));
    }
% else:
    EACH(q, ${radix}) v[q] = finished(ends, slot, j + q * apart, v[q]);
% endif
% if fuses_write and writing == "complex":
    const End to = ends->to;
    const int position = own.written + j * to.step, hop = apart * to.step;
    if (position + ${radix - 1} * hop < to.length) {
        global real *y = ends->y + own.y + position * to.stride;
        EACH(q, ${radix}) {
            *(global stored *)y = (number)(v[q].re, v[q].im);
            y += hop * to.stride;
        }
        return;
    }
% endif
    EACH(q, ${radix}) put_result(ends, slot, j + q * apart, v[q]);
}

// With FUSES_READ the first pass takes its points straight from global memory, and with FUSES_WRITE
// the last puts them there. Butterflies then go to work-items in the order of that memory.
INLINE void pass_${radix}(local Point *points, uint first, uint count, Pass pass,
                          global const number *twiddles, bool in_time, bool reads, bool writes,
                          const Ends *ends)
{
    const uint span = pass.span.value, n = ends->n.value, in_line = n / ${radix};
    SHARED(butterfly, reads || writes ? ends->lines.value * in_line : count / ${radix}) {
        uint start, turn;
        int2 at;
        if (reads || writes) {
            at = line_and_entry(butterfly, reads ? ends->read_run : ends->written_run, ends->lines);
            if (at.x * n >= count) continue;
            turn = at.y;
            start = first + at.x * n + (writes ? ends->tables.order[at.y] : turn);
        } else {
            const uint block = quotient(butterfly, pass.span);
            turn = butterfly - block * span;
            start = first + block * span * ${radix} + turn;
        }
        global const number *own = twiddles + pass.twiddles + turn;
        number fetched[${radix}];
        EACH(q, ${radix})
            fetched[q] = q && IS_FETCHED(${radix}, q) && span > 1 ? own[(q - 1) * span] : ZERO;
        Point v[${radix}];
        if (reads) read_${radix}(ends, at.x, at.y, span, v);
        else EACH(q, ${radix}) v[q] = points[PADDED_SUM(start, q * span)];
        if (in_time && span > 1)
            EACH(q, ${radix - 1}) v[q + 1] = turned(v[q + 1], TWIDDLE(${radix}, q + 1));
        butterfly_${radix}(v);
        if (!in_time && span > 1)
            EACH(q, ${radix - 1}) v[q + 1] = turned(v[q + 1], TWIDDLE(${radix}, q + 1));
        if (writes) write_${radix}(ends, at.x, at.y, in_line, v);
        else EACH(q, ${radix}) points[PADDED_SUM(start, q * span)] = v[q];
    }
}
% endfor

// A pass of any odd radix, from the points at `first` to those at `other`. A work-item computes a
// result and its mirror image. The roots of the radix follow the twiddle factors in the table.
INLINE void any_pass(local Point *points, uint first, uint other, uint count, Pass pass,
                     global const number *twiddles)
{
    const uint span = pass.span.value, radix = pass.radix, butterflies = count / radix;
    global const number *roots = twiddles + pass.twiddles + (radix - 1) * span;
    SHARED(item, butterflies * (radix / 2 + 1)) {
        const uint butterfly = quotient(item, pass.by_radix);
        const uint k = item - butterfly * pass.by_radix.value;
        const uint block = quotient(butterfly, pass.span), turn = butterfly - block * span;
        const uint start = block * span * radix + turn;
        // Two sums for each part halve the chains, and with them the growth of rounding errors.
        Point even = points[PADDED(first + start)], odd = {0, 0}, more_even = odd, more_odd = odd;
        for (uint j = 1, power = 0; 2 * j < radix; j++) {
            power += power + k < radix ? k : k - radix;
            const Point a = points[PADDED(first + start + j * span)];
            const Point b = points[PADDED(first + start + (radix - j) * span)];
            const Point new_even = plus_scaled(even, plus(a, b), roots[power].x);
            const Point new_odd = plus_scaled(odd, times_minus_i(minus(b, a)), roots[power].y);
            even = more_even, odd = more_odd, more_even = new_even, more_odd = new_odd;
        }
        even = plus(even, more_even), odd = plus(odd, more_odd);
        global const number *own = twiddles + pass.twiddles + turn;
        if (k == 0) points[PADDED(other + start)] = even;
        else {
            points[PADDED(other + start + k * span)] = turned(plus(even, odd), own[(k - 1) * span]);
            points[PADDED(other + start + (radix - k) * span)] =
                turned(minus(even, odd), own[(radix - k - 1) * span]);
        }
    }
}

// It returns where the results start.
INLINE uint all_passes(local Point *points, uint count, local const Pass *passes, int passes_count,
                       global const number *twiddles, global const number *filter, const Ends *ends)
{
    const Divisor n = ends->n;
    uint first = 0;
    const int steps = (1 + CONVOLVES) * passes_count;
    for (int step = 0; step < steps; step++) {
        const bool in_time = CONVOLVES && step >= passes_count;
        const Pass pass = passes[in_time ? steps - 1 - step : step];
        if (CONVOLVES && step == passes_count) {
            SHARED(i, count) {
                const number factor = filter[i - quotient(i, n) * n.value];
                points[PADDED(i)] = turned(mirrored(points[PADDED(i)]), factor);
            }
            SYNCHRONISE();
        }
        const bool reads = FUSES_READ && step == 0;
        const bool writes = FUSES_WRITE && step == passes_count - 1;
        switch (pass.radix) {
% for radix in radices:
        case ${radix}:
            pass_${radix}(points, first, count, pass, twiddles, in_time, reads, writes, ends);
            break;
% endfor
% if takes_any_radix:
        default:
            any_pass(points, first, count - first, count, pass, twiddles);
            first = count - first;
% endif
        }
        SYNCHRONISE();
    }
    return first;
}

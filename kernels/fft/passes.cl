// Points of WIDTH lines, and the passes that transform `count` of them in local memory.
<%namespace file="/fft/butterflies.cl" import="define_butterflies"/>
typedef ${element.c_type}${width if width > 1 else ""} lanes;

typedef struct {
    lanes re, im;
} __attribute__((aligned(2 * sizeof(lanes)))) Point;

INLINE Point plus(Point a, Point b) { return (Point){a.re + b.re, a.im + b.im}; }
INLINE Point minus(Point a, Point b) { return (Point){a.re - b.re, a.im - b.im}; }
INLINE Point times_minus_i(Point a) { return (Point){a.im, -a.re}; }

INLINE Point plus_scaled(Point a, Point b, real factor)
{
    return (Point){a.re + b.re * factor, a.im + b.im * factor};
}

INLINE Point turned(Point a, number w)
{
    return (Point){a.re * w.x - a.im * w.y, a.re * w.y + a.im * w.x};
}

INLINE Point product(Point a, Point b)
{
    return (Point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Point mirrored(Point a) { return (Point){a.re, -a.im}; }

${define_butterflies(radices)}

// The gaps keep strides that are powers of two apart in the banks, or in a cache's sets.
#define PADDED(i) ((i) + ((i) >> 4) + ((i) >> 8))
#define THREAD (THREADS == 1 ? 0 : (uint)get_local_id(0))
#define SHARED(i, count) for (uint i = THREAD; i < (count); i += THREADS)
#define SYNCHRONISE() if (THREADS > 1) barrier(CLK_LOCAL_MEM_FENCE)

// A butterfly takes points that are `span` apart. Its factors start at `twiddles` in a table.
typedef struct {
    uint radix, twiddles;
    Divisor span, by_radix;
} Pass;

% for radix in radices:
INLINE void pass_${radix}(local Point *points, uint first, uint count, Pass pass,
                          global const number *twiddles, bool in_time)
{
    const uint span = pass.span.value;
    SHARED(butterfly, count / ${radix}) {
        const uint block = quotient(butterfly, pass.span), turn = butterfly - block * span;
        const uint start = first + block * span * ${radix} + turn;
        global const number *own = twiddles + pass.twiddles + turn;
        Point v[${radix}];
        EACH(q, ${radix}) v[q] = points[PADDED(start + q * span)];
        if (in_time && span > 1) EACH(q, ${radix - 1}) v[q + 1] = turned(v[q + 1], own[q * span]);
        butterfly_${radix}(v);
        if (!in_time && span > 1) EACH(q, ${radix - 1}) v[q + 1] = turned(v[q + 1], own[q * span]);
        EACH(q, ${radix}) points[PADDED(start + q * span)] = v[q];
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
INLINE uint all_passes(local Point *points, uint count, global const Pass *passes, int passes_count,
                       global const number *twiddles, global const number *filter, Divisor n)
{
    uint first = 0;
    for (int step = 0; step < (1 + CONVOLVES) * passes_count; step++) {
        const bool in_time = CONVOLVES && step >= passes_count;
        const Pass pass = passes[in_time ? 2 * passes_count - 1 - step : step];
        if (CONVOLVES && step == passes_count) {
            SHARED(i, count) {
                const number factor = filter[i - quotient(i, n) * n.value];
                points[PADDED(i)] = turned(mirrored(points[PADDED(i)]), factor);
            }
            SYNCHRONISE();
        }
        switch (pass.radix) {
% for radix in radices:
        case ${radix}: pass_${radix}(points, first, count, pass, twiddles, in_time); break;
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

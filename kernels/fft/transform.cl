// Discrete Fourier transforms of lines of n points, which a work-group holds in local memory.
//
// It loads `lines` of them, transforms them in place with a pass for each factor of n, and stores
// them. The factors come at run time, so lengths share kernels. Decimation in frequency leaves the
// results in the order of the table `order`. With CONVOLVES, they are multiplied by Bluestein's
// filter, and decimation in time brings them back. On a CPU each lane of a vector has a line.
//
// A line may be part of a longer one, whose transform takes several launches. With TWIDDLES, each
// result is then multiplied by the root of unity that lies between this launch and the next.
<%include file="/common/numbers.cl"/>
<%include file="/common/fast_quotient.cl"/>
<%include file="/arrays/axes.cl"/>
typedef number ${"__attribute__((aligned(sizeof(real))))" * loose_vectors} stored;
<%include file="/fft/points.cl"/>
<%include file="/fft/ends.cl"/>

enum { X, Y, READ, WRITTEN };

typedef struct {
    // For Bluestein's method: the factors of the first `count` entries, and those of the results.
    global const number *of_entries, *of_results;
    // The roots of unity of the longer line, or of the line of reals. They come in two levels. The
    // fine ones are first, less 1, so that their product with a coarse one adds almost no error.
    global const number *roots;
    // For each result, the roots between the twiddle factors of neighbouring lines, less 1.
    global const real *lane_roots;
    global const uint *order;
    int count, shift;
} Tables;

INLINE number root_of(Tables tables, uint power)
{
    const number coarse = tables.roots[(1 << tables.shift) + (power >> tables.shift)];
    return coarse + times(coarse, tables.roots[power & ((1 << tables.shift) - 1)]);
}

INLINE Point scaled_entry(Point point, End from, Tables tables, local const Line *lines, int j)
{
    if (!SCALES_ENTRIES) return point;
    if (CONVOLVES) return j < tables.count ? turned(point, tables.of_entries[j]) : point;
    FROM_LANES(factors, lines, tables.of_entries[min(line.read + j * from.step, tables.count - 1)]);
    return product(point, factors);
}

// From points k and n - k of the transform of a line's pairs, twice point k of that of its reals.
// With a sign of -1 it goes the other way.
INLINE Point untangled(Point own, Point mirror, number root, int sign)
{
    const Point apart = times_minus_i(turned(minus(own, mirrored(mirror)), root));
    return plus_scaled(plus(own, mirrored(mirror)), apart, sign);
}

// `first` is where the passes have left the results of these lines.
INLINE Point result_of(local const Point *points, uint first, End to, Tables tables, int j)
{
% if writing == "untangled":
    const int middle = to.whole / 2, k = j < middle ? j : 0;
    Point twice = untangled(points[PADDED(first + tables.order[k])],
                            points[PADDED(first + tables.order[k ? middle - k : 0])],
                            root_of(tables, j), 1);
    if (k == 0) twice.im = 0;
    return (Point){twice.re / 2, twice.im / 2};
% else:
    return points[PADDED(first + (CONVOLVES ? j : tables.order[j]))];
% endif
}

INLINE Point scaled_result(Point point, End to, Tables tables, local const Line *lines, int j,
                           real scale)
{
    if (CONVOLVES) point = turned(mirrored(point), tables.of_results[j]);
    else if (SCALES_RESULTS) {
        FROM_LANES(factors, lines,
                   tables.of_results[min(line.written + j * to.step, to.length - 1)]);
        point = product(mirrored(point), factors);
    }
% if twiddles:
    % if width > 1:
    if (lines->traits & NEXT_TWIDDLES) {
        global const real *own = tables.lane_roots + 2 * WIDTH * j;
        const number root = root_of(tables, j * lines->twiddle);
        const Point fine = turned((Point){vload${width}(0, own), vload${width}(1, own)}, root);
        return product(point, (Point){fine.re + root.x, fine.im + root.y});
    }
    % endif
    FROM_LANES(roots, lines, root_of(tables, j * line.twiddle));
    return product(point, roots);
% else:
    return (Point){point.re * scale, point.im * (scale * to.sign)};
% endif
}

INLINE int traits_of(local const Line *lines, End from, End to)
{
    int traits = READ_TOGETHER | WRITTEN_TOGETHER | NEXT_TWIDDLES;
    for (int lane = 1; lane < WIDTH; lane++) {
        const Line a = lines[lane - 1], b = lines[lane];
        if (b.x - a.x + (b.read - a.read) * from.stride != READ_PARTS || b.read < a.read)
            traits &= ~READ_TOGETHER;
        const int ahead = b.written - a.written;
        if (b.y - a.y + ahead * to.stride != WRITTEN_PARTS || ahead < 0)
            traits &= ~WRITTEN_TOGETHER;
        if (b.twiddle != a.twiddle + 1) traits &= ~NEXT_TWIDDLES;
    }
    return traits;
}

// Neighbouring work-items take neighbours in memory: the entries of a line, or else the lines.
INLINE int2 line_and_entry(uint item, Divisor run, Divisor lines)
{
    const Divisor inner = run.value > 1 ? run : lines;
    const int outer = quotient(item, inner), rest = item - outer * inner.value;
    return run.value > 1 ? (int2)(outer, rest) : (int2)(rest, outer);
}

// All that it takes to move a work-group's points from and to global memory.
typedef struct {
    global const real *x;
    global real *y;
    local const Line *starts;
    End from, to;
    Tables tables;
    Divisor lines, n, read_run, written_run;
    int results;
    real scale;
} Ends;

INLINE Point entry_at(const Ends *ends, int slot, int j)
{
    local const Line *own = ends->starts + slot * WIDTH;
    return scaled_entry(read_point(ends->x, ends->from, own, j), ends->from, ends->tables, own, j);
}

INLINE Point finished(const Ends *ends, int slot, int j, Point point)
{
    local const Line *own = ends->starts + slot * WIDTH;
    return scaled_result(point, ends->to, ends->tables, own, j, ends->scale);
}

INLINE void put_result(const Ends *ends, int slot, int j, Point point)
{
    if (j < ends->results) write_point(ends->y, ends->to, ends->starts + slot * WIDTH, j, point);
}

<%include file="/fft/passes.cl"/>

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void transform(global const real *x, End from, global real *y, End to, Axes axes, long all_lines,
               Divisor lines, Divisor n, Divisor read_run, Divisor written_run, long results,
               global const Pass *table, long passes_count, global const number *twiddles,
               global const number *filter, global const number *of_entries,
               global const number *of_results, global const number *roots,
               global const real *lane_roots, global const uint *order, long factors_count,
               long roots_shift, long rounds, SCALAR(real, scale))
{
    HIDE_UNIFORM_LOOPS();
    local Point points[PADDED(CAPACITY)];
    local Line starts[MOST_LINES];
    // A pass would otherwise begin by waiting for global memory.
    local Pass passes[MOST_PASSES];
    SHARED(pass, (uint)passes_count) passes[pass] = table[pass];
    const Tables tables =
        {of_entries, of_results, roots, lane_roots, order, factors_count, roots_shift};
    const Ends ends = {x, y, starts, from, to, tables, lines, n, read_run, written_run, results,
                       VALUE_OF(scale)};
#define RESULT(slot, j) \
    finished(&ends, slot, j, result_of(points, first + (slot) * n.value, to, tables, j))
    for (int round = 0; round < (THREADS == 1 ? (int)rounds : 1); round++) {
        const long first_line = (get_group_id(0) * rounds + round) * lines.value;
        if (THREADS == 1 && first_line >= all_lines) return;
        // A slot has WIDTH lines. Lanes that are left over repeat the last line.
        const int slots = (min(all_lines - first_line, (long)lines.value) + WIDTH - 1) / WIDTH;
        long row = -1;
        Places in_row;
        SHARED(line, slots * WIDTH) {
            const long own = min(first_line + line, all_lines - 1);
            if (row < 0 || own >= (row + 1) * axes.inner.length)
                in_row = start_of_row(axes, row = own / axes.inner.length);
            const Places at = advanced(in_row, axes.inner, own - row * axes.inner.length);
            const int twiddle = TWIDDLES ? (uint)at.in[WRITTEN] % to.step : 0;
            starts[line] = (Line){at.in[X], at.in[Y], at.in[READ], at.in[WRITTEN], twiddle, 0};
        }
        SYNCHRONISE();

% if threads == 1:
        for (int slot = 0; slot < slots; slot++) {
            local Line *own = starts + slot * WIDTH;
            own->traits = traits_of(own, from, to);
            int j = 0;
    % if width > 1:
            for (lanes block[WIDTH]; j + BLOCK <= n.value && read_block(x, from, own, j, block);
                 j += BLOCK)
                EACH(i, BLOCK)
                    points[PADDED(slot * n.value + j + i)] =
                        scaled_entry((Point){block[2 * i], block[2 * i + 1]}, from, tables, own,
                                     j + i);
    % endif
            for (; j < n.value; j++) points[PADDED(slot * n.value + j)] = entry_at(&ends, slot, j);
        }
% elif not fuses_read:
        for (uint item = get_local_id(0); item < lines.value * n.value; item += UNROLL * THREADS) {
            // The loads have a loop of their own, so that they are in flight together.
            int2 at[UNROLL];
            Point entries[UNROLL];
            EACH(u, UNROLL) {
                at[u] = line_and_entry(item + u * THREADS, read_run, lines);
                if (at[u].y >= n.value) at[u].x = slots;
                if (at[u].x < slots) entries[u] = entry_at(&ends, at[u].x, at[u].y);
            }
            EACH(u, UNROLL)
                if (at[u].x < slots) points[PADDED(at[u].x * n.value + at[u].y)] = entries[u];
        }
% endif
        if (!FUSES_READ) SYNCHRONISE();
% if reading == "tangled":
        SHARED(item, slots * n.value) {
            const int slot = quotient(item, n), k = item - slot * n.value, mirror = n.value - k;
            if (k > mirror) continue;
            Point low = points[PADDED(item)];
            Point high = k ? points[PADDED(item - k + mirror)] : entry_at(&ends, slot, mirror);
            // The transform of reals is real at 0 and in the middle.
            if (k == 0) low.im = high.im = 0;
            points[PADDED(item)] = untangled(low, high, root_of(tables, k), -1);
            if (k && k < mirror)
                points[PADDED(item - k + mirror)] =
                    untangled(high, low, root_of(tables, mirror), -1);
        }
        SYNCHRONISE();
% endif
        const uint first =
            all_passes(points, slots * n.value, passes, passes_count, twiddles, filter, &ends);

% if threads == 1:
        for (int slot = 0; slot < slots; slot++) {
            int j = 0;
    % if width > 1:
            for (; j + BLOCK <= results && can_write_block(to, j); j += BLOCK) {
                lanes block[WIDTH];
                EACH(i, BLOCK) {
                    const Point point = RESULT(slot, j + i);
                    block[2 * i] = point.re, block[2 * i + 1] = point.im;
                }
                write_block(y, starts + slot * WIDTH, j, block);
            }
    % endif
            for (; j < results; j++) put_result(&ends, slot, j, RESULT(slot, j));
        }
% elif not fuses_write:
        #pragma unroll 4
        SHARED(item, lines.value * (uint)results) {
            const int2 at = line_and_entry(item, written_run, lines);
            if (at.x < slots) put_result(&ends, at.x, at.y, RESULT(at.x, at.y));
        }
% endif
    }
}

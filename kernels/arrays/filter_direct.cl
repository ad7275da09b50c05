// A filter that reads each tap from global memory, and relies on the cache. A slab is taken as one
// flat run of vectors, in which a tap is `inner` entries from the next. A work-item makes `rounds`
// vectors.
<%include file="/arrays/filter_taps.cl"/>

// The most entries that a vector's taps may span to be gathered at once.
#define GATHERED 2048

#define SUM(type, sum, tap)                                                                      \
    type sum = tap(0) * weights[0];                                                              \
    for (long j = f.radius; j > 0; j--) sum += PAIR(tap(-j), tap(j)) * weights[j]

// The `count` entries from `first`, some of whose taps lie outside the slab.
INLINE void filter_edge(global const pixel_t *x, global pixel_t *y, long first, int count,
                        global const real *weights, Filter f)
{
    const real outside = weights[f.radius + 1];
    const long reach = f.radius * f.inner;
    long position = first / f.inner, column = first - position * f.inner;
% if width > 1:
    if (f.inner >= WIDTH) {
        // The entries lie in one row or in two, and each part is cut from a vector of its row.
        for (int done = 0; done < count; position++, column = 0) {
            const long left = min(column, f.inner - WIDTH);
#define ROW(j) position_inside(position + (j), f)
#define ROW_TAP(j) (ROW(j) < 0 ? splat(outside) : load_pixel_vector(x + ROW(j) * f.inner + left))
            SUM(vector, sum, ROW_TAP);
            const Lanes sums = {sum};
            for (int lane = column - left; lane < WIDTH && done < count; lane++, done++)
                write(y + first + done, sums.lane[lane]);
        }
        return;
    }
    if (2 * reach + WIDTH <= GATHERED) {
        real gathered[GATHERED + WIDTH];
        position -= f.radius;
        for (int i = 0; i < 2 * reach + count; i++) {
            gathered[i] = pixel_at(x + column, position, f, outside);
            if (++column == f.inner) column = 0, position++;
        }
        vstore${width}(splat(0), 0, gathered + 2 * reach + count);
#define GATHERED_TAP(j) vload${width}(0, gathered + reach + (j) * f.inner)
        SUM(vector, sum, GATHERED_TAP);
        const Lanes sums = {sum};
        for (int i = 0; i < count; i++) write(y + first + i, sums.lane[i]);
        return;
    }
% endif
    for (int i = 0; i < count; i++) {
#define SINGLE_TAP(j) pixel_at(x + column, position + (j), f, outside)
        SUM(real, sum, SINGLE_TAP);
        write(y + first + i, sum);
        if (++column == f.inner) column = 0, position++;
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void filter(global const pixel_t *restrict x, long x_offset, global pixel_t *restrict y,
            global const real *restrict weights, Filter f, long in_slab, long rounds)
{
    const long size = f.n * f.inner, reach = f.radius * f.inner;
    long slab = get_global_id(0) * rounds / in_slab;
    long first = (get_global_id(0) * rounds - slab * in_slab) * WIDTH;
    for (long round = 0; round < rounds && slab < f.slabs; round++) {
        global const pixel_t *source = x + x_offset + slab * size;
        if (first >= reach && first + WIDTH + reach <= size) {
            PREFETCH_AHEAD(source + first + reach);
#define INNER_TAP(j) load_pixel_vector(source + first + (j) * f.inner)
            SUM(vector, sum, INNER_TAP);
            write_vector(y + slab * size + first, sum);
        } else {
            filter_edge(source, y + slab * size, first, min(size - first, (long)WIDTH), weights, f);
        }
        first += WIDTH;
        if (first >= size) first = 0, slab++;
    }
}

// A filter through local memory. A tile has `tile_slabs` x (`runs` x RUN) x `columns` pixels, and
// a halo of the radius at each end of the middle axis.
//
// A work-item makes a run of RUN neighbours along that axis. It keeps a window of them on each side
// in registers, so that a pair of taps costs two loads for the whole run. RUN is odd, which puts
// neighbouring runs in different banks. Pixels enter and leave the tile in the order of memory.
<%include file="/arrays/filter_taps.cl"/>

// The loads that a work-item has in flight: its share of the tile, and of a usual halo.
#define BATCH (RUN + 3)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void filter(global const pixel_t *restrict x, long x_offset, global pixel_t *restrict y,
            global const real *restrict weights, Filter f, long tile_slabs, long tile_runs,
            long tile_columns, long tiles_along, long tiles_across)
{
    local real tile[CAPACITY];
    const uint item = get_local_id(0), group = get_group_id(0);
    const uint runs = tile_runs, columns = tile_columns, radius = f.radius;
    const uint line = item / columns, own_slab = line / runs, run = line - own_slab * runs;
    const uint own_column = item - line * columns, band = group / (uint)tiles_across;
    const uint first_slab = band / (uint)tiles_along;
    const long slab = first_slab * tile_slabs + own_slab;
    const long column = (group - band * tiles_across) * columns + own_column;
    const long begin = (band - first_slab * tiles_along) * runs * RUN;
    const bool has_work = own_slab < tile_slabs && slab < f.slabs && column < f.inner;

    const uint with_halo = runs * RUN + 2 * radius, local_step = runs * columns;
    const long start = slab * f.n * f.inner + column, step = runs * f.inner;
    local real *own = tile + (has_work ? own_slab * with_halo * columns + own_column : 0);
    x += x_offset + start;

    // The rows of the tile from `low` to `high` lie inside the array.
    const uint low = max(radius - begin, 0L), high = min(f.n - begin + radius, (long)with_halo);
    if (has_work) {
        for (uint first = low + run; first < high; first += BATCH * runs) {
            global const pixel_t *source = x + (begin - radius + first) * f.inner;
            pixel_t bits[BATCH];
            #pragma unroll
            for (int i = 0; i < BATCH; i++)
                bits[i] = first + i * runs < high ? source[i * step] : 0;
            #pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (first + i * runs < high)
                    own[first * columns + i * local_step] = decode_pixel(bits[i]);
        }
        #pragma unroll 1
        for (uint other = run; other < with_halo - (high - low); other += runs) {
            const uint row = other < low ? other : other - low + high;
            own[row * columns] = pixel_at(x, begin - radius + row, f, weights[radius + 1]);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    real sums[RUN];
    if (has_work) {
        local const real *left = own + run * RUN * columns, *right = left + 2 * radius * columns;
        real before[RUN], after[RUN];
        #pragma unroll
        for (int i = 0; i < RUN; i++) {
            sums[i] = left[(radius + i) * columns] * weights[0];
            before[i] = left[i * columns], after[i] = right[i * columns];
        }
        left += (RUN - 1) * columns;
        #pragma unroll 4
        for (uint j = radius; j > 0; j--) {
            const real weight = weights[j];
            #pragma unroll
            for (int i = 0; i < RUN; i++) sums[i] += PAIR(before[i], after[i]) * weight;
            #pragma unroll
            for (int i = 1; i < RUN; i++)
                before[i - 1] = before[i], after[RUN - i] = after[RUN - i - 1];
            left += columns, right -= columns;
            before[RUN - 1] = *left, after[0] = *right;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_work) {
        #pragma unroll
        for (int i = 0; i < RUN; i++) own[(run * RUN + i) * columns] = sums[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_work) {
        const uint count = high - radius;
        y += start + (begin + run) * f.inner;
        #pragma unroll
        for (int i = 0; i < RUN; i++)
            if (run + i * runs < count) write(y + i * step, own[run * columns + i * local_step]);
    }
}

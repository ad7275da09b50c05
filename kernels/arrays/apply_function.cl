// y = f(x) for arrays of any strides. The last axis is cut into vectors; a work-group takes
// `rounds` runs of THREADS x UNROLL of them.
<%include file="/common/vectors.cl"/>
<%include file="/level1/strided.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
<%namespace file="/common/functions.cl" import="define_function"/>
${storage("output", output)}
${define_function("apply", definition, width, output)}

#define RUN (THREADS * UNROLL)

typedef struct {
    long length, x_stride, y_stride;
} Axis;

// The axes are in reverse order, so the innermost comes first.
typedef struct {
    long count;
    Axis axis[MAX_AXES];
} Axes;

// With `dense`, rows are dense and aligned from the entry `start`, which may lie before the first.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void map(global const input_t *x, long x_offset, global output_t *y, long y_offset, Axes axes,
         long start, long dense, long in_row, long vectors, long rounds,
         SCALAR(real, a), SCALAR(real, b), SCALAR(real, c))
{
    const ${"double3" if element.is_double else "float3"} given =
        {VALUE_OF(a), VALUE_OF(b), VALUE_OF(c)};
    const Axis last = axes.axis[0];
    x += x_offset;
    y += y_offset;

    const long begin = get_group_id(0) * rounds * RUN, end = min(vectors, begin + rounds * RUN);
    const long whole_end = dense && axes.count == 1 ? min(end, (last.length - start) / WIDTH) : 0;
    // Whole runs have a loop of their own, as in level1/map.cl.
    for (long run = begin; run < end; run += RUN) {
        #pragma unroll 1
        for (; (run > 0 || start >= 0) && run + RUN <= whole_end; run += RUN) {
            const long own = start + (run + get_local_id(0)) * WIDTH;
            vector values[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                PREFETCH_AHEAD(x + own + i * THREADS * WIDTH);
                values[i] = load_input_vector(x + own + i * THREADS * WIDTH);
            }
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                store_output_vector(y + own + i * THREADS * WIDTH, apply(values[i], given));
        }
        #pragma unroll 1
        for (long index = run + get_local_id(0); index < min(end, run + RUN); index += THREADS) {
            const long at = start + index % in_row * WIDTH;
            long rest = index / in_row, x_row = 0, y_row = 0;
            #pragma unroll
            for (int i = 1; i < MAX_AXES; i++) {
                if (i >= axes.count) continue;
                const long position = rest % axes.axis[i].length;
                rest /= axes.axis[i].length;
                x_row += position * axes.axis[i].x_stride;
                y_row += position * axes.axis[i].y_stride;
            }
            const bool is_whole = dense && at >= 0 && at + WIDTH <= last.length;
            const Lanes result = {
                apply(is_whole ? load_input_vector(x + x_row + at)
                               : gather(x + x_row, last.x_stride, last.length, at, 1, 1), given)};
            if (is_whole) store_output_vector(y + y_row + at, result.whole);
            else
                #pragma unroll
                for (int w = 0; w < WIDTH; w++)
                    if ((ulong)(at + w) < last.length)
                        store_output(y + y_row + (at + w) * last.y_stride, result.lane[w]);
        }
    }
}

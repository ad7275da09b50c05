// out = f(x, y, ...) for arrays of any strides. The innermost axis is cut into vectors, and a
// work-group takes `rounds` runs of THREADS x UNROLL of them.
#define FOLLOWS_ROWS 1
<%include file="/arrays/map_operands.cl"/>

#define RUN (THREADS * UNROLL)

// Vectors are counted from the entry `start`, which may lie before the first to align them.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void map(MAP_ARGUMENTS, long start, long vectors, long rounds)
{
    const Place origin = ORIGIN;
    const Axis row = axes.axis[0];
    const long begin = get_group_id(0) * rounds * RUN, end = min(vectors, begin + rounds * RUN);

% if rank == 1 or threads == 1:
    // A work-item finds its row once, and walks along it.
    for (long index = begin + get_local_id(0); index < end;) {
        long outer = index;
        const long first = start + (RANK == 1 ? index : take_step(&outer, row)) * WIDTH;
        const long stop = min(row.length, first + (end - index) * WIDTH);
        const Place place = moved_outside(origin, axes, 1, outer);
        long at = first;
        while (at < stop) {
            #pragma unroll 1
            for (; at >= 0 && at + (RUN - THREADS + 1) * WIDTH <= stop; at += RUN * WIDTH) {
                Values values[UNROLL];
                #pragma unroll
                for (int i = 0; i < UNROLL; i++)
                    values[i] = read_values(place, row, at + i * THREADS * WIDTH, false);
                #pragma unroll
                for (int i = 0; i < UNROLL; i++)
                    write_values(place, row, at + i * THREADS * WIDTH, false, evaluate(values[i]));
            }
            if (at >= stop) break;
            map_vector(place, row, at, at < 0 || at + WIDTH > row.length);
            at += THREADS * WIDTH;
        }
        index += (ulong)(at - first) / WIDTH;
    }
% else:
    // Each vector of a run may be in a row of its own, and all their loads are in flight together.
    for (long run = begin + get_local_id(0); run < end; run += RUN) {
        if (row.length % WIDTH == 0 && run + RUN - THREADS < end) {
            Place places[UNROLL];
            long ats[UNROLL];
            Values values[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                long outer = run + i * THREADS;
                ats[i] = take_step(&outer, row) * WIDTH;
                places[i] = moved_outside(origin, axes, 1, outer);
                values[i] = read_values(places[i], row, ats[i], false);
            }
            #pragma unroll
            for (int i = 0; i < UNROLL; i++)
                write_values(places[i], row, ats[i], false, evaluate(values[i]));
            continue;
        }
        #pragma unroll 1
        for (long index = run; index < min(end, run + RUN); index += THREADS) {
            long outer = index;
            const long at = take_step(&outer, row) * WIDTH;
            map_vector(moved_outside(origin, axes, 1, outer), row, at, at + WIDTH > row.length);
        }
    }
% endif
    if (NON_TEMPORAL) FENCE_NON_TEMPORAL();
}

// Reduces one vector, or two, to a number. Each work-group reduces `rounds` runs of
// THREADS x UNROLL vectors, counted from `start` as in map.cl. If there are several groups, a
// second launch combines their states, so the order of the sum never varies.
<%include file="/common/vectors.cl"/>
<%include file="/level1/strided.cl"/>
<%include file="/level1/reductions.cl"/>
<%include file="/common/reduce_group.cl"/>

#define GAP (THREADS * WIDTH)
#define RUN (UNROLL * GAP)
#define READS_Y ${int(kind.startswith("dot"))}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void reduce(long n, long start, long dense, long rounds,
            global const input_t *x, long x_offset, long x_stride,
            global const input_t *y, long y_offset, long y_stride,
            global State *states, global input_t *result)
{
    DECLARE_REDUCTION;
    x += x_offset;
    y += y_offset;
    const long begin = start + get_group_id(0) * rounds * RUN;
    const long own = get_local_id(0) * WIDTH;

    // Independent chains keep a CPU's adders busy. A GPU has other work-items for that.
    #define CHAINS (THREADS == 1 ? UNROLL : 1)
    Running running[CHAINS];
    #pragma unroll
    for (int i = 0; i < CHAINS; i++) running[i] = start_running();

    // Whole runs have a loop of their own, as in map.cl.
    const int whole_rounds = dense ? min(rounds, (n - begin) / RUN) : 0;
    for (int round = 0; round < rounds; round++) {
        #pragma unroll 1
        for (; (round > 0 || begin >= 0) && round < whole_rounds; round++) {
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                const long at = begin + (long)round * RUN + own + i * GAP;
                PREFETCH_AHEAD(x + at);
                if (READS_Y) PREFETCH_AHEAD(y + at);
                running[i % CHAINS] = absorb(running[i % CHAINS], load_input_vector(x + at),
                                             READS_Y ? load_input_vector(y + at) : 0,
                                             round * UNROLL + i);
            }
        }
        const long run = begin + (long)round * RUN;
        #pragma unroll 1
        for (int i = 0; i < UNROLL && round < rounds && run + i * GAP < n; i++) {
            const long at = run + own + i * GAP;
            running[0] = absorb(running[0], gather(x, x_stride, n, at, 1, PAD),
                                READS_Y ? gather(y, y_stride, n, at, 1, PAD) : 0,
                                round * UNROLL + i);
        }
    }

    State state = fold(running[0], begin + own, GAP);
    #pragma unroll
    for (int i = 1; i < CHAINS; i++) state = combine(state, fold(running[i], begin + own, GAP));
    state = REDUCE_GROUP(state);
% if kind.endswith(("max", "min")):
    if (n == 0) state.index = -1;
% endif
    if (get_local_id(0) == 0) {
        if (states) states[get_group_id(0)] = state;
        else store_result(result, state);
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void finish(long count, global const State *states, global input_t *result)
{
    DECLARE_REDUCTION;
    State state = fold(start_running(), LONG_MAX - WIDTH, 0);
    for (int i = get_local_id(0); i < count; i += THREADS) state = combine(state, states[i]);
    state = REDUCE_GROUP(state);
    if (get_local_id(0) == 0) store_result(result, state);
}

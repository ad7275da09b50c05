// Flash attention on Hopper's tensor cores, as a persistent, warp-specialised kernel: a work-group
// takes one tile of 128 queries after another. A producer fetches the queries by TMA, and then keys
// and values TILE_KEYS at a time; two consumer warpgroups each take 64 queries. A consumer does one
// block's softmax while wgmma multiplies the block before by its values. TAKE_TURNS is ping-pong
// scheduling: the consumers start their products in turn, so that one always has some running.
<%include file="/nn/attention.cl"/>
<%include file="/nvidia/hopper.cl"/>
<%include file="/nn/attention_softmax.cl"/>
<%namespace file="/nvidia/wgmma.cl" import="wgmma"/>
${wgmma("score_async", tile_keys, a_in_registers=holds_queries)}
${wgmma("weigh_async", value_room, b_transposed=True, a_in_registers=True)}

// Each array lies in local memory as blocks of 64 columns.
#define Q_BYTES (128 * KEY_ROOM * 2)
#define K_BYTES (TILE_KEYS * KEY_ROOM * 2)
#define V_BYTES (TILE_KEYS * VALUE_ROOM * 2)

// These are the addresses of the buffers, and of the first mbarrier of each kind.
typedef struct {
    uint q, k, v;
    uint q_full, q_empty, k_full, k_empty, v_full, v_empty;
    // Consumers wait on this for values. Without screening it is `v_full`.
    uint v_ready;
} Buffers;

// With PAIRED a work-group takes tiles in pairs, one from each end, so that under a causal mask all
// pairs have equal work.
INLINE bool find_task(Sizes sizes, uint step, Task *task)
{
    const uint tiles = (sizes.queries + 127) / 128, each = (tiles + PAIRED) >> PAIRED;
    const uint index = get_group_id(0) + (step >> PAIRED) * get_num_groups(0);
    const uint place = index % each, all_heads = index / each / sizes.slices;
    const bool is_second = step & PAIRED;
    task->batch = all_heads / sizes.heads;
    task->head = all_heads % sizes.heads;
    task->slice = index / each % sizes.slices;
    task->top =
        is_second && 2 * place + 1 == tiles ? -1 : 128 * (is_second ? place : tiles - 1 - place);
    task->begin = task->slice * sizes.slice_keys;
    // A tile that sees no key still takes one block, all masked, and so gives zeros.
    const int seen = min((long)min(task->begin + sizes.slice_keys, sizes.keys),
                         (long)task->top + 128 + sizes.reach);
    task->end = max(seen, task->begin + 1);
    return task->batch < sizes.batch;
}

% if lengths:
// Finds a task among the `sizes` of the whole cache, and leaves its member's own sizes in `cut`.
INLINE bool find_cut_task(Sizes sizes, LENGTH_ARGUMENTS, bool is_whole_warp, uint step, Task *task,
                          Sizes *cut)
{
    if (!find_task(sizes, step, task)) return false;
    const int keys = LENGTH_OF(task->batch);
    *cut = with_keys(sizes, is_whole_warp ? (int)uniform(keys) : keys, TILE_KEYS);
    return find_task(*cut, step, task);
}

// Of the first warp, only one work-item goes through the tasks.
#define FOR_EACH_TASK                                                                           \
    for (uint step = 0; find_cut_task(whole, lengths, lengths_offset, lengths_stride, warp > 0, \
                                      step, &task, &sizes); step++)                             \
        if (task.top >= 0)
% else:
#define FOR_EACH_TASK for (uint step = 0; find_task(sizes, step, &task); step++) if (task.top >= 0)
% endif

INLINE Tensor tensor_of(global const input_t *buffer, Strides strides, uint width, uint length,
                        uint heads, uint batch, uint box_rows)
{
    const Tensor tensor = {
        buffer + strides.offset, {width, length, heads, batch},
        {2 * strides.row, 2 * strides.head, 2 * strides.batch}, {64, box_rows},
    };
    return tensor;
}

INLINE void fetch(uint to, global const void *map, int rows, int room, int4 at, uint full,
                  uint empty, uint phase)
{
    wait_barrier(empty, phase ^ 1);
    expect_bytes(full, rows * room * 2);
    #pragma unroll
    for (at.x = 0; at.x < room; at.x += 64) load_box(to + at.x * rows * 2, map, at, full);
}

INLINE void release(uint barrier)
{
    if (get_local_id(0) % 128 == 0) arrive(barrier);
}

INLINE void await_turn(uint consumer)
{
    if (TAKE_TURNS) asm volatile("bar.sync %0, 256;" :: "r"(1 + consumer) : "memory");
}

INLINE void pass_turn(uint consumer)
{
    if (TAKE_TURNS) asm volatile("bar.arrive %0, 256;" :: "r"(2 - consumer) : "memory");
}

% if holds_queries:
// In registers, the queries take none of local memory's bandwidth, which wgmma nearly uses up.
typedef struct {
    uint held[KEY_ROOM / 16][4];
} Queries;

INLINE Queries queries_at(uint q)
{
    const uint lane = get_local_id(0) % 32, row = get_local_id(0) / 32 % 4 * 16 + lane % 16;
    Queries queries;
    #pragma unroll
    for (int step = 0; step < KEY_ROOM / 16; step++) {
        const uint4 v = load_matrices(q + step / 4 * 128 * 128 + row * 128
                                      + ((step % 4 * 2 + lane / 16) ^ lane % 8) * 16);
        queries.held[step][0] = v.x, queries.held[step][1] = v.y;
        queries.held[step][2] = v.z, queries.held[step][3] = v.w;
    }
    return queries;
}
#define QUERIES_FOR(step) q.held[step]
% else:
typedef ulong Queries;
INLINE Queries queries_at(uint q) { return describe_operand(q, 16); }
#define QUERIES_FOR(step) (q + step / 4 * (128 * 128 / 16) + step % 4 * 2)
% endif

INLINE void start_scores(float scores[SCORES], Queries q, uint k)
{
    begin_multiplies();
    #pragma unroll
    for (int step = 0; step < KEY_ROOM / 16; step++)
        score_async(scores, QUERIES_FOR(step),
                    describe_operand(k, 16) + step / 4 * (TILE_KEYS * 128 / 16) + step % 4 * 2,
                    step > 0);
    commit_multiplies();
}

INLINE void start_weighing(float results[RESULTS], uint weights[SCORES / 2], uint v)
{
    begin_multiplies();
    #pragma unroll
    for (int step = 0; step < TILE_KEYS / 16; step++)
        weigh_async(results, weights + 4 * step, describe_operand(v, TILE_KEYS * 128) + step * 128,
                    true);
    commit_multiplies();
}

// Whether some query of the tile must not see some key of the block that starts at `key`.
<% hides = "key + TILE_KEYS > sizes.keys" if lengths and not mask else int(mask is not None) %>
#define BLOCK_HIDES_KEYS(key) \
    (${hides} || key + TILE_KEYS - 1 - task.top > sizes.reach)

% if hides_keys:
<%include file="/nn/attention_hopper_screen.cl"/>
% endif

// `maps` has room for three TMA descriptors for each work-group.
kernel __attribute__((reqd_work_group_size(384, 1, 1)))
void attend(ATTENTION_ARGUMENTS, ${"LENGTH_ARGUMENTS, " if lengths else ""}global uchar *maps)
{
    local uchar unaligned[LOCAL_BYTES] __attribute__((aligned(16)));
    local uchar *memory = unaligned + (-local_address(unaligned) & 1023);
    const uint start = local_address(memory), bars = start + Q_BYTES + STAGES * (K_BYTES + V_BYTES);
    const Buffers at = {
        start, start + Q_BYTES, start + Q_BYTES + STAGES * K_BYTES,
        bars, bars + 8,
        bars + 16, bars + 16 + 8 * STAGES, bars + 16 + 16 * STAGES, bars + 16 + 24 * STAGES,
        bars + 16 + (HIDES_KEYS ? 32 : 16) * STAGES,
    };
    const uint thread = get_local_id(0), warp = uniform(thread / 32);
    maps += get_group_id(0) * 3 * 128;

    local uint *draft =
        (local uint *)(memory + Q_BYTES + STAGES * (K_BYTES + V_BYTES) + 256) + 32 * warp;
% if hides_keys:
    // After the drafts, each screening warp has a report for each stage.
    local Keys *reports = (local Keys *)(memory + (bars - start) + 256 + 3 * 128);
% endif
    if (warp == 0)
        write_map(maps, draft, tensor_of(q, q_strides, sizes.key_width, sizes.queries, sizes.heads,
                                         sizes.batch, 128), false);
    if (warp == 1)
        write_map(maps + 128, draft, tensor_of(k, k_strides, sizes.key_width, sizes.keys,
                                               sizes.key_heads, sizes.batch, TILE_KEYS), false);
    if (warp == 2)
        write_map(maps + 256, draft, tensor_of(v, v_strides, sizes.value_width, sizes.keys,
                                               sizes.key_heads, sizes.batch, TILE_KEYS), false);
    if (thread == 96) {
        init_barrier(at.q_full, 1);
        init_barrier(at.q_empty, 2);
        for (int i = 0; i < 8 * STAGES; i += 8) {
            init_barrier(at.k_full + i, 1);
            init_barrier(at.v_full + i, 1);
            init_barrier(at.k_empty + i, 2);
            init_barrier(at.v_empty + i, 2);
% if hides_keys:
            init_barrier(at.v_ready + i, SCREENING_WARPS);
% endif
        }
        publish_local();
    }
    barrier(CLK_LOCAL_MEM_FENCE);

% if lengths:
    const Sizes whole = sizes;
% endif
    Task task;
    Turn turn = {0, 0};
    uint q_phase = 0;
    if (warp < 4) {
        give_up_registers();
        if (thread == 0) {
            for (int i = 0; i < 3; i++) acquire_map(maps + 128 * i);
            FOR_EACH_TASK {
                const int key_head = task.head / (sizes.heads / sizes.key_heads);
                #pragma unroll 1
                for (int key = task.begin; key < task.end; key += TILE_KEYS) {
                    const int4 block = (int4)(0, key, key_head, task.batch);
                    const uint i = 8 * turn.stage;
                    fetch(at.k + turn.stage * K_BYTES, maps + 128, TILE_KEYS, KEY_ROOM, block,
                          at.k_full + i, at.k_empty + i, turn.phase);
                    if (key == task.begin)
                        fetch(at.q, maps, 128, KEY_ROOM, (int4)(0, task.top, task.head, task.batch),
                              at.q_full, at.q_empty, q_phase);
                    fetch(at.v + turn.stage * V_BYTES, maps + 256, TILE_KEYS, VALUE_ROOM, block,
                          at.v_full + i, at.v_empty + i, turn.phase);
                    turn = next_turn(turn, STAGES);
                }
                q_phase ^= 1;
            }
        }
% if hides_keys:
        if (warp > 0) FOR_EACH_TASK {
            global const mask_t *own_mask = mask + head_start(mask_strides, task.batch, task.head);
            Keys owed = {INT_MAX, -1};
            #pragma unroll 1
            for (int key = task.begin; key < task.end; key += TILE_KEYS) {
                wait_barrier(at.v_full + 8 * turn.stage, turn.phase);
                local uchar *values = memory + (at.v - start) + turn.stage * V_BYTES;
                if (BLOCK_HIDES_KEYS(key))
                    owed = screen_block((local uint4 *)values, own_mask, mask_strides, sizes,
                                        task.top, key, owed);
                sync_warp();
                if (thread % 32 == 0) {
                    reports[turn.stage * SCREENING_WARPS + warp - 1] = owed;
                    arrive(at.v_ready + 8 * turn.stage);
                }
                turn = next_turn(turn, STAGES);
            }
        }
% endif
    } else {
        take_registers();
        const uint consumer = warp / 4 - 1;
        const int left = thread % 4 * 2;
        if (consumer == 1) pass_turn(consumer);
        FOR_EACH_TASK {
            const int query = task.top + (warp - 4) * 16 + thread % 32 / 4;
            global const mask_t *own_mask = mask + head_start(mask_strides, task.batch, task.head);
            float scores[SCORES], results[RESULTS];
            uint weights[SCORES / 2];
            Softmax state = {{-INFINITY, -INFINITY}, {0, 0}, {0, 0}};
            #define SOFTEN(key)                                                              \
                PIN(scores, SCORES);                                                         \
                release(at.k_empty + 8 * turn.stage);                                        \
                if (key + TILE_KEYS >= task.end) release(at.q_empty);                        \
                soften(scores, &state, q, q_strides, k, k_strides, v, v_strides, own_mask,   \
                       mask_strides, out, records, sizes, PASS_ON(scale), query, key + left, \
                       key + TILE_KEYS > sizes.keys || BLOCK_HIDES_KEYS(key))
            #define PACK_WEIGHTS()                                     \
                _Pragma("unroll") for (int i = 0; i < SCORES / 2; i++) \
                    weights[i] = pack_pair(scores[2 * i], scores[2 * i + 1])

            wait_barrier(at.q_full, q_phase);
            const Queries own_q = queries_at(at.q + consumer * 64 * 128);
            wait_barrier(at.k_full + 8 * turn.stage, turn.phase);
            start_scores(scores, own_q, at.k + turn.stage * K_BYTES);
            WAIT_FOR_MULTIPLIES(0);
            SOFTEN(task.begin);
            PACK_WEIGHTS();
            #pragma unroll
            for (int i = 0; i < RESULTS; i++) results[i] = 0;

            #pragma unroll 1
            for (int key = task.begin + TILE_KEYS; key < task.end; key += TILE_KEYS) {
                const Turn before = turn;
                turn = next_turn(turn, STAGES);
                wait_barrier(at.k_full + 8 * turn.stage, turn.phase);
                wait_barrier(at.v_ready + 8 * before.stage, before.phase);
                await_turn(consumer);
                PIN(results, RESULTS);
                start_scores(scores, own_q, at.k + turn.stage * K_BYTES);
                start_weighing(results, weights, at.v + before.stage * V_BYTES);
                pass_turn(consumer);
                WAIT_FOR_MULTIPLIES(1);
                SOFTEN(key);
                PIN(scores, SCORES);
                WAIT_FOR_MULTIPLIES(0);
                PIN(results, RESULTS);
                release(at.v_empty + 8 * before.stage);
                shrink_results(results, state);
                PACK_WEIGHTS();
            }

            wait_barrier(at.v_ready + 8 * turn.stage, turn.phase);
% if hides_keys:
            const Keys owed = join_reports(reports + turn.stage * SCREENING_WARPS, SCREENING_WARPS);
% endif
            PIN(results, RESULTS);
            start_weighing(results, weights, at.v + turn.stage * V_BYTES);
            WAIT_FOR_MULTIPLIES(0);
            PIN(results, RESULTS);
            release(at.v_empty + 8 * turn.stage);
            turn = next_turn(turn, STAGES);
            q_phase ^= 1;
% if hides_keys:
            if (uniform(owed.first <= owed.last)) {
                const uint key_head = task.head / (sizes.heads / sizes.key_heads);
                add_back(results, owed, v + head_start(v_strides, task.batch, key_head),
                         v_strides.row, own_mask, mask_strides, sizes, query, left);
            }
% endif
            write_results(results, state, out, records, sizes, task, query, left);
        }
        // The other consumer passes one last turn, which must be taken.
        if (consumer == 0) await_turn(consumer);
    }
}

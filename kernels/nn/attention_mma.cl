// Flash attention on the tensor cores of NVIDIA GPUs from compute capability 8.0 on. A work-group
// takes a tile of queries through the keys, TILE_KEYS at a time, and each warp has WARP_QUERIES of
// the queries. cp.async brings a block's values while mma.sync makes its scores, and the next
// block's keys while the values are weighed, so local memory holds only one block of each.
<%include file="/nn/attention.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
<%include file="/nvidia/pack_pair.cl"/>
<%include file="/nn/attention_softmax.cl"/>

#define THREADS (32 * WARPS)
#define Q_BYTES (TILE_QUERIES * KEY_ROOM * 2)
#define K_BYTES (TILE_KEYS * KEY_ROOM * 2)
// A strip is the 16 queries of one instruction.
#define STRIPS (WARP_QUERIES / 16)
#define FOR_EACH_STRIP(s) _Pragma("unroll") for (int s = 0; s < STRIPS; s++)

// A piece is 8 entries. An array lies in local memory as slabs that are SLAB_PIECES wide. Each
// row's pieces are swizzled, so that neither cp.async nor ldmatrix has bank conflicts.
INLINE uint place_of(uint rows, uint row, uint piece)
{
    const uint swizzle = row / (8 / SLAB_PIECES) % SLAB_PIECES;
    const uint line = piece / SLAB_PIECES * rows + row;
    return 16 * (line * SLAB_PIECES + ((piece % SLAB_PIECES) ^ swizzle));
}

// Moves a lane's place in an array's first 16 x 16 square to another square. The swizzle repeats
// every 8 rows, so most of the move is a constant.
INLINE uint in_square(uint place, uint rows, uint down, uint across)
{
    return (place ^ (2 * across % SLAB_PIECES * 16))
         + (2 * across / SLAB_PIECES * rows + 16 * down) * SLAB_PIECES * 16;
}

// Starts copying `rows` rows. What lies past `present` rows or `width` columns becomes zero.
INLINE void copy_rows(uint to, int rows, int room, global const input_t *from, long stride,
                      int present, int width)
{
    const uint row = (uint)get_local_id(0) / SLAB_PIECES, piece = get_local_id(0) % SLAB_PIECES;
    const int together = THREADS / SLAB_PIECES;
    if (together > rows && row >= rows) return;
    from += row * stride + 8 * piece;
    present -= row;
    width -= 8 * piece;
    #pragma unroll
    for (int down = 0; down < rows; down += together, from += together * stride)
        #pragma unroll
        for (int across = 0; across < room; across += 8 * SLAB_PIECES)
            copy_async_16(to + place_of(rows, row + down % 8, piece)
                              + down / 8 * 8 * SLAB_PIECES * 16 + across * rows * 2,
                          from + across, down < present && across < width ? 16 : 0);
}

// sums += A B for a square of each, as ldmatrix gives them.
INLINE void multiply_squares(float sums[8], uint4 a, uint4 b)
{
    const uint upper[2] = {a.x, a.z}, lower[2] = {a.y, a.w};
    const uint left[2] = {b.x, b.y}, right[2] = {b.z, b.w};
    mma(sums, upper, lower, left);
    mma(sums + 4, upper, lower, right);
}

INLINE void score(float scores[STRIPS][SCORES], uint q, uint k, uint lane)
{
    const uint in_q = place_of(TILE_QUERIES, lane % 16, lane / 16);
    const uint in_k = place_of(TILE_KEYS, lane % 8 + lane / 16 * 8, lane / 8 % 2);
    #pragma unroll
    for (int i = 0; i < SCORES; i++) FOR_EACH_STRIP(s) scores[s][i] = 0;
    #pragma unroll
    for (int step = 0; step < KEY_ROOM / 16; step++) {
        uint4 queries[STRIPS];
        FOR_EACH_STRIP(s) queries[s] = load_matrices(q + in_square(in_q, TILE_QUERIES, s, step));
        #pragma unroll
        for (int j = 0; j < TILE_KEYS / 16; j++) {
            const uint4 keys = load_matrices(k + in_square(in_k, TILE_KEYS, j, step));
            FOR_EACH_STRIP(s) multiply_squares(scores[s] + 8 * j, queries[s], keys);
        }
    }
}

INLINE void weigh(float results[STRIPS][RESULTS], float weights[STRIPS][SCORES], uint v, uint lane)
{
    const uint in_v = place_of(TILE_KEYS, lane % 16, lane / 16);
    #pragma unroll
    for (int step = 0; step < TILE_KEYS / 16; step++) {
        uint4 packed[STRIPS];
        FOR_EACH_STRIP(s) {
            const float *w = weights[s] + 8 * step;
            packed[s] = (uint4)(pack_pair(w[0], w[1]), pack_pair(w[2], w[3]),
                                pack_pair(w[4], w[5]), pack_pair(w[6], w[7]));
        }
        #pragma unroll
        for (int j = 0; j < VALUE_ROOM / 16; j++) {
            const uint4 values = load_matrices_transposed(v + in_square(in_v, TILE_KEYS, step, j));
            FOR_EACH_STRIP(s) multiply_squares(results[s] + 8 * j, packed[s], values);
        }
    }
}

% if hides_keys:
<%include file="/nn/attention_screen.cl"/>

// Screens the block that starts at `key`. `owed` grows to take in the keys to be added back.
INLINE Keys screen_block(local uint4 *values, global const mask_t *mask, Strides strides,
                         Sizes sizes, int top, int key, Keys owed)
{
    #pragma unroll 1
    for (uint row = (uint)get_local_id(0) / SLAB_PIECES; row < TILE_KEYS;
         row += THREADS / SLAB_PIECES) {
        // A work-item screens the pieces that it copied itself, and so needs no barrier first.
        local uint4 *first = values + place_of(TILE_KEYS, row, get_local_id(0) % SLAB_PIECES) / 16;
        uint found = 0;
        #pragma unroll
        for (int across = 0; across < VALUE_ROOM / 8; across += SLAB_PIECES)
            found |= screen_piece(first + across * TILE_KEYS);
        if (found && is_seen_by_tile(mask, strides, sizes, top, key + row)) {
            owed.first = min(owed.first, key + (int)row);
            owed.last = max(owed.last, key + (int)row);
        }
    }
    return owed;
}

// Joins the work-items' ranges. `reports` may be local memory that was in use until now.
INLINE Keys of_all(Keys owed, local Keys *reports)
{
    const Keys of_warp = {warp_min(owed.first), warp_max(owed.last)};
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) % 32 == 0) reports[get_local_id(0) / 32] = of_warp;
    barrier(CLK_LOCAL_MEM_FENCE);
    return join_reports(reports, WARPS);
}
% endif

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void attend(ATTENTION_ARGUMENTS${", LENGTH_ARGUMENTS" if lengths else ""})
{
    local uint4 memory[LOCAL_BYTES / 16];
    const uint q_at = local_address(memory), k_at = q_at + Q_BYTES, v_at = k_at + K_BYTES;
    const uint lane = get_local_id(0) % 32, first_row = (uint)get_local_id(0) / 32 * WARP_QUERIES;
    const uint tiles = (sizes.queries + TILE_QUERIES - 1) / TILE_QUERIES, group = get_group_id(0);
    const uint all_heads = group / tiles / sizes.slices;
    Task task = {all_heads / sizes.heads, all_heads % sizes.heads, group / tiles % sizes.slices};
% if lengths:
    sizes = with_keys(sizes, LENGTH_OF(task.batch), TILE_KEYS);
% endif
    // Under a causal mask the last tiles are the longest, so they go first.
    task.top = (tiles - 1 - group % tiles) * TILE_QUERIES;
    task.begin = task.slice * sizes.slice_keys;
    task.end = min((long)min(task.begin + sizes.slice_keys, sizes.keys),
                   (long)task.top + TILE_QUERIES + sizes.reach);
    const uint key_head = task.head / (sizes.heads / sizes.key_heads);
    q += head_start(q_strides, task.batch, task.head);
    k += head_start(k_strides, task.batch, key_head);
    v += head_start(v_strides, task.batch, key_head);
    mask += head_start(mask_strides, task.batch, task.head);
    const int query = task.top + first_row + lane / 4, left = lane % 4 * 2;
    #define COPY_BLOCK(array, room, width, key)                                       \
        copy_rows(array##_at, TILE_KEYS, room, array + (key) * array##_strides.row,   \
                  array##_strides.row, sizes.keys - (key), width)

    float scores[STRIPS][SCORES], results[STRIPS][RESULTS];
    Softmax states[STRIPS];
    FOR_EACH_STRIP(s) {
        const Softmax empty = {{-INFINITY, -INFINITY}, {0, 0}, {0, 0}};
        states[s] = empty;
        #pragma unroll
        for (int i = 0; i < RESULTS; i++) results[s][i] = 0;
    }
% if hides_keys:
    Keys owed = {INT_MAX, -1};
% endif
    if (task.begin < task.end) {
        copy_rows(q_at, TILE_QUERIES, KEY_ROOM, q + task.top * q_strides.row, q_strides.row,
                  sizes.queries - task.top, sizes.key_width);
        COPY_BLOCK(k, KEY_ROOM, sizes.key_width, task.begin);
        commit_copies();
    }
    #pragma unroll 1
    for (int key = task.begin; key < task.end; key += TILE_KEYS) {
        const bool hides = ${int(mask is not None)} || key + TILE_KEYS - 1 - task.top > sizes.reach;
        WAIT_FOR_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        COPY_BLOCK(v, VALUE_ROOM, sizes.value_width, key);
        commit_copies();
        score(scores, q_at + first_row * SLAB_PIECES * 16, k_at, lane);

        WAIT_FOR_COPIES(0);
% if hides_keys:
        if (hides)
            owed = screen_block(memory + (Q_BYTES + K_BYTES) / 16, mask, mask_strides, sizes,
                                task.top, key, owed);
% endif
        barrier(CLK_LOCAL_MEM_FENCE);
        if (key + TILE_KEYS < task.end) COPY_BLOCK(k, KEY_ROOM, sizes.key_width, key + TILE_KEYS);
        commit_copies();
        FOR_EACH_STRIP(s) {
            soften(scores[s], states + s, q, q_strides, k, k_strides, v, v_strides, mask,
                   mask_strides, out, records, sizes, PASS_ON(scale), query + 16 * s, key + left,
                   hides || key + TILE_KEYS > sizes.keys);
            #pragma unroll
            for (int i = 0; i < RESULTS; i++) results[s][i] *= states[s].shrink[i / 2 % 2];
        }
        weigh(results, scores, v_at, lane);
    }

% if hides_keys:
    owed = of_all(owed, (local Keys *)memory);
    FOR_EACH_STRIP(s)
        add_back(results[s], owed, v, v_strides.row, mask, mask_strides, sizes, query + 16 * s,
                 left);
% endif
    FOR_EACH_STRIP(s)
        write_results(results[s], states[s], out, records, sizes, task, query + 16 * s, left);
}

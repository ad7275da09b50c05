// Flash attention on the tensor cores of NVIDIA GPUs from compute capability 8.0 on. A work-group
// takes a tile of queries through the keys, TILE_KEYS at a time, and each warp has WARP_QUERIES of
// the queries. cp.async brings a block's values while mma.sync makes its scores, and the next
// block's keys while the values are weighed, so local memory holds only one block of each.
//
// Float32 is multiplied on the float64 tensor cores, as in `gemm/mma.cl`.
<%include file="/nn/attention.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
% if element.is_narrow:
<%include file="/nvidia/pack_pair.cl"/>
% endif
<%include file="/nn/attention_softmax.cl"/>

#define THREADS (32 * WARPS)
#define PIECE ${16 // element.size}
#define Q_BYTES (TILE_QUERIES * KEY_ROOM / PIECE * 16)
#define K_BYTES (TILE_KEYS * KEY_ROOM / PIECE * 16)
// A strip is the 16 queries of one instruction.
#define STRIPS (WARP_QUERIES / 16)
#define FOR_EACH_STRIP(s) _Pragma("unroll") for (int s = 0; s < STRIPS; s++)

// A piece is 16 bytes. An array lies in local memory as slabs that are SLAB_PIECES wide. Each
// row's pieces are swizzled, so that neither cp.async nor ldmatrix has bank conflicts.
INLINE uint place_of(uint rows, uint row, uint piece)
{
    const uint swizzle = row / (8 / SLAB_PIECES) % SLAB_PIECES;
    const uint line = piece / SLAB_PIECES * rows + row;
    return 16 * (line * SLAB_PIECES + ((piece % SLAB_PIECES) ^ swizzle));
}

// A square is 16 rows of two pieces. This moves a lane's place in an array's first square to
// another. The swizzle repeats every 8 rows, so most of the move is a constant.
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
    from += row * stride + PIECE * piece;
    present -= row;
    width -= PIECE * piece;
    #pragma unroll
    for (int down = 0; down < rows; down += together, from += together * stride)
        #pragma unroll
        for (int across = 0; across < room; across += PIECE * SLAB_PIECES)
            copy_async_16(to + place_of(rows, row + down % 8, piece)
                              + down / 8 * 8 * SLAB_PIECES * 16 + across / PIECE * rows * 16,
                          from + across, down < present && across < width ? 16 : 0);
}

INLINE factor_t factor_of(uint bits)
{
    return ${"bits" if element.is_narrow else "as_float(bits)"};
}

// sums += A B for a square of each, as ldmatrix gives them.
INLINE void multiply_squares(sum_t sums[8], uint4 a, uint4 b)
{
    const factor_t upper[2] = {factor_of(a.x), factor_of(a.z)},
                   lower[2] = {factor_of(a.y), factor_of(a.w)},
                   left[2] = {factor_of(b.x), factor_of(b.y)},
                   right[2] = {factor_of(b.z), factor_of(b.w)};
    mma(sums, upper, lower, left);
    mma(sums + 4, upper, lower, right);
}

INLINE void score(float scores[STRIPS][SCORES], uint q, uint k, uint lane)
{
    const uint in_q = place_of(TILE_QUERIES, lane % 16, lane / 16);
    const uint in_k = place_of(TILE_KEYS, lane % 8 + lane / 16 * 8, lane / 8 % 2);
    sum_t sums[STRIPS][SCORES] = {0};
    #pragma unroll
    for (int step = 0; step < KEY_ROOM / (2 * PIECE); step++) {
        uint4 queries[STRIPS];
        FOR_EACH_STRIP(s) queries[s] = load_matrices(q + in_square(in_q, TILE_QUERIES, s, step));
        #pragma unroll
        for (int j = 0; j < TILE_KEYS / 16; j++) {
            const uint4 keys = load_matrices(k + in_square(in_k, TILE_KEYS, j, step));
            FOR_EACH_STRIP(s) multiply_squares(sums[s] + 8 * j, queries[s], keys);
        }
    }
    #pragma unroll
    for (int i = 0; i < SCORES; i++) FOR_EACH_STRIP(s) scores[s][i] = sums[s][i];
}

% if element.is_narrow:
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
% else:
// A lane has the weights of keys 2 t and 2 t + 1 of every 8, so those are its terms of a step.
// Four blocks of columns at a time keep the tensor cores busy with few registers for sums.
INLINE void weigh(float results[STRIPS][RESULTS], float weights[STRIPS][SCORES], uint v, uint lane)
{
    factor_t factors[STRIPS][SCORES];
    #pragma unroll
    for (int i = 0; i < SCORES; i++) FOR_EACH_STRIP(s) factors[s][i] = weights[s][i];
    #pragma unroll
    for (int slab = 0; slab < VALUE_ROOM / 32; slab++) {
        sum_t sums[STRIPS][16] = {0};
        #pragma unroll
        for (int step = 0; step < TILE_KEYS / 8; step++)
            #pragma unroll
            for (int j = 0; j < 4; j++) {
                factor_t values[2];
                #pragma unroll
                for (int t = 0; t < 2; t++)
                    values[t] = load_float(
                        v + place_of(TILE_KEYS, lane % 4 * 2 + t, 2 * j + lane / 16)
                        + lane / 4 % 4 * 4 + (slab * TILE_KEYS + 8 * step) * 128);
                FOR_EACH_STRIP(s)
                    mma(sums[s] + 4 * j, factors[s] + 4 * step, factors[s] + 4 * step + 2, values);
            }
        #pragma unroll
        for (int i = 0; i < 16; i++)
            FOR_EACH_STRIP(s) results[s][16 * slab + i] += (float)sums[s][i];
    }
}
% endif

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
        for (int across = 0; across < VALUE_ROOM / PIECE; across += SLAB_PIECES)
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
            shrink_results(results[s], states[s]);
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

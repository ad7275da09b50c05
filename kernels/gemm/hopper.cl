// GEMM on Hopper's tensor cores, as a persistent, warp-specialised kernel: a work-group takes one
// tile after another. One work-item, the producer, fills a ring of STAGES stages by TMA; each of
// the CONSUMERS warpgroups multiplies BLOCKS blocks of 64 rows by wgmma, straight from local
// memory. There is no TMA multicast, because OpenCL launches no clusters. Only a larger tile saves
// fetches.
//
// With COMPENSATED each operand comes as two matrices, a rounded one and what rounding left out.
//
// wgmma transposes only 16-bit entries. A TF32 A whose memory runs across the terms goes
// through registers. To have that for B, the host asks for C' = B' A', with `stores_transposed`.
// So does a quantised A, which is decoded there. Its rows in a stage are `a_pitch` bytes apart.
//
// Tensor cores keep too few bits of a sum of float8 products, so each stage's sums are promoted:
// added to float32 sums outside them. Those of int8 are exact in int32.
<%include file="/gemm/product.cl"/>
<%include file="/nvidia/hopper.cl"/>
<%include file="/gemm/write_patch.cl"/>
<%namespace file="/nvidia/wgmma.cl" import="wgmma"/>
<%namespace file="/gemm/join_slices.cl" import="define_join"/>
% if joins:
<%include file="/gemm/join_slices.cl"/>
${define_join(blocks * tile_n // 2, "float", 4)}
% endif
<%
    decodes = "a_pitch" in context.keys()
    a_in_registers = decodes or (arithmetic == "tf32" and not a_along_depth)
    promotes, reduces = arithmetic == "float8", "reduces" in context.keys()
    # Registers hold a stage's sums for only so many columns at once, beside the promoted ones.
    part_n = tile_n // 2 if promotes and tile_n > 128 else tile_n
    row_scales, column_scales = context.get("scales", (None, None))
%>
${wgmma("multiply_async", part_n, not a_along_depth, not b_along_depth, a_in_registers)}
typedef ${"int" if arithmetic == "int8" else "float"} sum_t;
% if decodes:
<%include file="/quantized/hopper_stage.cl"/>
% else:
#define A_PITCH 128
% endif

#define TILE_M (64 * CONSUMERS * BLOCKS)
#define TILE_K ${128 // dict(inputs)['b'].size}
#define DECODES ${int(decodes)}
#define PLANES (1 + COMPENSATED)
// This is the size of 64 rows of a stage.
#define BLOCK_BYTES 8192
#define A_BYTES (TILE_M * A_PITCH)
#define B_BYTES (TILE_N * 128)
#define STAGE_BYTES (PLANES * (A_BYTES + B_BYTES))
#define SUMS_EACH (TILE_N / 2)

typedef struct {
    uint stages, full, empty;
    local const uchar *memory;
} Ring;

// An entry of C is this many of B's, if TMA stores it.
#define C_UNITS (int)(sizeof(output_t) / sizeof(b_t))

<%include file="/gemm/tma_operands.cl"/>

INLINE void release(Ring ring, uint stage)
{
    if (get_local_id(0) % 128 == 0) arrive(ring.empty + 8 * stage);
}

% if a_in_registers and not decodes:
// A lane takes rows 2 (lane / 4) and the next of its warp's 16, as one load for each term.
INLINE void multiply_stage(float *sums, uint a, uint b, bool keep)
{
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32 % 4;
    // Odd lanes load their later term first, which spreads the loads over the shared memory banks.
    const bool is_odd = lane % 2;
    const uint term = lane % 4 + 4 * is_odd, across = warp % 2 * 64 + lane / 4 * 8;
    const uint first = a + warp / 2 * TILE_K * 128 + term * 128 + (across ^ term * 16);
    uint held[4][4];
    #pragma unroll
    for (int step = 0; step < 4; step++) {
        const uint2 x = load_pair(first + step * 1024),
                    y = load_pair((first ^ 4 * (128 + 16)) + step * 1024);
        held[step][0] = is_odd ? y.x : x.x;
        held[step][1] = is_odd ? y.y : x.y;
        held[step][2] = is_odd ? x.x : y.x;
        held[step][3] = is_odd ? x.y : y.y;
    }
    #pragma unroll
    for (int i = 0; i < 16; i++) asm volatile("" : "+r"(held[i / 4][i % 4]));
    begin_multiplies();
    #pragma unroll
    for (int step = 0; step < 4; step++)
        multiply_async(sums, held[step], describe_operand(b, BLOCK_BYTES) + step * 2,
                       keep || step > 0);
}
% elif not decodes:
INLINE void multiply_stage(sum_t *sums, uint a, uint b, bool keep)
{
    #pragma unroll
    for (int step = 0; step < 4; step++)
        multiply_async(sums, describe_operand(a, BLOCK_BYTES) + step * (A_ALONG_DEPTH ? 2 : 128),
                       describe_operand(b, BLOCK_BYTES) + step * (B_ALONG_DEPTH ? 2 : 128),
                       keep || step > 0);
}
% endif

// `depth` is not empty: only a tile beyond the triangle of C has no terms.
INLINE Turn consume(Ring ring, Turn turn, uint consumer, Range depth, sum_t *sums)
{
% if compensated or promotes:
    #pragma unroll
    for (int i = 0; i < SUMS_EACH; i++) sums[i] = 0;
% endif
    int previous = -1, k = depth.begin;
    #pragma unroll 1
    do {
        const uint stage = ring.stages + turn.stage * STAGE_BYTES;
        const uint a = stage + consumer * 64 * A_PITCH, b = stage + PLANES * A_BYTES;
        wait_barrier(ring.full + 8 * turn.stage, turn.phase);
% if compensated:
        // Tensor cores round towards zero, so the long sum is kept outside them.
        float terms[SUMS_EACH];
        begin_multiplies();
        multiply_stage(terms, a + A_BYTES, b, false);
        multiply_stage(terms, a, b + B_BYTES, true);
        multiply_stage(terms, a, b, true);
        commit_multiplies();
        WAIT_FOR_MULTIPLIES(0);
        PIN(terms, SUMS_EACH);
        release(ring, turn.stage);
        #pragma unroll
        for (int i = 0; i < SUMS_EACH; i++) sums[i] += terms[i];
% elif promotes:
        // While one consumer adds, the tensor cores work for the other.
        #pragma unroll
        for (int left = 0; left < TILE_N; left += ${part_n}) {
            float terms[${part_n // 2}];
            begin_multiplies();
            multiply_stage(terms, a, b + left * 128, false);
            commit_multiplies();
            WAIT_FOR_MULTIPLIES(0);
            PIN(terms, ${part_n // 2});
            if (left + ${part_n} == TILE_N) release(ring, turn.stage);
            #pragma unroll
            for (int i = 0; i < ${part_n // 2}; i++) sums[left / 2 + i] += terms[i];
            PIN(sums + left / 2, ${part_n // 2});
        }
% elif decodes:
        // One block is decoded while the tensor cores work on the block before.
        #pragma unroll
        for (int block = 0; block < 2; block++) {
            WAIT_FOR_MULTIPLIES(1);
            if (block == 1 && previous >= 0) release(ring, previous);
            uint held[2][4];
            decode_block(ring.memory + (a - ring.stages), block, held);
            #pragma unroll
            for (int i = 0; i < 8; i++) asm volatile("" : "+r"(held[i / 4][i % 4]));
            begin_multiplies();
            #pragma unroll
            for (int step = 2 * block; step < 2 * block + 2; step++)
                multiply_async(sums, held[step % 2], describe_operand(b, BLOCK_BYTES) + step * 2,
                               previous >= 0 || step > 0);
            commit_multiplies();
        }
        previous = turn.stage;
% elif a_in_registers:
        // The registers are not free until the end. Meanwhile the other consumer loads its own.
        multiply_stage(sums, a, b, k > depth.begin);
        commit_multiplies();
        WAIT_FOR_MULTIPLIES(0);
        release(ring, turn.stage);
% else:
        begin_multiplies();
        #pragma unroll
        for (int block = 0; block < BLOCKS; block++)
            multiply_stage(sums + block * SUMS_EACH, a + block * CONSUMERS * BLOCK_BYTES, b,
                           previous >= 0);
        commit_multiplies();
        WAIT_FOR_MULTIPLIES(1);
        if (previous >= 0) release(ring, previous);
        previous = turn.stage;
% endif
        turn = next_turn(turn, STAGES);
    } while ((k += TILE_K) < depth.end);
    WAIT_FOR_MULTIPLIES(0);
    PIN(sums, BLOCKS * SUMS_EACH);
    if (previous >= 0) release(ring, previous);
    return turn;
}

// A lane's sum 4 j + e is in row lane / 4 + 8 (e / 2) and column 8 j + 2 (lane % 4) + e % 2.
% if reduces:

// A warp's 16 rows of residues go through local memory, BOX_COLUMNS at a time, to become vectors.
INLINE void write_residues(Output c, local uchar *outbox, int top, int left, int sums[SUMS_EACH])
{
    const uint lane = get_local_id(0) % 32, pitch = BOX_COLUMNS + 16, across = BOX_COLUMNS / 16;
    #pragma unroll
    for (int box = 0; box < TILE_N; box += BOX_COLUMNS) {
        #pragma unroll
        for (int i = 0; i < BOX_COLUMNS / 2; i += 2)
            *(local ushort *)(outbox + (lane / 4 + i % 4 * 4) * pitch + i / 4 * 8 + lane % 4 * 2) =
                REDUCED(c, uint, sums[box / 2 + i]) + 256 * REDUCED(c, uint, sums[box / 2 + i + 1]);
        sync_warp();
        #pragma unroll
        for (uint i = 0; i < across / 2; i++) {
            const int row = (lane + 32 * i) / across, column = lane % across * 16;
            if (top + row < (int)c.rows && left + box + column < (int)c.columns)
                *(global uint4 *)address_in(c, top + row, left + box + column, 1) =
                    *(local const uint4 *)(outbox + row * pitch + column);
        }
        sync_warp();
    }
}
% elif stores_boxes:

// TMA stores a warp's 16 rows, BOX_COLUMNS at a time, while the warp goes on.
INLINE void write_sums(Output c, global const void *map, local uchar *outbox, int top, int left,
                       int member, float sums[SUMS_EACH])
{
    const uint lane = get_local_id(0) % 32, line = lane % 16;
    const uint swizzle = BOX_COLUMNS == 64 ? line % 8 : line / 2 % 4;
    <% bias, activation, _ = context.get("epilogue", (None, None, False)) %>
    % if bias == "rows":
    // One load for each 32 columns, all in flight at once; shuffles then deal the entries out.
    float biases[TILE_N / 32];
    #pragma unroll
    for (int i = 0; i < TILE_N / 32; i++)
        biases[i] = bias_at(c, min(left + 32 * i + (int)lane, (int)c.columns - 1));
    % elif bias:
    const float biases[2] = {bias_at(c, min(top + (int)lane / 4, (int)c.rows - 1)),
                             bias_at(c, min(top + (int)lane / 4 + 8, (int)c.rows - 1))};
    % endif
    % if column_scales == "each":
    #pragma unroll
    for (int column = 0; column < TILE_N; column += 32) {
        const float scales = column_scale_at(c, min(left + column + (int)lane, (int)c.columns - 1));
        #pragma unroll
        for (int i = 0; i < 8; i++) {
            const float scale = from_lane(scales, i / 2 * 8 + lane % 4 * 2 + i % 2);
            sums[column / 2 + i / 2 * 4 + i % 2] *= scale;
            sums[column / 2 + i / 2 * 4 + i % 2 + 2] *= scale;
        }
    }
    % endif
    float alphas[2] = {c.alpha, c.alpha};
    % if row_scales == "each":
    #pragma unroll
    for (int i = 0; i < 2; i++)
        alphas[i] *= row_scale_at(c, min(top + (int)lane / 4 + 8 * i, (int)c.rows - 1));
    % endif
    #define BOXES (OUTBOX_BYTES / (32 * BOX_COLUMNS))
    #pragma unroll
    for (int box = 0; box < TILE_N / BOX_COLUMNS; box++) {
        const uint from = local_address(outbox) + box % BOXES * 32 * BOX_COLUMNS;
        if (box == 0) WAIT_FOR_STORES(0);
        if (box >= BOXES) WAIT_FOR_STORES(BOXES - 1);
        sync_warp();
        #pragma unroll
        for (int j = 0; j < BOX_COLUMNS / 8; j += 2) {
            uint pairs[4];
            float dealt[2];
            #pragma unroll
            for (int i = 0; i < 4; i++) {
                const int column = box * BOX_COLUMNS + (j + i / 2) * 8;
                float pair[2];
                #pragma unroll
                for (int e = 0; e < 2; e++) {
                    pair[e] = drops_sums(c) ? 0 : alphas[i % 2] * sums[column / 2 + i % 2 * 2 + e];
    % if bias == "rows":
                    if (i % 2 == 0)
                        dealt[e] = from_lane(biases[column / 32], column % 32 + lane % 4 * 2 + e);
                    pair[e] += dealt[e];
    % elif bias:
                    pair[e] += biases[i % 2];
    % endif
    % if activation:
                    pair[e] = activate(pair[e]);
    % endif
                }
                pairs[i] = pack_pair(pair[0], pair[1]);
            }
            store_matrices(from + line * 2 * BOX_COLUMNS + ((j + lane / 16) ^ swizzle) * 16,
                           pairs[0], pairs[1], pairs[2], pairs[3]);
        }
        publish_local();
        sync_warp();
        if (lane == 0)
            store_box(from, map, (int4)((left + box * BOX_COLUMNS) * C_UNITS, top, member, 0));
    }
}
% elif stores_transposed:

INLINE void write_sums(Output c, global const void *map, local uchar *outbox, int top, int left,
                       int member, float sums[SUMS_EACH])
{
    const uint lane = get_local_id(0) % 32;
    local float *patch = (local float *)outbox;
    // An epilogue of 16-bit vectors would take seconds to build if it were unrolled.
    #pragma unroll ${1 if decodes else ""}
    for (int column = 0; column < TILE_N; column += 16) {
    % if decodes:
        // Registers have no index, so the patch's sums are picked out of all.
        #pragma unroll
        for (int first = 0; first < SUMS_EACH; first += 8) {
            if (2 * first != column) continue;
            #pragma unroll
            for (int i = 0; i < 8; i++)
                store_float(local_address(patch + (i / 4 * 8 + lane % 4 * 2 + i % 2) * PATCH_PITCH
                                          + i / 2 % 2 * 8 + lane / 4), sums[first + i]);
        }
    % else:
        #pragma unroll
        for (int i = 0; i < 4; i++)
            *(local float2 *)
                (patch + (i / 2 * 8 + lane % 4 * 2 + i % 2) * PATCH_PITCH + lane / 4 * 2) =
                (float2)(sums[column / 2 + i / 2 * 4 + i % 2],
                         sums[column / 2 + i / 2 * 4 + i % 2 + 2]);
    % endif
        write_patch(transposed_output(c), patch, left + column, 1, 8, top);
    }
}
% else:

INLINE void write_sums(Output c, global const void *map, local uchar *outbox, int top, int left,
                       int member, float sums[SUMS_EACH])
{
    const uint lane = get_local_id(0) % 32;
    local float *patch = (local float *)outbox;
    #pragma unroll
    for (int column = 0; column < TILE_N; column += PATCH_COLUMNS) {
        #pragma unroll
        for (int i = 0; i < PATCH_COLUMNS / 2; i += 2)
            *(local float2 *)
                (patch + (lane / 4 + i % 4 * 4) * PATCH_PITCH + i / 4 * 8 + lane % 4 * 2) =
                (float2)(sums[column / 2 + i], sums[column / 2 + i + 1]);
        write_patch(c, patch, top, ${"2, 1" if a_in_registers else "1, 8"}, left + column);
    }
}
% endif

// `maps` has room for the TMA descriptors of each work-group. Making them here saves a launch.
kernel __attribute__((reqd_work_group_size(128 * (CONSUMERS + 1), 1, 1)))
void multiply(PRODUCT_ARGUMENTS ${"JOIN_ARGUMENTS" if joins else ""}, long tiles, long batch,
              global uchar *maps)
{
    local uchar unaligned[LOCAL_BYTES] __attribute__((aligned(16)));
    local uchar *memory = unaligned + (-local_address(unaligned) & 1023);
    local uchar *outboxes = memory + STAGES * STAGE_BYTES;
    const uint barriers = local_address(outboxes + 4 * CONSUMERS * OUTBOX_BYTES);
    const Ring ring = {local_address(memory), barriers, barriers + 8 * STAGES, memory};
    const uint thread = get_local_id(0), warp = uniform(thread / 32);
    maps += get_group_id(0) * MAPS * MAP_BYTES;

    if (warp >= (DECODES ? B_MAP : A_MAP) && warp < (STORES_BOXES ? MAPS : C_MAP)) {
        global uchar *map = maps + warp * MAP_BYTES;
        local uint *draft = (local uint *)outboxes + 32 * warp;
        if (warp < B_MAP)
            write_map(map, draft, operand_tensor(a_buffer, a_layout, PLANES * batch, A_ALONG_DEPTH,
                                                 TILE_M, warp == A_EDGE_MAP), false);
        else if (warp < C_MAP)
            write_map(map, draft, operand_tensor(b_buffer, b_layout, PLANES * batch, B_ALONG_DEPTH,
                                                 TILE_N, warp == B_EDGE_MAP), false);
        else
            write_map(map, draft,
                      tensor_of(c_buffer, c_layout, batch, true, BOX_COLUMNS, 16, C_UNITS),
                      BOX_COLUMNS == 32);
        if (thread % 32 == 0) acquire_map(map);
    }
    if (thread == 32 * MAPS) {
        for (int stage = 0; stage < STAGES; stage++) {
            init_barrier(ring.full + 8 * stage, DECODES ? 1 + 128 : 1);
            init_barrier(ring.empty + 8 * stage, CONSUMERS);
        }
        publish_local();
    }
% if reduces:
    uint wanted = 0;
    for (int member = 0; member < (int)batch; member++)
        wanted += gates[gating.offset + member * gating.stride] != 0;
    tiles = uniform((uint)tiles / (uint)batch * wanted);
% endif
    barrier(CLK_LOCAL_MEM_FENCE);

    #define FOR_EACH_TILE \
        for (uint index = get_group_id(0); index < tiles; index += get_num_groups(0))
% if joins:
    #define LOCATE()                                                                         \
        const Share share =                                                                  \
            share_at(index, join, a_layout, b_layout, c_layout.flags, TILE_M, TILE_N, BAND); \
        const Tile tile = share.tile;                                                        \
        const Product product = PRODUCT(tile.product);                                       \
        const Range depth = depth_of_share(share, join, product.depth)
% else:
    #define LOCATE()                                                                        \
        const Tile tile = tile_at(index, a_layout, b_layout, TILE_M, TILE_N, BAND);         \
        const Product product = PRODUCT(tile.product);                                      \
        const Range depth =                                                                 \
            depth_for_block(product, product.depth, tile.row, TILE_M, tile.column, TILE_N); \
        if (depth.end <= depth.begin) continue
% endif

    // The roles must branch on a warp-uniform value, or the compiler serialises wgmma.
    Turn turn = {0, 0};
    <%
        has_more_to_hold = a_in_registers or joins or arithmetic == "int8"
        roomy_columns = 128 if consumers == 3 else 192 if has_more_to_hold else 256
        is_crowded = blocks * tile_n > roomy_columns or part_n < tile_n
    %>
    #define NEEDS_REGISTERS ${int(is_crowded and consumers > 1)}
    if (warp < 4) {
        if (NEEDS_REGISTERS) give_up_registers();
        global const uchar *a_map = maps + A_MAP * MAP_BYTES, *b_map = maps + B_MAP * MAP_BYTES;
        if (thread == 0 || DECODES) FOR_EACH_TILE {
            LOCATE();
            const uint member = tile.product / (uint)slices * PLANES;
            const int rows = rows_to_fetch(A_ALONG_DEPTH, TILE_M, a_layout.rows - tile.row);
            const int columns = rows_to_fetch(B_ALONG_DEPTH, TILE_N, b_layout.rows - tile.column);
            #pragma unroll 1
            for (int k = depth.begin; k < depth.end; k += TILE_K) {
                const uint stage = ring.stages + turn.stage * STAGE_BYTES,
                           full = ring.full + 8 * turn.stage;
                wait_barrier(ring.empty + 8 * turn.stage, turn.phase ^ 1);
% if decodes:
                if (thread == 0) {
                    expect_bytes(full, columns * 128);
                    fetch(stage + A_BYTES, b_map, true, tile.column, TILE_N, columns, k, 0, full);
                }
                fetch_weights(stage, A_PITCH, TILE_M,
                              (global const uchar *)product.a.entries
                                  + tile.row * a_layout.row_stride,
                              a_layout, a_layout.rows - tile.row, k, min(depth.end - k, TILE_K));
                arrive_after_copies(full);
% else:
                expect_bytes(full, PLANES * (rows + columns) * 128);
                #pragma unroll
                for (int plane = 0; plane < PLANES; plane++) {
                    fetch(stage + plane * A_BYTES, a_map, A_ALONG_DEPTH, tile.row, TILE_M, rows, k,
                          a_layout.batch_stride ? member + plane : 0, full);
                    fetch(stage + PLANES * A_BYTES + plane * B_BYTES, b_map, B_ALONG_DEPTH,
                          tile.column, TILE_N, columns, k,
                          b_layout.batch_stride ? member + plane : 0, full);
                }
% endif
                turn = next_turn(turn, STAGES);
            }
        }
        if (DECODES) asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
        if (NEEDS_REGISTERS) take_registers();
        FOR_EACH_TILE {
            LOCATE();
% if reduces:
            int exact[SUMS_EACH];
            turn = consume(ring, turn, warp / 4 - 1, depth, exact);
            write_residues(product.c, outboxes + (warp - 4) * OUTBOX_BYTES,
                           tile.row + (warp - 4) * 16, tile.column, exact);
% else:
            float sums[BLOCKS * SUMS_EACH];
    % if arithmetic == "int8":
            int exact[SUMS_EACH];
            turn = consume(ring, turn, warp / 4 - 1, depth, exact);
            #pragma unroll
            for (int i = 0; i < SUMS_EACH; i++) sums[i] = exact[i];
    % else:
            turn = consume(ring, turn, warp / 4 - 1, depth, sums);
    % endif
    % if joins:
            if (!join_slices(sums, share, warp - 4, 4 * CONSUMERS, join, arrivals, partial))
                continue;
    % endif
            #pragma unroll
            for (int block = 0; block < BLOCKS; block++)
                write_sums(product.c, maps + C_MAP * MAP_BYTES,
                           outboxes + (warp - 4) * OUTBOX_BYTES,
                           tile.row + block * 64 * CONSUMERS + (warp - 4) * 16, tile.column,
                           tile.product, sums + block * SUMS_EACH);
% endif
        }
        if (STORES_BOXES) WAIT_FOR_STORES(0);
    }
}

// GEMM on the tensor cores of NVIDIA GPUs from compute capability 8.0 on. A work-group computes a
// TILE_M x TILE_N tile of C, and each warp WARP_M x WARP_N of that. With cp.async it keeps STAGES
// stages of TILE_K terms in flight to local memory, in the order that each operand has in memory.
//
// A sum may take its terms, and a tile its rows, in any order. So a lane takes whichever ones it
// can load as one vector, and the store at the end puts the rows back in their places. The last
// stage, the only one that can be short, goes first. The copies in the main loop then need no
// branch, and are spread among its multiplications, which would otherwise pause for them.
<%include file="/gemm/product.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
<%include file="/nvidia/shifted_copy.cl"/>
<%include file="/gemm/write_patch.cl"/>
<%namespace file="/gemm/join_slices.cl" import="define_join"/>
% if joins:
<%include file="/gemm/join_slices.cl"/>
${define_join(warp_m * warp_n // 32 * element.parts, "real", element.wide.real.size)}
% endif
<%
    # A 16-bit operand beside one of float32 fills half of its place in a stage.
    entry_bytes, is_complex = max(each.size for _, each in inputs), element.is_complex
    # Entries of one or two bytes are packed in registers, and ldmatrix loads them.
    is_packed = entry_bytes <= 2
    # A step is the terms of one instruction. A lane has `own_terms` of them, in runs of `run`.
    own_terms = 8 // entry_bytes if is_packed else mma_registers
    run = min(16 // entry_bytes, own_terms)
    threads = 32 * (tile_m // warp_m) * (tile_n // warp_n)
    operands = ("a", tile_m, warp_m, a_access), ("b", tile_n, warp_n, b_access)
%>
#define THREADS ${threads}
#define OWN_TERMS ${own_terms}
#define STEPS (TILE_K / (4 * OWN_TERMS))
#define RUN ${run}
#define STAGE_BYTES ((TILE_M + TILE_N) * TILE_K * ${entry_bytes})

typedef ${"uint" if is_packed else "number"} held_t;

% for name, tile, warp, (along_depth, chunk, is_windows, is_shifted) in operands:
<%
    stored = dict(inputs)[name]
    per_vector = 16 // stored.size
    fast, slow = (tile_k, tile) if along_depth else (tile, tile_k)
    line_vectors = fast // per_vector
    # One pass over the shared memory banks reads `together` lines, and `apart` vectors of each.
    if is_packed or along_depth:
        apart = 1 if is_packed else max(1, run * stored.size // 4)
        together = max(1, 8 // line_vectors)
    else:
        apart, together = 2, run
    swizzle = f"line / {together} * {apart} % {min(8, line_vectors)}"
    period = together * max(1, min(8, line_vectors) // apart)
    across = min(fast // chunk, threads, max(128 // (chunk * stored.size), threads // slow))
    down = min(slow, threads // across)
    places = [(s, f) for s in range(0, slow, down) for f in range(0, fast, across * chunk)]
    strides = "matrix.row_stride", "matrix.column_stride"
    line_stride, position_stride = strides if along_depth else strides[::-1]
    line_start, position_start = ("top", "k") if along_depth else ("k", "top")
    if chunk > 1:
        position_stride = "1"
    groups = warp // 8
    woven = 1 if along_depth or is_packed else min(per_vector, groups)
%>
// Returns an entry's place in a stage. Each line's vectors are swizzled, so that a warp's loads
// have no bank conflicts.
INLINE uint place_in_${name}(uint line, uint position)
{
    return line * ${fast * stored.size} + (position * ${stored.size} ^ (${swizzle}) * 16);
}

// A warp's rows come in groups of 8, and WOVEN groups alternate row by row.
#define WOVEN_${name.upper()} ${woven}
INLINE int row_of_${name}(int group, int row)
{
    return group / ${woven} * ${8 * woven} + row * ${woven} + group % ${woven};
}

INLINE global const ${name}_t *first_of_${name}(Matrix matrix, uint thread, int top, int k)
{
    return ${name}_entries(matrix)
         + (long)(${line_start} + thread / ${across}) * ${line_stride}
         + (long)(${position_start} + thread % ${across} * ${chunk}) * ${position_stride};
}

// A shifted operand's chunks are in registers from the start of their copy to its end.
#define CHUNKS_${name.upper()} ${len(places)}

// Starts one of `shares` of this work-item's copies for a stage, or ends them all if `share` is
// `shares`. The operand has `rows` rows left, and `terms` terms from term k on. Unless the stage
// `may_be_short`, rows past the edge keep what local memory had: their sums are never stored.
INLINE void copy_${name}(Matrix matrix, global const ${name}_t *from, Unshifted *held, int rows,
                         int k, int terms, uint stage, bool may_be_short, int share, int shares)
{
    const uint thread = get_local_id(0);
    const int line = thread / ${across}, position = thread % ${across} * ${chunk};
    const bool has_work = terms > 0 && (${int(across * down == threads)} || line < ${down});
    const int lines = ${"rows" if along_depth else "terms"} - line,
              positions = ${"terms" if along_depth else "rows"} - position;
    % for number, (s, f) in enumerate(places):
    <%
        size = chunk * stored.size
        # The swizzle repeats, so most of a chunk's place is a constant.
        near = f % (128 // stored.size)
        constant = ((s - s % period) * fast + f - near) * stored.size
        # Loads into registers had better start early, and be in flight together.
        own_share = 0 if is_shifted or size == 2 else f"{number} * shares / {len(places)}"
    %>
    {
        const uint to =
            stage + place_in_${name}(line + ${s % period}, position + ${near}) + ${constant};
        const bool is_wanted =
            has_work & (${f"{s} < lines" if along_depth else f"{f} < positions"});
        const int entries = ${s} < lines ? clamp(positions - ${f}, 0, ${chunk}) : 0;
        global const ${name}_t *first = from + ${s} * ${line_stride} + ${f} * ${position_stride};
        % if is_windows:
        long offset;
        const bool exists = find_pixel(matrix.geometry, (int)matrix.rows - rows + line + ${s},
                                       k + position + ${f}, &offset) & (${f} < positions);
        if (share == ${own_share})
            copy_async_${size}_if(is_wanted, to, ${name}_entries(matrix) + offset,
                                  exists ? ${size} : 0);
        % elif is_shifted:
        const uint shift = shift_of(from + ${s % 8} * ${line_stride});
        if (share == 0) held[${number}] = load_unshifted(first, shift, is_wanted ? entries : 0);
        if (share == shares)
            store_local_if(is_wanted, to,
                           shifted(held[${number}], shift, may_be_short ? entries : 8));
        % else:
        if (share == ${own_share})
            copy_async_${size}_if(is_wanted, to, first,
                                  may_be_short ? entries * ${stored.size} : ${size});
        % endif
    }
    % endfor
}

INLINE long term_stride_of_${name}(Matrix matrix)
{
    return ${position_stride if along_depth else line_stride};
}

INLINE void load_fragment_${name}(local const uchar *stage, uint top, uint step,
                                  held_t held[${groups}][MMA_REGISTERS])
{
    const uint lane = get_local_id(0) % 32, k = step * 4 * OWN_TERMS;
    % if is_packed:
    #pragma unroll
    for (int group = 0; group < ${groups}; group += 2) {
        <% second_group, second_half = ("lane / 8 % 2", "lane / 16")[:: 1 if name == "a" else -1] %>
        const uint row = top + (group + ${second_group}) * 8,
                   term = k + ${second_half} * ${per_vector};
        % if along_depth:
        const uint4 v =
            load_matrices(local_address(stage) + place_in_${name}(row + lane % 8, term));
        % else:
        const uint4 v =
            load_matrices_transposed(local_address(stage) + place_in_${name}(term + lane % 8, row));
        % endif
        held[group][0] = v.x;
        held[group][1] = v.${"z" if name == "a" else "y"};
        held[group + 1][0] = v.${"y" if name == "a" else "z"};
        held[group + 1][1] = v.w;
    }
    % else:
    <%
        count = run if along_depth else woven
        line_and_position = "row, term" if along_depth else "term, row"
    %>
    typedef ${stored.c_type}${count * element.parts if count * element.parts > 1 else ""} Run;
    #pragma unroll
    for (int group = 0; group < ${groups}; group += ${woven})
        #pragma unroll
        for (int j = 0; j < OWN_TERMS; j += ${count if along_depth else 1}) {
            const uint row = top + row_of_${name}(group, lane / 4);
            const uint term = k + (j / RUN * 4 + lane % 4) * RUN + j % RUN;
            const union { Run whole; ${name}_t entry[${count}]; } loaded = {
                *(local const Run *)(stage + place_in_${name}(${line_and_position}))};
            #pragma unroll
            for (int i = 0; i < ${count}; i++)
                held[${"group][j + i" if along_depth else "group + i][j"}] =
                    decode_${name}(loaded.entry[i]);
        }
    % endif
}
% endfor

typedef struct {
    held_t a[WARP_M / 8][MMA_REGISTERS], b[WARP_N / 8][MMA_REGISTERS];
} Fragment;

// These are one row's, or one column's, factors for an instruction, by real and imaginary part.
typedef struct {
    factor_t main[PARTS][MMA_REGISTERS], rest[PARTS][MMA_REGISTERS];
} Factors;

INLINE Factors factors_of(const held_t *held)
{
    Factors factors;
    #pragma unroll
    for (int j = 0; j < MMA_REGISTERS; j++)
        #pragma unroll
        for (int part = 0; part < PARTS; part++) {
            const factor_t x =
                ${"part == 0 ? held[j].x : held[j].y" if element.is_complex else "held[j]"};
            factors.main[part][j] = ${"round_to_tf32(x)" if arithmetic == "tf32" else "x"};
            factors.rest[part][j] =
                ${"tf32_remainder(x, factors.main[part][j])" if compensated else 0};
        }
    return factors;
}

INLINE void add_product(sum_t sums[4], Factors upper, Factors lower, int a_part, Factors b,
                        int b_part, bool negated)
{
    #pragma unroll
    for (int j = 0; j < MMA_REGISTERS && negated; j++) {
        b.main[b_part][j] = -b.main[b_part][j];
        b.rest[b_part][j] = -b.rest[b_part][j];
    }
% if compensated:
    // Tensor cores round towards zero, so the long sum is kept outside them.
    sum_t terms[4] = {0, 0, 0, 0};
    mma(terms, upper.rest[a_part], lower.rest[a_part], b.main[b_part]);
    mma(terms, upper.main[a_part], lower.main[a_part], b.rest[b_part]);
    mma(terms, upper.main[a_part], lower.main[a_part], b.main[b_part]);
    #pragma unroll
    for (int i = 0; i < 4; i++) sums[i] += terms[i];
% else:
    mma(sums, upper.main[a_part], lower.main[a_part], b.main[b_part]);
% endif
}

typedef sum_t Sums[WARP_M / 16][WARP_N / 8][PARTS][4];

INLINE void accumulate(const Fragment *fragment, Sums sums)
{
    #pragma unroll
    for (int i = 0; i < WARP_M / 16; i++) {
        const Factors upper = factors_of(fragment->a[2 * i]),
                      lower = factors_of(fragment->a[2 * i + 1]);
        #pragma unroll
        for (int a_part = 0; a_part < PARTS; a_part++)
            #pragma unroll
            for (int j = 0; j < WARP_N / 8; j++)
                #pragma unroll
                for (int b_part = 0; b_part < PARTS; b_part++) {
                    // i i = -1, and each conjugation is another change of sign.
                    const bool negated =
                        (a_part & b_part) ^ (a_part & A_CONJUGATED) ^ (b_part & B_CONJUGATED);
                    add_product(sums[i][j][a_part ^ b_part], upper, lower, a_part,
                                factors_of(fragment->b[j]), b_part, negated);
                }
    }
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void multiply(PRODUCT_ARGUMENTS ${"JOIN_ARGUMENTS" if joins else ""})
{
    local uchar memory[LOCAL_BYTES] __attribute__((aligned(128)));
% if joins:
    const Share share =
        share_at(get_group_id(0), join, a_layout, b_layout, c_layout.flags, TILE_M, TILE_N, BAND);
    const Tile tile = share.tile;
    const Product product = PRODUCT(tile.product);
    const Range depth = depth_of_share(share, join, product.depth);
% else:
    const Tile tile = tile_at(get_group_id(0), a_layout, b_layout, TILE_M, TILE_N, BAND);
    if (is_beyond_triangle(c_layout.flags, tile.row, TILE_M, tile.column, TILE_N)) return;
    const Product product = PRODUCT(tile.product);
    const Range depth =
        depth_for_block(product, product.depth, tile.row, TILE_M, tile.column, TILE_N);
% endif
    if (is_gated_off(product.c)) return;
    const uint thread = get_local_id(0), warp = thread / 32;
    const uint top = warp / (TILE_N / WARP_N) * WARP_M, left = warp % (TILE_N / WARP_N) * WARP_N;
    const int rows = product.a.rows - tile.row, columns = product.b.rows - tile.column;

    global const a_t *a = first_of_a(product.a, thread, tile.row, depth.begin);
    global const b_t *b = first_of_b(product.b, thread, tile.column, depth.begin);
    const int stages = (max(depth.end - depth.begin, 0) + TILE_K - 1) / TILE_K;
    const int last = max(stages - 1, 0) * TILE_K;
    int copied = 0;
    uint filling = STAGE_BYTES, reading = 0;
    #define B_START (TILE_M * TILE_K * ${entry_bytes})
    #define ADVANCE(stage) stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES
    Unshifted held_a[CHUNKS_A], held_b[CHUNKS_B];
    #define COPY(skipped, k, terms, stage, ...)                                                 \
        copy_a(product.a, a + skipped * term_stride_of_a(product.a), held_a, rows, k, terms,    \
               local_address(memory) + stage, __VA_ARGS__);                                     \
        copy_b(product.b, b + skipped * term_stride_of_b(product.b), held_b, columns, k, terms, \
               local_address(memory) + stage + B_START, __VA_ARGS__)
    #define COPY_LAST(share) \
        COPY(last, depth.begin + last, depth.end - depth.begin - last, 0, true, share, 1)
    #define COPY_SHARE(share, shares) \
        COPY(0, depth.begin + copied, last - copied, filling, false, share, shares)
    // The empty statement keeps the compiler from giving each chunk a pointer of its own.
    #define END_COPIES()                           \
        COPY_SHARE(1, 1);                          \
        commit_copies();                           \
        a += TILE_K * term_stride_of_a(product.a); \
        b += TILE_K * term_stride_of_b(product.b); \
        asm("" : "+l"(a), "+l"(b));                \
        copied += TILE_K;                          \
        ADVANCE(filling)
    // With only two stages, a late copy would not arrive in time.
    #define SHARES (STAGES == 2 || STEPS == 1 ? 1 : STEPS - LOAD_AHEAD)
    #define LOAD(fragment, step)                                  \
        load_fragment_a(memory + reading, top, step, fragment.a); \
        load_fragment_b(memory + reading + B_START, left, step, fragment.b)

    COPY_LAST(0);
    COPY_LAST(1);
    commit_copies();
    #pragma unroll 1
    for (int stage = 1; stage < STAGES - 1; stage++) {
        COPY_SHARE(0, 1);
        END_COPIES();
    }
    // A warp that is past the edge of C only helps to copy.
    const bool is_idle = HAS_IDLE_WARPS && (top >= rows || left >= columns);
    Sums sums = {0};
    Fragment fragment;

% if load_ahead:
    WAIT_FOR_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    LOAD(fragment, 0);
    #pragma unroll 1
    for (int stage = 0; stage < stages; stage++) {
        #pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step < SHARES) {
                COPY_SHARE(step, SHARES);
            }
            if (step == STEPS - 1) {
                END_COPIES();
                WAIT_FOR_COPIES(STAGES - 2);
                barrier(CLK_LOCAL_MEM_FENCE);
                ADVANCE(reading);
            }
            Fragment next;
            if (is_idle) continue;
            LOAD(next, (step + 1) % STEPS);
            accumulate(&fragment, sums);
            fragment = next;
        }
    }
% else:
    #pragma unroll 1
    for (int stage = 0; stage < stages; stage++) {
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (!is_idle) {
                LOAD(fragment, step);
            }
            if (step < SHARES) {
                COPY_SHARE(step, SHARES);
            }
            if (!is_idle) accumulate(&fragment, sums);
        }
        END_COPIES();
        ADVANCE(reading);
    }
% endif
    WAIT_FOR_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (is_idle) return;
    real totals[WARP_M / 16][WARP_N / 8][PARTS][4];
    #pragma unroll
    for (int i = 0; i < WARP_M * WARP_N / 32 * PARTS; i++)
        ((real *)totals)[i] = REDUCED(product.c, uint, ((sum_t *)sums)[i]);
% if joins:
    if (!join_slices((real *)totals, share, warp, THREADS / 32, join, arrivals, partial)) return;
% endif
    const Output c = PRODUCT(tile.product).c;
    local number *patch = (local number *)memory + warp * 16 * PATCH_PITCH;
    const uint lane = thread % 32;
    #pragma unroll
    for (int i = 0; i < WARP_M / 16; i++) {
        #pragma unroll
        for (int j = 0; j < WARP_N / 8; j++)
            #pragma unroll
            for (int e = 0; e < 4; e++)
                patch[(lane / 4 + e / 2 * 8) * PATCH_PITCH + row_of_b(j, lane % 4 * 2 + e % 2)] =
                    (number)(totals[i][j][0][e]${", totals[i][j][1][e]" * is_complex});
        write_patch(c, patch, tile.row + top + row_of_a(2 * i, 0), WOVEN_A, row_of_a(1, 0),
                    tile.column + left);
    }
}

// GEMM on the tensor cores of NVIDIA GPUs from compute capability 8.0 on. A work-group computes a
// TILE_M x TILE_N tile of C, and each warp WARP_M x WARP_N of that. With cp.async it keeps STAGES
// stages of TILE_K terms in flight to local memory, in the order that each operand has in memory.
//
// A sum may take its terms, and a tile its rows, in any order. So a lane takes whichever ones it
// can load as one vector, and the store at the end puts the rows back in their places.
<%include file="/gemm/product.cl"/>
<%include file="/nvidia/ampere.cl"/>
<%include file="/nvidia/mma.cl"/>
<%include file="/gemm/write_patch.cl"/>
<%
    per_vector, is_complex = 16 // element.size, element.is_complex
    # A step is the terms of one instruction. A lane has `own_terms` of them, in runs of `run`.
    own_terms = 4 if element.is_narrow else mma_registers
    run = min(per_vector, own_terms)
    threads = 32 * (tile_m // warp_m) * (tile_n // warp_n)
    operands = ("a", tile_m, warp_m, a_access), ("b", tile_n, warp_n, b_access)
%>
#define THREADS ${threads}
#define OWN_TERMS ${own_terms}
#define STEPS (TILE_K / (4 * OWN_TERMS))
#define RUN ${run}
#define STAGE_BYTES ((TILE_M + TILE_N) * TILE_K * ${element.size})

typedef ${"uint" if element.is_narrow else "number"} held_t;

% for name, tile, warp, (along_depth, chunk, is_windows) in operands:
<%
    fast, slow = (tile_k, tile) if along_depth else (tile, tile_k)
    line_vectors = fast // per_vector
    # One pass over the shared memory banks reads `together` lines, and `apart` vectors of each.
    if element.is_narrow or along_depth:
        apart = 1 if element.is_narrow else run * element.size // 4
        together = max(1, 8 // line_vectors)
    else:
        apart, together = 2, run
    swizzle = f"line / {together} * {apart} % {min(8, line_vectors)}"
    period = together * max(1, min(8, line_vectors) // apart)
    across = min(fast // chunk, threads, max(128 // (chunk * element.size), threads // slow))
    down = min(slow, threads // across)
    places = [(s, f) for s in range(0, slow, down) for f in range(0, fast, across * chunk)]
    strides = "matrix.row_stride", "matrix.column_stride"
    line_stride, position_stride = strides if along_depth else strides[::-1]
    line_start, position_start = ("top", "k") if along_depth else ("k", "top")
    if chunk > 1:
        position_stride = "1"
    groups = warp // 8
    woven = 1 if along_depth or element.is_narrow else min(per_vector, groups)
%>
// Returns an entry's place in a stage. Each line's vectors are swizzled, so that a warp's loads
// have no bank conflicts.
INLINE uint place_in_${name}(uint line, uint position)
{
    return line * ${fast * element.size} + (position * ${element.size} ^ (${swizzle}) * 16);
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

// Starts copying this work-item's part of a stage, which has `rows` rows left, and `terms`
// terms from term k on.
INLINE global const ${name}_t *copy_${name}(Matrix matrix, global const ${name}_t *next,
                                            uint thread, int rows, int k, int terms, uint stage)
{
    const int line = thread / ${across}, position = thread % ${across} * ${chunk};
    if (${"false" if across * down == threads else f"thread >= {across * down}"}) return next;
    % if is_windows:
        % for s, f in places:
    {
        long offset;
        const bool exists = find_pixel(matrix.geometry, (int)matrix.rows - rows + line + ${s},
                                       k + position + ${f}, &offset)
                          & (line + ${s} < rows) & (position + ${f} < terms);
        copy_async_${chunk * element.size}(stage + place_in_${name}(line + ${s}, position + ${f}),
                                           ${name}_entries(matrix) + offset,
                                           exists ? ${chunk * element.size} : 0);
    }
        % endfor
    % else:
    global const ${name}_t *from = next;
    const int lines = ${"rows" if along_depth else "terms"} - line,
              positions = ${"terms" if along_depth else "rows"} - position;
        % for is_whole in (True, False):
    ${f"if (rows >= {tile} && terms >= TILE_K)" if is_whole else "else"} {
            % for s, f in places:
                % if s and not f:
        from += ${down} * ${line_stride};
                % endif
        <%
            # The swizzle repeats, so most of a chunk's place is a constant.
            near = f % (128 // element.size)
            constant = ((s - s % period) * fast + f - near) * element.size
            present = f"({s} < lines ? clamp(positions - {f}, 0, {chunk}) : 0)"
        %>
        copy_async_${chunk * element.size}(
            stage + place_in_${name}(line + ${s % period}, position + ${near}) + ${constant},
            from + ${f} * ${position_stride}, ${chunk if is_whole else present} * ${element.size});
            % endfor
    }
        % endfor
    % endif
    return next + TILE_K * ${position_stride if along_depth else line_stride};
}

INLINE void load_fragment_${name}(local const uchar *stage, uint top, uint step,
                                  held_t held[${groups}][MMA_REGISTERS])
{
    const uint lane = get_local_id(0) % 32, k = step * 4 * OWN_TERMS;
    % if element.is_narrow:
    #pragma unroll
    for (int group = 0; group < ${groups}; group += 2) {
        <% second_group, second_half = ("lane / 8 % 2", "lane / 16")[:: 1 if name == "a" else -1] %>
        const uint row = top + (group + ${second_group}) * 8, term = k + ${second_half} * 8;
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
    typedef ${element.wide.c_type}${count * element.parts if count * element.parts > 1 else ""} Run;
    #pragma unroll
    for (int group = 0; group < ${groups}; group += ${woven})
        #pragma unroll
        for (int j = 0; j < OWN_TERMS; j += ${count if along_depth else 1}) {
            const uint row = top + row_of_${name}(group, lane / 4);
            const uint term = k + (j / RUN * 4 + lane % 4) * RUN + j % RUN;
            const union { Run whole; number entry[${count}]; } loaded = {
                *(local const Run *)(stage + place_in_${name}(${line_and_position}))};
            #pragma unroll
            for (int i = 0; i < ${count}; i++)
                held[${"group][j + i" if along_depth else "group + i][j"}] = loaded.entry[i];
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
void multiply(PRODUCT_ARGUMENTS)
{
    local uchar memory[LOCAL_BYTES] __attribute__((aligned(128)));
    const Tile tile = tile_at(get_group_id(0), a_layout, b_layout, TILE_M, TILE_N, BAND);
    if (is_beyond_triangle(c_layout.flags, tile.row, TILE_M, tile.column, TILE_N)) return;
    const Product product = PRODUCT(tile.product);
    const Range depth =
        depth_for_block(product, product.depth, tile.row, TILE_M, tile.column, TILE_N);
    const uint thread = get_local_id(0), warp = thread / 32;
    const uint top = warp / (TILE_N / WARP_N) * WARP_M, left = warp % (TILE_N / WARP_N) * WARP_N;
    const int rows = product.a.rows - tile.row, columns = product.b.rows - tile.column;

    global const a_t *a = first_of_a(product.a, thread, tile.row, depth.begin);
    global const b_t *b = first_of_b(product.b, thread, tile.column, depth.begin);
    int uncopied = depth.end - depth.begin;
    uint filling = 0, reading = 0;
    #define B_START (TILE_M * TILE_K * ${element.size})
    #define ADVANCE(stage) stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES
    #define COPY_STAGE()                                                              \
        if (uncopied > 0) {                                                           \
            a = copy_a(product.a, a, thread, rows, depth.end - uncopied, uncopied,    \
                       local_address(memory) + filling);                              \
            b = copy_b(product.b, b, thread, columns, depth.end - uncopied, uncopied, \
                       local_address(memory) + filling + B_START);                    \
        }                                                                             \
        commit_copies();                                                              \
        uncopied -= TILE_K;                                                           \
        ADVANCE(filling)
    #define LOAD(fragment, step)                                  \
        load_fragment_a(memory + reading, top, step, fragment.a); \
        load_fragment_b(memory + reading + B_START, left, step, fragment.b)

    #pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; stage++) {
        COPY_STAGE();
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
    for (int k = depth.begin; k < depth.end; k += TILE_K) {
        COPY_STAGE();
        #pragma unroll
        for (int step = 1; step <= STEPS; step++) {
            if (step == STEPS) {
                WAIT_FOR_COPIES(STAGES - 2);
                barrier(CLK_LOCAL_MEM_FENCE);
                ADVANCE(reading);
            }
            Fragment next;
            if (is_idle) continue;
            LOAD(next, step % STEPS);
            accumulate(&fragment, sums);
            fragment = next;
        }
    }
% else:
    #pragma unroll 1
    for (int k = depth.begin; k < depth.end; k += TILE_K) {
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        COPY_STAGE();
        #pragma unroll
        for (int step = 0; step < STEPS && !is_idle; step++) {
            LOAD(fragment, step);
            accumulate(&fragment, sums);
        }
        ADVANCE(reading);
    }
% endif
    WAIT_FOR_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (is_idle) return;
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
                    (number)((real)sums[i][j][0][e]${", (real)sums[i][j][1][e]" * is_complex});
        write_patch(c, patch, tile.row + top + row_of_a(2 * i, 0), WOVEN_A, row_of_a(1, 0),
                    tile.column + left);
    }
}

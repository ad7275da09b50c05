// GEMM with AMD's or Intel's matrix instructions. A work-group computes a TILE_M x TILE_N tile of
// C, and each warp WARP_M x WARP_N of that. Local memory holds one step of both operands as they
// are stored, with the terms of a row side by side; meanwhile the next step travels to registers.
// The sums go back through local memory, to reach the store seam as whole vectors.
<%include file="/gemm/product.cl"/>
<%
    size = instruction.operand.size
    in_chunk, terms = 16 // size, step_bytes // size
    threads = (tile_m // warp_m) * (tile_n // warp_n) * instruction.lanes
    entry = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[size]
    word, in_word = "ulong" if size == 8 else "uint", max(1, 4 // size)
%>
#define THREADS ${threads}
#define TERMS ${terms}
#define IN_CHUNK ${in_chunk}
// The extra chunk in each row spreads a fragment's rows over the shared memory banks.
#define PITCH (TERMS + IN_CHUNK)

// These are the bits of one entry, and of 16 bytes of them.
typedef ${entry} Entry;
typedef ${word}${in_chunk // in_word} Chunk;
<%include file="/gemm/matrix_instruction.cl"/>

## A step is cut into chunks along the axis that is dense in memory. Where that is not the depth,
## only four neighbouring work-items take neighbouring chunks, and the next take the next term:
## chunks of one term would all be scattered to the same bank.
<% operands = ("a", tile_m, a_access), ("b", tile_n, b_access) %>
% for name, tile, (along_depth, is_aligned, is_windows) in operands:
<%
    count, across = tile * terms // in_chunk, min(4, tile // in_chunk)
    if along_depth:
        own_row, own_term = "index / (TERMS / IN_CHUNK)", "index % (TERMS / IN_CHUNK) * IN_CHUNK"
    else:
        own_row = f"(index / ({across} * TERMS) * {across} + index % {across}) * IN_CHUNK"
        own_term = f"index / {across} % TERMS"
    place = "row, term + i" if along_depth else "row + i, term"
%>
#define ${name.upper()}_CHUNKS ${-(-count // threads)}

// Returns false for an entry in a convolution's padding.
INLINE bool find_in_${name}(Matrix matrix, int row, int term, long *offset)
{
    % if is_windows:
    return find_pixel(matrix.geometry, row, term, offset);
    % else:
    *offset = row * ${"1L" if is_aligned and not along_depth else "matrix.row_stride"}
            + term * ${"1L" if is_aligned and along_depth else "matrix.column_stride"};
    return true;
    % endif
}

// Entries past the operand's edge, or the `end` of the sum, are zero.
INLINE Chunk chunk_of_${name}(Matrix matrix, int row, int term, int end)
{
    global const Entry *entries = (global const Entry *)matrix.entries;
    const int rows = matrix.rows;
    long offset;
    if (row >= rows || term >= end) return 0;
    const int count = min(IN_CHUNK, ${"end - term" if along_depth else "rows - row"});
    % if is_aligned:
    // The channels of aligned windows come in whole chunks.
    if (${"true" if is_windows else "count == IN_CHUNK"})
        return find_in_${name}(matrix, row, term, &offset)
             ? *(global const Chunk *)(entries + offset) : 0;
    % endif
    Chunk chunk = 0;
    // Unrolled, edges, windows and sixteen bytes would each take too many registers.
    #pragma unroll ${1 if is_aligned or is_windows or size == 1 else ""}
    for (int i = 0; i < IN_CHUNK; i++) {
        if (i >= count || !find_in_${name}(matrix, ${place}, &offset)) continue;
        const ${word} bits = (${word})entries[offset] << i % ${in_word} * ${8 * size};
    % for w in range(in_chunk // in_word):
        chunk.s${w} |= i / ${in_word} == ${w} ? bits : 0;
    % endfor
    }
    return chunk;
}

INLINE void fetch_${name}(Matrix matrix, uint thread, int top, int k, int end, Chunk *chunks)
{
    % for each in range(-(-count // threads)):
    {
        const uint index = (thread + ${each} * THREADS) % ${count};
        chunks[${each}] = chunk_of_${name}(matrix, top + ${own_row}, k + ${own_term}, end);
    }
    % endfor
}

INLINE void stage_${name}(uint thread, const Chunk *chunks, local Entry *step)
{
    EACH(each, ${name.upper()}_CHUNKS) {
        const uint index = thread + each * THREADS;
        if (${int(count < threads)} && index >= ${count}) break;
        local Entry *own = step + ${own_row} * PITCH + ${own_term};
    % if along_depth:
        *(local Chunk *)own = chunks[each];
    % else:
        % for i in range(in_chunk):
        own[${i} * PITCH] = chunks[each].s${i // in_word} >> ${i % in_word * 8 * size};
        % endfor
    % endif
    }
}
% endfor

#define WARPS_N (TILE_N / WARP_N)
// A strip is one instruction's rows of each warp, across the whole tile.
#define STRIP_ROWS (TILE_M / WARP_M * MATRIX_M)
#define STRIP_VECTORS (TILE_N / WIDTH)
#define STRIP_PITCH (TILE_N + WIDTH)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) WITH_MATRIX_LANES
void multiply(PRODUCT_ARGUMENTS)
{
    local Chunk memory[LOCAL_CHUNKS];
    DECLARE_TWIN(twin);
    local Entry *a_step = (local Entry *)memory, *b_step = a_step + TILE_M * PITCH;

    const Tile tile = tile_at(get_group_id(0), a_layout, b_layout, TILE_M, TILE_N, BAND);
    const Product product = PRODUCT(tile.product);
    if (is_gated_off(product.c)) return;
    const Range depth =
        depth_for_block(product, product.depth, tile.row, TILE_M, tile.column, TILE_N);
    const uint thread = get_local_id(0), lane = thread % MATRIX_LANES;
    const uint own_m = thread / MATRIX_LANES / WARPS_N, own_n = thread / MATRIX_LANES % WARPS_N;

    Sums sums[FRAGMENTS_M][FRAGMENTS_N];
    EACH(i, FRAGMENTS_M) EACH(j, FRAGMENTS_N) sums[i][j] = 0;

    Chunk from_a[A_CHUNKS], from_b[B_CHUNKS];
    fetch_a(product.a, thread, tile.row, depth.begin, depth.end, from_a);
    fetch_b(product.b, thread, tile.column, depth.begin, depth.end, from_b);
    for (int k = depth.begin; k < depth.end; k += TERMS) {
        // This is `thread`, but a compiler cannot tell. Intel's would otherwise compute every
        // address before the loop, and spill them.
        const uint own = thread + (FEW_REGISTERS ? k >> 31 : 0);
        stage_a(own, from_a, a_step);
        stage_b(own, from_b, b_step);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch_a(product.a, own, tile.row, k + TERMS, depth.end, from_a);
        fetch_b(product.b, own, tile.column, k + TERMS, depth.end, from_b);
        #pragma unroll ${1 if emulates or few_registers else ""}
        for (int term = 0; term < TERMS; term += MATRIX_K) {
            a_fragment a[FRAGMENTS_M];
            b_fragment b[FRAGMENTS_N];
            EACH(i, FRAGMENTS_M)
                a[i] = load_a_fragment(a_step + (own_m * WARP_M + i * MATRIX_M) * PITCH + term,
                                       own % MATRIX_LANES);
            EACH(j, FRAGMENTS_N)
                b[j] = load_b_fragment(b_step + (own_n * WARP_N + j * MATRIX_N) * PITCH + term,
                                       own % MATRIX_LANES);
            multiply_fragments(twin, a, b, sums);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const Output c = PRODUCT(tile.product).c;
    local number *strip = (local number *)memory;
    local number *top = strip + own_m * MATRIX_M * STRIP_PITCH + own_n * WARP_N + lane % MATRIX_N;
    // One copy of the store seam serves all strips, since an activation makes it long.
    #pragma unroll 1
    for (int turn = 0; turn < FRAGMENTS_M; turn++) {
        EACH(i, FRAGMENTS_M) if (i == turn) EACH(j, FRAGMENTS_N) {
% for e in range(instruction.sums):
            top[sum_row(lane, ${e}) * STRIP_PITCH + j * MATRIX_N] =
                REDUCED(c, uint, sums[i][j].s${e});
% endfor
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 1
        for (uint index = thread; index < STRIP_ROWS * STRIP_VECTORS; index += THREADS) {
            const uint row = index / STRIP_VECTORS, column = index % STRIP_VECTORS * WIDTH;
            write_vector(c, tile.row + row / MATRIX_M * WARP_M + turn * MATRIX_M + row % MATRIX_M,
                         tile.column + column,
                         *(local const vector *)(strip + row * STRIP_PITCH + column));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

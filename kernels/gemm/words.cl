// GEMM for a CPU's dot-product instructions, which take words of several narrow entries. One launch
// packs both operands whole, into panels of 32 lines. In the next, each work-group is one worker,
// which takes tiles of C until none is left. A part of a panel of B stays in the first-level cache,
// and the tile's panels of A in the second.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>
<%include file="/x86/dot_products.cl"/>
<%namespace file="/common/transpose.cl" import="define_transpose"/>
${define_transpose("transpose_words", "uint16", 1)}

typedef ${"uchar" if is_integer else "ushort"} entry;
typedef entry __attribute__((ext_vector_type(16), aligned(sizeof(entry)))) loose_entries;
typedef uint16 __attribute__((aligned(1))) loose_words;

#define IN_WORD (int)(4 / sizeof(entry))
#define STEP_TERMS (16 * IN_WORD)
#define ENTRY_BITS (32 / IN_WORD)

// Without this, clang would cut each vector of 512 bits in two.
#define WIDE static __attribute__((noinline, min_vector_width(512)))

// Packs 16 lines and one step of terms, with zeros past either edge. The terms are m's columns.
// For bfloat16, it returns the least exponent of the entries other than zero.
WIDE uint pack_block(global const entry *first, const Layout *m, long lines, long terms, bool is_b,
                     global uint16 *packed)
{
    const bool is_whole = lines >= 16 && terms >= STEP_TERMS;
    uint16 block[16];
    bool is_by_lines = true;
    if (is_whole && m->column_stride == 1) {
        EACH(i, 16) block[i] = *(global const loose_words *)(first + i * m->row_stride);
    } else if (is_whole && m->row_stride == 1) {
        is_by_lines = false;
        EACH(w, 16) {
            block[w] = 0;
            EACH(i, IN_WORD) {
                global const entry *own = first + (w * IN_WORD + i) * m->column_stride;
                block[w] |= convert_uint16(*(global const loose_entries *)own) << ENTRY_BITS * i;
            }
        }
    } else {
        EACH(i, 16) packed[i] = 0;
        for (int i = 0; i < min(lines, 16L); i++)
            for (int k = 0; k < min(terms, (long)STEP_TERMS); k++)
                ((global entry *)packed)[i * STEP_TERMS + k] =
                    first[i * m->row_stride + k * m->column_stride];
        EACH(i, 16) block[i] = packed[i];
    }
    if (is_by_lines == is_b) transpose_words(block);
    EACH(i, 16) packed[i] = block[i] ^ (SHIFTS_A && !is_b ? 0x80808080 : 0);
    if (IS_INTEGER) return 0;
    // One less than a zero wraps round to the greatest number.
    uint16 least = UINT_MAX;
    EACH(i, 16) least = min(least, min((block[i] & 0x7fff) - 1, (block[i] >> 16 & 0x7fff) - 1));
    const uint8 eight = min(least.lo, least.hi);
    const uint4 four = min(eight.lo, eight.hi);
    return (min(min(min(four.x, four.y), min(four.z, four.w)), 0x7ffeu) + 1) >> 7;
}

// A work-group packs PACKED_TOGETHER panels, which share cache lines if the lines are neighbours.
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void pack(global const entry *a, Layout a_layout, global const entry *b, Layout b_layout,
          global uint16 *packed, global uint *exponents)
{
    const long steps = (a_layout.columns + STEP_TERMS - 1) / STEP_TERMS;
    const long of_a = (a_layout.rows + 31) / 32, panels = of_a + (b_layout.rows + 31) / 32;
    const long shares = (panels + PACKED_TOGETHER - 1) / PACKED_TOGETHER;
    const long batch = get_group_id(0) / shares, first = get_group_id(0) % shares * PACKED_TOGETHER;
    for (long step = 0; step < steps; step++)
        for (long at = 2 * first; at < 2 * min(first + PACKED_TOGETHER, panels); at++) {
            const bool is_b = at >= 2 * of_a;
            const Layout m = is_b ? b_layout : a_layout;
            const long line = 16 * (is_b ? at - 2 * of_a : at), k = step * STEP_TERMS;
            const long place = batch * m.batch_stride + line * m.row_stride + k * m.column_stride;
            const long panel = batch * panels + at / 2;
            const uint least =
                pack_block((is_b ? b : a) + m.offset + place, &m, m.rows - line, m.columns - k,
                           is_b, packed + (panel * steps + step) * 32 + at % 2 * 16);
            if (!IS_INTEGER)
                exponents[panel] = step || at % 2 ? min(exponents[panel], least) : least;
        }
}

WIDE void multiply_panels(const Output *output, global const uint *a, global const uint *b,
                          long steps, long block_steps, long top, int panels, long left,
                          global const uint *of_a, global const uint *of_b, global total *sums)
{
    totals starts[32 / LANES];
    find_starts(b, steps, starts);
    for (int row = 0; row < 32 * panels; row++)
        EACH(j, 32 / LANES) ((global totals *)sums)[row * 32 / LANES + j] = starts[j];
    for (long step = 0; step < steps; step += block_steps)
        for (int panel = 0; panel < panels; panel++) {
            #define BLOCKS a + (panel * steps + step) * 512, b + step * 512, \
                           min(block_steps, steps - step), sums + panel * 1024
% if not is_integer:
            if (may_flush(of_a[panel], *of_b)) multiply_with_subnormals(BLOCKS);
            else
% endif
            multiply_blocks(BLOCKS);
        }

    const Output c = *output;
    const int rows = min(32L * panels, c.rows - top);
    #define SUMS(row, j) convert_float16(REDUCED(c, uint16, vload16(2 * (row) + (j), sums)))
    if (is_whole_block(c, top, rows, left, 32)) {
        #pragma unroll 1
        for (int row = 0; row < rows; row++)
            EACH(j, 2) write_whole_vector(c, top + row, left + 16 * j, SUMS(row, j),
                                          previous_vector(c, top + row, left + 16 * j));
    } else {
        #pragma unroll 1
        for (int at = 0; at < 2 * rows; at++)
            write_vector(c, top + at / 2, left + 16 * (at % 2), SUMS(at / 2, at % 2));
    }
}

// A tile is `tile_m` x `tile_n` panels.
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void multiply(global const uint *packed, global const uint *exponents,
              global output_t *c_buffer, Layout c_layout,
              SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS,
              long steps, long block_steps, long tile_m, long tile_n, long tiles,
              global total *memory, volatile global uint *next_tile)
{
    const long of_a = (c_layout.rows + 31) / 32, of_b = (c_layout.columns + 31) / 32;
    const long down = (of_a + tile_m - 1) / tile_m, across = (of_b + tile_n - 1) / tile_n;
    OPEN_TILES();
    for (;;) {
        const uint index = atomic_inc(next_tile);
        // Every worker draws one number too many, and the last of those resets the counter.
        if (index == tiles + get_num_groups(0) - 1) atomic_xchg(next_tile, 0);
        if (index >= tiles) break;
        const long batch = index / (down * across), top = index / across % down * tile_m;
        const long first = index % across * tile_n, panels = min(tile_m, of_a - top);
        const Output c =
            output_at(c_buffer, c_layout, batch, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);
        if (is_gated_off(c)) continue;
        global const uint *own = packed + batch * (of_a + of_b) * steps * 512;
        global const uint *least = exponents + batch * (of_a + of_b);
        for (long left = first; left < min(first + tile_n, of_b); left++)
            if (!is_beyond_triangle(c.flags, 32 * top, 32 * panels, 32 * left, 32))
                multiply_panels(&c, own + top * steps * 512, own + (of_a + left) * steps * 512,
                                steps, block_steps, 32 * top, panels, 32 * left, least + top,
                                least + of_a + left, memory + get_group_id(0) * tile_m * 1024);
    }
    CLOSE_TILES();
}

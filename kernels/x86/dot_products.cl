// x86's instructions on words of four int8 or two bfloat16, behind `multiply_blocks`. It adds the
// products of 32 lines of A and 32 of B, over `steps` blocks of 16 words, to 32 x 32 sums. Each
// operand alternates between the blocks of its first and of its second 16 lines. A block of A lies
// line by line, and one of B word by word, as AMX takes them.
//
// With EMULATES, plain C with the same lanes stands for each instruction.
typedef ${"int" if is_integer else "float"} total;
typedef ${"int" if is_integer else "float"}${lanes} totals;
typedef uint${lanes} words;
#define AS_TOTALS as_${"int" if is_integer else "float"}${lanes}

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

% if emulates:
INLINE totals add_dots(totals sum, words a, words b)
{
    % if is_integer:
    #define SIGNED_BYTE(word, i) (as_int${lanes}(word << (24 - 8 * i)) >> 24)
    EACH(i, 4) sum += (SIGNED_BYTE(a, i) & (SHIFTS_A ? 255 : -1)) * SIGNED_BYTE(b, i);
    return sum;
    % else:
    #define NORMAL(bits) (((bits) & 0x7f800000) != 0 ? (bits) : (words)0)
    #define FLUSHED(value) as_float${lanes}(NORMAL(as_uint${lanes}(value)))
    sum = FLUSHED(sum + FLUSHED(a & 0xffff0000) * FLUSHED(b & 0xffff0000));
    return FLUSHED(sum + FLUSHED(a << 16) * FLUSHED(b << 16));
    % endif
}
% elif not has_tiles:
INLINE totals add_dots(totals sum, words a, words b)
{
    __asm__("${mnemonic} %2, %1, %0" : "+${registers}"(sum) : "${registers}"(a), "${registers}"(b));
    return sum;
}
% endif

% if has_tiles:
    % if emulates:
#define OPEN_TILES()
#define CLOSE_TILES()
#define DECLARE_TILES() words tiles[8][16]
#define LOAD_TILE(t, from, pitch) \
    for (int r = 0; r < 16; r++) tiles[t][r] = ((global const words *)(from))[r * (pitch) / 64]
#define STORE_TILE(t, to, pitch) \
    for (int r = 0; r < 16; r++) ((global words *)(to))[r * (pitch) / 64] = tiles[t][r]
#define ADD_PRODUCT(c, a, b)             \
    for (int r = 0; r < 16; r++)         \
        for (int w = 0; w < 16; w++)     \
            tiles[c][r] = as_uint16(     \
                add_dots(AS_TOTALS(tiles[c][r]), (words)(((uint *)&tiles[a][r])[w]), tiles[b][w]))
    % else:
// The first palette, with eight tiles of 16 rows of 64 bytes.
constant uchar tile_shapes[64] = {1, ${"0, " * 15}${"64, 0, " * 8}${"0, " * 16}${"16, " * 8}};

#define OPEN_TILES() __asm__ volatile("ldtilecfg (%0)" :: "r"(tile_shapes) : "memory")
#define CLOSE_TILES() __asm__ volatile("tilerelease")
#define DECLARE_TILES()
#define LOAD_TILE(t, from, pitch) \
    __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #t :: "r"(from), "r"((long)(pitch)) : "memory")
#define STORE_TILE(t, to, pitch) \
    __asm__ volatile("tilestored %%tmm" #t ", (%0,%1,1)" :: "r"(to), "r"((long)(pitch)) : "memory")
#define ADD_PRODUCT(c, a, b) __asm__ volatile("${mnemonic} %tmm" #b ", %tmm" #a ", %tmm" #c)
    % endif

INLINE void multiply_blocks(global const uint *a, global const uint *b, int steps,
                            global total *sums)
{
    DECLARE_TILES();
    LOAD_TILE(0, sums, 128);
    LOAD_TILE(1, sums + 16, 128);
    LOAD_TILE(2, sums + 512, 128);
    LOAD_TILE(3, sums + 528, 128);
    for (int step = 0; step < steps; step++, a += 512, b += 512) {
        // Each tile is loaded as late as it can be, since an earlier product may still read it.
        LOAD_TILE(4, a, 64);
        LOAD_TILE(6, b, 64);
        ADD_PRODUCT(0, 4, 6);
        LOAD_TILE(7, b + 256, 64);
        ADD_PRODUCT(1, 4, 7);
        LOAD_TILE(5, a + 256, 64);
        ADD_PRODUCT(2, 5, 6);
        ADD_PRODUCT(3, 5, 7);
    }
    STORE_TILE(0, sums, 128);
    STORE_TILE(1, sums + 16, 128);
    STORE_TILE(2, sums + 512, 128);
    STORE_TILE(3, sums + 528, 128);
}
% else:
#define OPEN_TILES()
#define CLOSE_TILES()

// A register block is ROWS x 2 vectors, which is half of the registers.
#define ROWS (LANES / 2)
// The vectors from one of its two to the other, in B. In the sums they are neighbours.
#define B_GAP (LANES == 16 ? 16 : 1)

INLINE void multiply_blocks(global const uint *a, global const uint *b, int steps,
                            global total *sums)
{
    #pragma unroll 1
    for (int part = 0; part < 32 / ROWS * (16 / LANES); part++) {
        const int row = part * ROWS % 32, side = part * ROWS / 32;
        global const uint *lines = a + row / 16 * 256 + row % 16 * 16;
        global const words *columns = (global const words *)(b + side * 256);
        global totals *stored = (global totals *)(sums + row * 32 + side * 16);
        totals own[ROWS][2];
        EACH(i, ROWS) EACH(j, 2) own[i][j] = stored[i * 32 / LANES + j];
        #pragma unroll 1
        for (int step = 0; step < steps; step++, lines += 512, columns += 512 / LANES)
            #pragma unroll 4
            for (int w = 0; w < 16; w++) {
                const words pair[2] = {columns[w * 16 / LANES], columns[w * 16 / LANES + B_GAP]};
                EACH(i, ROWS) EACH(j, 2)
                    own[i][j] = add_dots(own[i][j], (words)(lines[i * 16 + w]), pair[j]);
            }
        EACH(i, ROWS) EACH(j, 2) stored[i * 32 / LANES + j] = own[i][j];
    }
}
% endif

% if not is_integer:
// The instructions for bfloat16 take a subnormal entry or sum for zero. That cannot happen if the
// least stored exponents of the entries other than zero are so large that the last bit of every
// product is a normal number.
INLINE bool may_flush(uint of_a, uint of_b) { return !of_a || !of_b || of_a + of_b < 128 + 2 * 7; }

// As `multiply_blocks`, with ordinary arithmetic.
INLINE void multiply_with_subnormals(global const uint *a, global const uint *b, int steps,
                                     global float *sums)
{
    #pragma unroll 1
    for (int row = 0; row < 32; row += 4) {
        global float16 *stored = (global float16 *)sums + 2 * row;
        float16 own[4][2];
        EACH(i, 4) EACH(j, 2) own[i][j] = stored[2 * i + j];
        #pragma unroll 1
        for (int word = 0; word < 16 * steps; word++)
            EACH(i, 4) EACH(j, 2) {
                const uint x = a[word / 16 * 512 + (row + i) * 16 + word % 16];
                const uint16 y = ((global const uint16 *)b)[word / 16 * 32 + j * 16 + word % 16];
                own[i][j] += as_float(x & 0xffff0000) * as_float16(y & 0xffff0000);
                own[i][j] += as_float(x << 16) * as_float16(y << 16);
            }
        EACH(i, 4) EACH(j, 2) stored[2 * i + j] = own[i][j];
    }
}
% endif

// What each of 32 columns' sums start from. VNNI takes A as unsigned, so 128 has been added to its
// entries, and 128 times the column's sum is taken off here. Sums wrap round, so that is exact.
INLINE void find_starts(global const uint *b, long steps, totals starts[32 / LANES])
{
    EACH(j, 32 / LANES) starts[j] = 0;
% if shifts_a:
    for (long word = 0; word < steps * 16; word++)
        EACH(j, 32 / LANES) {
            global const uint *own = b + word / 16 * 512 + word % 16 * 16 + j * LANES / 16 * 256;
            starts[j] = add_dots(starts[j], (words)(0x80808080),
                                 *(global const words *)(own + j * LANES % 16));
        }
    EACH(j, 32 / LANES) starts[j] = as_int${lanes}(-as_uint${lanes}(starts[j]));
% endif
}

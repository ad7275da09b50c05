// A team's matrices in local memory, by columns, with one matrix in each lane of a vector. The
// right-hand sides lie in CHUNK more columns, and a row of padding has the pivots or the taus.
<%namespace file="/common/transpose.cl" import="define_transpose"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("entry", element)}
${define_transpose("transpose_block", "vector", element.parts)}

#define TEAM (THREADS_M * THREADS_N)
#define PITCH (SIDE + ${context.get("padding", 1)})
#define TILE ${context.get("space", "local")}
% if threads == 1:
#define SYNC()
#define SYNC_LOADS()
% else:
#define SYNC() barrier(CLK_${context.get("space", "local").upper()}_MEM_FENCE)
// In place, one work-item stores an entry that another has loaded.
#define SYNC_LOADS() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
% endif
#define AT(i, j) tile.entries[(j) * PITCH + (i)]
#define LANE_AT(i, j, lane) ((TILE number *)tile.entries)[((j) * PITCH + (i)) * WIDTH + (lane)]
#define FOR_EACH_LANE _Pragma("unroll") for (int lane = 0; lane < WIDTH; lane++)
#define SHARED(i, from, to) for (int i = (from) + tile.thread; i < (to); i += TEAM)

typedef struct {
    TILE vector *entries;
    int thread;
    // The first lane's member of the stack, and the count of members from there on.
    long member, members;
} Tile;

// Goes through a matrix in the order of its memory.
typedef struct {
    int length, size;
    long step, line_step;
    bool by_rows, is_dense;
    float reciprocal;
} Walk;

INLINE Walk walk_of(Layout a)
{
    const bool by_rows = a.rows == 1 || (a.columns > 1 && abs(a.column_stride) < abs(a.row_stride));
    const int length = by_rows ? a.columns : a.rows, size = a.rows * a.columns;
    const long step = by_rows ? a.column_stride : a.row_stride,
               line_step = by_rows ? a.row_stride : a.column_stride;
    const bool is_dense = step == 1 && (line_step == length || size == length);
    const Walk walk = {length, size, step, line_step, by_rows, is_dense, 1.0f / length};
    return walk;
}

// The counts are so small that this quotient is exact.
#define LOCATE(walk, index)                                                                  \
    const int line = ((index) + 0.5f) * walk.reciprocal, place = (index) - line * walk.length; \
    const int row = walk.by_rows ? line : place, column = walk.by_rows ? place : line;       \
    const long offset = line * walk.line_step + place * walk.step

// Whole squares of WIDTH entries of WIDTH matrices move as vectors, and the last may overlap.
INLINE bool moves_squares(Tile tile, Walk walk)
{
    return WIDTH > 1 && walk.is_dense && walk.size >= WIDTH && tile.members >= WIDTH;
}

#define FOR_EACH_SQUARE(walk, first) \
    for (int next = 0, first; first = min(next, walk.size - WIDTH), next < walk.size; next += WIDTH)

// A lane past the end of the stack repeats the last member.
INLINE void load_tile(Tile tile, int left, global const number *entries, Layout a)
{
    const Walk walk = walk_of(a);
    entries += a.offset + tile.member * a.batch_stride;
    if (moves_squares(tile, walk)) {
        FOR_EACH_SQUARE(walk, first) {
            vector block[WIDTH];
            FOR_EACH_LANE block[lane] = load_entry_vector(entries + lane * a.batch_stride + first);
            transpose_block(block);
            FOR_EACH_LANE {
                LOCATE(walk, first + lane);
                AT(row, left + column) = conjugate_vector_if(a.flags & CONJUGATE, block[lane]);
            }
        }
        return;
    }
    #pragma unroll ${1 if loose_vectors else 8}
    SHARED(index, 0, walk.size) {
        LOCATE(walk, index);
        Lanes lanes;
        FOR_EACH_LANE lanes.lane[lane] =
            load_entry(entries + min((long)lane, tile.members - 1) * a.batch_stride + offset);
        AT(row, left + column) = conjugate_vector_if(a.flags & CONJUGATE, lanes.whole);
    }
}

// If `a` has a triangle, zeros go to the other one.
INLINE void store_tile(Tile tile, int left, global number *entries, Layout a)
{
    const Walk walk = walk_of(a);
    entries += a.offset + tile.member * a.batch_stride;
    #define KEPT                                            \
        (is_beyond_triangle(a.flags, row, 1, column, 1) ? 0 \
         : conjugate_vector_if(a.flags & CONJUGATE, AT(row, left + column)))
    if (moves_squares(tile, walk)) {
        FOR_EACH_SQUARE(walk, first) {
            vector block[WIDTH];
            FOR_EACH_LANE {
                LOCATE(walk, first + lane);
                block[lane] = KEPT;
            }
            transpose_block(block);
            FOR_EACH_LANE store_entry_vector(entries + lane * a.batch_stride + first, block[lane]);
        }
        return;
    }
    SHARED(index, 0, walk.size) {
        LOCATE(walk, index);
        const Lanes lanes = {KEPT};
        FOR_EACH_LANE if (lane < tile.members)
            store_entry(entries + lane * a.batch_stride + offset, lanes.lane[lane]);
    }
}

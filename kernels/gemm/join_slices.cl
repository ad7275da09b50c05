// Split-K within one launch. The first tiles are whole, and each of the rest is cut into slices.
// A warp leaves its slice's sums in global memory and counts itself in. The last to arrive adds up
// all of them in a fixed order, so that no warp waits for another and the bits do not depend on
// which came last.

typedef struct {
    // The tiles that are whole and those that are cut, in all products, and those in one product.
    uint whole, cut, each;
    uint slices, slice_depth;
} Join;

#define JOIN_ARGUMENTS , Join join, global uint *arrivals, global uint4 *partial

typedef struct {
    Tile tile;
    // Its place among the tiles that are cut, which is negative for a whole one.
    int place;
    uint slice;
} Share;

// Counts row by row, and leaves out the tiles that lie beyond the triangle.
INLINE Tile tile_in_triangle(uint product, uint index, int flags, uint across, uint tile_rows,
                             uint tile_columns)
{
    for (uint row = 0;; row += tile_rows) {
        const uint first = flags & UPPER ? row / tile_columns : 0;
        const uint end =
            flags & UPPER ? across : min(across, (row + tile_rows - 1) / tile_columns + 1);
        if (index < end - first) return (Tile){product, row, (first + index) * tile_columns};
        index -= end - first;
    }
}

// Rows of whole tiles go in bands. The others go row by row, so that a launch for some of the
// rows cuts the same tiles.
INLINE Share share_at(uint index, Join join, Layout a, Layout b, int c_flags, uint tile_rows,
                      uint tile_columns, uint band)
{
    Share share = {.place = -1};
    if (index >= join.whole) {
        share.place = (index - join.whole) % join.cut;
        share.slice = (index - join.whole) / join.cut;
        index = join.whole + share.place;
    }
    const uint across = ((uint)b.rows + tile_columns - 1) / tile_columns;
    const uint product = index / join.each, within = index % join.each;
    if (c_flags & TRIANGLE) {
        share.tile = tile_in_triangle(product, within, c_flags, across, tile_rows, tile_columns);
    } else if (index < join.whole / across * across) {
        a.rows = join.whole / across * tile_rows;
        share.tile = tile_at(index, a, b, tile_rows, tile_columns, band);
    } else {
        share.tile = (Tile){product, within / across * tile_rows, within % across * tile_columns};
    }
    return share;
}

INLINE Range depth_of_share(Share share, Join join, Range depth)
{
    if (share.place < 0) return depth;
    const int begin = share.slice * join.slice_depth;
    return (Range){begin, begin + min((int)join.slice_depth, depth.end - begin)};
}

// The load bypasses the L1 cache, which does not see other units' stores.
INLINE uint4 load_slice(global const uint4 *from)
{
    uint a, b, c, d;
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(from) : "memory");
    return (uint4)(a, b, c, d);
}

// The count wraps round to zero with the last arrival, ready for the next launch.
INLINE bool arrives_last(global uint *arrivals, uint slices)
{
    uint earlier = 0;
    sync_warp();
    if (get_local_id(0) % 32 == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier) : "l"(arrivals), "r"(slices - 1) : "memory");
    sync_warp();
    return uniform(earlier) == slices - 1;
}

<%def name="define_join(count, sum_type, sum_bytes)">
<%
    each = 16 // sum_bytes
    vectors = count // each
%>
// Returns whether this warp now has the whole sums. Each lane holds ${count} of them.
INLINE bool join_slices(${sum_type} *sums, Share share, uint warp, uint warps JOIN_ARGUMENTS)
{
    if (share.place < 0) return true;
    typedef union { uint4 bits; ${sum_type} entry[${each}]; } Chunk;
    const uint own = share.place * warps + warp;
    partial += own * join.slices * ${32 * vectors} + get_local_id(0) % 32;
    #pragma unroll
    for (int v = 0; v < ${vectors}; v++) {
        Chunk chunk;
        #pragma unroll
        for (int e = 0; e < ${each}; e++) chunk.entry[e] = sums[${each} * v + e];
        partial[(share.slice * ${vectors} + v) * 32] = chunk.bits;
    }
    if (!arrives_last(arrivals + own, join.slices)) return false;

    // The first two slices may be added in either order, so their warps keep their own sums.
    // The others start from -0, which changes no number that is added to it.
    const bool keeps_own = share.slice < 2;
    #pragma unroll
    for (int i = 0; i < ${count}; i++) sums[i] = keeps_own ? sums[i] : (${sum_type})-0.0f;
    #pragma unroll ${max(1, 8 // vectors)}
    for (uint turn = keeps_own; turn < join.slices; turn++) {
        const uint slice = keeps_own && turn == 1 ? 1 - share.slice : turn;
        #pragma unroll
        for (int v = 0; v < ${vectors}; v++) {
            const Chunk chunk = {load_slice(partial + (slice * ${vectors} + v) * 32)};
            #pragma unroll
            for (int e = 0; e < ${each}; e++) sums[${each} * v + e] += chunk.entry[e];
        }
    }
    return true;
}
</%def>

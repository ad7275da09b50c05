// Running sums, products or extremes along n of an array of shape (outer, n, inner). The work is
// divided as in lines.cl. A team goes through its slice in tiles of UNROLL vectors a work-item.
//
// Whole lines take one pass. Lines in slices are reduced and then scanned: `add_up` leaves each
// slice's total, those are scanned in turn, and `scan` starts each slice from the ones before it.
// So no work-group waits for another.
//
// Across memory, a work-group of one takes up to COLUMNS vectors side by side, so that it reads
// long runs of each row.
<%include file="/arrays/lines.cl"/>
<%namespace file="/arrays/line_access.cl" import="readable, trade, writable"/>
<%namespace file="/common/exact.cl" import="exact"/>
${readable("input", stored, work, whole_vectors)}
${writable("output", output, work, whole_vectors)}
${writable("initial", output, work)}
${readable("earlier", work, work)}
${writable("later", work, work)}
## A work-item trades a total for each of its vectors along n, and else one for each lane.
${exact("totals", work, unroll if along_n else width)}

% if kind in ("sum", "prod"):
#define JOIN(a, b) ((a) ${"+" if kind == "sum" else "*"} (b))
% else:
#define JOIN(a, b) ((((a) ${"<" if kind == "min" else ">"} (b)) | IS_NAN(a)) ? (a) : (b))
% endif
#define IDENTITY ${kind.upper()}_IDENTITY
#define FOR_EACH_VECTOR(u) _Pragma("unroll") for (int u = 0; u < UNROLL; u++)
#define TILE (SHARES * UNROLL * SPAN)
// Along n, neighbouring work-items take neighbouring vectors, so that their accesses coalesce.
#define PLACE_OF(u) (tile + (ALONG_N ? ((u) * SHARES + SHARE) * WIDTH : SHARE * UNROLL + (u)))
#define FOR_EACH_COLUMN(c, own)                                                             \
    for (int c = 0; c < (COLUMNS == 1 ? 1 : columns); c++, own.column += WIDTH, own.lines -= WIDTH)
#define COLUMNS_OF(part) ((min(part.lines, division.lines_each) + WIDTH - 1) / WIDTH)

INLINE void read_tile(work_values *v, global const input_t *x, Place from, Division division,
                      Part part, long tile)
{
    x += offset_of(from, part, part.slice * division.slice_length);
    if (is_whole(from, part, PLACE_OF(UNROLL - 1)))
        FOR_EACH_VECTOR(u) {
            PREFETCH_AHEAD(x + PLACE_OF(u) * from.stride);
            v[u] = load_whole_input(x + PLACE_OF(u) * from.stride);
        }
    else FOR_EACH_VECTOR(u) v[u] = read_input(x, from, part, PLACE_OF(u), IDENTITY);
}

INLINE work_values scan_lanes(work_values v)
{
% for shift in (shift for shift in (1, 2, 4, 8) if shift < width):
<% lanes = ["IDENTITY"] * shift + [f"v.s{lane:x}" for lane in range(width - shift)] %>
    v = JOIN((work_values)(${", ".join(lanes)}), v);
% endfor
    return v;
}

// Scans a tile in place, starting from `carry`, and returns the carry for the next.
INLINE work_values scan_tile(Team team, work_values *v, work_values carry)
{
    totals_lanes totals, before;
    before.whole = IDENTITY;
% if along_n:
    FOR_EACH_VECTOR(u) {
        v[u] = scan_lanes(v[u]);
        totals.lane[u] = ((work_lanes){v[u]}).lane[WIDTH - 1];
    }
% else:
    FOR_EACH_VECTOR(u) if (u > 0) v[u] = JOIN(v[u - 1], v[u]);
    totals.whole = v[UNROLL - 1];
% endif
    FOR_EACH_PARTNER(team, distance) {
        ${trade(work, unroll if along_n else width, "totals.whole", "other")}
        if (get_local_id(0) & distance) before.whole = JOIN(other, before.whole);
        totals.whole = JOIN(totals.whole, other);
    }
% if along_n:
    FOR_EACH_VECTOR(u) {
        v[u] = JOIN(THREADS == 1 ? carry : JOIN(carry, before.lane[u]), v[u]);
        carry = JOIN(carry, totals.lane[u]);
    }
    return carry;
% else:
    FOR_EACH_VECTOR(u) v[u] = JOIN(THREADS == 1 ? carry : JOIN(carry, before.whole), v[u]);
    return JOIN(carry, totals.whole);
% endif
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void add_up(global const input_t *x, Place from, global work_t *totals, Place kept,
            Division division)
{
    DECLARE_TEAM(team, totals_values, SHARES, GAP);
    // Going backwards leaves the array's start in the cache, for `scan` to begin with.
    FOR_EACH_PART(part, get_num_groups(0) - 1 - get_group_id(0)) {
        const int columns = COLUMNS_OF(part);
        work_values v[UNROLL], sums[COLUMNS];
        Part own = part;
        FOR_EACH_COLUMN(c, own) sums[c] = IDENTITY;
        for (long tile = 0; tile < part.length; tile += TILE) {
            own = part;
            FOR_EACH_COLUMN(c, own) {
                read_tile(v, x, from, division, own, tile);
                FOR_EACH_VECTOR(u) if (u > 0) v[0] = JOIN(v[0], v[u]);
                sums[c] = JOIN(sums[c], v[0]);
            }
        }
        own = part;
        FOR_EACH_COLUMN(c, own) {
            FOR_EACH_VECTOR(u) v[u] = u == 0 ? sums[c] : (work_values)(IDENTITY);
            const work_values total = scan_tile(team, v, IDENTITY);
            if (SHARE == 0 && part.length)
                write_result_later(totals + offset_of(kept, own, part.slice), kept, own, total);
        }
    }
}

// With `has_initial`, the identity is written in front of each line of y.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void scan(global const input_t *x, Place from, global output_t *y, Place to,
          global const work_t *totals, Place kept, Division division, long has_initial)
{
    DECLARE_TEAM(team, totals_values, SHARES, GAP);
    FOR_EACH_PART(part, get_group_id(0)) {
        const int columns = COLUMNS_OF(part);
        work_values v[UNROLL], carries[COLUMNS];
        Part own = part;
        FOR_EACH_COLUMN(c, own) {
            carries[c] = IDENTITY;
            if (part.slice > 0 && part.length) {
                global const work_t *before = totals + offset_of(kept, own, part.slice - 1);
                carries[c] = ALONG_N ? (work_values)(*before)
                                     : read_earlier(before, kept, own, 0, IDENTITY);
            }
            if (has_initial && part.slice == 0 && SHARE == 0 && part.row < division.outer)
                write_result_initial(y + offset_of(to, own, -1), to, own, IDENTITY);
        }
        // All the teams of a work-group must reach the same barriers.
        const long length = THREADS == 1 ? part.length : division.slice_length;
        for (long tile = 0; tile < length; tile += TILE) {
            own = part;
            FOR_EACH_COLUMN(c, own) {
                read_tile(v, x, from, division, own, tile);
                carries[c] = scan_tile(team, v, carries[c]);
                global output_t *line = y + offset_of(to, own, part.slice * division.slice_length);
                FOR_EACH_VECTOR(u) write_output(line, to, own, PLACE_OF(u), v[u]);
            }
        }
    }
}

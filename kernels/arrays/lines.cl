// How reductions, scans and the softmax go through the lines of an array of shape
// (outer, n, inner), which run along n.
//
// A work-item's lanes lie along whichever axis is dense in memory: along n with ALONG_N, and else
// along the inner axis. A line may be cut into slices, and a team of work-items shares each slice.
// Arithmetic is in the element `work`, which may be an integer.
<%namespace file="/common/exact.cl" import="exact"/>
<%! from clblas.core.elements import Kind %>
<%include file="/common/numbers.cl"/>
<%include file="/common/team.cl"/>
${exact("work", work, width)}
<%
    is_signed, limit = work.c_type[0] != "u", work.c_type.upper()
    lowest, highest = "-INFINITY", "INFINITY"
    if work.kind is Kind.INTEGER:
        lowest, highest = f"{limit}_MIN" if is_signed else "0", f"{limit}_MAX"
%>

#define IS_NAN(x) ${"0" if work.kind is Kind.INTEGER else "((x) != (x))"}

// A NaN wins every comparison, as in numpy.
INLINE work_values sum_of(work_values a, work_values b) { return a + b; }
INLINE work_values prod_of(work_values a, work_values b) { return a * b; }
INLINE work_values min_of(work_values a, work_values b) { return ((a < b) | IS_NAN(a)) ? a : b; }
INLINE work_values max_of(work_values a, work_values b) { return ((a > b) | IS_NAN(a)) ? a : b; }

#define SUM_IDENTITY ((work_value)(0))
#define PROD_IDENTITY ((work_value)(1))
#define MIN_IDENTITY ((work_value)(${highest}))
#define MAX_IDENTITY ((work_value)(${lowest}))

typedef struct {
    long offset, outer_stride, stride, inner_stride;
    // Whether whole vectors can be loaded and stored.
    long is_dense;
} Place;

// `Division` in lines.py fills this in.
typedef struct {
    long outer, n, inner, shares, slices, slice_length;
    // A team takes this many neighbouring lines at once, and does so `rounds` times.
    long lines_each, rounds;
} Division;

// A team's part: `length` entries of each line from `column` on, of which `lines` are left.
typedef struct {
    long row, slice, column, length, lines;
} Part;

#define SHARES (THREADS == 1 ? 1 : (uint)division.shares)
#define TEAMS (THREADS / SHARES)
#define GAP (ALONG_N ? 1 : TEAMS)
#define SHARE (ALONG_N ? (uint)get_local_id(0) & (SHARES - 1) : (uint)get_local_id(0) / TEAMS)
// A vector covers this many places along n.
#define SPAN (ALONG_N ? WIDTH : 1)

// A part past the array's end is empty, since its team must still reach the barriers.
INLINE Part part_at(Division division, long row, long slice, long column)
{
    const long length = min(division.slice_length, division.n - slice * division.slice_length);
    const Part part = {
        row, slice, column, row < division.outer ? length : 0, division.inner - column,
    };
    return part;
}

INLINE Part first_part(Division division, long group)
{
    const uint thread = get_local_id(0);
    const long across = (division.inner + division.lines_each - 1) / division.lines_each;
    const long index =
        group * division.rounds * TEAMS + (ALONG_N ? thread / SHARES : thread & (TEAMS - 1));
    return part_at(division, index / across / division.slices, index / across % division.slices,
                   index % across * division.lines_each);
}

INLINE Part next_part(Division division, Part part)
{
    if (part.lines > division.lines_each)
        return part_at(division, part.row, part.slice, part.column + division.lines_each);
    const bool is_last = part.slice + 1 == division.slices;
    return part_at(division, part.row + is_last, is_last ? 0 : part.slice + 1, 0);
}

// Only a work-group of one takes several rounds. Rusticl 22 would skip a loop up to `1L`.
#define FOR_EACH_PART(part, group)                                         \
    Part part = first_part(division, group);                               \
    for (int round = 0; round < (THREADS == 1 ? (int)division.rounds : 1); \
         round++, part = next_part(division, part))

// Where the part's lines have their entry `i`, counted from the start of the whole line.
INLINE long offset_of(Place place, Part part, long i)
{
    return place.offset + part.row * place.outer_stride + i * place.stride
         + part.column * place.inner_stride;
}

// How many lanes of the vector at `i` lie within the array. It may exceed WIDTH.
INLINE long lanes_at(Part part, long i)
{
    return ALONG_N ? part.length - i : i < part.length ? part.lines : 0;
}

INLINE bool is_whole(Place place, Part part, long i)
{
    return place.is_dense && lanes_at(part, i) >= WIDTH;
}

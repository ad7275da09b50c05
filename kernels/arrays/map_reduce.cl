// A calculation whose outputs may be reduced along the first REDUCED axes, each by its own fold.
//
// An index into the other axes is a line. A team of `shares` work-items takes a slice of one line,
// and leaves its totals `slice_stride` entries after those of the slice before. Vectors lie along
// the innermost reduced axis with ALONG_N, and otherwise along the innermost of the others.
#define FOLLOWS_ROWS ALONG_N
<%include file="/arrays/map_operands.cl"/>
<%include file="/common/team.cl"/>
<%namespace file="/common/exact.cl" import="exact, literal"/>
<%namespace file="/common/steps.cl" import="define_steps"/>
<% folded = {each.name: fold for each, fold in zip(outputs, folds) if fold} %>
${define_steps({f"join_{name}": (f.formula, f.element) for name, f in folded.items()}, width)}
% for name, fold in folded.items():
${exact(f"total_{name}", fold.element, width)}
#define IDENTITY_${name} ${literal(fold.identity, fold.element)}
% endfor

#define SHARES (THREADS == 1 ? 1 : (uint)shares)
#define TEAMS (THREADS / SHARES)
#define VECTOR_AXIS axes.axis[ALONG_N ? 0 : REDUCED]
#define TOTALS ${", ".join(f"total_{name}_lanes *{name}" for name in folded)}
#define PASS_TOTALS ${", ".join(f"&total_{name}" for name in folded)}

INLINE void absorb(TOTALS, Place place, Axis axis, long at, bool is_edge)
{
    const Results results = evaluate(read_values(place, axis, at, is_edge));
% for name in [each.name for each in outputs]:
    % if name in folded:
    total_${name}_lanes new_${name} = {results.${name}};
    EACH(lane, WIDTH)
        if (ALONG_N && is_edge && at + lane >= axis.length)
            new_${name}.lane[lane] = IDENTITY_${name};
    ${name}->whole = join_${name}(${name}->whole, new_${name}.whole);
    % else:
    write_${name}(place, axis, at, is_edge, results.${name});
    % endif
% endfor
}

// Takes in the steps from `index` to `end`, which count through the reduced axes.
INLINE void absorb_share(TOTALS, Place line, Axes axes, long column, long index, long end, int gap)
{
    const Axis inner = axes.axis[0], row = VECTOR_AXIS;
    const long whole = ALONG_N ? row.length / WIDTH : column + WIDTH > row.length ? 0 : inner.count;
    while (index < end) {
        long outer = index;
        const long first = REDUCED == 1 ? index : take_step(&outer, inner);
        const long stop = min(inner.count, first + end - index);
        const Place place = moved_through(line, axes, 1, REDUCED, outer);
        long step = first;
        #pragma unroll ${unroll}
        for (; step < min(whole, stop); step += gap)
            absorb(${", ".join(folded)}, ALONG_N ? place : moved(place, inner, step), row,
                   ALONG_N ? step * WIDTH : column, false);
        #pragma unroll 1
        for (; WIDTH > 1 && step < stop; step += gap)
            absorb(${", ".join(folded)}, ALONG_N ? place : moved(place, inner, step), row,
                   ALONG_N ? step * WIDTH : column, true);
        index += step - first;
    }
}

% for name in folded:
INLINE total_${name}_values join_team_${name}(Team team, total_${name}_lanes own)
{
    total_${name}_lanes other = own;
    % for span in (span for span in (8, 4, 2, 1) if along_n and span < width):
    EACH(lane, WIDTH) other.lane[lane] = own.lane[lane ^ ${span}];
    own.whole = join_${name}(own.whole, other.whole);
    % endfor
    FOR_EACH_PARTNER(team, distance) {
    % for lane in range(1 if along_n else width):
        TRADE(team, distance, total_${name}_value, own.lane[${lane}], got${lane});
        other.lane[${lane}] = got${lane};
    % endfor
        own.whole = join_${name}(own.whole, other.whole);
    }
    return own.whole;
}
% endfor

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void map(MAP_ARGUMENTS, long lines, long steps, long slices, long slice_steps, long slice_stride,
         long shares, long rounds)
{
    HIDE_UNIFORM_LOOPS();
    const Place origin = ORIGIN;
    const Axis kept = axes.axis[REDUCED];
    const uint thread = get_local_id(0), share = ALONG_N ? thread % SHARES : thread / TEAMS;
    const uint own_team = ALONG_N ? thread / SHARES : thread % TEAMS;
    const long first = get_group_id(0) * rounds * TEAMS + own_team;
    DECLARE_TEAM(team, uint4, SHARES, ALONG_N ? 1 : TEAMS);

    long slice = slices == 1 && first < lines ? 0 : first / lines, line = first - slice * lines;
    for (int round = 0; round < (THREADS == 1 ? (int)rounds : 1); round++) {
        long outer = line;
        const long step = RANK == REDUCED + 1 ? line : take_step(&outer, kept);
        const long column = ALONG_N ? 0 : step * WIDTH;
        Place place = moved_outside(origin, axes, REDUCED + 1, outer);
        if (ALONG_N) place = moved(place, kept, step);
% for name in folded:
        total_${name}_lanes total_${name};
        EACH(lane, WIDTH) total_${name}.lane[lane] = IDENTITY_${name};
% endfor
        // A team past the last slice has no steps, but must still reach the barriers.
        absorb_share(PASS_TOTALS, place, axes, column, slice * slice_steps + share,
                     min(steps, (slice + 1) * slice_steps), SHARES);
% for name in folded:
        total_${name}.whole = join_team_${name}(team, total_${name});
        place.${name} += slice * slice_stride;
        if (share == 0 && slice < slices)
            write_${name}(place, kept, column, !ALONG_N && column + WIDTH > kept.length,
                          total_${name}.whole);
% endfor
        if (++line == lines) line = 0, slice++;
    }
}

// Reduces an array of shape (outer, n, inner) along n. The work is divided as in lines.cl.
//
// A `State` sums up some entries of a line. If a line is cut into slices, each leaves its state
// where that position along n would be, in an array for each field. A second launch reads
// those, with MERGES if there are several. The index of an extreme counts from the slice's start
// until it is written.
//
// A variance is from Welford's updates, joined by Chan's formula. The line's first entry is taken
// off all of them, so that a large mean costs no digits.
<%include file="/arrays/lines.cl"/>
<%namespace file="/arrays/line_access.cl" import="readable, writable, team_reduction"/>
<%namespace file="/common/exact.cl" import="exact_type"/>
<%
    n, is_index = width if width > 1 else "", kind.startswith("arg")
    how = "sum" if kind in ("mean", "var") else kind.removeprefix("arg").removeprefix("finite_")
    held = dict(fields)
    identities = {"value": f"{how.upper()}_IDENTITY", "index": 0, "count": 0, "squares": 0}
%>
% for stored, (field, own) in zip(inputs, fields):
${readable(f"x{loop.index}", stored, own, whole_vectors)}
% endfor
% for stored, (field, own) in zip(outputs, fields):
${writable(f"y{loop.index}", stored, stored if is_index and not sliced or loop.index else own)}
% endfor

## Intel's compiler copies the padding between two fields through scratch memory.
typedef struct ${"__attribute__((packed, aligned(4)))" if avoids_scratch else ""} {
% for field, own in fields:
    ${exact_type(own, width)} ${field};
% endfor
} State;

INLINE State empty_state(void)
{
    State state;
% for field in held:
    state.${field} = ${identities[field]};
% endfor
    return state;
}

% if is_index:
// An empty state has the index 0, which is right if nothing in the line beats the identity.
#define BEATS(a, b) (!(a ${"<=" if how == "max" else ">="} b) & (b == b))
#define INDICES(mask) convert_${exact_type(held["index"], width)}(mask)

INLINE State absorb(State state, work_values values, int i)
{
    const ${exact_type(held["index"], width)} lanes =
        (${exact_type(held["index"], width)})(${", ".join(str(w * along_n) for w in range(width))});
    state.index = INDICES(BEATS(values, state.value)) ? lanes + i : state.index;
    state.value = BEATS(values, state.value) ? values : state.value;
    return state;
}

INLINE State join(State a, State b)
{
    // Rusticl 22 selects wrongly on a mask that has just been widened to 64 bits.
    a.index = (INDICES(BEATS(b.value, a.value))
               | (INDICES(!BEATS(a.value, b.value)) & (b.index < a.index))) ? b.index : a.index;
    a.value = ${how}_of(a.value, b.value);
    return a;
}
% elif kind == "var":
INLINE State absorb(State state, work_values values, int i)
{
    const work_values step = values - state.value;
    state.count += 1;
    state.value += step / state.count;
    state.squares += step * (values - state.value);
    return state;
}

INLINE State join(State a, State b)
{
    const work_values step = b.value - a.value, count = a.count + b.count;
    const work_values moved = step * (b.count / fmax(count, 1));
    a.value += moved;
    a.squares += b.squares + moved * a.count * step;
    a.count = count;
    return a;
}
% else:
INLINE State absorb(State state, work_values values, int i)
{
    % if kind.startswith("finite_"):
    // What is not finite counts as zero.
    values = isfinite(values) ? values : 0;
    % endif
    state.value = ${how}_of(state.value, values);
    return state;
}

INLINE State join(State a, State b) { return absorb(a, b.value, 0); }
% endif

${team_reduction("join_team", "State", "join", held)}

typedef struct {
% for _ in inputs:
    global const x${loop.index}_t *x${loop.index};
% endfor
    work_values pivot;
} Line;

// Takes in the vector at `i`, however many of its lanes there are.
INLINE State take(State state, Line line, Place from, Part part, long i)
{
% if merges:
    const State other = {
    % for field in held:
        read_x${loop.index}(line.x${loop.index}, from, part, i, ${identities[field]}),
    % endfor
    };
    return join(state, other);
% elif kind == "var":
    const work_values lanes = (work_values)(${", ".join(map(str, range(width)))});
    const work_values values = read_x0(line.x0, from, part, i, 0) - line.pivot;
    const work_value count = lanes_at(part, i);
    State other = empty_state();
    other.count = lanes < count ? (work_values)(1) : (work_values)(0);
    other.value = lanes < count ? values : (work_values)(0);
    return join(state, other);
% else:
    return absorb(state, read_x0(line.x0, from, part, i, ${identities["value"]}), i);
% endif
}

// Independent chains keep a CPU's adders busy. A GPU has other work-items for that.
#define CHAINS (THREADS == 1 ? UNROLL : 1)

INLINE State reduce_share(Line line, Place from, Part part, long i, long step)
{
    const long first = i;
    State chains[CHAINS];
    #pragma unroll
    for (int u = 0; u < CHAINS; u++) chains[u] = empty_state();
    for (; is_whole(from, part, i + (UNROLL - 1) * step); i += UNROLL * step)
        #pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const long at = (i + u * step) * from.stride;
            PREFETCH_AHEAD(line.x0 + at);
% if merges:
            const State other = {
    % for field in held:
                load_whole_x${loop.index}(line.x${loop.index} + at),
    % endfor
            };
            chains[u % CHAINS] = join(chains[u % CHAINS], other);
% else:
            const work_values values = load_whole_x0(line.x0 + at) - line.pivot;
            chains[u % CHAINS] = absorb(chains[u % CHAINS], values, i + u * step);
% endif
        }
    if (i > first)
        #pragma unroll
        for (int u = 1; u < CHAINS; u++) chains[0] = join(chains[0], chains[u]);
% if threads == 1 and along_n and loose_vectors and width > 1 and not merges and kind != "var":
    if (is_whole(from, part, 0)) {
        #pragma unroll 1
        for (; i + WIDTH <= part.length; i += WIDTH) {
            PREFETCH_AHEAD(line.x0 + i);
            chains[0] = absorb(chains[0], load_whole_x0(line.x0 + i), i);
        }
        if (i == part.length) return chains[0];
        // The last vector slides back to be whole, and drops the lanes that were taken already.
        const long last = part.length - WIDTH;
        const work_values lanes = (work_values)(${", ".join(map(str, range(width)))});
        const work_values values = load_whole_x0(line.x0 + last), nothing = ${identities["value"]};
        PREFETCH_AHEAD(line.x0 + last);
        return absorb(chains[0], lanes < (work_value)(i - last) ? nothing : values, last);
    }
% endif
    UNROLL_WITH_CALLS(2)
    for (; i < part.length; i += step) chains[0] = take(chains[0], line, from, part, i);
    return chains[0];
}

% if kind in ("mean", "var"):
// A GPU's division may be off in the last places. One Newton step makes an exact quotient exact.
INLINE work_values divided(work_values a, work_values b)
{
    const work_values rough = a / b;
    return isfinite(rough) ? rough + fma(-rough, b, a) / b : rough;
}
% endif

// `count` is the length of the original lines.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void along_axis(
% for _ in inputs:
    global const x${loop.index}_t *x${loop.index},
% endfor
    Place from,
% for _ in outputs:
    global y${loop.index}_t *out${loop.index},
% endfor
    Place to, Division division, long count, SCALAR(real, correction))
{
    typedef ${exact_type(max(held.values(), key=lambda own: own.size), 1 if along_n else width)}
        Traded;
    DECLARE_TEAM(team, Traded, SHARES, GAP);
    FOR_EACH_PART(given, get_group_id(0)) {
        // On a CPU the last vector slides back to be whole, and some lines are reduced twice alike.
        Part part = given;
% if threads == 1 and not along_n and loose_vectors:
        if (part.lines < WIDTH && division.inner >= WIDTH && from.is_dense && to.is_dense)
            part.column = division.inner - WIDTH, part.lines = WIDTH;
% endif
        const long start = part.slice * division.slice_length;
        Line line;
% for _ in inputs:
        line.x${loop.index} = x${loop.index} + offset_of(from, part, start);
% endfor
        line.pivot = 0;
% if kind == "var" and not merges:
        line.pivot = read_x0(x0 + offset_of(from, part, 0), from, part, 0, 0);
        if (ALONG_N) line.pivot = ((work_lanes){line.pivot}).lane[0];
% endif
        const State state =
            join_team(team, reduce_share(line, from, part, SHARE * SPAN, SHARES * SPAN));
        const long at = offset_of(to, part, part.slice);
        if (SHARE == 0 && part.row < division.outer) {
% if is_index:
            const long${n} index = convert_long${n}(state.index) + (MERGES ? 0 : start);
% endif
% if sliced:
    % for field in held:
            write_result_y${loop.index}(out${loop.index} + at, to, part,
                                        ${"index" if field == "index" else f"state.{field}"});
    % endfor
% elif is_index:
            write_result_y0(out0 + at, to, part, index);
% elif kind == "var":
            // A lone entry that is not finite shows only in the mean.
            const work_values squares = state.squares + 0 * state.value;
            const real freedom = fmax(count - VALUE_OF(correction), 0);
            write_result_y0(out0 + at, to, part, divided(squares, freedom));
% elif kind == "mean":
            write_result_y0(out0 + at, to, part, divided(state.value, (real)count));
% else:
            write_result_y0(out0 + at, to, part, state.value);
% endif
        }
    }
}

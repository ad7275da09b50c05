// The operands of out = f(x, y, ...): where their entries lie, and how WIDTH of them along the
// innermost axis are loaded, converted, computed on and stored. `inputs` says how each is read.
<%include file="/common/numbers.cl"/>
<%include file="/common/fast_quotient.cl"/>
<%namespace file="/common/exact.cl" import="exact, exact_type, conversion"/>
<%namespace file="/common/arithmetic.cl" import="arithmetic"/>
<%namespace file="/common/functions.cl" import="define_function"/>
<%
    from clblas.core.elements import Kind
    from clblas.families.arrays.map_layout import Access

    arrays = [each for each in inputs if each.access is not Access.ARGUMENT]
    numbers = [each for each in inputs if each.access is Access.ARGUMENT]
    names, computed = [each.name for each in inputs], inputs[-1].computed
    takes_vectors = all(each.computed is computed is result for each in inputs)
    takes_vectors &= computed.kind is Kind.REAL
%>
${exact("out", output, width)}
% for each in inputs:
${exact(each.name, each.stored, width)}
${conversion(f"converted_{each.name}", each.stored, each.computed, width)}
% endfor
${conversion("converted_result", result, output, width)}
${arithmetic(computed, width if takes_vectors else 1)}

// An axis has `count` steps, each of which is an entry, a vector or a tile.
typedef struct {
    long length, count;
    Divisor by_count;
    uint padding;
    long ${", ".join(["out", *(each.name for each in arrays)])};
} Axis;

// The innermost axis comes first.
typedef struct {
    Axis axis[RANK];
} Axes;

// The same index in every operand.
typedef struct {
    global out_t *out;
% for each in arrays:
    global const ${each.name}_t *${each.name};
% endfor
% for each in numbers:
    ${each.name}_value ${each.name};
% endfor
} Place;

// The largest come first, since Rusticl 22.3 misplaces a member that follows padding.
typedef struct {
% for each in sorted(inputs, key=lambda each: -each.stored.exact.size):
    ${each.name}_values ${each.name};
% endfor
} Values;

<%
    declared = [f"global const {a.name}_t *{a.name}, long {a.name}_offset" for a in arrays]
    declared += [f"{n.name}_t {n.name}" for n in numbers]
    origins = [f"{a.name} + {a.name}_offset" for a in arrays]
    origins += [f"decode_{n.name}({n.name})" for n in numbers]
%>
#define MAP_ARGUMENTS global out_t *out, long out_offset, ${", ".join(declared)}, Axes axes
#define ORIGIN {out + out_offset, ${", ".join(origins)}}

INLINE Place moved(Place place, Axis axis, long entries)
{
% for name in "out", *(each.name for each in arrays):
    place.${name} += entries * axis.${name};
% endfor
    return place;
}

// Takes the step along an axis out of an index that counts through it and the axes outside it.
INLINE long take_step(long *index, Axis axis)
{
    const long outer = IS_HUGE ? *index / axis.count : quotient(*index, axis.by_count);
    const long step = IS_HUGE ? *index - outer * axis.count
                              : (uint)*index - (uint)outer * axis.by_count.value;
    *index = outer;
    return step;
}

// `index` counts through the axes from `first` outwards.
INLINE Place moved_outside(Place place, Axes axes, int first, long index)
{
% for axis in range(1, rank):
    if (${axis} >= first)
        place = moved(place, axes.axis[${axis}],
                      ${"index" if axis == rank - 1 else f"take_step(&index, axes.axis[{axis}])"});
% endfor
    return place;
}

% for each in arrays:
<% name = each.name %>
// Lanes that fall outside the axis repeat its nearest entry.
INLINE ${name}_values gather_${name}(global const ${name}_t *line, Axis axis, long at)
{
    ${name}_lanes lanes;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        lanes.lane[lane] =
            load_${name}(line + clamp(at + lane, 0L, axis.length - 1) * axis.${name});
    return lanes.whole;
}

INLINE ${name}_values read_${name}(global const ${name}_t *line, Axis axis, long at)
{
    % if each.access is Access.VECTORS:
    if (FOLLOWS_ROWS) PREFETCH_AHEAD(line + at);
    return load_${name}_vector(line + at);
    % elif each.access is Access.REPEATED:
    const ${name}_value value = load_${name}(line);
    return (${name}_values)(${", ".join(["value"] * width)});
    % else:
    ${name}_lanes lanes;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        lanes.lane[lane] = load_${name}(line + (at + lane) * axis.${name});
    return lanes.whole;
    % endif
}
% endfor

// Transposed inputs are left to the caller, unless the vector is at an edge.
INLINE Values read_values(Place place, Axis axis, long at, bool is_edge)
{
    Values values;
% for each in numbers:
    values.${each.name} = (${each.name}_values)(${", ".join([f"place.{each.name}"] * width)});
% endfor
% for each in arrays:
    if (is_edge) values.${each.name} = gather_${each.name}(place.${each.name}, axis, at);
    % if not each.is_transposed:
    else values.${each.name} = read_${each.name}(place.${each.name}, axis, at);
    % endif
% endfor
    return values;
}

% if takes_vectors:
${define_function("apply", definition, width, output, names)}

INLINE out_values evaluate(Values values)
{
    return converted_result(apply(${", ".join(f"converted_{n}(values.{n})" for n in names)}));
}
% else:
<% parameters = [f"{capture(exact_type, each.computed)} {each.name}" for each in inputs] %>
INLINE ${exact_type(result)} apply(${", ".join(parameters)})
{
    return ${definition};
}

#define LANES_OF(single, several) union { several whole; single lane[WIDTH]; }

INLINE out_values evaluate(Values values)
{
    % for each in inputs:
    const LANES_OF(${exact_type(each.computed)}, ${exact_type(each.computed, width)})
        ${each.name} = {converted_${each.name}(values.${each.name})};
    % endfor
    LANES_OF(${exact_type(result)}, ${exact_type(result, width)}) result;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        result.lane[lane] = apply(${", ".join(f"{name}.lane[lane]" for name in names)});
    return converted_result(result.whole);
}
% endif

INLINE void write_values(Place place, Axis axis, long at, bool is_edge, out_values values)
{
    if (STORES_VECTORS && !is_edge) {
        // A buffer that wraps its caller's memory may start anywhere, which the host cannot see.
        if (NON_TEMPORAL && (size_t)(place.out + at) % sizeof(out_aligned_bits) == 0)
            STORE_NON_TEMPORAL(out_aligned_bits, place.out + at, encode_out_vector(values));
        else store_out_vector(place.out + at, values);
        return;
    }
    const out_lanes lanes = {values};
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        if (!is_edge || (ulong)(at + lane) < (ulong)axis.length)
            store_out(place.out + (at + lane) * axis.out, lanes.lane[lane]);
}

INLINE void map_vector(Place place, Axis axis, long at, bool is_edge)
{
    write_values(place, axis, at, is_edge, evaluate(read_values(place, axis, at, is_edge)));
}

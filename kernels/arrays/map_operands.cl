// The operands of a calculation: where their entries lie, and how WIDTH of them along an axis are
// loaded, computed on and stored. `inputs` and `outputs` say how each is accessed.
<%include file="/common/numbers.cl"/>
<%include file="/common/fast_quotient.cl"/>
<%namespace file="/common/exact.cl" import="exact, exact_type, conversion"/>
<%namespace file="/common/steps.cl" import="define_steps"/>
<%
    from clblas.families.arrays.map_layout import Access

    arrays = [each for each in inputs if each.access is not Access.ARGUMENT]
    numbers = [each for each in inputs if each.access is Access.ARGUMENT]
    placed, steps = [*outputs, *arrays], calculation.steps
    held = [each.stored for each in inputs] + [step.element for step in steps]
    results = list(zip(outputs, calculation.results))
    functions = {step[:2]: f"step{number}" for number, step in enumerate(steps)}
    pairs = [(held[v], e) for s in steps for v, e in zip(s.arguments, s.formula.operands)]
    pairs += [(held[value], each.stored) for each, value in results]
    used = {value for step in steps for value in step.arguments}
    # A narrow value is rounded on its way to another step, as it would be in an array.
    rounded = [v for v in sorted(used) if v >= len(inputs) and held[v].is_narrow]

    def declared(each):
        if each.access is Access.POSITIONS:
            return f"long {each.name}"
        return f"global {'const ' * (each not in outputs)}{each.name}_t *{each.name}"
%>
% for each in *outputs, *inputs:
${exact(each.name, each.stored, width)}
% endfor
% for narrow in dict.fromkeys(held[value] for value in rounded):
${exact(narrow.name, narrow, width)}
% endfor
% for source, target in dict.fromkeys(pairs):
${conversion(f"{source}_to_{target}", source, target, width)}
% endfor
${define_steps({name: step for step, name in functions.items()}, width)}

// An axis has `count` steps, each of which is an entry, a vector or a tile.
typedef struct {
    long length, count;
    Divisor by_count;
    uint padding;
    long ${", ".join(each.name for each in placed)};
} Axis;

// The innermost axis comes first.
typedef struct {
    Axis axis[RANK];
} Axes;

// In these structs the largest come first, since Rusticl 22.3 misplaces a member after padding.
<% numbers.sort(key=lambda each: -each.stored.exact.size) %>
// The same index in every operand.
typedef struct {
% for each in placed:
    ${declared(each)};
% endfor
% for each in numbers:
    ${each.name}_value ${each.name};
% endfor
} Place;

typedef struct {
% for each in sorted(inputs, key=lambda each: -each.stored.exact.size):
    ${each.name}_values ${each.name};
% endfor
} Values;

<% results.sort(key=lambda result: -held[result[1]].exact.size) %>
typedef struct {
% for each, value in results:
    ${exact_type(held[value], width)} ${each.name};
% endfor
} Results;

<%
    arguments = [f"{declared(each)}, long {each.name}_offset" for each in placed]
    arguments += [f"{n.name}_t {n.name}" for n in inputs if n in numbers]
    origins = [f"{each.name} + {each.name}_offset" for each in placed]
    origins += [f"decode_{each.name}({each.name})" for each in numbers]
%>
#define MAP_ARGUMENTS ${", ".join(arguments)}, Axes axes
#define ORIGIN {${", ".join(origins)}}

INLINE Place moved(Place place, Axis axis, long entries)
{
% for each in placed:
    place.${each.name} += entries * axis.${each.name};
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

// `index` counts through the axes from `first` outwards, up to the one before `end`.
INLINE Place moved_through(Place place, Axes axes, int first, int end, long index)
{
% for axis in range(1, rank):
    if (${axis} >= first && ${axis} < end)
        place = moved(place, axes.axis[${axis}],
                      ${axis} == end - 1 ? index : take_step(&index, axes.axis[${axis}]));
% endfor
    return place;
}

#define moved_outside(place, axes, first, index) moved_through(place, axes, first, RANK, index)

% for each in arrays:
<%
    name = each.name
    load = "" if each.access is Access.POSITIONS else f"load_{name}"
%>
// Lanes that fall outside the axis repeat its nearest entry.
INLINE ${name}_values gather_${name}(${declared(each)}, Axis axis, long at)
{
    ${name}_lanes lanes;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        lanes.lane[lane] = ${load}(${name} + clamp(at + lane, 0L, axis.length - 1) * axis.${name});
    return lanes.whole;
}

INLINE ${name}_values read_${name}(${declared(each)}, Axis axis, long at)
{
    % if each.access is Access.VECTORS:
    if (FOLLOWS_ROWS) PREFETCH_AHEAD(${name} + at);
    return load_${name}_vector(${name} + at);
    % elif each.access is Access.REPEATED:
    const ${name}_value value = load_${name}(${name});
    return (${name}_values)(${", ".join(["value"] * width)});
    % else:
    ${name}_lanes lanes;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++)
        lanes.lane[lane] = ${load}(${name} + (at + lane) * axis.${name});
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

INLINE Results evaluate(Values values)
{
% for each in inputs:
    const ${each.name}_values value${loop.index} = values.${each.name};
% endfor
% for value, step in enumerate(steps, len(inputs)):
<%
    typed = zip(step.arguments, step.formula.operands)
    call = f"{functions[step[:2]]}({', '.join(f'{held[v]}_to_{e}(value{v})' for v, e in typed)})"
    if value in rounded:
        call = f"decode_{step.element}_vector(encode_{step.element}_vector({call}))"
%>
    const ${exact_type(step.element, width)} value${value} = ${call};
% endfor
    const Results results = {${", ".join(f"value{value}" for _, value in results)}};
    return results;
}

% for each, value in results:
<% name = each.name %>
INLINE void write_${name}(Place place, Axis axis, long at, bool is_edge,
                          ${exact_type(held[value], width)} result)
{
    const ${name}_lanes values = {${held[value]}_to_${each.stored}(result)};
    % if each.access is Access.VECTORS:
    if (!is_edge) {
        global ${name}_t *address = place.${name} + at;
        // A buffer that wraps its caller's memory may start anywhere, which the host cannot see.
        if (NON_TEMPORAL && (size_t)address % sizeof(${name}_aligned_bits) == 0)
            STORE_NON_TEMPORAL(${name}_aligned_bits, address, encode_${name}_vector(values.whole));
        else store_${name}_vector(address, values.whole);
        return;
    }
    % endif
    #pragma unroll
    for (int lane = 0; lane < ${1 if each.access is Access.REPEATED else "WIDTH"}; lane++)
        if (!is_edge || (ulong)(at + lane) < (ulong)axis.length)
            store_${name}(place.${name} + (at + lane) * axis.${name}, values.lane[lane]);
}
% endfor

INLINE void write_values(Place place, Axis axis, long at, bool is_edge, Results results)
{
% for each in outputs:
    write_${each.name}(place, axis, at, is_edge, results.${each.name});
% endfor
}

INLINE void map_vector(Place place, Axis axis, long at, bool is_edge)
{
    write_values(place, axis, at, is_edge, evaluate(read_values(place, axis, at, is_edge)));
}

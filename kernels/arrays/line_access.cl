## Reads and writes the vectors of `lines.cl`. An array is `stored` in memory, and its values are
## `held` as another element. With `whole`, each vector is dense and lies wholly inside the array or
## wholly outside it.
<%namespace file="/common/exact.cl" import="exact, exact_type, conversion"/>

## Defines NAME_t, load_whole_NAME, and read_NAME, which pads the lanes outside the array.
<%def name="readable(name, stored, held, whole=False)">
<% single, several = (capture(exact_type, held, lanes) for lanes in (1, width)) %>
${exact(name, stored, width)}
${conversion(f"from_{name}", stored, held)}
${conversion(f"from_{name}_vector", stored, held, width)}

INLINE ${several} load_whole_${name}(global const ${name}_t *x)
{
    return from_${name}_vector(load_${name}_vector(x));
}

INLINE ${several} read_${name}(global const ${name}_t *x, Place from, Part part, long i,
                               ${single} pad)
{
    x += i * from.stride;
    if (is_whole(from, part, i)) return load_whole_${name}(x);
    const long count = lanes_at(part, i), stride = ALONG_N ? from.stride : from.inner_stride;
    if (${int(whole)} || count <= 0) return pad;
    union { ${several} whole; ${single} lane[WIDTH]; } lanes;
    #pragma unroll
    for (int w = 0; w < WIDTH; w++)
        lanes.lane[w] = w < count ? from_${name}(load_${name}(x + w * stride)) : pad;
    return lanes.whole;
}
</%def>

## Defines NAME_t, write_NAME, and write_result_NAME, which writes one entry for each line.
<%def name="writable(name, stored, held, whole=False)">
<% single, several = (capture(exact_type, held, lanes) for lanes in (1, width)) %>
${exact(name, stored, width)}
${conversion(f"to_{name}", held, stored)}
${conversion(f"to_{name}_vector", held, stored, width)}

INLINE void write_${name}(global ${name}_t *y, Place to, Part part, long i, ${several} values)
{
    y += i * to.stride;
    const union { ${several} whole; ${single} lane[WIDTH]; } lanes = {values};
    const long stride = ALONG_N ? to.stride : to.inner_stride;
    // Rusticl 22 may drop a store that is guarded by a `long`.
    const int count = clamp(lanes_at(part, i), 0L, (long)WIDTH);
    if (is_whole(to, part, i)) store_${name}_vector(y, to_${name}_vector(values));
    else if (!${int(whole)} && count > 0)
        #pragma unroll
        for (int w = 0; w < WIDTH; w++)
            if (w < count) store_${name}(y + w * stride, to_${name}(lanes.lane[w]));
}

INLINE void write_result_${name}(global ${name}_t *y, Place to, Part part, ${several} values)
{
    part.length = 1;
    write_${name}(y, to, part, 0, values);
}
</%def>

## TRADE for `lanes` values of the element `held`. Intel's compiler would take a vector of 64-bit
## lanes apart into words through scratch memory.
<%def name="trade(held, lanes, own, other)">
<% kind = capture(exact_type, held, lanes) %>
% if avoids_scratch and sub_groups != "local" and held.size == 8 and lanes > 1:
        ${trade(held, lanes // 2, f"{own}.lo", f"{other}_low")}
        ${trade(held, lanes // 2, f"{own}.hi", f"{other}_high")}
        const ${kind} ${other} = (${kind})(${other}_low, ${other}_high);
% else:
        TRADE(team, distance, ${kind}, ${own}, ${other});
% endif
</%def>

## Defines NAME(team, own), which joins the states of a line with `join` and gives all of the team
## the result. `fields` maps the state's vectors to their elements; "" is a state of one vector.
<%def name="team_reduction(name, state, join, fields)">
<%
    places = {f".{field}" * bool(field): held for field, held in fields.items()}
    lanes, first = (1, ".s0" * (width > 1)) if along_n else (width, "")

    # Rusticl 22 loses a store to one field of a struct that is then passed by value.
    def state_of(values):
        return ", ".join(values) if "" in places else f"({state}){{{', '.join(values)}}}"
%>
INLINE ${state} ${name}(Team team, ${state} own)
{
% for span in (span for span in (8, 4, 2, 1) if along_n and span < width):
<% swizzle = "".join(f"{lane ^ span:x}" for lane in range(width)) %>
    own = ${join}(own, ${state_of(f"own{place}.s{swizzle}" for place in places)});
% endfor
    FOR_EACH_PARTNER(team, distance) {
% for place, held in places.items():
        ${trade(held, lanes, f"own{place}{first}", f"got_{loop.index}")}
        const ${exact_type(held, width)} other_${loop.index} = got_${loop.index};
% endfor
        own = ${join}(own, ${state_of(f"other_{i}" for i in range(len(places)))});
    }
% for place in places if first else ():
    own${place} = own${place}${first};
% endfor
    return own;
}
</%def>

// A `vector` holds WIDTH numbers. Complex ones alternate real and imaginary parts, as in memory.
<%include file="/common/numbers.cl"/>
<%
    reals = width * element.parts
    pairs = [(f"v.s{2 * lane:x}", f"v.s{2 * lane + 1:x}") for lane in range(width)]
%>
typedef ${"double" if element.is_double else "float"}${reals if reals > 1 else ""} vector;

typedef union {
    vector whole;
    number lane[WIDTH];
} Lanes;

INLINE vector splat(number x) { return (vector)(${", ".join(["x"] * width)}); }

% if element.is_complex:
INLINE vector swap_parts(vector v) { return (vector)(${", ".join(f"{y}, {x}" for x, y in pairs)}); }
INLINE vector real_parts(vector v) { return (vector)(${", ".join(f"{x}, {x}" for x, y in pairs)}); }
INLINE vector imaginary_parts(vector v) { return real_parts(swap_parts(v)); }
INLINE vector times_i(vector v) { return swap_parts(v) * splat((number)(-1, 1)); }

INLINE vector conjugate_vector_if(bool wanted, vector v)
{
    return v * splat((number)(1, wanted ? -1 : 1));
}

// a x + y
INLINE vector scale_add(number a, vector x, vector y) { return a.y * times_i(x) + (a.x * x + y); }
INLINE vector scale(number a, vector x) { return a.y * times_i(x) + a.x * x; }

// a x + y, lane by lane
INLINE vector times_add(vector a, vector x, vector y)
{
    return imaginary_parts(a) * times_i(x) + (real_parts(a) * x + y);
}
% else:
INLINE vector conjugate_vector_if(bool wanted, vector v) { return v; }
INLINE vector scale_add(number a, vector x, vector y) { return a * x + y; }
INLINE vector scale(number a, vector x) { return a * x; }
INLINE vector times_add(vector a, vector x, vector y) { return a * x + y; }
% endif

// These return array[i], for an `i` that is not a constant. Indexing would move the array from
// registers to scratch memory, which is as slow as global memory unless a GPU caches it well.
% for kind in "number", "vector":
INLINE ${kind} ${kind}_at(const ${kind} *array, int count, int i)
{
    % if context.get("avoids_scratch"):
    ${kind} chosen = array[0];
    EACH(each, count) {
        const ${kind} candidate = array[each];
        chosen = each == i ? candidate : chosen;
    }
    return chosen;
    % else:
    return array[i];
    % endif
}
% endfor

INLINE number sum_lanes(vector v)
{
    Lanes lanes = {v};
% for span in (span for span in (8, 4, 2, 1) if span < width):
    EACH(lane, ${span}) lanes.lane[lane] += lanes.lane[lane + ${span}];
% endfor
    return lanes.lane[0];
}

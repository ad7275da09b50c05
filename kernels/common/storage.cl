## Defines the type NAME_t that `stored` elements have in memory, with load_NAME and store_NAME
## for one number, and load_NAME_vector and store_NAME_vector for WIDTH neighbours.
##
## A vector's address must be a multiple of its size, except on a CPU (`loose_vectors`).

<%def name="storage(name, stored)">
<%
    kind = "uchar" if stored.name == "bool" else "ushort" if stored.is_narrow else "double" if stored.is_double else "float"
    real = "double" if element.is_double else "float"
    suffix = lambda count: count if count > 1 else ""
%>
typedef ${kind}${suffix(stored.parts)} ${name}_t;

% for function, value, n in [(name, "number", suffix(stored.parts)), (name + "_vector", "vector", suffix(width * stored.parts))]:
    % if loose_vectors:
typedef ${kind}${n} __attribute__((aligned(${stored.real.size}))) ${function}_bits;
    % else:
typedef ${kind}${n} ${function}_bits;
    % endif

INLINE ${value} decode_${function}(${kind}${n} bits)
{
    % if stored.name == "float16":
    return convert_${real}${n}(vload_half${n}(0, (const half *)&bits));
    % elif stored.name == "bfloat16":
    return convert_${real}${n}(as_float${n}(convert_uint${n}(bits) << 16));
    % elif kind != real:
    return convert_${real}${n}(bits);
    % else:
    return bits;
    % endif
}

INLINE ${kind}${n} encode_${function}(${value} x)
{
    % if stored.name == "float16":
    ushort${n} bits;
    vstore_half${n}(x, 0, (half *)&bits);
    return bits;
    % elif stored.name == "bfloat16":
    // Round to the nearest, ties to even. The carry could turn a NaN into something else.
    const float${n} single = convert_float${n}(x);
    const uint${n} bits = as_uint${n}(single);
    const uint${n} rounded = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
    return convert_ushort${n}(single != single ? (uint${n})(0x7fc0u) : rounded);
    % elif kind == "uchar":
    return convert_uchar${n}(convert_int${n}(x));
    % elif kind != real:
    return convert_${kind}${n}(x);
    % else:
    return x;
    % endif
}

INLINE ${value} load_${function}(global const ${name}_t *address)
{
    return decode_${function}(*(global const ${function}_bits *)address);
}

INLINE void store_${function}(global ${name}_t *address, ${value} x)
{
    *(global ${function}_bits *)address = encode_${function}(x);
}
% endfor

typedef ${kind}${suffix(width * stored.parts)} ${name}_aligned_bits;
</%def>

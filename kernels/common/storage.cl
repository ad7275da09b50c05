## The storage seam. It defines the type NAME_t that `stored` elements have in memory, with
## load_NAME and store_NAME for one number, and load_NAME_vector and store_NAME_vector for WIDTH
## neighbours. A vector's address must be a multiple of its size, except on a CPU (`loose_vectors`).
##
## A store rounds floating-point types to the nearest, ties to even. It truncates integers and
## saturates them, with NaN as zero. A boolean is true for everything but zero.
<%!
    import math

    import ml_dtypes

    from clblas.core.elements import Kind

    # The bits of exponent and of mantissa in the two formats that have a quick conversion.
    HALF, BFLOAT = (5, 10), (8, 7)

    def bit_counts(stored):
        if not stored.is_narrow:
            return None
        info = ml_dtypes.finfo(stored.dtype)
        return info.nexp, info.nmant

    def code_of(value, stored):
        return hex(stored.dtype.type(value).tobytes()[0])
%>

<%def name="storage(name, stored)">
${accessors(name, stored, element.wide, "number", "vector", width)}
</%def>

## Values are of the element `computed`, and have the C types `single` and `several`.
<%def name="accessors(name, stored, computed, single, several, width)">
<%
    c_type, counts, real = stored.c_type, bit_counts(stored), computed.c_type
    suffix = lambda count: count if count > 1 else ""
    forms = (name, single, 1), (name + "_vector", several, width)
%>
typedef ${c_type}${suffix(stored.parts)} ${name}_t;

% for function, value, lanes in forms:
<% n = suffix(lanes * stored.parts) %>
    % if loose_vectors:
typedef ${c_type}${n} __attribute__((aligned(${stored.real.size}))) ${function}_bits;
    % else:
typedef ${c_type}${n} ${function}_bits;
    % endif

INLINE ${value} decode_${function}(${c_type}${n} bits)
{
    % if counts == HALF:
    return convert_${real}${n}(vload_half${n}(0, (const half *)&bits));
    % elif counts == BFLOAT:
    return convert_${real}${n}(as_float${n}(convert_uint${n}(bits) << 16));
    % elif stored.is_narrow:
    ${decode_float8(stored, real, n)}
    % elif stored.kind is Kind.BOOLEAN:
    return convert_${real}${n}(min(bits, (uchar${n})(1)));
    % elif c_type != real:
    return convert_${real}${n}(bits);
    % else:
    return bits;
    % endif
}

INLINE ${c_type}${n} encode_${function}(${value} x)
{
    % if counts == HALF:
    ushort${n} bits;
    vstore_half${n}(x, 0, (half *)&bits);
    return bits;
    % elif counts == BFLOAT:
    // The carry of the rounding could turn a NaN into something else.
    const float${n} single = convert_float${n}(x);
    const uint${n} bits = as_uint${n}(single);
    const uint${n} rounded = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
    return convert_ushort${n}(single != single ? (uint${n})(0x7fc0u) : rounded);
    % elif stored.is_narrow:
    ${encode_float8(stored, computed.real, n)}
    % elif stored.kind is Kind.BOOLEAN:
    return convert_uchar${n}(x != (${value})(0)) & (uchar)1;
    % elif stored.kind is Kind.INTEGER and computed is not stored:
    // Not every driver's saturating conversion turns a NaN into zero.
    return convert_${c_type}${n}_sat(x != x ? (${value})(0) : x);
    % elif c_type != real:
    return convert_${c_type}${n}(x);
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

typedef ${c_type}${suffix(width * stored.parts)} ${name}_aligned_bits;
</%def>

<%def name="decode_float8(stored, real, n)">
<% exponent, mantissa = bit_counts(stored) %>
    // The fields move to their places in a float16, and a factor makes up for its exponent's bias.
    const uint${n} code = convert_uint${n}(bits), magnitude = code & 0x7fu;
    uint${n} moved = (code & 0x80u) << 8 | magnitude << ${HALF[1] - mantissa};
% if exponent < HALF[0]:
    moved = magnitude == ${code_of(math.nan, stored)}u ? moved | 0x7e00u : moved;
% endif
    const ushort${n} as_float16 = convert_ushort${n}(moved);
    const float factor = 0x1p${2 ** (HALF[0] - 1) - 2 ** (exponent - 1)}f;
    return convert_${real}${n}(vload_half${n}(0, (const half *)&as_float16) * factor);
</%def>

<%def name="encode_float8(stored, computed, n)">
<%
    own, wide = ml_dtypes.finfo(stored.dtype), ml_dtypes.finfo(computed.dtype)
    real, word = computed.c_type, "ulong" if computed.is_double else "uint"
    dropped = wide.nmant - own.nmant
%>
    typedef ${word}${n} Words;
    const ${word} one = 1, rebias = ${(own.minexp - wide.minexp) << own.nmant};
    const ${real}${n} size = fabs(x);
    const Words bits = as_${word}${n}(size), is_odd = bits >> ${dropped} & one;
    const Words normal = ((bits + (one << ${dropped - 1}) - one + is_odd) >> ${dropped}) - rebias;
    // A subnormal number is a count of the least steps.
    const ${real} tiny = 0x1p${own.minexp}f, steps = 0x1p${own.nmant - own.minexp}f;
    const Words subnormal = convert_${word}${n}(rint(fmin(size, tiny) * steps));
    // Overflow gives infinity, or NaN in a format that has none.
    const Words overflow = ${code_of(math.inf, stored)}, nan = ${code_of(math.nan, stored)};
    const Words magnitude = size != size ? nan : size < tiny ? subnormal : min(normal, overflow);
    return convert_uchar${n}(magnitude | (as_${word}${n}(x) ^ bits) >> ${wide.bits - 8});
</%def>

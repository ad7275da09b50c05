## Decodes the rows of quantised matrices, which lie as `core/formats.py` describes. Every 32
## entries are a block, and each half of a block is a piece.
<%!
    from clblas.core.elements import INT8, Kind
    from clblas.core.formats import PTX_TYPES, SUPER_BLOCK, bits_of, planes_of

    def start_of(stored, plane):
        return f"row + length / 32 * {planes_of(stored)[plane].start // 8}"

    def is_signed(stored):
        return stored is INT8 or (stored.is_in_blocks and bits_of(stored) == 8)

    def unpacked(stored, load, four_bits, two_bits):
        """The expression for the codes at `block`, `piece` and `place`."""
        if bits_of(stored) == 8:
            return f"{load}(row + 32 * (size_t)block + 16 * piece + place)"
        low = f"({load}(row + 16 * (size_t)block + place) >> 4 * piece & {four_bits})"
        if stored.bits == 4:
            return low
        high = f"{load}({start_of(stored, 'high')} + block / 2 * 16 + place)"
        return f"({low} | ({high} >> (block % 2 * 4 + 2 * piece) & {two_bits}) << 4)"

    def bias_of(stored):
        """What the bytes of `NAME_bytes` exceed their codes by."""
        return 128 if is_signed(stored) else stored.zero if stored.is_in_blocks else 0
%>
<%namespace file="/common/storage.cl" import="accessors"/>

## Defines NAME_codes, which gives `count` codes of a row of `length` entries as floats. They start
## at a place in a piece that is a multiple of `count`. NAME_bytes gives them as unsigned bytes,
## four to a word. With `keeps_zero`, a CPU's codes still include the format's `zero`.
## With `in_pairs`, four codes are two neighbours and the two that lie eight places further on.
##
## `capability` is that of an NVIDIA GPU whose compiler takes PTX.
<%def name="codes(name, stored, count, space='global', keeps_zero=False, in_pairs=False)">
<%
    bits, n = bits_of(stored), count if count > 1 else ""
    words = f"uint{count // 4 if count > 4 else ''}"
    unit = {1: "uchar", 2: "ushort"}.get(count, words)
    narrowed = f"({unit})" if count < 4 else ""
    capability = context.get("capability", 0)
    each_word = ["words"] if count == 4 else [f"words.s{i}" for i in range(count // 4)]
%>
#define ${name.upper()}_BIAS ${bias_of(stored)}
typedef ${unit} ${"__attribute__((aligned(1)))" if loose_vectors else ""} ${name}_unit;

% if in_pairs:
#define UNIT_AT(address) \
    upsample(*(${space} const ushort *)((address) + 8), *(${space} const ushort *)(address))
% else:
#define UNIT_AT(address) (*(${space} const ${name}_unit *)(address))
% endif

INLINE ${words} ${name}_bytes(${space} const uchar *row, uint length, uint block, uint piece,
                              uint place)
{
    return ${unpacked(stored, "UNIT_AT", "0x0f0f0f0fu", "0x03030303u")}
           ${"^ 0x80808080u" * is_signed(stored)};
}

% if stored.kind is Kind.REAL:
${accessors(name + "_float8", stored, stored.wide, "float", f"float{n}", count)}
% endif

INLINE float${n} ${name}_codes(${space} const uchar *row, uint length, uint block, uint piece,
                               uint place)
{
% if stored.kind is Kind.REAL and capability >= 89 and count >= 4:
    const ${words} words = ${name}_bytes(row, length, block, piece, place);
    float values[${count}];
    % for i in range(0, count, 2):
    asm("{ .reg .b32 pair; .reg .b16 a, b; cvt.rn.f16x2.${PTX_TYPES[stored]}x2 pair, %2; "
        "mov.b32 {a, b}, pair; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
        : "=f"(values[${i}]), "=f"(values[${i + 1}])
        : "h"((ushort)(${each_word[i // 4]} >> ${i % 4 * 8})));
    % endfor
    return (float${n})(${", ".join(f"values[{i}]" for i in range(count))});
% elif stored.kind is Kind.REAL:
    const ${words} words = ${name}_bytes(row, length, block, piece, place);
    return decode_${name}_float8_vector(as_uchar${n}(${narrowed}words));
% elif loose_vectors or count < 4:
    // A CPU widens bytes as it loads them, which is quicker than doing so afterwards.
    #define WIDENED(address) \
        convert_int${n}(as_${"char" if is_signed(stored) else "uchar"}${n}(UNIT_AT(address)))
    return convert_float${n}(
        ${unpacked(stored, "WIDENED", "15", "3")}
        - ${0 if keeps_zero or bits == 8 else stored.zero});
    #undef WIDENED
% else:
    // A GPU's conversions are slow. A byte in the last bits of 2^23 gives their sum.
    const ${words} words = ${name}_bytes(row, length, block, piece, place);
    float${n} sums;
    uint bits;
    % for i in range(count):
    <% word = each_word[i // 4] %>
        % if capability:
    asm("prmt.b32 %0, %1, 0x4b000000, 0x744${i % 4};" : "=r"(bits) : "r"(${word}));
        % else:
    bits = ${word} >> ${i % 4 * 8} & 0xffu | 0x4b000000u;
        % endif
    sums.s${"%x" % i} = as_float(bits);
    % endfor
    return sums - (0x1p23f + ${bias_of(stored)});
% endif
}
#undef UNIT_AT
</%def>

## Defines NAME_factors, for a block format. An entry of the piece is its code times the first
## factor, less the second.
<%def name="factors(name, stored, space='global')">
INLINE float ${name}_half_at(${space} const uchar *halves, uint index)
{
% if loose_vectors:
    // PoCL has the CPU's own conversion only for vectors.
    const ushort4 bits = ((${space} const ushort *)halves)[index];
    return vload_half4(0, (const half *)&bits).x;
% else:
    return vload_half(index, (${space} const half *)halves);
% endif
}

INLINE float2 ${name}_factors(${space} const uchar *row, uint length, uint block, uint piece)
{
    ${space} const uchar *scales = ${start_of(stored, "scales")};
% if stored.multiple < SUPER_BLOCK:
    return (float2)(${name}_half_at(scales, block), 0);
% else:
    ${space} const uchar *shared = ${start_of(stored, "super_scales")} + block / 8 * 4;
    % if stored.has_minimums:
    const uint multiples = ((${space} const ushort *)scales)[block];
    return (float2)(${name}_half_at(shared, 0), ${name}_half_at(shared, 1))
         * (float2)(multiples & 0xff, multiples >> 8);
    % else:
    return (float2)(${name}_half_at(shared, 0) * (char)scales[2 * block + piece], 0);
    % endif
% endif
}
</%def>

## Defines NAME(row, length, block), for CPUs. It serves eight blocks, from a multiple of eight on.
## It gives the scale of each; or in Q4_K both its factors; or in Q6_K the scale of each piece.
<%def name="run_of_factors(name, stored)">
INLINE float${8 if stored.multiple < SUPER_BLOCK else 16} ${name}(
    global const uchar *row, uint length, uint block)
{
    global const uchar *scales = ${start_of(stored, "scales")} + 2 * block;
% if stored.multiple < SUPER_BLOCK:
    return vload_half8(0, (global const half *)scales);
% else:
    global const uchar *shared = ${start_of(stored, "super_scales")} + block / 2;
    const ushort4 bits = vload2(0, (global const ushort *)shared).xyxy;
    const float4 both = vload_half4(0, (const half *)&bits);
    return convert_float16(as_char16(vload16(0, scales)))
         * both.${"s0101010101010101" if stored.has_minimums else "x"};
% endif
}
</%def>

## Defines NAME and NAME_vector, which give one entry and `width` entries from `at` on.
<%def name="entries(name, stored, width)">
${factors(name, stored)}
% for function, count in (name, 1), (name + "_vector", width):
${codes(function, stored, count)}

INLINE float${count if count > 1 else ""} ${function}(global const uchar *row, uint length, uint at)
{
    const float2 factors = ${name}_factors(row, length, at / 32, at / 16 % 2);
    return ${function}_codes(row, length, at / 32, at / 16 % 2, at % 16) * factors.x - factors.y;
}
% endfor
</%def>

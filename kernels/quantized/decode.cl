## Decodes the rows of quantised matrices, which lie as `core/formats.py` describes. Every 32
## entries are a block, and each half of a block is a piece.
<%!
    from clblas.core.elements import INT8, Kind
    from clblas.core.formats import PTX_TYPES, bits_of, planes_of

    def offset_of(stored, name, length="length"):
        """The expression for where a plane starts in a row."""
        offset = "0"
        for each, (size, needs_padding) in planes_of(stored).items():
            if each == name:
                return offset
            offset += f" + {length} / 32 * {size // 8}"
            offset = f"(({offset} + 15) & ~15u)" if needs_padding else offset

    def start_of(stored, name, skipped="0"):
        """With the whole offset in 32 bits, a compiler keeps no pointer for each plane of a row."""
        return f"row + ({offset_of(stored, name)} + {skipped})"

    def table_of(stored):
        return stored.table if stored.is_in_blocks else ()

    def is_signed(stored):
        return stored is INT8 or (stored.is_in_blocks and bits_of(stored) == 8)

    def loaded(stored, name, load):
        """The expression for the part of a plane with the codes at `block`, `piece` and `place`."""
        return {
            8: f"{load}(row + 32 * (size_t)block + 16 * piece + place)",
            4: f"{load}(row + 16 * (size_t)block + place)",
            2: f"{load}({start_of(stored, name, 'block / 2 * 16 + place')})",
            1: f"*(SPACE const uint *)({start_of(stored, name, '4 * block')})",
        }[planes_of(stored)[name].bits]

    def unpacked(stored, part_of, ones, single_bits):
        """The expression for those codes. `ones` has the lowest bit of each code's lane."""
        def field(name):
            part, bits = part_of(name), planes_of(stored)[name].bits
            if bits == 8:
                return part
            shifted = {
                4: f"{part} >> 4 * piece",
                2: f"{part} >> (block % 2 * 4 + 2 * piece)",
                1: f"{single_bits}({part}, 16 * piece + place)",
            }
            return f"({shifted[bits]} & {hex(ones * (2**bits - 1))})"

        if "high" not in planes_of(stored):
            return field("codes")
        return f"({field('codes')} | {field('high')} << {stored.planes['codes'].bits})"

    def bias_of(stored):
        """What the bytes of `NAME_bytes` exceed their numbers by."""
        if table_of(stored):
            return -min(stored.table)
        return 128 if is_signed(stored) else stored.zero if stored.is_in_blocks else 0

    def words_of(values):
        packed = bytes(values)
        return [hex(int.from_bytes(packed[i : i + 4], "little")) + "u" for i in range(0, 16, 4)]

    def each_of(name, count):
        return [name] if count == 1 else [f"{name}.s{i:x}" for i in range(count)]
%>
<%namespace file="/common/storage.cl" import="accessors"/>

## Defines NAME_piece, which gives the biased bytes for one piece of a word of codes.
<%def name="table_piece(name, stored, capability)">
constant uchar ${name}_table[16] = {
    ${", ".join(str(value + bias_of(stored)) for value in stored.table)}};

% if capability:
<%
    t = words_of(map(abs, stored.table))
    signs = ["-" if min(half) < 0 else "+" for half in (stored.table[:8], stored.table[8:])]
%>
INLINE uint ${name}_permuted(uint low, uint high, uint selectors)
{
    uint bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selectors));
    return bytes;
}

// prmt picks among 8 bytes by the four codes in the low 16 bits, and gives the byte's sign for a
// code above 7. Each half of a table has one sign, so its magnitudes give zero for the other half.
INLINE uint ${name}_four(uint codes, uint flipped)
{
    // prmt takes one constant. The assembler would move a second to a register before every use.
    uint opaque_zero;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(opaque_zero));
    opaque_zero >>= 31;
    return ${hex(bias_of(stored) * 0x01010101)}u
        ${signs[0]} ${name}_permuted(${t[0]} ^ opaque_zero, ${t[1]}, codes)
         ${signs[1]} ${name}_permuted(${t[2]} ^ opaque_zero, ${t[3]}, flipped);
}

// All but the last instruction serve both pieces.
INLINE uint ${name}_piece(uint word, uint piece)
{
    const uint flipped = word ^ 0x88888888u;
    return ${name}_permuted(${name}_four(word, flipped), ${name}_four(word >> 16, flipped >> 16),
                            0x6420u + 0x1111u * piece);
}
% else:
INLINE uint ${name}_piece(uint word, uint piece)
{
    uint bytes = 0;
    #pragma unroll
    for (uint at = 0; at < 32; at += 8)
        bytes |= (uint)${name}_table[word >> (at + 4 * piece) & 15] << at;
    return bytes;
}
% endif
</%def>

## Defines NAME_codes, which gives `count` codes of a row of `length` entries as floats. They start
## at a place in a piece that is a multiple of `count`. NAME_bytes gives them as unsigned bytes,
## four to a word, in the two steps NAME_load and NAME_unpack; and NAME_floats turns those into
## floats. With `keeps_zero`, a CPU's codes still include the format's `zero`.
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
    each_word = each_of("words", max(1, count // 4))
    code_planes = [plane for plane in ("codes", "high") if plane in planes_of(stored)]
    listed = lambda numbers: ", ".join(map(str, numbers))
%>
#define ${name.upper()}_BIAS ${bias_of(stored)}
#define SPACE ${space}
typedef ${unit} ${"__attribute__((aligned(1)))" if loose_vectors else ""} ${name}_unit;

% if in_pairs:
#define UNIT_AT(address) \
    upsample(*(SPACE const ushort *)((address) + 8), *(SPACE const ushort *)(address))
% else:
#define UNIT_AT(address) (*(SPACE const ${name}_unit *)(address))
% endif

% if bits in (3, 5):
// Bit i of byte j in a block's word belongs to its entry 4 i + j.
INLINE ${words} ${name}_bits_in_bytes(uint word, uint first)
{
    word >>= first / 4 ${"+ first % 4 * 8" if count < 4 or in_pairs else ""};
    % if in_pairs:
    return word & 0x0101 | word >> 2 << 16;
    % else:
    return (${words})(word) >> (${words})(${listed(range(len(each_word)))});
    % endif
}

INLINE int${n} ${name}_bits_in_lanes(uint word, uint first)
{
    return (int${n})((int)(word >> (first / 4 + first % 4 * 8)))
        >> (int${n})(${listed(i % 4 * 8 + i // 4 for i in range(count))});
}
% elif table_of(stored):
${table_piece(name, stored, capability)}
% endif

typedef struct {
% for plane in code_planes:
    ${"uint" if planes_of(stored)[plane].bits == 1 else words} ${plane};
% endfor
} ${name}_packed;

INLINE ${name}_packed ${name}_load(SPACE const uchar *row, uint length, uint block, uint piece,
                                   uint place)
{
    const ${name}_packed parts = {
        ${listed(loaded(stored, each, "UNIT_AT") for each in code_planes)}};
    return parts;
}

INLINE ${words} ${name}_unpack(${name}_packed parts, uint block, uint piece, uint place)
{
% if table_of(stored):
    const ${words} words = parts.codes;
    return (${words})(${listed(f"{name}_piece({word}, piece)" for word in each_word)});
% else:
    return ${unpacked(stored, "parts.{}".format, 0x01010101, f"{name}_bits_in_bytes")}
           ${"^ 0x80808080u" * is_signed(stored)};
% endif
}

INLINE ${words} ${name}_bytes(SPACE const uchar *row, uint length, uint block, uint piece,
                              uint place)
{
    return ${name}_unpack(${name}_load(row, length, block, piece, place), block, piece, place);
}

% if stored.kind is Kind.REAL:
${accessors(name + "_float8", stored, stored.wide, "float", f"float{n}", count)}
% endif

INLINE float${n} ${name}_floats(${words} words)
{
% if stored.kind is Kind.REAL and capability >= 89 and count >= 4:
    float values[${count}];
    % for i in range(0, count, 2):
    asm("{ .reg .b32 pair; .reg .b16 a, b; cvt.rn.f16x2.${PTX_TYPES[stored]}x2 pair, %2; "
        "mov.b32 {a, b}, pair; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
        : "=f"(values[${i}]), "=f"(values[${i + 1}])
        : "h"((ushort)(${each_word[i // 4]} >> ${i % 4 * 8})));
    % endfor
    return (float${n})(${", ".join(f"values[{i}]" for i in range(count))});
% elif stored.kind is Kind.REAL:
    return decode_${name}_float8_vector(as_uchar${n}(${narrowed}words));
% else:
    // A GPU's conversions are slow. A byte in the last bits of 2^23 gives their sum.
    float${n} sums;
    uint bits;
    % for i, sum in enumerate(each_of("sums", count)):
    <% word = each_word[i // 4] %>
        % if capability:
    asm("prmt.b32 %0, %1, 0x4b000000, 0x744${i % 4};" : "=r"(bits) : "r"(${word}));
        % else:
    bits = ${word} >> ${i % 4 * 8} & 0xffu | 0x4b000000u;
        % endif
    ${sum} = as_float(bits);
    % endfor
    return sums - (0x1p23f + ${bias_of(stored)});
% endif
}

INLINE float${n} ${name}_codes(SPACE const uchar *row, uint length, uint block, uint piece,
                               uint place)
{
% if stored.kind is Kind.REAL or not (loose_vectors or count < 4):
    return ${name}_floats(${name}_bytes(row, length, block, piece, place));
% else:
    // A CPU widens bytes as it loads them, which is quicker than doing so afterwards.
    #define WIDENED(address) \
        convert_int${n}(as_${"char" if is_signed(stored) else "uchar"}${n}(UNIT_AT(address)))
    <% widened = lambda plane: loaded(stored, plane, "WIDENED") %>
    const int${n} lanes = ${unpacked(stored, widened, 1, f"{name}_bits_in_lanes")};
    #undef WIDENED
    % if table_of(stored):
#if defined(__clang__) && defined(__AVX512F__) && ${count} == 16
    return __builtin_ia32_permvarsf512((float16)(${listed(stored.table)}),
                                       lanes);
#elif defined(__clang__) && defined(__SSSE3__) && ${count} == 16
    return convert_float16(__builtin_ia32_pshufb128(
        (char16)(${listed(stored.table)}),
        as_char16(UNIT_AT(row + 16 * (size_t)block) >> 4 * piece & 0x0f0f0f0fu)));
#else
    return ${name}_floats(${name}_bytes(row, length, block, piece, place));
#endif
    % else:
    return convert_float${n}(lanes - ${0 if keeps_zero or bits == 8 else stored.zero});
    % endif
% endif
}
#undef UNIT_AT
#undef SPACE
</%def>

## The scales, or a vector of them, that bytes with an exponent stand for. The two least are
## subnormal.
<%def name="powers(exponents, n='')">\
as_float${n}(${exponents} < 2 ? (${exponents} + 1) << 21 : (${exponents} - 1) << 23)\
</%def>

## Defines NAME_factors, for a block format, and its two steps NAME_scales and NAME_factors_of. An
## entry of the piece is its code times the first factor, less the second.
<%def name="factors(name, stored, space='global')">
<%
    each = stored.planes["scales"].size // 8
    unit = {1: "uchar", 2: "ushort", 4: "uint"}[each]
%>
INLINE float2 ${name}_halves(uint pair)
{
    // PoCL has the CPU's own conversion only for vectors.
    const uint2 bits = pair;
    return vload_half4(0, (const half *)&bits).xy;
}

// Returns the bits of a block's scales, and of its super-scales.
INLINE uint2 ${name}_scales(${space} const uchar *row, uint length, uint block)
{
    uint2 bits = *(${space} const ${unit} *)(${start_of(stored, "scales", f"{each} * block")});
% if stored.has_super_scales:
    bits.y = *(${space} const uint *)(${start_of(stored, "super_scales", "block / 8 * 4")});
% endif
    return bits;
}

INLINE float2 ${name}_factors_of(uint2 bits, uint piece)
{
% if stored.has_super_scales:
    <% size = stored.scale_bits %>
    const uint multiples = bits.x${" >> 8 * piece" * (stored.group == 16)};
    % if stored.has_minimums:
    return ${name}_halves(bits.y)
         * (float2)(multiples & ${2**size - 1}, multiples >> ${size} & ${2**size - 1});
    % else:
    return (float2)(${name}_halves(bits.y).x * (char)multiples, 0);
    % endif
% elif stored.has_minimums:
    return ${name}_halves(bits.x);
% elif stored.scale_bits == 16:
    return (float2)(${name}_halves(bits.x).x, 0);
% else:
    return (float2)(${powers("bits.x")}, 0);
% endif
}

INLINE float2 ${name}_factors(${space} const uchar *row, uint length, uint block, uint piece)
{
    return ${name}_factors_of(${name}_scales(row, length, block), piece);
}
</%def>

## Defines a Run, for CPUs. It has the factors of eight blocks, from a multiple of eight on, which
## `find_run` finds all at once. `factors_in` gives what NAME_factors would.
<%def name="run_of_factors(stored)">
<% groups = 256 // stored.group %>
typedef struct {
    union { float${groups} whole; float of_group[${groups}]; } scales, minimums;
} Run;

INLINE void find_run(Run *run, global const uchar *row, uint length, uint block)
{
    global const uchar *scales =
        ${start_of(stored, "scales")} + block * ${stored.planes["scales"].size // 8};
% if stored.has_super_scales:
    global const uchar *shared = ${start_of(stored, "super_scales")} + block / 2;
    const ushort4 bits = vload2(0, (global const ushort *)shared).xyxy;
    const float4 both = vload_half4(0, (const half *)&bits);
    % if stored.has_minimums:
    <% bits = stored.scale_bits %>
    const int${groups} multiples = convert_int${groups}(
        vload${groups}(0, (global const ${"ushort" if bits == 8 else "uchar"} *)scales));
    run->scales.whole = both.x * convert_float${groups}(multiples & ${2**bits - 1});
    run->minimums.whole = both.y * convert_float${groups}(multiples >> ${bits});
    % else:
    run->scales.whole =
        both.x * convert_float${groups}(vload${groups}(0, (global const char *)scales));
    % endif
% elif stored.has_minimums:
    // The row may end after the first 16 bytes.
    const float16 pairs =
        (float16)(vload_half8(0, (global const half *)scales),
                  vload_half8(block + 4 < length / 32, (global const half *)scales));
    run->scales.whole = pairs.even;
    run->minimums.whole = pairs.odd;
% elif stored.scale_bits == 16:
    run->scales.whole = vload_half8(0, (global const half *)scales);
% else:
    const uint8 exponents = convert_uint8(vload8(0, scales));
    run->scales.whole = ${powers("exponents", 8)};
% endif
}

INLINE float2 factors_in(const Run *run, uint block, uint piece)
{
    const uint group = ${"block % 8" if stored.group == 32 else "block % 8 * 2 + piece"};
    return (float2)(run->scales.of_group[group],
                    ${"run->minimums.of_group[group]" if stored.has_minimums else "0"});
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

## The expression for where a plane starts, for other templates.
<%def name="plane_offset(stored, name, length)">${offset_of(stored, name, length)}</%def>

// Fills a dense array with random numbers. Each block of PER neighbouring entries comes from one
// counter of Philox, so no parameter changes them. A work-item takes WIDTH blocks, `rounds` times.
//
// The state has the key and a count of the draws so far. A counter is the block's number in 48
// bits, the attempt in 16 where a value may be rejected, and that count in 64.
<%include file="/common/numbers.cl"/>
<%namespace file="/common/exact.cl" import="exact, exact_type"/>
<%namespace file="/common/philox.cl" import="define_philox"/>
<%! import math %>
<%
    n = width if width > 1 else ""
    word, bits = ("ulong", 64) if per < 4 else ("uint", 32)
    together = width if width > 1 else per
    parameter = "ulong" if kind == "integers" else "real"
%>
${exact("out", output, together)}
${define_philox("philox", width)}
${define_philox("philox_of_one", 1)}
typedef ${word}${n} Words;
typedef ${element.c_type}${n} Reals;
#define K(constant) ((Reals)(${"constant" if element.is_double else "constant##f"}))
#define REALS(x) convert_${element.c_type}${n}(x)

// A block's bits, in words that are as wide as an entry needs.
INLINE void bits_of(Words bits[4], ulong key, ulong draws, ulong block, uint attempt)
{
    // The first block is a multiple of WIDTH, so no lane carries into the next word.
    const uint${n} lanes = (uint${n})(${", ".join(map(str, range(width)))});
    uint${n} words[4] = {(uint)block + lanes, (uint)(block >> 32) | attempt << 16, (uint)draws,
                         (uint)(draws >> 32)};
    philox(words, key);
% if bits == 32:
    EACH(i, 4) bits[i] = words[i];
% else:
    EACH(i, 2) bits[i] = upsample(words[2 * i + 1], words[2 * i]);
% endif
}

% if kind != "integers":
// It is above 0 and at most 1, and has all the bits that a small value can hold.
INLINE Reals positive_fraction(Words bits) { return (REALS(bits) + K(0.5)) * K(0x1p-${bits}); }

<%
    signed = ("long" if element.is_double else "int") + str(n)
    def series(first):
        """Taylor's, for the cosine or for the sine over its argument, by Horner's rule."""
        text = "0"
        for power in reversed(range(0, 18 if element.is_double else 10, 2)):
            term = f"K({(-1) ** (power // 2) / math.factorial(first + power)})"
            text = term if text == "0" else f"({text} * square + {term})"
        return text
%>
// Box and Muller's method. Two bits choose a quadrant, so that the angle is small.
INLINE void normal_pair(Words for_radius, Words for_angle, Reals *first, Reals *second)
{
    const Reals length = sqrt(0 - 2 * log(positive_fraction(for_radius)));
    const Reals angle = REALS(for_angle << 2) * K(${math.pi / 2**(bits + 1)}) - K(${math.pi / 4});
    const Reals square = angle * angle, sine = angle * ${series(1)}, cosine = ${series(0)};
    const ${signed} quadrant = convert_${signed}(for_angle >> ${bits - 2});
    const Reals radius = quadrant < 2 ? length : -length;
    *first = radius * ((quadrant & 1) == 0 ? sine : cosine);
    *second = radius * ((quadrant & 1) == 0 ? cosine : sine);
}
% endif

% if kind == "integers":
// Lemire's method. A span of 0 stands for 2^64. An attempt fails less than half of the time.
INLINE out_value finished(ulong bits, ulong low, ulong span, ulong key, ulong draws, ulong entry)
{
    for (uint attempt = 1; bits * span < span && bits * span < -span % span && attempt < 256;
         attempt++) {
        uint words[4] = {entry / 2, (uint)(entry / 2 >> 32) | attempt << 16, draws, draws >> 32};
        philox_of_one(words, key);
        bits = entry % 2 ? upsample(words[3], words[2]) : upsample(words[1], words[0]);
    }
    return low + (span ? mul_hi(bits, span) : bits);
}
% elif kind == "gamma":
#define ANY(condition) ${"any" * (width > 1)}(condition)

// Marsaglia and Tsang's method, which accepts over 95 in 100 attempts. Each takes two counters.
INLINE Reals standard_gamma(Reals shape, ulong key, ulong draws, ulong block)
{
    const Reals d = (shape < 1 ? shape + 1 : shape) - K(1.0) / 3, c = rsqrt(9 * d);
    Reals value = NAN, for_boost = 1;
    for (uint attempt = 0; attempt < 128 && ANY((value != value) & (d == d)); attempt += 2) {
        Words first[4], second[4];
        bits_of(first, key, draws, block, attempt);
        bits_of(second, key, draws, block, attempt + 1);
        Reals x, other;
        normal_pair(first[0], first[1], &x, &other);
        // The test is written in log(1 + t), so that it cancels less for a large shape.
        const Reals t = c * x, bound = x * x / 2 + d * (3 * log1p(t) - t * (3 + t * (3 + t)));
        const Reals cube = (1 + t) * (1 + t) * (1 + t), chance = positive_fraction(second[0]);
        value = ((value != value) & (t > -1) & !(log(chance) >= bound)) ? d * cube : value;
        if (attempt == 0) for_boost = positive_fraction(second[1]);
    }
    if (ANY(shape < 1)) value *= shape < 1 ? pow(for_boost, 1 / shape) : K(1.0);
    return shape == 0 ? shape : value;
}

INLINE out_value finished(real value, real shape, real scale, ulong key, ulong draws, ulong entry)
{
    return value * scale;
}
% else:
INLINE out_value finished(real value, real shift, real scale, ulong key, ulong draws, ulong entry)
{
    // A plain product and sum would be contracted on some devices and not on others.
    return fma(value, scale, shift);
}
% endif

<%
    declared, read = [], []
    for name, is_array in zip("ab", are_arrays):
        array = f"global const {parameter} *{name}, long {name}_offset, long {name}_stride"
        declared.append(array if is_array else f"{parameter} {name}")
        read.append(f"{name}[{name}_offset + entry * {name}_stride]" if is_array else name)
%>
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void draw(global const ulong *state, long state_offset, global out_t *out, long out_offset,
          long count, long rounds, ${", ".join(declared)})
{
    HIDE_UNIFORM_LOOPS();
    out += out_offset;
    const ulong key = state[state_offset], draws = state[state_offset + 1];
    for (int round = 0; round < (int)rounds; round++) {
        const long block = ((get_group_id(0) * rounds + round) * THREADS + get_local_id(0)) * WIDTH;
        if (block * PER >= count) break;
        Words bits[4];
        union {
            ${"Words" if kind == "integers" else "Reals"} whole;
            ${parameter} lane[WIDTH];
        } drawn[PER];
% if kind == "gamma":
        EACH(lane, WIDTH) {
            const long entry = min(block + lane, count - 1);
            drawn[0].lane[lane] = ${read[0]};
        }
        drawn[0].whole = standard_gamma(drawn[0].whole, key, draws, block);
% else:
        bits_of(bits, key, draws, block, 0);
% endif
% if kind == "uniform":
        // With only as many bits as the dtype has, no value rounds up to 1.
        EACH(i, PER) drawn[i].whole = REALS(bits[i] >> ${bits - digits}) * K(0x1p-${digits});
% elif kind == "exponential":
        EACH(i, PER) drawn[i].whole = 0 - log(positive_fraction(bits[i]));
% elif kind == "normal":
        EACH(i, PER / 2)
            normal_pair(bits[2 * i], bits[2 * i + 1], &drawn[2 * i].whole,
                        &drawn[2 * i + 1].whole);
% elif kind == "integers":
        EACH(i, PER) drawn[i].whole = bits[i];
% endif
#define VALUE(i) finished(drawn[(i) % PER].lane[(i) / PER], ${", ".join(read)}, key, draws, entry)
        if (${int(stores_vectors)} && (block + WIDTH) * PER <= count) {
            EACH(part, WIDTH * PER / ${together}) {
                out_lanes values;
                EACH(i, ${together}) {
                    const long entry = block * PER + part * ${together} + i;
                    values.lane[i] = VALUE(part * ${together} + i);
                }
                global out_t *address = out + block * PER + part * ${together};
                PREFETCH_AHEAD(address);
                store_out_vector(address, values.whole);
            }
            continue;
        }
        #pragma unroll ${per if width == 1 else 1}
        for (uint at = 0; at < WIDTH * PER; at++) {
            const long entry = block * PER + at;
            if (entry < count) store_out(out + entry, VALUE(at));
        }
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void advance(global ulong *state, long state_offset) { state[state_offset + 1]++; }

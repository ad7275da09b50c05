// Histograms of the magnitudes in each channel of an array of shape (outer, channels, inner): one
// of the positive entries and one of the negative. A bin is a float32's exponent with its first
// MANTISSA_BITS, so that bins never have to be split when the range grows.
//
// Bin 0 is the highest of the octave of a channel's largest magnitude, and the last takes all that
// is too small for the others. A count has 64 bits, in two words.
<%include file="/common/numbers.cl"/>
<%namespace file="/common/storage.cl" import="accessors"/>
${accessors("x", element, element.wide, "float", "float", 1)}

#define DROPPED_BITS (23 - MANTISSA_BITS)

INLINE int key_of(float x) { return as_int(fabs(x)) >> DROPPED_BITS; }

// Returns the key of bin 0. `extremes` has all the least entries, and then all the greatest.
INLINE int top_of(global const float *extremes, long channels, long channel)
{
    return max(key_of(extremes[channel]), key_of(extremes[channels + channel]))
         | ((1 << MANTISSA_BITS) - 1);
}

INLINE ulong count_at(global const uint *counts, int bin)
{
    return upsample(counts[2 * bin + 1], counts[2 * bin]);
}

// Moves the counts to where they belong, now that the extremes may have grown.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void move_bins(global const float *extremes, global int *tops, global uint *histograms,
               long channels)
{
    const long channel = get_global_id(0);
    if (channel >= channels) return;
    const int top = top_of(extremes, channels, channel), shift = top - tops[channel];
    tops[channel] = top;
    for (int sign = 0; sign < 2 && shift > 0; sign++) {
        global uint *counts = histograms + (2 * channel + sign) * 2 * BINS;
        for (int bin = BINS - 2; bin >= 0; bin--) {
            const int to = min(bin + shift, BINS - 1);
            const ulong count = count_at(counts, bin) + count_at(counts, to);
            if (count) {
                counts[2 * to] = count;
                counts[2 * to + 1] = count >> 32;
                counts[2 * bin] = counts[2 * bin + 1] = 0;
            }
        }
    }
}

// A work-group takes a run of THREADS x `rounds` entries.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void count(global const x_t *x, long offset, long size, long channels, long inner, long rounds,
           global const int *tops, volatile global uint *histograms)
{
    const long start = get_group_id(0) * THREADS * rounds;
    for (long at = start + get_local_id(0); at < min(start + THREADS * rounds, size);
         at += THREADS) {
        const float value = load_x(x + offset + at);
        const long channel = channels > 1 ? at / inner % channels : 0;
        const int bin = min(tops[channel] - key_of(value), BINS - 1);
        if (isfinite(value)) {
            volatile global uint *words =
                histograms + 2 * ((2 * channel + (value < 0)) * BINS + bin);
            if (atomic_inc(words) == UINT_MAX) atomic_inc(words + 1);
        }
    }
}

// Writes, for all channels each: the value that the share `tail` of the entries lie below, that
// which they lie above, and that which their magnitudes exceed. None is on the wrong side of zero.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void find_percentiles(global const float *extremes, global const uint *histograms, long channels,
                      SCALAR(float, tail), global float *percentiles, long offset)
{
    const long channel = get_global_id(0) % channels, which = get_global_id(0) / channels;
    if (which > 2) return;
    global const uint *positive = histograms + channel * 4 * BINS, *negative = positive + 2 * BINS;
    ulong total = 0, above = 0;
    for (int bin = 0; bin < BINS; bin++) total += count_at(positive, bin) + count_at(negative, bin);
    const float allowed = VALUE_OF(tail) * total;
    const int top = top_of(extremes, channels, channel);

    float found = 0;
    for (int bin = 0; bin < BINS - 1; bin++) {
        const ulong count =
            (which == 0 ? 0 : count_at(positive, bin)) + (which == 1 ? 0 : count_at(negative, bin));
        if (above + count > allowed) {
            const float low = as_float((top - bin) << DROPPED_BITS);
            const float high = as_float(((top - bin) << DROPPED_BITS) + (1 << DROPPED_BITS) - 1);
            found = high - (high - low) * ((allowed - above) / count);
            break;
        }
        above += count;
    }
    const float least = extremes[channel], greatest = extremes[channels + channel];
    percentiles[offset + get_global_id(0)] =
        which == 0 ? fmax(-found, least)
                   : fmin(found, which == 1 ? greatest : fmax(-least, greatest));
}

// Histograms of the magnitudes in each channel of an array of shape (outer, channels, inner): one
// of the positive entries and one of the negative. A bin is a float32's exponent with its first
// MANTISSA_BITS, so that bins never have to be split when the range grows.
//
// Those bits are an entry's key. The bins are a ring, which holds the BINS keys up to the top of
// the octave of the channel's largest magnitude. One more bin takes all that is smaller. Counts
// have 64 bits.
<%include file="/common/numbers.cl"/>
<%namespace file="/common/storage.cl" import="accessors"/>
${accessors("x", element, element.wide, "float", "float", 1)}

#define DROPPED_BITS (23 - MANTISSA_BITS)

INLINE int key_of(float x) { return as_int(fabs(x)) >> DROPPED_BITS; }

// Returns the highest key that has a bin.
// `extremes` has all the least entries, and then all the greatest.
INLINE int top_of(global const float *extremes, long channels, long channel)
{
    return max(key_of(extremes[channel]), key_of(extremes[channels + channel]))
         | ((1 << MANTISSA_BITS) - 1);
}

INLINE uint bin_of(int key) { return key & (BINS - 1); }

// Empties the bins that higher keys take over, now that the extremes may have grown.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void turn_ring(global const float *extremes, global int *tops, global ulong *histograms,
               long channels)
{
    const long channel = get_global_id(0);
    if (channel >= channels) return;
    const int old = tops[channel], top = top_of(extremes, channels, channel);
    tops[channel] = top;
    for (int sign = 0; sign < 2; sign++) {
        global ulong *counts = histograms + (2 * channel + sign) * (BINS + 1);
        ulong small = 0;
        for (int key = old + 1; key <= min(top, old + BINS); key++) {
            small += counts[bin_of(key)];
            counts[bin_of(key)] = 0;
        }
        counts[BINS] += small;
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
        const uint bin = key_of(value) > tops[channel] - BINS ? bin_of(key_of(value)) : BINS;
        if (isfinite(value)) {
            // OpenCL 1.2 has atomics only for 32 bits, so the carry is a second one.
            volatile global uint *words =
                histograms + 2 * ((2 * channel + (value < 0)) * (BINS + 1) + bin);
            if (atomic_inc(words) == UINT_MAX) atomic_inc(words + 1);
        }
    }
}

// Writes, for all channels each: the value that the share `tail` of the entries lie below, that
// which they lie above, and that which their magnitudes exceed. None is on the wrong side of zero.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void find_percentiles(global const float *extremes, global const ulong *histograms, long channels,
                      SCALAR(float, tail), global float *percentiles, long offset)
{
    const long channel = get_global_id(0) % channels, which = get_global_id(0) / channels;
    if (which > 2) return;
    global const ulong *positive = histograms + 2 * channel * (BINS + 1),
                       *negative = positive + BINS + 1;
    ulong total = 0, above = 0;
    for (int bin = 0; bin <= BINS; bin++) total += positive[bin] + negative[bin];
    const float allowed = VALUE_OF(tail) * total;
    const int top = top_of(extremes, channels, channel);

    float found = 0;
    for (int key = top; key > top - BINS; key--) {
        const ulong count =
            (which == 0 ? 0 : positive[bin_of(key)]) + (which == 1 ? 0 : negative[bin_of(key)]);
        if (above + count > allowed) {
            const float low = as_float(key << DROPPED_BITS);
            const float high = as_float((key << DROPPED_BITS) + (1 << DROPPED_BITS) - 1);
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

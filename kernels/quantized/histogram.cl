// Histograms of the magnitudes in each channel of an array of shape (outer, channels, inner): one
// of the positive entries and one of the negative. A bin is a float32's exponent with its first
// MANTISSA_BITS, so that bins never have to be split when the range grows.
//
// Those bits are an entry's key, and every key has a bin, so that no outlier crowds out the other
// entries. Counts have 64 bits. A channel's depth is BINS less its least key but 0, and spares the
// search most of the empty bins.
<%include file="/common/numbers.cl"/>
<%namespace file="/common/storage.cl" import="accessors"/>
${accessors("x", element, element.wide, "float", "float", 1)}

#define DROPPED_BITS (23 - MANTISSA_BITS)

INLINE int key_of(float x) { return as_int(fabs(x)) >> DROPPED_BITS; }

// A work-group takes a run of THREADS x `rounds` entries.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void count(global const x_t *x, long offset, long size, long channels, long inner, long rounds,
           volatile global int *depths, volatile global uint *histograms)
{
    const long start = get_group_id(0) * THREADS * rounds;
    for (long at = start + get_local_id(0); at < min(start + THREADS * rounds, size);
         at += THREADS) {
        const float value = load_x(x + offset + at);
        const long channel = channels > 1 ? at / inner % channels : 0;
        const int key = key_of(value);
        if (isfinite(value)) {
            // OpenCL 1.2 has atomics only for 32 bits, so the carry is a second one.
            volatile global uint *words =
                histograms + 2 * ((2 * channel + (value < 0)) * BINS + key);
            const uint before = atomic_inc(words);
            if (before == UINT_MAX) atomic_inc(words + 1);
            if (before == 0 && key) atomic_max(depths + channel, BINS - key);
        }
    }
}

// Writes, for all channels each: the value that the share `tail` of the entries lie below, that
// which they lie above, and that which their magnitudes exceed. None is on the wrong side of zero.
// `extremes` has all the least entries, and then all the greatest.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void find_percentiles(global const float *extremes, global const int *depths,
                      global const ulong *histograms, long channels, SCALAR(float, tail),
                      global float *percentiles, long offset)
{
    const long channel = get_global_id(0) % channels, which = get_global_id(0) / channels;
    if (which > 2) return;
    global const ulong *positive = histograms + 2 * channel * BINS, *negative = positive + BINS;
    const float least = extremes[channel], greatest = extremes[channels + channel];
    const int top = max(key_of(least), key_of(greatest)), bottom = BINS - depths[channel];
    ulong total = positive[0] + negative[0], above = 0;
    for (int key = top; key >= bottom; key--) total += positive[key] + negative[key];
    const float allowed = VALUE_OF(tail) * total;

    float found = 0;
    for (int key = top; key >= bottom; key--) {
        const ulong count = (which == 0 ? 0 : positive[key]) + (which == 1 ? 0 : negative[key]);
        if (above + count > allowed) {
            const float low = as_float(key << DROPPED_BITS);
            const float high = as_float((key << DROPPED_BITS) + (1 << DROPPED_BITS) - 1);
            found = high - (high - low) * ((allowed - above) / count);
            break;
        }
        above += count;
    }
    percentiles[offset + get_global_id(0)] =
        which == 0 ? fmax(-found, least)
                   : fmin(found, which == 1 ? greatest : fmax(-least, greatest));
}

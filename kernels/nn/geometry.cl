// The im2col matrix of implicit GEMM, which is never stored. It has a row for each window of each
// image, and a column for each tap of the filter and each channel, in either order.
// `Windows.geometry` fills this in.
<%include file="/common/fast_quotient.cl"/>

typedef struct {
    int down, across;
} Pair;

typedef struct {
    long image_stride, channel_stride, down_stride, across_stride;
    Pair image, filter, stride, padding, dilation, counts;
    // A term is an outer index and an `inner` one, which is the tap if terms go `by_channel`.
    Divisor windows, windows_across, inner, taps_across;
    uint channels, by_channel;
} Geometry;

// Finds the offset of an entry of that matrix. Returns false if the entry lies in the padding.
INLINE bool find_pixel(Geometry g, uint window, uint term, long *offset)
{
    const uint image = quotient(window, g.windows), in_image = window - image * g.windows.value;
    const uint down = quotient(in_image, g.windows_across),
               across = in_image - down * g.windows_across.value;
    const uint outer = quotient(term, g.inner), inner = term - outer * g.inner.value;
    const uint tap = g.by_channel ? inner : outer, channel = inner + outer - tap;
    const uint tap_down = quotient(tap, g.taps_across),
               tap_across = tap - tap_down * g.taps_across.value;

    const int top = down * g.stride.down - g.padding.down,
              left = across * g.stride.across - g.padding.across;
    const int lower = tap_down * g.dilation.down, further = tap_across * g.dilation.across;
    // There are two sums, so that a compiler can hoist the loop-invariant one.
    *offset = (image * g.image_stride + top * g.down_stride + left * g.across_stride)
            + (channel * g.channel_stride + lower * g.down_stride + further * g.across_stride);
    return (uint)(top + lower) < g.image.down && (uint)(left + further) < g.image.across;
}

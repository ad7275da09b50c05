// What the kernels share that slide a window over images without GEMM. The `kind` is "conv", or
// for pooling "max" or "mean". A vector's lanes are neighbouring filters, or a pool's channels.
<%include file="/common/vectors.cl"/>
<%include file="/nn/geometry.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
<%namespace file="/common/functions.cl" import="define_function"/>
${storage("stored", stored)}
% if activation:
${define_function("activate", activation, width, stored)}
% endif

#define HAS_WEIGHTS ${int(kind == "conv")}
// The value of the padding, which is also what a result starts from.
#define NEUTRAL ((real)(${"-INFINITY" if kind == "max" else "0"}))

// `Sliding.arguments` fills this in. The geometry's channels are those of one group.
typedef struct {
    long images, filters, filters_in_group;
    long x_offset, w_offset, y_offset, bias_offset, bias_stride;
    // A filter's terms, in the order of memory, are `term_stride` apart. So many of them lie
    // between its channels, and between its taps.
    long filter_stride, term_stride, channel_step, tap_step;
    long y_image_stride, y_filter_stride, y_pixel_stride;
} Layer;

#define LAYER_ARGUMENTS                                                  \
    global const stored_t *restrict x, global const stored_t *restrict w, \
    global const stored_t *restrict bias, global stored_t *restrict y, Geometry g, Layer layer

INLINE vector absorb(vector result, vector weights, vector pixels)
{
% if kind == "max":
    return ((pixels > result) | (pixels != pixels)) ? pixels : result;
% else:
    return ${"weights * " * (kind == "conv")}pixels + result;
% endif
}

// Lanes past the last filter repeat its bias.
INLINE vector bias_from(global const stored_t *bias, Layer layer, long filter)
{
    if (!bias) return 0;
    bias += layer.bias_offset;
    #define BIAS(lane) load_stored(bias + min(filter + lane, layer.filters - 1) * layer.bias_stride)
    return (vector)(${", ".join(f"BIAS({lane})" for lane in range(width))});
}

INLINE vector finished(vector result, vector offsets, Geometry g)
{
% if kind == "conv":
    return ${"activate" * bool(activation)}(result + offsets);
% else:
    return result${" / ((real)g.filter.down * g.filter.across)" * (kind == "mean")};
% endif
}

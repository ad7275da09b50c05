// Direct convolution and pooling for GPUs. A work-item makes a strip of ITEMS pixels, one below
// another, for WIDTH filters. It loads each column of their windows once, through the cache.
//
// A work-group has SPREAD vectors of filters, whose weights it transposes into local memory, CHUNK
// channels at a time. Neighbouring work-items lie along the axis that is dense in the result.
//
// With LANEWISE each lane has a channel of its own. Otherwise a vector's filters are of one group,
// and DEPTH of its channels are loaded at once.
<%include file="/nn/sliding.cl"/>
<%namespace file="/common/storage.cl" import="accessors"/>
<%
    rows = sorted({item * stride + tap * dilation for item in range(items) for tap in range(tall)})
    words = depth // 2 if stored.size == 2 and not loose_vectors else 0

    def channel_of(row, index):
        if not words:
            return f"decode_pixel(row_{row}{f'.s{index}' * (depth > 1)})"
        return f"decode_pixel(row_{row}{f'.s{index // 2}' * (words > 1)} >> {16 * (index % 2)})"
%>
typedef ${element.wide.c_type}${depth if depth > 1 else ""} channel_vector;
${accessors("pixel", stored, element.wide, "number", "channel_vector", depth)}

// Pixels are decoded where they are used. A conversion beside each load would put it in a branch of
// its own, and the loads would then wait for each other. So they would if a compiler took a vector
// of 16-bit entries apart there, and hence those are held as words.
typedef ${f"uint{words if words > 1 else ''}" if words else "pixel_vector_bits"} Channels;

#define STRIPS (THREADS / SPREAD)
// The extra vector spreads the transposing stores over the shared memory banks.
#define PITCH (SPREAD + (SPREAD > 1))

// Takes in TALL taps of one column. `pixels` is that column's place in the row `top`.
INLINE void absorb_column(global const pixel_t *pixels, int top, bool exists, Geometry g,
                          local const vector *weights, vector results[ITEMS])
{
    const Channels outside =
        ${f"encode_pixel(NEUTRAL){' * 0x10001u' * bool(words)}" if kind == "max" else 0};
% for row in rows:
    const Channels row_${row} = exists && (uint)top + ${row}u < g.image.down
        ? *(global const Channels *)(pixels + ${row} * g.down_stride) : outside;
% endfor
    vector factors = 0;
% for channel in range(1 if lanewise else depth):
    % for tap in range(tall):
    if (HAS_WEIGHTS) factors = weights[(${channel} * TAPS + ${tap} * TAPS_ACROSS) * PITCH];
        % for item in range(items):
<%
    row = item * stride + tap * dilation
    lanes = ", ".join(channel_of(row, each) for each in (range(depth) if lanewise else [channel]))
%>
    results[${item}] = absorb(results[${item}], factors, (vector)(${lanes}));
        % endfor
    % endfor
% endfor
}

// The geometry's divisors count strips, where they would count windows.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void slide(LAYER_ARGUMENTS, long blocks, long height)
{
    local vector weights[HAS_WEIGHTS ? CHUNK * TAPS * PITCH : 1];
    const uint thread = get_local_id(0), group = get_group_id(0);
    const uint own = CHANNELS_LAST ? thread % SPREAD : thread / STRIPS;
    const uint strip =
        group / (uint)blocks * STRIPS + (CHANNELS_LAST ? thread / SPREAD : thread % STRIPS);
    const uint first_filter = group % (uint)blocks * (SPREAD * WIDTH);
    const uint filter = first_filter + own * WIDTH;
    const uint image = quotient(strip, g.windows), in_image = strip - image * g.windows.value;
    const uint band = quotient(in_image, g.windows_across);
    const uint across = in_image - band * g.windows_across.value, down = band * ITEMS;
    const bool is_active = image < layer.images && filter < layer.filters;

    const int channels = LANEWISE ? 1 : g.channels;
    const int top = down * g.stride.down - g.padding.down,
              left = across * g.stride.across - g.padding.across;
    const long first_channel =
        LANEWISE ? filter : filter / (uint)layer.filters_in_group * (long)channels;
    x += layer.x_offset + image * g.image_stride + first_channel * g.channel_stride
       + top * g.down_stride + left * g.across_stride;

    vector results[ITEMS];
    EACH(item, ITEMS) results[item] = NEUTRAL;
    for (int done = 0; done < channels; done += CHUNK) {
% if kind == "conv":
        if (done) barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint index = thread; index < SPREAD * WIDTH * CHUNK * TAPS; index += THREADS) {
            const uint lane = index / (CHUNK * TAPS), term = index % (CHUNK * TAPS);
            const uint place = (done + term / TAPS) * (uint)layer.channel_step
                             + term % TAPS * (uint)layer.tap_step;
            const uint source = min(first_filter + lane, (uint)layer.filters - 1);
            ((local real *)weights)[term * PITCH * WIDTH + lane] = load_stored(
                w + layer.w_offset + source * layer.filter_stride + place * layer.term_stride);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        #pragma unroll 1
        for (int channel = 0; is_active && channel < CHUNK; channel += DEPTH)
            #pragma unroll 1
            for (int i = 0; i < TAPS_DOWN; i += TALL)
                #pragma unroll ${unroll}
                for (int j = 0; j < TAPS_ACROSS; j++) {
                    const int lower = i * DILATION, further = j * g.dilation.across;
                    const int term = channel * TAPS + i * TAPS_ACROSS + j;
                    absorb_column(
                        x + (done + channel) * g.channel_stride + lower * g.down_stride
                            + further * g.across_stride,
                        top + lower, (uint)(left + further) < g.image.across, g,
                        HAS_WEIGHTS ? weights + term * PITCH + own : weights, results);
                }
    }
    if (!is_active) return;

    const vector offsets = bias_from(bias, layer, filter);
    const long row_stride = g.counts.across * layer.y_pixel_stride;
    y += layer.y_offset + image * layer.y_image_stride + filter * layer.y_filter_stride
       + down * row_stride + across * layer.y_pixel_stride;
    EACH(item, ITEMS) {
        const Lanes lanes = {finished(results[item], offsets, g)};
        if (down + item >= (uint)height) continue;
% if stores_vectors:
        store_stored_vector(y + item * row_stride, lanes.whole);
% else:
        EACH(lane, WIDTH)
            store_stored(y + item * row_stride + lane * layer.y_filter_stride, lanes.lane[lane]);
% endif
    }
}

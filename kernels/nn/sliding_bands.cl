// Direct convolution and pooling for CPUs. Each work-group is one work-item, a worker with a share
// of the tasks. A task is a band of rows of one image, for a slab of filters. The worker transposes
// the slab's weights and the band's pixels into its scratch memory, unless they are there from its
// last task. It then keeps a run of neighbouring pixels in registers, for a block of filters.
//
// With NARROW a block is one vector of whole groups, and a shuffle gives each filter its channel.
// Channels-last pixels may then be read IN_PLACE. Otherwise a block is VECTORS_N vectors of one
// group's filters, and each pixel is broadcast.
<%include file="/nn/sliding.cl"/>
<%namespace file="/common/transpose.cl" import="define_transpose"/>
${define_transpose("transpose_block", "vector", 1)}

// `_Division` in sliding_bands.py fills this in.
typedef struct {
    long tasks, bands, slab_filters;
    // No slab crosses from one section of the filters to the next.
    long section_filters, section_slabs;
    // These count vectors. The tile has a plane of padded rows for each vector of channels.
    long pitch, plane, weights_size, tile_size, offsets_size, worker_size;
    // The entry after the last of x, and of w.
    long x_end, w_end;
} Division;

// WIDTH `lanes` of an array, or fewer, each with entries that are `step` apart.
typedef struct {
    global const stored_t *first, *end;
    long lane_stride, step;
    int lanes;
} Sheet;

// Copies `count` entries of each lane as vectors, which are `gap` apart in rows of `length`. Whole
// vectors are loaded wherever the array has them, since a surplus never reaches the result.
APART void transpose_in(const Sheet *given, long count, global vector *target, int gap, long length,
                        long pitch)
{
    const Sheet s = *given;
    long left_in_row = length;
    #define PUT(value) {                                                     \
        *target = value;                                                     \
        target += gap;                                                       \
        if (--left_in_row == 0) left_in_row = length, target += pitch - length; \
    }
    for (long done = 0; done < count;) {
        global const stored_t *first = s.first + done * s.step;
        if (s.lane_stride == 1 && first + WIDTH <= s.end) {
            PREFETCH(first + 8 * s.step);
            PUT(load_stored_vector(first));
            done++;
        } else if (s.step == 1 && first + max(0L, (s.lanes - 1) * s.lane_stride) + WIDTH <= s.end) {
            vector block[WIDTH];
            EACH(lane, WIDTH) {
                PREFETCH(first + 4 * WIDTH);
                block[lane] = load_stored_vector(first);
                first += lane + 1 < s.lanes ? s.lane_stride : 0;
            }
            transpose_block(block);
            const long more = min(count - done, (long)WIDTH);
            EACH(i, WIDTH) if (i < more) PUT(block[i]);
            done += more;
        } else {
            Lanes lanes = {0};
            for (int lane = 0; lane < s.lanes; lane++)
                lanes.lane[lane] = load_stored(first + lane * s.lane_stride);
            PUT(lanes.whole);
            done++;
        }
    }
}

// Stages `rows` rows of a vector of channels from the row `top` on, with their padding.
INLINE void stage_plane(Sheet sheet, Geometry g, int top, int rows, long pitch,
                        global vector *plane)
{
    for (int row = 0; row < rows; row++) {
        const bool exists = (uint)(top + row) < g.image.down;
        for (int at = 0; at < g.padding.across; at++) plane[row * pitch + at] = NEUTRAL;
        for (int at = g.padding.across + exists * g.image.across; at < pitch; at++)
            plane[row * pitch + at] = NEUTRAL;
    }
    const int begin = max(top, 0), end = min(top + rows, g.image.down);
    const int together = g.down_stride == g.image.across * g.across_stride ? end - begin : 1;
    sheet.first += begin * g.down_stride;
    for (int row = begin; row < end; row += together, sheet.first += g.down_stride)
        transpose_in(&sheet, (long)together * g.image.across,
                     plane + (row - top) * pitch + g.padding.across, 1, g.image.across, pitch);
}

// What a run of pixels is made from.
typedef struct {
    global const vector *weights;
    // The corner of its first window, and the steps from there.
    global const ${"stored_t" if in_place else "vector"} *pixels;
    long down_step, across_step;
% if narrow:
    long channel_step, tap_step;
    int first_row, end_row, left, width;
% else:
    global const int *offsets;
    long terms;
% endif
} Run;

% for vectors in range(1, vectors_n + 1):
APART void make_run_of_${vectors}(const Run *given, global vector *target)
{
    const Run run = *given;
    vector results[LENGTH][${vectors}];
    EACH(i, LENGTH) EACH(j, ${vectors}) results[i][j] = NEUTRAL;
    % if narrow:
<%
    users = {}
    for item in range(length):
        for tap in range(taps_across):
            users.setdefault(item * stride + tap * dilation, []).append((item, tap))
%>
    // In one loop, a compiler would keep the pixels for the next channel, and spill the results.
        % for channel in range(group_channels):
    #pragma unroll 1
    for (int row = run.first_row; row < run.end_row; row++) {
        vector factors[TAPS_ACROSS], pixels;
<%
    lanes = (lane // group_filters * group_channels + channel for lane in range(width))
    shuffle = ".s" + "".join(f"{min(lane, width - 1):x}" for lane in lanes) if width > 1 else ""
%>
        EACH(tap, TAPS_ACROSS)
            factors[tap] = !HAS_WEIGHTS ? 0 : run.weights[
                ${channel} * run.channel_step + (row * TAPS_ACROSS + tap) * run.tap_step];
            % for column in sorted(users):
                % if in_place:
        pixels = (uint)(run.left + ${column}) >= run.width ? (vector)(NEUTRAL)
            : load_stored_vector(run.pixels + row * run.down_step + ${column} * run.across_step);
                % else:
        pixels = run.pixels[row * run.down_step + ${column}];
                % endif
                % for item, tap in users[column]:
        results[${item}][0] = absorb(results[${item}][0], factors[${tap}], pixels${shuffle});
                % endfor
            % endfor
    }
        % endfor
    % else:
    #pragma unroll 1
    for (long term = 0; term < run.terms; term++) {
        global const real *pixels = (global const real *)run.pixels + run.offsets[term];
        EACH(j, ${vectors}) PREFETCH_AHEAD(run.weights + term * VECTORS_N + j);
        EACH(i, LENGTH) EACH(j, ${vectors})
            results[i][j] += pixels[i * STRIDE * WIDTH] * run.weights[term * VECTORS_N + j];
    }
    % endif
    EACH(i, LENGTH) EACH(j, ${vectors}) target[i * VECTORS_N + j] = results[i][j];
}
% endfor

// Makes LENGTH pixels, though a row may have fewer left, for a block that has so many filters.
INLINE void make_run(const Run *run, int filters, global vector *target)
{
% for vectors in range(1, vectors_n):
    if (filters <= ${vectors} * WIDTH) make_run_of_${vectors}(run, target); else
% endfor
    make_run_of_${vectors_n}(run, target);
}

// Writes `count` pixels of so many filters, from results that are VECTORS_N apart.
INLINE void write_out(global const vector *results, long count, int filters, vector offsets,
                      Geometry g, Layer layer, global stored_t *y)
{
    long done = 0;
% if channels_last:
    for (; filters == WIDTH && done < count; done++)
        store_stored_vector(y + done * layer.y_pixel_stride,
                            finished(results[done * VECTORS_N], offsets, g));
% else:
    for (; count >= WIDTH && done < count; done += WIDTH) {
        // The last square slides back to end with the band.
        const long at = min(done, count - WIDTH);
        vector block[WIDTH];
        EACH(i, WIDTH) block[i] = finished(results[(at + i) * VECTORS_N], offsets, g);
        transpose_block(block);
        EACH(lane, WIDTH)
            if (lane < filters) {
                PREFETCH(y + lane * layer.y_filter_stride + at + 4 * WIDTH);
                store_stored_vector(y + lane * layer.y_filter_stride + at, block[lane]);
            }
    }
% endif
    for (; done < count; done++) {
        const Lanes lanes = {finished(results[done * VECTORS_N], offsets, g)};
        for (int lane = 0; lane < filters; lane++)
            store_stored(y + done * layer.y_pixel_stride + lane * layer.y_filter_stride,
                         lanes.lane[lane]);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void slide(LAYER_ARGUMENTS, Division d, global vector *memory)
{
    HIDE_UNIFORM_LOOPS();
    const long worker = get_group_id(0), workers = get_num_groups(0);
    const int taps = g.filter.down * g.filter.across, terms = HAS_WEIGHTS * taps * g.channels;
    // Each vector of filters has its bias after the slab's weights.
    global vector *weights = memory + worker * d.worker_size;
    global vector *biases = weights + d.slab_filters / BLOCK * VECTORS_N * terms;
    global vector *tile = weights + d.weights_size, *results = tile + d.tile_size + d.offsets_size;
    Run run;
    run.down_step = g.dilation.down * (IN_PLACE ? g.down_stride : d.pitch);
    run.across_step = g.across_stride;
% if narrow:
    run.channel_step = layer.channel_step, run.tap_step = layer.tap_step;
    run.first_row = 0, run.end_row = g.filter.down, run.width = g.image.across;
% else:
    global int *offsets = (global int *)(tile + d.tile_size);
    for (int i = 0; i < g.filter.down; i++)
        for (int j = 0; j < g.filter.across; j++)
            for (uint c = 0; c < g.channels; c++)
                offsets[c * layer.channel_step + (i * g.filter.across + j) * layer.tap_step] =
                    (c / WIDTH * d.plane + i * run.down_step + j * g.dilation.across) * WIDTH
                    + c % WIDTH;
    run.offsets = offsets, run.terms = terms;
% endif

    long packed_slab = -1, staged_band = -1, staged_channel = -1;
    for (long task = worker * d.tasks / workers; task < (worker + 1) * d.tasks / workers; task++) {
        const long slab = task / (layer.images * d.bands), band = task % (layer.images * d.bands);
        const long image = band / d.bands, section = slab / d.section_slabs * d.section_filters;
        const long first = section + slab % d.section_slabs * d.slab_filters;
        const int filters = min(d.slab_filters, section + d.section_filters - first);
        const int blocks = (filters + BLOCK - 1) / BLOCK;
        const int begin = band % d.bands * g.counts.down / d.bands,
                  end = (band % d.bands + 1) * g.counts.down / d.bands;
        const long channel = first / layer.filters_in_group * g.channels;
        global const stored_t *source =
            x + layer.x_offset + image * g.image_stride + channel * g.channel_stride;
        global stored_t *target =
            y + layer.y_offset + image * layer.y_image_stride + first * layer.y_filter_stride;
        #define FILTER(block, j) ((block) * BLOCK + (j) * WIDTH)
        #define LANES(block, j) min(filters - FILTER(block, j), NARROW ? BLOCK : WIDTH)

        for (int i = 0; HAS_WEIGHTS && slab != packed_slab && i < blocks * VECTORS_N; i++) {
            const int block = i / VECTORS_N, j = i % VECTORS_N;
            const long filter = first + FILTER(block, j);
            if (LANES(block, j) <= 0) break;
            const Sheet sheet = {w + layer.w_offset + filter * layer.filter_stride, w + d.w_end,
                                 layer.filter_stride, layer.term_stride, LANES(block, j)};
            global vector *packed = weights + block * VECTORS_N * terms + j;
            transpose_in(&sheet, terms, packed, VECTORS_N, terms, 0);
            biases[i] = bias_from(bias, layer, filter);
        }
        if (!IN_PLACE && (band != staged_band || channel != staged_channel)) {
            const int channels = (NARROW ? filters / layer.filters_in_group : 1) * g.channels;
            const int rows = (end - begin - 1) * g.stride.down
                           + (g.filter.down - 1) * g.dilation.down + 1;
            for (int c = 0; c < channels; c += WIDTH) {
                const Sheet sheet = {source + c * g.channel_stride, x + d.x_end, g.channel_stride,
                                     g.across_stride, min(channels - c, WIDTH)};
                stage_plane(sheet, g, begin * g.stride.down - g.padding.down, rows, d.pitch,
                            tile + c / WIDTH * d.plane);
            }
        }
        packed_slab = slab, staged_band = band, staged_channel = channel;
        #define WRITE_OUT(block, pixel, count)                                                \
            for (int j = 0; j < VECTORS_N && LANES(block, j) > 0; j++)                        \
                write_out(results + j, count, LANES(block, j),                                \
                          HAS_WEIGHTS ? biases[block * VECTORS_N + j] : 0, g, layer,          \
                          target + FILTER(block, j) * layer.y_filter_stride                   \
                              + (pixel) * layer.y_pixel_stride)

% if in_place:
        for (int row = begin; row < end; row++) {
            const int top = row * g.stride.down - g.padding.down, gap = g.dilation.down;
            run.first_row = (max(0, -top) + gap - 1) / gap;
            run.end_row = min(g.filter.down, (g.image.down - top + gap - 1) / gap);
            // A CPU's own prefetcher does not follow the runs, so these go through the next rows.
            global const stored_t
                *next_result = target + (row + 1L) * g.counts.across * layer.filters,
                *next_pixel = source + (top + (g.filter.down - 1) * gap + 1) * g.down_stride;
            for (int column = 0, made; column < g.counts.across; column += made) {
                made = min(LENGTH, g.counts.across - column);
                run.left = column * STRIDE - g.padding.across;
                run.pixels = source + top * g.down_stride + run.left * g.across_stride;
                for (int block = 0; block < blocks; block++, run.pixels += WIDTH) {
                    run.weights = weights + block * terms;
                    make_run(&run, BLOCK, results);
                    for (int i = 0; i < made; i++) {
                        const int vectors = min(STRIDE, 2) * min(g.stride.down, 2);
                        PREFETCH(next_result);
                        for (int j = 0; j < vectors; j++) PREFETCH(next_pixel + j * WIDTH);
                        next_result += WIDTH, next_pixel += vectors * WIDTH;
                    }
                    WRITE_OUT(block, (long)row * g.counts.across + column, made);
                }
            }
        }
% else:
        for (int block = 0; block < blocks; block++) {
            run.weights = weights + block * VECTORS_N * terms;
            long pixel = (long)begin * g.counts.across, waiting = 0;
            for (int row = begin; row < end; row++)
                for (int column = 0, made; column < g.counts.across; column += made) {
                    run.pixels = tile + (row - begin) * g.stride.down * d.pitch + column * STRIDE;
                    for (int i = 0; CHANNELS_LAST && i < LENGTH; i++)
                        EACH(j, VECTORS_N)
                            PREFETCH(target + FILTER(block, j) + (pixel + i) * layer.filters);
                    make_run(&run, filters - block * BLOCK, results + waiting * VECTORS_N);
                    made = min(LENGTH, g.counts.across - column);
                    waiting += made;
                    if (CHANNELS_LAST || (row + 1 == end && column + made == g.counts.across)) {
                        WRITE_OUT(block, pixel, waiting);
                        pixel += waiting, waiting = 0;
                    }
                }
        }
% endif
    }
}

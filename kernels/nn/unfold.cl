// im2col, and its adjoint col2im. A work-item makes `rounds` entries of the result, which is
// dense; in col2im it gathers every window that covers its pixel, so nothing is added atomically.
<%include file="/common/vectors.cl"/>
<%include file="/nn/geometry.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void unfold(global input_t *images, long images_offset, global input_t *columns, long columns_offset,
            long image_stride, long row_stride, long column_stride, Geometry g, long size, long rounds)
{
    const uint taps = g.filter.down * g.filter.across;
    const long in_line = FOLDS ? (long)g.image.down * g.image.across : g.windows.value;
    const uint lines_each = g.channels.value * (FOLDS ? 1 : taps);
    long index = get_group_id(0) * rounds * THREADS + get_local_id(0), line = -1, place = in_line;
    long image;
    uint within;

    for (int round = 0; round < rounds && index < size; round++, index += THREADS, place += THREADS) {
        if (place >= in_line) {
            line = index / in_line;
            place = index - line * in_line;
            image = line / lines_each;
            within = line - image * lines_each;
        }
% if folds:
        const int y = place / g.image.across + g.padding.down, x = place % g.image.across + g.padding.across;
        global const input_t *rows = columns + columns_offset + image * image_stride + (long)within * taps * row_stride;
        number sum = ZERO;
        for (int i = 0; i < g.filter.down; i++) {
            const int top = y - i * g.dilation.down, down = top / g.stride.down;
            if (top < 0 || down * g.stride.down != top || down >= g.counts.down) continue;
            for (int j = 0; j < g.filter.across; j++) {
                const int left = x - j * g.dilation.across, across = left / g.stride.across;
                if (left >= 0 && across * g.stride.across == left && across < g.counts.across)
                    sum += load_input(rows + (i * g.filter.across + j) * row_stride
                                      + (down * g.counts.across + across) * column_stride);
            }
        }
        store_input(images + index, sum);
% else:
        // The result has PyTorch's order: channels first, and taps within them.
        long offset;
        const bool exists = find_pixel(g, place, within % taps * g.channels.value + within / taps, &offset);
        store_input(columns + index, exists ? load_input(images + images_offset + image * g.image_stride + offset) : ZERO);
% endif
    }
}

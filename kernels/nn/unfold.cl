// im2col, and its adjoint col2im. A work-item makes `rounds` entries of the result, which is
// dense; in col2im it gathers every window that covers its pixel, so nothing is added atomically.
<%include file="/common/vectors.cl"/>
<%include file="/nn/geometry.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}

// Along one axis, a tap of a window covers the pixel at gcd (tap dilation + window stride). Here
// `stride` and `dilation` are divided by their `gcd`, and inverse dilation = 1 modulo stride.
typedef struct {
    uint gcd, stride, dilation, inverse;
} Lattice;

typedef struct {
    long tap, window;
} Cover;

// Solves for the least tap that covers a pixel, so that col2im visits only the terms of its sum.
// If there is none, the window is negative.
INLINE Cover first_cover(uint pixel, Lattice l, uint windows)
{
    const uint place = pixel / l.gcd;
    const uint tap = l.inverse > 1 ? (ulong)place * l.inverse % l.stride : place % l.stride;
    Cover cover = {tap, -1};
    if (place * l.gcd != pixel || cover.tap * l.dilation > place) return cover;
    const uint window = (place - tap * l.dilation) / l.stride;
    const long skipped = window < windows ? 0 : (window - windows) / l.dilation + 1;
    cover.tap += skipped * l.stride;
    cover.window = window - skipped * l.dilation;
    return cover;
}

#define FOR_EACH_COVER(c, first, l, taps) \
    for (Cover c = first; c.tap < taps && c.window >= 0; c.tap += l.stride, c.window -= l.dilation)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void unfold(global input_t *images, long images_offset, global input_t *columns,
            long columns_offset, long image_stride, long row_stride, long column_stride,
            Geometry g, Lattice down, Lattice across, long size, long rounds)
{
    const uint taps = g.filter.down * g.filter.across;
    const long in_line = FOLDS ? (long)g.image.down * g.image.across : g.windows.value;
    const uint lines_each = g.channels * (FOLDS ? 1 : taps);
    long index = get_group_id(0) * rounds * THREADS + get_local_id(0), line = -1, place = in_line;
    long image;
    uint within;

    for (int round = 0; round < rounds && index < size;
         round++, index += THREADS, place += THREADS) {
        if (place >= in_line) {
            line = index / in_line;
            place = index - line * in_line;
            image = line / lines_each;
            within = line - image * lines_each;
        }
% if folds:
        const int y = place / g.image.across + g.padding.down,
                  x = place % g.image.across + g.padding.across;
        global const input_t *rows =
            columns + columns_offset + image * image_stride + (long)within * taps * row_stride;
        number sum = ZERO;
        const Cover leftmost = first_cover(x, across, g.counts.across);
        FOR_EACH_COVER(i, first_cover(y, down, g.counts.down), down, g.filter.down)
            FOR_EACH_COVER(j, leftmost, across, g.filter.across)
                sum += load_input(rows + (i.tap * g.filter.across + j.tap) * row_stride
                                  + (i.window * g.counts.across + j.window) * column_stride);
        store_input(images + index, sum);
% else:
        long offset;
        const bool exists = find_pixel(g, place, within, &offset);
        store_input(columns + index,
                    exists ? load_input(images + images_offset + image * g.image_stride + offset)
                           : ZERO);
% endif
    }
}

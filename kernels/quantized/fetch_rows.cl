## Copies of rows into local memory by cp.async, which the first `threads` work-items share.
<%! from clblas.core.formats import SUPER_BLOCK, planes_of %>
<%namespace file="/quantized/decode.cl" import="plane_offset"/>

## Defines fetch_4, fetch_16 and fetch_weights. The last takes `length` entries of each row, and
## lays them out as a whole row of that length would be.
<%def name="fetch_rows(weights, length, threads)">
// Copies `size` bytes of each of `height` rows. Only `rows` of them exist, and the others are left
// as they are. Only `bytes` of each exist, and zeros stand for the rest.
% for chunk in 4, 16:
INLINE void fetch_${chunk}(uint to, int pitch, int height, int size, global const uchar *from,
                           long stride, int rows, int bytes)
{
    const int across = min(size / ${chunk}, ${threads}), down = ${threads} / across;
    const int row = (uint)get_local_id(0) / across, at = (uint)get_local_id(0) % across * ${chunk};
    #pragma unroll
    for (int j = 0; j < size; j += across * ${chunk})
        #pragma unroll
        for (int i = 0; i < height; i += down)
            if (row + i < min(rows, height))
                copy_async_${chunk}(to + (row + i) * pitch + at + j,
                                    from + (row + i) * stride + at + j,
                                    bytes == size ? ${chunk} : clamp(bytes - at - j, 0, ${chunk}));
}
% endfor

// Copies the entries from `k` on, of which `terms` exist. `w` is the first row of the `height`.
INLINE void fetch_weights(uint to, int pitch, int height, global const uchar *w, Layout layout,
                          int rows, uint k, uint terms)
{
    const uint length = layout.columns;
% for name, (size, _) in planes_of(weights).items():
<%
    # A plane has `each` bytes for every `entries`.
    entries = {"codes": SUPER_BLOCK // size, "super_scales": SUPER_BLOCK}.get(name, 32)
    each = size * entries // SUPER_BLOCK
    staged = -(-length // entries) * each
%>
    fetch_${16 if staged >= 16 else 4}(
        to + ${plane_offset(weights, name, length)}, pitch, height, ${staged},
        w + (${plane_offset(weights, name, "length")}) + k / ${entries} * ${each},
        layout.row_stride, rows, (terms + ${entries - 1}) / ${entries} * ${each});
% endfor
}
</%def>

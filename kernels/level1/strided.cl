// Gathers and scatters a vector in a strided array of n. The lanes are at first, first + gap, ...,
// and those that fall outside the array are not touched.
<%namespace file="/common/storage.cl" import="storage"/>
${storage("input", element)}

INLINE vector gather(global const input_t *x, long stride, long n, long first, int gap, number pad)
{
    Lanes lanes;
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        const long i = first + lane * gap;
        lanes.lane[lane] = (ulong)i < (ulong)n ? load_input(x + i * stride) : pad;
    }
    return lanes.whole;
}

INLINE void scatter(global input_t *x, long stride, long n, long first, int gap, vector values)
{
    const Lanes lanes = {values};
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        const long i = first + lane * gap;
        if ((ulong)i < (ulong)n) store_input(x + i * stride, lanes.lane[lane]);
    }
}

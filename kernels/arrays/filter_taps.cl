// What the kernels that filter the middle axis of dense (slabs, n, inner) arrays share.
//
// SciPy cuts each sum down to an integer for uint8, so the last bit of a sum can decide a pixel.
// The sums here are therefore made as SciPy makes them: the centre, then the pairs of taps from the
// outside in, with each product rounded.
<%include file="/common/vectors.cl"/>
<%namespace file="/common/storage.cl" import="storage"/>
<% from clblas.core.elements import Kind %>
${storage("pixel", pixel)}

% if pixel.kind is Kind.INTEGER:
#pragma OPENCL FP_CONTRACT OFF

// As in SciPy, a sum that is out of range wraps round.
<% n = width if width > 1 else "" %>
INLINE void write(global pixel_t *address, real sum) { *address = convert_int(sum) & 255; }

INLINE void write_vector(global pixel_t *address, vector sum)
{
    *(global pixel_vector_bits *)address = convert_uchar${n}(convert_int${n}(sum) & 255);
}
% else:
#define write store_pixel
#define write_vector store_pixel_vector
% endif

% for number, mode in enumerate(modes):
#define ${mode.upper()} ${number}
% endfor

// `weights` has the weight of the tap at each distance before the centre, and then the value
// outside the array. The taps after the centre have the same weights, or else the opposite ones.
typedef struct {
    long slabs, n, inner, radius, mode;
} Filter;

#define PAIR(before, after) (IS_SYMMETRIC ? (before) + (after) : (before) - (after))

// The position that stands in for one outside the axis, or -1 for the constant value.
INLINE long position_inside(long position, Filter f)
{
    if ((ulong)position < (ulong)f.n) return position;
    if (f.mode == CONSTANT) return -1;
    if (f.mode == NEAREST || f.n == 1) return position < 0 ? 0 : f.n - 1;
    const long period = f.mode == WRAP ? f.n : f.mode == REFLECT ? 2 * f.n : 2 * f.n - 2;
    if (position < -period || position >= period) position %= period;
    if (position < 0) position += period;
    return position < f.n ? position : period - position - (f.mode == REFLECT);
}

INLINE real pixel_at(global const pixel_t *line, long position, Filter f, real outside)
{
    position = position_inside(position, f);
    return position < 0 ? outside : load_pixel(line + position * f.inner);
}

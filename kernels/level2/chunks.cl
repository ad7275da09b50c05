// A work-group takes a line CHUNK positions at a time, and each work-item WIDTH of them, GAP apart.
// Without vector loads, neighbouring work-items take neighbouring entries.
#define CHUNK (THREADS * WIDTH)
#define GAP (DENSE ? 1 : THREADS)

% for name in ("input", "operand"):
INLINE vector load_lanes_of_${name}(global const ${name}_t *line, long stride, long position,
                                    bool whole)
{
    if (whole) return load_${name}_vector(line + position);
    Lanes lanes;
    #pragma unroll
    for (int w = 0; w < WIDTH; w++)
        lanes.lane[w] = load_${name}(line + (position + w * GAP) * stride);
    return lanes.whole;
}
% endfor

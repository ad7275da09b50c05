// The two ends of a transform: how the entries of WIDTH lines are read, and their results written.
// `reading` and `writing` are as in families/fft/transform.py.
<%namespace file="/common/transpose.cl" import="define_transpose"/>

typedef struct {
    // In reals. An entry's position in the whole line is its line's, and `step` for each before it.
    long stride;
    // Positions from `length` on hold zero, or are not written. A line of reals has `whole`.
    int step, length, whole;
    // It is -1 to conjugate.
    int sign;
} End;

// Where a line starts in both arrays, and its positions in the longer line that it is part of.
typedef struct {
    long x, y;
    int read, written, twiddle;
    // In the first of a vector's lines, what holds for all of them.
    int traits;
} Line;

enum { READ_TOGETHER = 1, WRITTEN_TOGETHER = 2, NEXT_TWIDDLES = 4 };

typedef union {
    Point whole;
    real part[2][WIDTH];
} PointLanes;

// Declares a point that has in each lane this expression, in which `line` is that lane's.
#define FROM_LANES(name, lines, expression)                           \
    PointLanes name##_lanes;                                          \
    _Pragma("unroll 1") for (int lane = 0; lane < WIDTH; lane++) {    \
        const Line line = lines[lane];                                \
        const number z = expression;                                  \
        name##_lanes.part[0][lane] = z.x, name##_lanes.part[1][lane] = z.y; \
    }                                                                 \
    const Point name = name##_lanes.whole

INLINE real real_at(global const real *x, End end, int position)
{
    return position < end.length ? x[position * end.stride] : 0;
}

INLINE number complex_at(global const real *x, End end, int position)
{
    // Only the load is conditional, so that the next need not wait for it.
    number z = ZERO;
    if (position < end.length) z = *(global const stored *)(x + position * end.stride);
    return (number)(z.x, z.y * end.sign);
}

INLINE number read_entry(global const real *x, End end, int position)
{
% if reading == "real":
    return from_real(real_at(x, end, position));
% elif reading == "pairs":
    return (number)(real_at(x, end, 2 * position), real_at(x, end, 2 * position + 1));
% elif reading == "hermitian":
    // The transform of reals is real at 0 and in the middle, whatever a caller has put there.
    const int mirror = end.whole - position;
    const number z = mirror > 0 ? complex_at(x, end, min(position, mirror)) : ZERO;
    return (number)(z.x, position == 0 || position == mirror ? 0 : position > mirror ? -z.y : z.y);
% else:
    return complex_at(x, end, position);
% endif
}

INLINE void write_entry(global real *y, End end, int position, number z)
{
% if writing == "pairs":
    y[2 * position * end.stride] = z.x;
    y[(2 * position + 1) * end.stride] = z.y;
% elif writing == "real":
    if (position < end.length) y[position * end.stride] = z.x;
% else:
    if (position < end.length) *(global stored *)(y + position * end.stride) = z;
% endif
}

// The reals that an entry takes up, the positions that it stands for, and how far a CPU prefetches.
#define READ_PARTS ${1 if reading in ("real", "pairs") else 2}
#define WRITTEN_PARTS ${1 if writing in ("real", "pairs") else 2}
#define READ_SPAN ${1 + (reading == "pairs")}
#define WRITTEN_SPAN ${1 + (writing == "pairs")}
#define AHEAD 8

INLINE Point read_point(global const real *x, End end, local const Line *lines, int j)
{
% if width > 1 and reading != "hermitian":
    const int position = (lines->read + j * end.step) * READ_SPAN;
    const int last = (lines[WIDTH - 1].read + j * end.step + 1) * READ_SPAN;
    if (j * end.step * READ_SPAN >= end.length) return (Point){0, 0};
    if (lines->traits & READ_TOGETHER && last <= end.length) {
        x += lines->x + position * end.stride;
        EACH(i, READ_PARTS + 1) PREFETCH(x + AHEAD * end.step * end.stride + i * WIDTH);
    % if reading == "real":
        return (Point){vload${width}(0, x), 0};
    % elif reading == "pairs":
        return (Point){vload${width}(0, x), vload${width}(0, x + end.stride)};
    % else:
        const lanes a = vload${width}(0, x), b = vload${width}(1, x);
        return (Point){(lanes)(a.even, b.even), (lanes)(a.odd, b.odd) * end.sign};
    % endif
    }
% endif
    FROM_LANES(point, lines, read_entry(x + line.x, end, line.read + j * end.step));
    return point;
}

INLINE void write_point(global real *y, End end, local const Line *lines, int j, Point point)
{
% if width > 1:
    const int last = (lines[WIDTH - 1].written + j * end.step + 1) * WRITTEN_SPAN;
    if (lines->traits & WRITTEN_TOGETHER && last <= end.length) {
        y += lines->y + (lines->written + j * end.step) * WRITTEN_SPAN * end.stride;
        EACH(i, WRITTEN_PARTS + 1) PREFETCH(y + AHEAD * end.step * end.stride + i * WIDTH);
    % if writing in ("real", "pairs"):
        vstore${width}(point.re, 0, y);
        if (WRITTEN_SPAN == 2) vstore${width}(point.im, 0, y + end.stride);
    % else:
        lanes a, b;
        a.even = point.re.lo, a.odd = point.im.lo, b.even = point.re.hi, b.odd = point.im.hi;
        vstore${width}(a, 0, y), vstore${width}(b, 1, y);
    % endif
        return;
    }
% endif
    const PointLanes own = {point};
    #pragma unroll 1
    for (int lane = 0; lane < WIDTH; lane++)
        write_entry(y + lines[lane].y, end, lines[lane].written + j * end.step,
                    (number)(own.part[0][lane], own.part[1][lane]));
}

% if width > 1:
// Dense lines move in blocks of a vector from each, which are transposed in registers.
#define BLOCK (WIDTH / 2)
${define_transpose("transpose", "lanes", 1)}

INLINE bool read_block(global const real *x, End end, local const Line *lines, int j,
                        lanes block[WIDTH])
{
    const bool is_dense = ${int(reading not in ("real", "hermitian"))} && end.stride == READ_PARTS;
    const bool is_inside = (lines->read + j + BLOCK) * READ_SPAN <= end.length;
    if (!is_dense || end.step > 1 || !is_inside) return false;
    EACH(lane, WIDTH) {
        global const real *own = x + lines[lane].x + 2L * (lines[lane].read + j);
        PREFETCH(own + AHEAD * WIDTH / 2);
        block[lane] = vload${width}(0, own);
    }
    transpose(block);
    EACH(i, BLOCK) block[2 * i + 1] *= end.sign;
    return true;
}

INLINE bool can_write_block(End end, int j)
{
    const bool is_dense = ${int(writing != "real")} && end.stride == WRITTEN_PARTS;
    return is_dense && end.step == 1 && (j + BLOCK) * WRITTEN_SPAN <= end.length;
}

INLINE void write_block(global real *y, local const Line *lines, int j,
                        lanes block[WIDTH])
{
    transpose(block);
    EACH(lane, WIDTH) {
        global real *own = y + lines[lane].y + 2L * (lines[lane].written + j);
        PREFETCH(own + AHEAD * WIDTH / 2);
        vstore${width}(block[lane], 0, own);
    }
}
% endif

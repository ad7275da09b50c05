// A point of WIDTH lines, its arithmetic, and its place in local memory.
typedef ${element.c_type}${width if width > 1 else ""} lanes;

typedef struct {
    lanes re, im;
} __attribute__((aligned(2 * sizeof(lanes)))) Point;

INLINE Point plus(Point a, Point b) { return (Point){a.re + b.re, a.im + b.im}; }
INLINE Point minus(Point a, Point b) { return (Point){a.re - b.re, a.im - b.im}; }
INLINE Point times_minus_i(Point a) { return (Point){a.im, -a.re}; }

INLINE Point plus_scaled(Point a, Point b, real factor)
{
    return (Point){a.re + b.re * factor, a.im + b.im * factor};
}

INLINE Point turned(Point a, number w)
{
    return (Point){a.re * w.x - a.im * w.y, a.re * w.y + a.im * w.x};
}

INLINE Point product(Point a, Point b)
{
    return (Point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Point mirrored(Point a) { return (Point){a.re, -a.im}; }

// The gaps keep strides that are powers of two apart in the banks, or in a cache's sets.
#define PADDED(i) ((i) + PADS * (((i) >> 4) + ((i) >> 8)))
// In a power of two, a butterfly's start and its points' distances from it have no bits in common.
// So each can be padded by itself, and the distances are the same for all work-items.
#define PADDED_SUM(start, distance) \
    (IS_POWER_OF_TWO ? PADDED(start) + PADDED(distance) : PADDED((start) + (distance)))
#define THREAD (THREADS == 1 ? 0 : (uint)get_local_id(0))
#define SHARED(i, count) for (uint i = THREAD; i < (count); i += THREADS)
#define SYNCHRONISE() if (THREADS > 1) barrier(CLK_LOCAL_MEM_FENCE)

// Finds a row in each of ARRAYS arrays of one shape. `packed_axes` fills the struct in.
#define INLINE static inline __attribute__((always_inline))

typedef struct {
    long in[ARRAYS];
} Places;

typedef struct {
    long length;
    Places stride;
} Axis;

// A row runs along `inner`. Of the `count` outer axes, the first changes fastest.
typedef struct {
    long count;
    Places origin;
    Axis inner, outer[MAX_OUTER_AXES];
} Axes;

INLINE Places advanced(Places places, Axis axis, long steps)
{
    #pragma unroll
    for (int array = 0; array < ARRAYS; array++) places.in[array] += steps * axis.stride.in[array];
    return places;
}

INLINE Places start_of_row(Axes axes, ulong row)
{
    Places places = axes.origin;
    // With constant subscripts, a GPU leaves the struct among the kernel's arguments.
    #pragma unroll
    for (int i = 0; i < MAX_OUTER_AXES; i++) {
        if (i >= (int)axes.count) continue;
        const ulong rest = i + 1 < (int)axes.count ? row / (ulong)axes.outer[i].length : 0;
        places = advanced(places, axes.outer[i], row - rest * axes.outer[i].length);
        row = rest;
    }
    return places;
}

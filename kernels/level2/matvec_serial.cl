// The product of a general matrix and a vector, for CPUs. A work-group of one takes a strip of y,
// and goes through its part of A in the order of memory, LINES lines at a time.
//
// The last vector of a line slides back to end with it. Sums that are few, or long enough to lose
// accuracy, are cut into slices of `depth` terms, which `join` adds up in a second launch.
<%include file="/level2/matvec.cl"/>
<%
    places = ", ".join(str(i // element.parts) for i in range(width * element.parts))

    def lanes_of(name, first):
        indices = range(first, width, 2)
        return name + ".s" + "".join(
            f"{i * element.parts + part:x}" for i in indices for part in range(element.parts))
%>
// A strip is worked on in runs of so many entries, whose sums stay in the cache.
#define RUN (${run_bytes} / sizeof(number))
#define STRIDE (WIDTH > 1 ? 1 : a.stride)

// With constant strides and flags, a compiler makes vectors of this loop.
INLINE void write_run(MATVEC_ARGUMENTS, long first, int count, const number *sums)
{
    a.flags = 0;
    if (y_stride == 1) {
        const long y_stride = 1;
        for (int i = 0; i < count; i++) WRITE_Y(first + i, sums[i]);
    } else {
        #pragma unroll 1
        for (int i = 0; i < count; i++) WRITE_Y(first + i, sums[i]);
    }
}

#define WRITE_RUN(first, count, sums)                                           \
    write_run(entries, a, PASS_ON(alpha), PASS_ON(beta), x, x_offset, x_stride, \
              y, y_offset, y_stride BIAS_VALUES, first, count, sums)

INLINE vector load_ahead(global const input_t *first, long ahead)
{
    PREFETCH(first + ahead);
    return load_input_vector(first);
}

% if rows and width > 1:
// Returns the sums of neighbouring lanes, of `a` and then of `b`.
INLINE vector add_neighbours(vector a, vector b)
{
    return (vector)(${lanes_of("a", 0)}, ${lanes_of("b", 0)})
         + (vector)(${lanes_of("a", 1)}, ${lanes_of("b", 1)});
}
% endif

% if rows:
// conj(a) x = conj(a conj(x)), which keeps the conjugation out of the inner loop.
INLINE void find_sums(MATVEC_ARGUMENTS, long top, int count, long begin, long end, long ahead,
                      number *sums)
{
    const bool flips = conjugates(a, true);
    x += x_offset;
    if (WIDTH > 1) x_stride = 1;
    #define FACTORS(at) conjugate_vector_if(flips, load_operand_vector(x + (at) * x_stride))
    const long whole_end = end - (end - begin) % WIDTH, last = end - WIDTH;
    const vector places = (vector)(${places});
    // A lane that has been taken already must not even meet a zero, since it may be infinite.
    #define KEPT(lanes) (places >= (vector)(whole_end - last) ? (lanes) : (vector)(0))
    const vector last_factors = KEPT(FACTORS(last));

    for (int done = 0; done < count; done += LINES) {
        global const input_t *starts[LINES];
        vector parts[LINES];
        EACH(l, LINES) {
            starts[l] = entries + a.offset + (top + min(done + l, count - 1)) * a.step;
            parts[l] = 0;
        }
        #pragma unroll 1
        for (long position = begin; position < whole_end; position += WIDTH) {
            const vector factors = FACTORS(position);
            EACH(l, LINES)
                parts[l] = times_add(factors, load_ahead(starts[l] + position * STRIDE, ahead),
                                     parts[l]);
        }
        if (whole_end < end)
            EACH(l, LINES)
                parts[l] =
                    times_add(last_factors, KEPT(load_ahead(starts[l] + last, ahead)), parts[l]);
        // Each level halves the lanes of a line's sum, and the vectors while there are several.
    % for level in range(1, width.bit_length()):
        EACH(l, ${max(1, lines >> level)})
            parts[l] = add_neighbours(parts[2 * l], parts[${"2 * l + 1" if lines >> level else 0}]);
    % endfor
        EACH(l, LINES) {
            const Lanes lanes = {conjugate_vector_if(flips, parts[l / WIDTH])};
            sums[done + l] = lanes.lane[l % WIDTH];
        }
    }
}
% else:
INLINE void find_sums(MATVEC_ARGUMENTS, long left, int count, long begin, long end, long ahead,
                      number *sums)
{
    const bool flips = conjugates(a, false);
    const int vectors = (count + WIDTH - 1) / WIDTH;
    vector parts[RUN / WIDTH];
    for (int v = 0; v < vectors; v++) parts[v] = 0;
    entries += a.offset + left * STRIDE;
    #define ADD_LINES(height)                                                            \
        for (; begin + height <= end; begin += height) {                                 \
            number factors[height];                                                      \
            EACH(l, height) factors[l] = conjugate_if(flips, X(begin + l));              \
            _Pragma("unroll 1") for (int v = 0; v < vectors; v++) {                      \
                global const input_t *first =                                            \
                    entries + begin * a.step + min(v * WIDTH, count - WIDTH) * STRIDE;   \
                vector part = scale(factors[0], load_ahead(first, ahead));               \
                EACH(l, height - 1)                                                      \
                    part = scale_add(factors[l + 1],                                     \
                                     load_ahead(first + (l + 1) * a.step, ahead), part); \
                parts[v] += part;                                                        \
            }                                                                            \
        }
    ADD_LINES(LINES)
    ADD_LINES(2)
    ADD_LINES(1)
    for (int v = 0; v < vectors; v++) {
        const Lanes lanes = {conjugate_vector_if(flips, parts[v])};
        EACH(w, WIDTH) sums[min(v * WIDTH, count - WIDTH) + w] = lanes.lane[w];
    }
}
% endif

// `ahead` is the distance at which entries are prefetched.
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void multiply(MATVEC_ARGUMENTS, long strip, long strips, long depth, long ahead,
              global number *slices)
{
    HIDE_UNIFORM_LOOPS();
    const long slice = get_group_id(0) / strips, start = get_group_id(0) % strips * strip;
    const long stop = min(start + strip, length_of_y(a)), begin = slice * depth;
    const long end = min(begin + depth, ROWS ? a.length : a.count);
    // There is room for a vector that slides back to before the run, and for lines past its end.
    number room[WIDTH + RUN + LINES], *sums = room + WIDTH;
    for (long first = start; first < stop; first += RUN) {
        const int count = min(stop - first, (long)RUN);
        find_sums(entries, a, PASS_ON(alpha), PASS_ON(beta), x, x_offset, x_stride,
                  y, y_offset, y_stride BIAS_VALUES, first, count, begin, end, ahead, sums);
        if (slices)
            for (int i = 0; i < count; i++) slices[slice * length_of_y(a) + first + i] = sums[i];
        else
            WRITE_RUN(first, count, sums);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void join(MATVEC_ARGUMENTS, long count, global const number *slices)
{
    HIDE_UNIFORM_LOOPS();
    const long first = get_group_id(0) * RUN;
    const int own = min(length_of_y(a) - first, (long)RUN);
    number sums[RUN];
    for (int i = 0; i < own; i++) sums[i] = ZERO;
    for (long slice = 0; slice < count; slice++)
        for (int i = 0; i < own; i++) sums[i] += slices[slice * length_of_y(a) + first + i];
    WRITE_RUN(first, own, sums);
}

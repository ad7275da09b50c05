// Adds alpha u[l] x[p], and with two terms also beta v[l] y[p], to position p of every line l.
// A work-group takes `height` lines, LINES at a time, and `span` of their positions. Each of the
// four vectors is conjugated if its flag says so.
<%include file="/common/vectors.cl"/>
<%include file="/level2/lines.cl"/>
<%include file="/level2/chunks.cl"/>

#define AT(name, i) \
    conjugate_if(name##_flags & CONJUGATE, load_input(name + name##_offset + (i) * name##_stride))

INLINE void store_lanes(global input_t *line, long stride, long position, vector values)
{
    const Lanes lanes = {values};
    if (DENSE) store_input_vector(line + position, values);
    else
        #pragma unroll
        for (int w = 0; w < WIDTH; w++)
            store_input(line + (position + w * GAP) * stride, lanes.lane[w]);
}

#define LANES(name, first)                                                              \
    conjugate_vector_if(name##_flags & CONJUGATE,                                       \
                        load_lanes_of_input(name + name##_offset, name##_stride, first, \
                                            DENSE && (name##_flags & VECTORS)))

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void update(global input_t *entries, Lines a, SCALAR(number, alpha), SCALAR(number, beta),
% for name in "uxvy":
            global const input_t *${name},
            long ${name}_offset, long ${name}_stride, long ${name}_flags,
% endfor
            long height, long span, long spans)
{
    const number alpha = VALUE_OF(alpha), beta = VALUE_OF(beta);
    if (HELD_SCALARS && is_zero(alpha)) return;
    const long top = own_band(spans) * height, bottom = min(top + height, a.count);
    const long left = get_group_id(0) % (uint)spans * span;
    const long own = get_local_id(0) * (DENSE ? WIDTH : 1);
    const bool is_hermitian = a.flags & HERMITIAN;

    for (long line = top; line < bottom; line += LINES) {
        const int lines = min((long)LINES, bottom - line);
        // Some of these lines have the positions from `begin` to `end`; all have the inner ones,
        // which are off a Hermitian diagonal.
        const long begin = first_position(a, line), end = end_position(a, line + lines - 1);
        const long inner_begin = first_position(a, line + LINES - 1) + is_hermitian;
        const long inner_end = lines == LINES ? end_position(a, line) - is_hermitian : 0;
        if (left >= end || left + span <= begin) continue;

        number us[LINES], vs[LINES];
        #pragma unroll
        for (int l = 0; l < LINES; l++) {
            us[l] = l < lines ? times(alpha, AT(u, line + l)) : ZERO;
            vs[l] = TERMS == 2 && l < lines ? times(beta, AT(v, line + l)) : ZERO;
        }
        for (long chunk = max(left, begin / CHUNK * CHUNK); chunk < min(left + span, end);
             chunk += CHUNK) {
            const long first = chunk + own, last = first + (WIDTH - 1) * GAP;
            if (first >= inner_begin && last < inner_end) {
                // A lone work-item stays in a loop of its own, as for whole runs in level1/map.cl.
                for (;; chunk += CHUNK) {
                    const long position = chunk + own;
                    const vector xs = LANES(x, position), ys = TERMS == 2 ? LANES(y, position) : 0;
                    vector block[LINES];
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        PREFETCH_AHEAD(entries + line_start(a, line + l) + position);
                        block[l] = load_lanes_of_input(entries + line_start(a, line + l), a.stride,
                                                       position, DENSE);
                    }
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        block[l] = scale_add(us[l], xs, block[l]);
                        if (TERMS == 2) block[l] = scale_add(vs[l], ys, block[l]);
                        store_lanes(entries + line_start(a, line + l), a.stride, position,
                                    block[l]);
                    }
                    if (THREADS > 1 || chunk + 2 * CHUNK > min(left + span, inner_end)) break;
                }
            } else {
                #pragma unroll 1
                for (long position = first; position <= min(last, end - 1); position += GAP) {
                    const long lowest = first_line(a, position) - line;
                    const long beyond = min((long)lines, end_line(a, position) - line);
                    const number x_part = AT(x, position),
                                 y_part = TERMS == 2 ? AT(y, position) : ZERO;
                    #pragma unroll
                    for (int l = 0; l < LINES; l++) {
                        if (l < lowest || l >= beyond) continue;
                        global input_t *address =
                            entries + line_start(a, line + l) + position * a.stride;
                        number entry = load_input(address) + times(us[l], x_part);
                        if (TERMS == 2) entry += times(vs[l], y_part);
                        const bool is_real = is_hermitian && position == line + l;
                        store_input(address, is_real ? from_real(real_part(entry)) : entry);
                    }
                }
            }
        }
    }
}

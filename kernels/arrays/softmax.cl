// The softmax along n of an array of shape (outer, n, inner), its logarithm, or logsumexp, which
// has one result for each line. The work is divided as in lines.cl.
//
// Lines that are cut into slices take two launches. In the first, which has no `y`, each slice
// leaves its largest entry and the sum of its weights. In the second, each team joins those itself.
<%include file="/arrays/lines.cl"/>
<%namespace file="/arrays/line_access.cl" import="readable, writable, team_reduction"/>
${readable("input", stored, work, whole_vectors)}
${writable("output", stored, work, whole_vectors and kind != "logsumexp")}
${readable("earlier", work, work)}
${writable("later", work, work)}
${team_reduction("max_over_team", "work_values", "max_of", {"": work})}
${team_reduction("sum_over_team", "work_values", "sum_of", {"": work})}

INLINE work_values largest_in(global const input_t *x, Place from, Part part, long i, long step)
{
    work_values chains[UNROLL];
    #pragma unroll
    for (int u = 0; u < UNROLL; u++) chains[u] = MAX_IDENTITY;
    for (; is_whole(from, part, i + (UNROLL - 1) * step); i += UNROLL * step)
        #pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            PREFETCH_AHEAD(x + (i + u * step) * from.stride);
            chains[u] = max_of(chains[u], load_whole_input(x + (i + u * step) * from.stride));
        }
    #pragma unroll 2
    for (; i < part.length; i += step)
        chains[0] = max_of(chains[0], read_input(x, from, part, i, MAX_IDENTITY));
    #pragma unroll
    for (int u = 1; u < UNROLL; u++) chains[0] = max_of(chains[0], chains[u]);
    return chains[0];
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void softmax(global const input_t *x_buffer, Place from, global output_t *y_buffer, Place to,
             global work_t *peaks, global work_t *sums, Place kept, Division division)
{
    DECLARE_TEAM(team, ${"work_value" if along_n else "work_values"}, SHARES, GAP);
    const long begin = SHARE * SPAN, step = SHARES * SPAN;
    const bool joins = SLICED && y_buffer;
    FOR_EACH_PART(part, get_group_id(0)) {
        const long start = part.slice * division.slice_length, first = offset_of(kept, part, 0);
        global const input_t *x = x_buffer + offset_of(from, part, start);
        Part slices = part;
        slices.length = joins && part.length ? division.slices : 0;

        work_values largest = MAX_IDENTITY;
        if (!joins) largest = largest_in(x, from, part, begin, step);
        for (long i = begin; i < slices.length; i += step)
            largest = max_of(largest, read_earlier(peaks + first, kept, slices, i, MAX_IDENTITY));
        largest = max_over_team(team, largest);
        // A slice of nothing but -inf has the weight 0, and must not make the line's sum NaN.
        const work_values level = largest == MAX_IDENTITY ? (work_values)(0) : largest;
        #define WEIGHTS(read, x, from, part, i) exp(read(x, from, part, i, MAX_IDENTITY) - level)

        // This is Kahan's method, because a line may be far longer than a plain sum is exact for.
        work_values sum = 0, lost = 0;
        for (long i = begin; !joins && i < part.length; i += step) {
            const work_values term = WEIGHTS(read_input, x, from, part, i) - lost;
            const work_values next = sum + term;
            lost = (next - sum) - term;
            sum = next;
        }
        for (long i = begin; i < slices.length; i += step)
            sum += WEIGHTS(read_earlier, peaks + first, kept, slices, i)
                 * read_earlier(sums + first, kept, slices, i, 0);
        sum = sum_over_team(team, sum);

        if (!SLICED || y_buffer) {
            global output_t *y = y_buffer + offset_of(to, part, start);
% if kind == "logsumexp":
            if (SHARE == 0 && part.slice == 0 && part.row < division.outer)
                write_result_output(y, to, part, largest == INFINITY ? largest : level + log(sum));
% elif kind == "log_softmax":
            const work_values logarithm = log(sum);
            for (long i = begin; i < part.length; i += step)
                write_output(y, to, part, i, (read_input(x, from, part, i, 0) - level) - logarithm);
% else:
            const work_values scale = 1 / sum;
            for (long i = begin; i < part.length; i += step)
                write_output(y, to, part, i, WEIGHTS(read_input, x, from, part, i) * scale);
% endif
        } else if (SHARE == 0 && part.length) {
            write_result_later(peaks + offset_of(kept, part, part.slice), kept, part, largest);
            write_result_later(sums + offset_of(kept, part, part.slice), kept, part, sum);
        }
    }
}

// Substitution for a CPU: one work-item solves A x = b in place, a line at a time. A row takes the
// known unknowns from its own; a column takes its own from the rest. x is dense.
<%include file="/common/vectors.cl"/>
<%include file="/level2/lines.cl"/>

// The hint keeps Intel's compiler from vectorising across work-items, on which it may crash.
kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float4)))
void solve(global const input_t *entries, Lines a, global number *x, long x_offset)
{
    x += x_offset;
    const bool conjugated = a.flags & CONJUGATE;
    // Whether a line's entries lie before the diagonal, rather than after it.
    const bool leads = a.after <= 0;
    const bool forward = leads == (bool)a.are_rows;

    for (long step = 0; step < a.count; step++) {
        const long i = forward ? step : a.count - 1 - step;
        global const input_t *line = entries + line_start(a, i);
        long p = leads ? first_position(a, i) : i + 1;
        const long end = leads ? i : end_position(a, i);
        // In a narrow band, a vector would wait for the stores just made to parts of it.
        const long vector_end = a.stride == 1 && end - p >= 2 * WIDTH ? end - WIDTH : -1;
        #define ENTRIES(p) conjugate_vector_if(conjugated, load_input_vector(line + (p)))
        #define ENTRY(p) conjugate_if(conjugated, load_input(line + (p) * a.stride))

        number unknown = x[i];
        if (a.are_rows) {
            if (p <= vector_end) {
                vector even = 0, odd = 0;
                for (; p + WIDTH <= vector_end; p += 2 * WIDTH) {
                    even = times_add(ENTRIES(p), load_operand_vector(x + p), even);
                    odd = times_add(ENTRIES(p + WIDTH), load_operand_vector(x + p + WIDTH), odd);
                }
                unknown -= sum_lanes(even + odd);
            }
            for (; p < end; p++) unknown -= times(ENTRY(p), x[p]);
        }
        if (!(a.flags & UNIT)) unknown = divide(unknown, diagonal_entry(entries, a, i));
        x[i] = unknown;
        if (!a.are_rows) {
            for (; p <= vector_end; p += WIDTH)
                store_operand_vector(x + p,
                                     scale_add(-unknown, ENTRIES(p), load_operand_vector(x + p)));
            for (; p < end; p++) x[p] -= times(ENTRY(p), unknown);
        }
    }
}

// Finds where each value belongs in an ascending vector, in which NaN comes last. A work-item makes
// EACH searches in step, `rounds` times. They take equally many halvings, and have no branches.
<%namespace file="/common/exact.cl" import="exact"/>
${exact("entry", element)}

INLINE bool is_before(entry_value a, entry_value b) { return (a < b) | ((b != b) & (a == a)); }

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void search(global const entry_t *ordered, long ordered_offset, long ordered_stride, long n,
            global const entry_t *values, long values_offset, long values_stride, long count,
            global long *places, long places_offset, long is_right, long rounds)
{
    const long begin = get_global_id(0) * rounds * EACH, end = min(count, begin + rounds * EACH);
    for (long first = begin; first < end; first += EACH) {
        entry_value value[EACH];
        long place[EACH];
        #pragma unroll
        for (int i = 0; i < EACH; i++) {
            value[i] = load_entry(values + values_offset + min(first + i, end - 1) * values_stride);
            place[i] = 0;
        }
        // A value belongs at one of the `left` places from its `place` on.
        for (long left = n + 1; left > 1; left -= left / 2) {
            #pragma unroll
            for (int i = 0; i < EACH; i++) {
                const long probe = place[i] + left / 2 - 1;
                const entry_value entry =
                    load_entry(ordered + ordered_offset + probe * ordered_stride);
                const long is_passed =
                    is_right ? !is_before(value[i], entry) : is_before(entry, value[i]);
                place[i] += -is_passed & left / 2;
            }
        }
        #pragma unroll
        for (int i = 0; i < EACH; i++)
            if (first + i < end) places[places_offset + first + i] = place[i];
    }
}

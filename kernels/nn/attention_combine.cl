// The reduction of split-key attention, as in flash-decoding: joins the records that slices of the
// keys left for each query. A work-item makes `rounds` entries.
<%include file="/nn/attention.cl"/>

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void combine(global const float *records, global input_t *out, Sizes sizes, long rounds)
{
    const long size = (long)sizes.batch * sizes.heads * sizes.queries * sizes.value_width;
    for (long index = get_global_id(0) * rounds;
         index < min(size, (long)(get_global_id(0) + 1) * rounds); index++) {
        global const float *first =
            records + index / sizes.value_width * sizes.slices * RECORD_SIZE;
        const int column = index % sizes.value_width;
        float largest = -INFINITY, sum = 0, divisor = 0;
        UNROLL_WITH_CALLS(4)
        for (int slice = 0; slice < sizes.slices; slice++)
            largest = fmax(largest, first[slice * RECORD_SIZE + sizes.value_width]);
        UNROLL_WITH_CALLS(4)
        for (int slice = 0; slice < sizes.slices; slice++) {
            global const float *record = first + slice * RECORD_SIZE;
            const float weight = exp2(
                (record[sizes.value_width] - (largest == -INFINITY ? 0 : largest)) * TO_BASE_TWO);
            sum += weight * record[column];
            divisor += weight * record[sizes.value_width + 1];
        }
        store_input(out + index, divisor == 0 ? 0 : sum / divisor);
    }
}

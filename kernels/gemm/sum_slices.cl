// The reduction of split-K: adds up a product's slices in a fixed order, and applies the epilogue.
// SHARES work-items share each vector of C. The slices are dense, with rows of whole vectors.
<%include file="/common/vectors.cl"/>
<%include file="/common/layout.cl"/>
<%include file="/common/write_matrix.cl"/>

#define ACROSS (THREADS / SHARES)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void sum_slices(global const vector *partial, long slices, long rounds, long groups_each,
                global output_t *c_buffer, Layout c_layout,
                SCALAR(number, alpha), SCALAR(number, beta) EPILOGUE_ARGUMENTS)
{
    local vector shares[SHARES][ACROSS];
    const uint member = get_group_id(0) / (uint)groups_each,
               group = get_group_id(0) % (uint)groups_each;
    const uint share = get_local_id(0) / ACROSS, own = get_local_id(0) % ACROSS;
    const uint in_row = (c_layout.columns + WIDTH - 1) / WIDTH, in_slice = in_row * c_layout.rows;
    const Output c =
        output_at(c_buffer, c_layout, member, VALUE_OF(alpha), VALUE_OF(beta) EPILOGUE_VALUES);

    for (uint round = 0; round < rounds; round++) {
        const uint index = (group * rounds + round) * ACROSS + own;
        vector sum = 0;
        if (index < in_slice)
            #pragma unroll 4
            for (long slice = share; slice < slices; slice += SHARES)
                sum += partial[(member * slices + slice) * in_slice + index];
% if shares > 1:
        shares[share][own] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int s = 1; s < SHARES && share == 0; s++) sum += shares[s][own];
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        if (index < in_slice && share == 0)
            write_vector(c, index / in_row, index % in_row * WIDTH, sum);
    }
}

"""A kernel of your own between two clblas calls on one queue, with sub-group operations."""

import numpy as np
import pyopencl as cl

import clblas

# A work-group for each row counts its positive entries, one sub-group at a time.
SOURCE = """
kernel void count_positive(global const float *matrix, int columns, global int *counts)
{
    CLBLAS_SUB_GROUP(g, 64);
    int own = 0;
    for (int j = get_local_id(0); j < columns; j += get_local_size(0))
        own += matrix[get_group_id(0) * columns + j] > 0;
    const int total = clblas_sum_int(g, own);
    if (clblas_elect(g)) atomic_add(counts + get_group_id(0), total);
}
"""

queue = clblas.default_queue()
program = cl.Program(queue.context, clblas.sub_group_header(queue=queue) + SOURCE).build()

a = np.random.default_rng(0).integers(-3, 4, (200, 50)).astype(np.float32)
on_device = clblas.asarray(a)
product = on_device @ on_device.T

counts = clblas.zeros(200, np.int32)
arguments = product.data, np.int32(200), counts.data
done = program.count_positive(queue, (200 * 64,), (64,), *arguments, wait_for=product.events)
# Whatever is given `counts` next now waits for the kernel, even on an out-of-order queue.
counts.add_event(done)

busiest = int(clblas.reductions.argmax(counts))
print(f"row {busiest} of a a^T has the most positive entries")
assert busiest == (a @ a.T > 0).sum(axis=1).argmax()

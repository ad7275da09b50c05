"""A program whose shapes no shipped entry was tuned on. It prints the least time of a step.

Run it, then `clblas-tune --budget 120 -- python examples/odd_shapes.py`, and run it again.
"""

import time

import numpy as np

import clblas

generator = np.random.default_rng(0)
shapes = (6000, 3, 45), (6000, 45, 7), (23, 9000), (9000, 37), (150_000, 11), (11,)
left, right, wide, tall, table, weights = (
    clblas.asarray(generator.standard_normal(shape, np.float32)) for shape in shapes
)
times = []
for _ in range(200):
    start = time.perf_counter()
    results = left @ right, wide @ tall, table @ weights
    clblas.default_queue().finish()
    times.append(time.perf_counter() - start)
print(f"{1e3 * min(times):.2f} ms")

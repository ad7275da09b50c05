"""Conjugate gradients in which even the scalars stay on the device, so that nothing waits."""

import numpy as np
import pyopencl.array

import clblas


def solve(a: pyopencl.array.Array, b: pyopencl.array.Array, steps: int) -> pyopencl.array.Array:
    x, product = pyopencl.array.zeros_like(b), pyopencl.array.empty_like(b)
    residual, direction = b.copy(), b.copy()
    size = clblas.dot(residual, residual)
    for _ in range(steps):
        clblas.symv(1.0, a, direction, y=product, overwrite_y=True)
        step = size / clblas.dot(direction, product)
        clblas.axpy(direction, x, a=step)
        clblas.axpy(product, residual, a=-step)
        previous, size = size, clblas.dot(residual, residual)
        clblas.axpy(residual, clblas.scal(size / previous, direction))
    return x


generator = np.random.default_rng(0)
samples = generator.standard_normal((400, 1600), np.float32)
matrix, right_side = samples @ samples.T, generator.standard_normal(400, np.float32)

queue = clblas.default_queue()
operands = (pyopencl.array.to_device(queue, each) for each in (matrix, right_side))
solution = solve(*operands, steps=25).get()

error = np.linalg.norm(matrix @ solution - right_side) / np.linalg.norm(right_side)
print(f"relative residual: {error:.1e}")
assert error < 1e-4

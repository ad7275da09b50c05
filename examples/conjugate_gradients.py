"""Conjugate gradients in which even the scalars stay on the device, so that nothing waits."""

import numpy as np

import clblas


def solve(a: clblas.Array, b: clblas.Array, steps: int) -> clblas.Array:
    x, residual, direction = clblas.zeros(b.shape, b.dtype), b.copy(), b.copy()
    size = clblas.dot(residual, residual)
    with clblas.record() as iteration:
        product = clblas.symv(1.0, a, direction)
        step = size / clblas.dot(direction, product)
        clblas.axpy(direction, x, a=step)
        clblas.axpy(product, residual, a=-step)
        new_size = clblas.dot(residual, residual)
        direction[...] = residual + new_size / size * direction
        size[...] = new_size
    for _ in range(steps):
        iteration.run()
    return x


generator = np.random.default_rng(0)
samples = generator.standard_normal((400, 1600), np.float32)
matrix, right_side = samples @ samples.T, generator.standard_normal(400, np.float32)

solution = solve(clblas.asarray(matrix), clblas.asarray(right_side), steps=25).get()

error = np.linalg.norm(matrix @ solution - right_side) / np.linalg.norm(right_side)
print(f"relative residual: {error:.1e}")
assert error < 1e-4

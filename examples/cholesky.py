"""A blocked Cholesky factorisation, in place on views of one device array."""

import numpy as np
import pyopencl.array

import clblas


def cholesky(a: pyopencl.array.Array, block: int = 64) -> None:
    """Overwrite the lower triangle of `a` with L, where a = L L^T."""
    n = a.shape[0]
    for start in range(0, n, block):
        end = min(start + block, n)
        corner = a[start:end, start:end]
        # A diagonal block is small, and its factorisation is LAPACK's job and not BLAS's.
        factor = np.linalg.cholesky(clblas.omatcopy(1.0, corner).get())
        clblas.omatcopy(1.0, factor, corner, overwrite_b=True)
        if end < n:
            below, rest = a[end:, start:end], a[end:, end:]
            clblas.trsm(1.0, corner, below, side=1, lower=1, trans_a=1, overwrite_b=True)
            clblas.syrk(-1.0, below, 1.0, rest, lower=1, overwrite_c=True)


samples = np.random.default_rng(0).standard_normal((500, 1000), np.float32)
matrix = samples @ samples.T
on_device = pyopencl.array.to_device(clblas.default_queue(), matrix)
cholesky(on_device)

lower = np.tril(on_device.get())
error = np.linalg.norm(lower @ lower.T - matrix) / np.linalg.norm(matrix)
print(f"relative error of L L^T: {error:.1e}")
assert error < 1e-5

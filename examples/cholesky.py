"""A blocked Cholesky factorisation, in place on views of one device array."""

import numpy as np

import clblas


def cholesky(a: clblas.Array, block: int = 64) -> None:
    """Overwrite the lower triangle of `a` with L, where a = L L^T."""
    n = a.shape[0]
    for start in range(0, n, block):
        end = min(start + block, n)
        corner = a[start:end, start:end]
        # A diagonal block is small, and its factorisation is LAPACK's job and not BLAS's.
        corner[...] = np.linalg.cholesky(corner.get())
        if end < n:
            below, rest = a[end:, start:end], a[end:, end:]
            clblas.trsm(1.0, corner, below, side=1, lower=1, trans_a=1, overwrite_b=True)
            clblas.syrk(-1.0, below, 1.0, rest, lower=1, overwrite_c=True)


samples = np.random.default_rng(0).standard_normal((500, 1000), np.float32)
matrix = samples @ samples.T
on_device = clblas.asarray(matrix)
cholesky(on_device)

lower = np.tril(on_device.get())
error = np.linalg.norm(lower @ lower.T - matrix) / np.linalg.norm(matrix)
print(f"relative error of L L^T: {error:.1e}")
assert error < 1e-5

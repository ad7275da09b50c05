"""Multiplies two matrices: once from numpy arrays, and once without leaving the device."""

import numpy as np

import clblas

generator = np.random.default_rng(0)
a, b = generator.standard_normal((2, 1000, 1000), np.float32)

# numpy in, numpy out, exactly as scipy.linalg.blas.
c = clblas.sgemm(1.0, a, b)

# Device arrays in, a device array out. The call returns at once; get() waits for the result.
on_device = clblas.asarray(a) @ clblas.asarray(b)

exact = a.astype(np.float64) @ b
error = max(abs(result - exact).max() for result in (c, on_device.get())) / abs(exact).max()
print(f"1000 x 1000 sgemm on {on_device.queue.device.name}: relative error {error:.1e}")
assert error < 1e-5

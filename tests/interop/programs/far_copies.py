"""Transposes matrices with one `copy` for each column, as numpy does for LAPACK."""

import os
import time

import numpy as np
from scipy.linalg import get_blas_funcs


def threads():
    return len(os.listdir("/proc/self/task"))


before, most = threads(), 0
for dtype in "fdFD":
    a = np.random.default_rng(0).random((2051, 1030)).astype(dtype)
    (rows, columns), copy = a.shape, get_blas_funcs("copy", (a,))
    flat, back = np.zeros(a.size, dtype), np.zeros(a.size, dtype)
    for j in range(columns):
        copy(a.ravel(), flat, n=rows, offx=j, incx=columns, offy=j * rows)
        copy(flat, back, n=rows, offx=j * rows, offy=j, incy=columns)
        most = max(most, threads())
    print(np.array_equal(flat, a.T.ravel()) and np.array_equal(back, a.ravel()))
print(most > before)
deadline = time.monotonic() + 20
while threads() > before and time.monotonic() < deadline:
    time.sleep(0.01)
print(threads() == before)

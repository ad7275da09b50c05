"""A script that knows nothing of clblas. It prints residuals, from threads and processes too."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.linalg


def residual(seed):
    a, b = np.random.default_rng(seed).standard_normal((2, 9, 9))
    return np.abs(a @ np.linalg.solve(a, b) - b).max()


if __name__ == "__main__":
    a = np.diag([3.0, 1, 2]) + 0.1
    values, vectors = scipy.linalg.eigh(a)
    print(np.abs(vectors * values @ vectors.T - a).max())
    print(scipy.linalg.eigh(a, subset_by_index=[1, 1], eigvals_only=True)[0] - values[1])
    print(np.abs(np.linalg.inv(a[::-1, ::-1])[::-1, ::-1] @ a - np.eye(3)).max())
    with ThreadPoolExecutor(2) as threads:
        print(*threads.map(residual, range(4)))
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(*pool.map(residual, range(2)))

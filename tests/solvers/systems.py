import numpy as np
import scipy.sparse as sp


def tridiagonal(n, below=-1.0, above=-1.0, dtype="d"):
    return sp.diags_array([below, 2, above], offsets=[-1, 0, 1], shape=(n, n), dtype=dtype).tocsr()


def diffusion(side, drift=0.0, dtype="d"):
    """On a square, with a conductivity that varies. It is Hermitian unless it has a `drift`."""
    twist = np.exp(0.3j) if np.dtype(dtype).kind == "c" else 1
    line = tridiagonal(side, (-1 - drift) * twist, (-1 + drift) * np.conj(twist), dtype)
    weights = sp.diags_array(np.random.default_rng(0).uniform(1, 2, side * side))
    return (weights @ sp.kronsum(line, line) @ weights).astype(dtype).tocsr()


def relative_residual(a, x, b):
    return np.linalg.norm(b - a.astype("D") @ np.asarray(x)) / np.linalg.norm(b.astype("D"))

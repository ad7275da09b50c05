"""Gaussian process regression, with the length scale that has the best marginal likelihood."""

import numpy as np

import clblas
from clblas import elementwise, linalg, reductions

NOISE = 0.1


def covariance(s: clblas.Array, t: clblas.Array, scale: float) -> clblas.Array:
    distance = (s[:, None] - t) / scale
    return elementwise.exp(-0.5 * distance * distance)


def fit(x: clblas.Array, y: clblas.Array, scale: float) -> tuple[clblas.Array, float]:
    """The weights inverse(K) y, and the logarithm of the marginal likelihood."""
    n, k = len(x), covariance(x, x, scale)
    k.reshape(-1)[:: n + 1] += NOISE**2
    lower = linalg.cholesky(k)
    weights = linalg.cho_solve((lower, True), y)
    log_determinant = 2 * reductions.sum(elementwise.log(lower.reshape(-1)[:: n + 1]))
    return weights, -0.5 * (float(y @ weights + log_determinant) + n * np.log(2 * np.pi))


generator = np.random.default_rng(0)
inputs, grid = generator.uniform(-5, 5, 400), np.linspace(-4, 4, 50)
outputs = np.sin(2 * inputs) + NOISE * generator.standard_normal(400)
x, y, wanted = (clblas.asarray(each, np.float32) for each in (inputs, outputs, grid))

scale = max([0.25, 0.5, 1.0, 2.0], key=lambda scale: fit(x, y, scale)[1])
weights, likelihood = fit(x, y, scale)
mean = (covariance(wanted, x, scale) @ weights).get()
print(f"length scale {scale}, log marginal likelihood {likelihood:.1f}")
print(f"largest distance from the true curve: {np.abs(mean - np.sin(2 * grid)).max():.3f}")

# numpy computes the same in float64.
k, across = (np.exp(-0.5 * ((s[:, None] - inputs) / scale) ** 2) for s in (inputs, grid))
k += NOISE**2 * np.eye(len(k))
exact = np.linalg.solve(k, outputs)
assert np.abs(mean - across @ exact).max() < 1e-3
assert abs(likelihood + 0.5 * (outputs @ exact + np.linalg.slogdet(2 * np.pi * k)[1])) < 0.1

"""Ordinary numpy programs. One text serves numpy, CuPy and `clblas.numpy`.

Each function makes its data, and returns what is timed. `fuse` marks the places where a user would
put `clblas.fuse`, and `size` is 1 for a CPU and larger for a GPU.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

Run = Callable[[], Any]


class Setting(NamedTuple):
    np: Any
    put: Callable[[Any], Any]
    default_rng: Callable[[int], Any]
    fuse: Callable[[Callable[..., Any]], Callable[..., Any]]
    size: float

    def uniform(self, *shape: int, dtype: Any = numpy.float32) -> Any:
        return self.put(numpy.random.default_rng(shape).random(shape, dtype))

    def times(self, count: int, power: float = 1) -> int:
        return max(2, round(count * self.size**power))


def stencil(s: Setting) -> Run:
    """Twenty steps of the heat equation."""
    start = s.uniform(*[s.times(2000, 0.5)] * 2)

    @s.fuse
    def step(u: Any, new: Any) -> None:
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        new[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.2 * (around - 4 * u[1:-1, 1:-1])

    def run() -> Any:
        u, new = start.copy(), start.copy()
        for _ in range(20):
            step(u, new)
            u, new = new, u
        return u

    return run


def option_pricing(s: Setting) -> Run:
    """Black and Scholes's formula, with Abramowitz and Stegun's normal distribution function."""
    np, draws = s.np, s.uniform(3, s.times(4_000_000))
    spot, strike, years = 10 + 40 * draws[0], 10 + 40 * draws[1], 0.25 + 2 * draws[2]

    def normal(d: Any) -> Any:
        k = 1 / (1 + 0.2316419 * np.abs(d))
        series = 1.781477937 + k * (-1.821255978 + k * 1.330274429)
        series = k * (0.31938153 + k * (-0.356563782 + k * series))
        tail = np.exp(-0.5 * d * d) * series / math.sqrt(2 * math.pi)
        return np.where(d > 0, 1 - tail, tail)

    @s.fuse
    def prices(rate: float, volatility: float) -> Any:
        spread, discounted = volatility * np.sqrt(years), strike * np.exp(-rate * years)
        d = (np.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
        call = spot * normal(d) - discounted * normal(d - spread)
        return call, call - spot + discounted

    return lambda: prices(0.02, 0.3)[1]


def n_body(s: Setting) -> Run:
    """Five steps of direct summation."""
    np, start = s.np, s.uniform(4, s.times(2000, 0.5))

    @s.fuse
    def accelerations(x: Any, y: Any, z: Any, mass: Any) -> Any:
        dx, dy, dz = x - x[:, None], y - y[:, None], z - z[:, None]
        pull = mass * (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
        return (dx * pull).sum(1), (dy * pull).sum(1), (dz * pull).sum(1)

    def run() -> Any:
        places, speeds = start[:3].copy(), np.zeros_like(start[:3])
        for _ in range(5):
            speeds += 1e-4 * np.stack(accelerations(*places, start[3]))
            places += 1e-4 * speeds
        return speeds

    return run


def logistic_regression(s: Setting) -> Run:
    """Twenty steps of gradient descent."""
    np, x = s.np, s.uniform(s.times(60_000), 300) - 0.5
    y = (x @ s.uniform(300) > 0).astype(np.float32)

    def run() -> Any:
        w = np.zeros_like(x[0])
        for _ in range(20):
            p = 1 / (1 + np.exp(-(x @ w)))
            w -= x.T @ (p - y) / len(x)
        return w

    return run


def k_means(s: Setting) -> Run:
    """Five of Lloyd's iterations, for eight clusters."""
    np, n = s.np, s.times(40_000) // 8 * 8 + 8
    x = (s.uniform(n // 8, 8, 32) + 2 * s.uniform(8, 32)).reshape(n, 32)

    @s.fuse
    def nearest(centres: Any) -> Any:
        return np.argmin(((x[:, None] - centres) ** 2).sum(-1), axis=1)

    def run() -> Any:
        centres = x[:8]
        for _ in range(5):
            labels = nearest(centres)
            centres = np.stack([x[labels == k].mean(0) for k in range(8)])
        return centres

    return run


def tiny_steps(s: Setting) -> Run:
    """A thousand steps of a hundred pendulums."""
    np, start = s.np, s.uniform(100)

    def run() -> Any:
        angle, speed = start.copy(), np.zeros_like(start)
        for _ in range(1000):
            speed -= 0.001 * np.sin(angle)
            angle += 0.001 * speed
        return angle

    return run


def ridge_regression(s: Setting) -> Run:
    """The normal equations."""
    np, x = s.np, s.uniform(s.times(40_000), 500)
    y = x @ s.uniform(500)

    def run() -> Any:
        centred = x - x.mean(0)
        gram = centred.T @ centred
        gram += 10 * np.eye(500, dtype=x.dtype)
        return np.linalg.solve(gram, centred.T @ (y - y.mean()))

    return run


def pca(s: Setting) -> Run:
    """The ten leading components of standardised data, from its covariances."""
    np, n = s.np, s.times(40_000)
    x = s.uniform(n, 20) @ s.uniform(20, 400) + s.uniform(n, 400)

    def run() -> Any:
        z = (x - x.mean(0)) / x.std(0)
        _, vectors = np.linalg.eigh(z.T @ z / (n - 1))
        return (z @ vectors[:, -10:]).var(0)

    return run


def gaussian_process(s: Setting) -> Run:
    """The predictive mean and the log determinant, in float64."""
    np, x = s.np, s.uniform(s.times(2000, 0.4), 8, dtype=numpy.float64)
    y, unseen = np.sin(x.sum(1)), s.uniform(500, 8, dtype=numpy.float64)

    def kernel(a: Any, b: Any) -> Any:
        return np.exp(a @ b.T - (a * a).sum(1)[:, None] / 2 - (b * b).sum(1) / 2)

    def run() -> Any:
        k = kernel(x, x) + 0.01 * np.eye(len(x))
        half_log_det = np.log(np.diag(np.linalg.cholesky(k))).sum()
        return np.append(kernel(unseen, x) @ np.linalg.solve(k, y), half_log_det / len(x))

    return run


def outliers(s: Setting) -> Run:
    """Quartiles, a mask, and means by group."""
    np, draws = s.np, s.uniform(2, s.times(4_000_000))
    values, groups = -np.log(1 - draws[0]), (draws[1] * 100).astype(np.int32)

    def run() -> Any:
        low, high = np.quantile(values, [0.25, 0.75])
        kept = np.abs(values - (low + high) / 2) < 2 * (high - low)
        return np.bincount(groups[kept], values[kept]) / np.bincount(groups[kept])

    return run


def spectral_solver(s: Setting) -> Run:
    """Ten semi-implicit steps of the Allen-Cahn equation on a periodic square."""
    np, n = s.np, 2 ** round(math.log2(s.times(1024, 0.5)))
    start = s.uniform(n, n) - 0.5
    waves = s.put(numpy.fft.fftfreq(n).astype(numpy.float32))
    damping = 1 / (1 + 40 * (waves[:, None] ** 2 + waves[: n // 2 + 1] ** 2))

    def run() -> Any:
        u = start
        for _ in range(10):
            u = np.fft.irfft2(np.fft.rfft2(u + 0.5 * (u - u * u * u)) * damping, (n, n))
        return u

    return run


def monte_carlo(s: Setting) -> Run:
    """The price of an Asian option that is deep in the money, from paths of 64 steps."""
    np, generator, paths = s.np, s.default_rng(0), s.times(200_000)

    def run() -> Any:
        shocks = generator.standard_normal((paths, 64), dtype=np.float32)
        prices = 100 * np.exp(np.cumsum(0.0005 + 0.01 * shocks, axis=1))
        return np.maximum(prices.mean(1) - 60, 0).mean()

    return run


PROGRAMS = (
    *(stencil, option_pricing, n_body, logistic_regression, k_means, tiny_steps),
    *(ridge_regression, pca, gaussian_process, outliers, spectral_solver, monte_carlo),
)

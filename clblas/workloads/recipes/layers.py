"""Recipes for the normalisations and for rotary position embedding."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, Axes, Benchmark, Recipe


def rms_norm(x: NDArray[Any], weight: Any = 1, eps: float = 1e-6) -> Any:
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps) * weight


def layer_norm(x: NDArray[Any], weight: Any = 1, bias: Any = 0, eps: float = 1e-5) -> Any:
    return rms_norm(x - x.mean(-1, keepdims=True), weight, eps) + bias


def rotary(x: NDArray[Any], positions: NDArray[Any], base: float = 10000) -> Any:
    pairs = x.shape[-1] // 2
    angles = positions[..., None] * base ** (-np.arange(pairs) / pairs)
    cosine, sine = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    u, v = x[..., :pairs], x[..., pairs:]
    return np.concatenate([u * cosine - v * sine, v * cosine + u * sine], -1)


def _norm(name: str, formula: Any, vectors: tuple[str, ...]) -> Recipe:
    def make(maker: Maker) -> Work:
        x, rows = maker.array(*maker.size, order="C"), some_of(maker.size[0])
        given = {each: maker.array(x.shape[1]) for each in vectors}
        return Work(
            {"x": x, **given},
            lambda: [Expected(formula(*map(maker.exact, (x[rows], *given.values()))), 1, rows)],
            traffic=2 * x.size,
            function=f"nn.{name}",
        )

    return Recipe(make, "normalize", MATRIX, (296, 1128), (32768, 4096), elements=REALS)


def _rotary(maker: Maker) -> Work:
    heads, length, width = maker.size
    x = maker.array(1, heads, length, width + width % 2, order="C")
    positions, rows = np.arange(length)[::-1] // 2, some_of(length)
    return Work(
        {"x": x, "positions": positions},
        lambda: [
            # The reference's own angles are rounded in proportion to their positions.
            Expected(rotary(maker.exact(x[0, -1, rows]), positions[rows]), length, (0, -1, rows))
        ],
        traffic=2 * x.size,
        function="nn.rotary",
    )


_ROWS = Axes(
    ("heads", "length", "width"), lambda heads, n, width: heads * n * width, are_alike=False
)

RECIPES = {
    "layer_norm": _norm("layer_norm", layer_norm, ("weight", "bias"))._replace(
        simulated=(((5, 72), ""), ((3, 41), "")),
        suite=(Benchmark("h", (32768, 4096), (8000, 4096)),),
    ),
    "rms_norm": _norm("rms_norm", rms_norm, ("weight",))._replace(simulated=(((1, 8300), ""),)),
    "rotary": Recipe(
        _rotary,
        "rotary",
        _ROWS,
        (11, 136, 64),
        (32, 16384, 128),
        elements=REALS,
        simulated=(((3, 5, 32), ""), ((2, 3, 6), "")),
    ),
}

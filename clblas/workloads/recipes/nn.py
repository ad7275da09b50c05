"""Recipes for the layers of neural networks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
    some_of,
)
from clblas.workloads.recipe import PRODUCT, Axes, Benchmark, Recipe
from clblas.workloads.recipes.elementwise import gelu
from clblas.workloads.recipes.reductions import softmax


def _linear(maker: Maker) -> Work:
    """A layer as PyTorch has it, with its weights transposed, and a GELU."""
    m, n, k = maker.size
    a, w, bias = (
        maker.array(m, k, order="C"),
        maker.array(k, n, scale=4 / math.sqrt(k)),
        maker.array(n),
    )
    rows = some_of(m)[::4]
    return Work(
        {"a": a, "b": w, "out": maker.array(m, n, order="C"), "bias": bias, "activation": "gelu"},
        lambda: [
            Expected(gelu(maker.exact(a[rows]) @ maker.exact(w) + maker.exact(bias)), k, rows)
        ],
        2 * m * n * k,
        m * k + k * n + m * n,
        ("out",),
        function="matmul",
    )


def columns_of(x: NDArray[Any], kernel: int) -> NDArray[Any]:
    """im2col, with a stride of 1 and the padding that keeps the size for an odd kernel."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(kernel // 2,) * 2] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (2, 3))
    return windows.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), x.shape[1] * kernel**2, -1)


def _conv2d(maker: Maker) -> Work:
    images, channels, side, filters, kernel = maker.size
    x = maker.array(images, channels, side, side, order="C")
    w, ends = maker.array(filters, channels, kernel, kernel, order="C"), [0, images - 1]
    out_side = side + 1 - kernel % 2

    def expected() -> list[Expected]:
        values = maker.exact(w).reshape(filters, -1) @ columns_of(maker.exact(x[ends]), kernel)
        return [Expected(values.reshape(2, filters, out_side, out_side), w[0].size, ends)]

    pixels = images * out_side**2
    arguments = {"x": x, "w": w, "padding": kernel // 2}
    return Work(
        arguments,
        expected,
        2 * pixels * w.size,
        x.size + w.size + pixels * filters,
        function="nn.conv2d",
    )


def _im2col(maker: Maker) -> Work:
    images, channels, side, kernel = maker.size
    x = maker.array(images, channels, side, side, order="C")
    return Work(
        {"x": x, "kernel_size": kernel, "padding": kernel // 2},
        lambda: [Expected(columns_of(maker.exact(x[-1:]), kernel), 1, slice(-1, None))],
        traffic=x.size * (1 + kernel**2),
        function="nn.im2col",
    )


def _attention(maker: Maker) -> Work:
    (heads, queries, keys, width), causal = maker.size, maker.says("causal")
    q = maker.array(1, heads, queries, width, order="C", scale=8)
    k, v = (maker.array(1, heads, keys, width, order="C") for _ in range(2))
    rows = some_of(queries)

    def expected() -> list[Expected]:
        scores = maker.exact(q[0, -1, rows]) @ maker.exact(k[0, -1]).T / math.sqrt(width)
        is_seen = np.arange(keys) <= rows[:, None] + (keys - queries if causal else keys)
        weights = softmax(np.where(is_seen, scores, -1e30)) * is_seen
        values = weights @ maker.exact(v[0, -1])
        # Tensor cores take the weights rounded to the element, each by half a step at most.
        return [Expected(values, 16, (0, -1, rows), intermediate_size=0.5)]

    flops = 4 * heads * queries * keys * width / (1 + causal)
    arguments = {"q": q, "k": k, "v": v, "causal": causal}
    return Work(arguments, expected, flops, 2 * (q.size + k.size), function="nn.attention")


def _cached_attention(maker: Maker) -> Work:
    """Attention on the first keys of a cache that has room for twice as many."""
    work, keys = _attention(maker), maker.size[2]
    for name in "kv":
        valid = work.arguments[name]
        work.arguments[name] = np.concatenate([valid, np.full_like(valid, np.nan)], 2)
    work.arguments["lengths"] = np.array([keys])
    return work


_CONVOLUTION = Axes(
    ("images", "channels", "side", "filters", "kernel"),
    lambda images, channels, side, filters, kernel: max(
        images * max(channels, filters) * side**2, filters * channels * kernel**2
    ),
    are_alike=False,
)
_WINDOWS = Axes(
    ("images", "channels", "side", "kernel"),
    lambda images, channels, side, kernel: images * channels * (side * kernel) ** 2,
    are_alike=False,
)
_HEADS = Axes(
    ("heads", "queries", "keys", "width"),
    lambda heads, queries, keys, width: heads * max(queries, keys) * width,
    are_alike=False,
)

RECIPES = {
    "linear": Recipe(
        _linear,
        "gemm",
        PRODUCT,
        (296, 280, 136),
        (8192, 4096, 1024),
        elements=REALS,
        suite=(Benchmark("h", (8192, 4096, 1024), (1000, 1000, 1000)),),
    ),
    "conv2d": Recipe(
        _conv2d,
        "conv",
        _CONVOLUTION,
        (3, 24, 14, 72, 3),
        (32, 128, 28, 128, 3),
        elements=REALS,
        simulated=(((2, 8, 5, 6, 3), ""),),
        suite=(Benchmark("s", (32, 128, 28, 128, 3), (8, 128, 28, 128, 3)),),
    ),
    "im2col": Recipe(
        _im2col,
        "unfold",
        _WINDOWS,
        (3, 24, 14, 3),
        (32, 64, 56, 3),
        simulated=(((2, 2, 5, 3), ""),),
    ),
    "attention": Recipe(
        _attention,
        "attention",
        _HEADS,
        (3, 296, 696, 128),
        (32, 2048, 2048, 128),
        ("", "causal"),
        (FLOAT32, FLOAT16, BFLOAT16),
        simulated=(((1, 9, 70, 8), "causal"), ((1, 1, 520, 4), "")),
        suite=(Benchmark("h", (32, 4096, 4096, 128), (4, 1000, 1000, 64), "causal"),),
    ),
    "cached_attention": Recipe(
        _cached_attention,
        "attention",
        _HEADS._replace(largest_operand=lambda *size: 2 * _HEADS.largest_operand(*size)),
        (3, 296, 696, 128),
        (32, 1, 16384, 128),
        ("", "causal"),
        (FLOAT32, FLOAT16, BFLOAT16),
        simulated=(((1, 3, 270, 4), "causal"),),
    ),
}

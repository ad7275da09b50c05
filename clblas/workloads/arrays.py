"""Recipes for element-wise functions, reductions along an axis, and the layers of networks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, REALS
from clblas.workloads.case import Expected, Maker, Recipe, Work, some_of

_erfc = np.vectorize(math.erfc)


def _gelu(x: NDArray[Any]) -> Any:
    return x * _erfc(-x / math.sqrt(2)) / 2


def softmax(x: NDArray[Any], axis: int = -1) -> Any:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _function(formula: Callable[[NDArray[Any]], Any]) -> Recipe:
    def make(maker: Maker) -> Work:
        (n,), some = maker.size, some_of(maker.size[0])
        x, is_predicate = maker.array(n), maker.routine.startswith("is")
        out = np.zeros(n, bool) if is_predicate else maker.array(n)
        return Work(
            {"x": x, "out": out},
            lambda: Expected(formula(maker.exact(x[some])), 16, some),
            traffic=n * (1 + out.itemsize / x.itemsize),
            outputs=("out",),
            function=f"elementwise.{maker.routine}",
        )

    return Recipe(make, "elementwise", (70_008,), (2**25,), elements=REALS)


def _along(function: str, formula: Callable[..., Any]) -> Recipe:
    def make(maker: Maker) -> Work:
        (axis,), x = (
            (1 - trans for trans in maker.transposes()),
            maker.array(*maker.size, order="C"),
        )
        some, is_softmax = some_of(x.shape[1 - axis]), function == "softmax"
        out = maker.array(*x.shape, order="C") if is_softmax else maker.array(x.shape[1 - axis])

        def expected() -> Expected:
            values = formula(maker.exact(x.take(some, 1 - axis)), axis)
            where = (..., some) if is_softmax and axis == 0 else some
            return Expected(values, 0 if is_softmax else x.shape[axis], where)

        arguments = {"x": x, "axis": axis, "out": out}
        return Work(
            arguments, expected, 0, x.size + out.size, ("out",), function=f"reductions.{function}"
        )

    return Recipe(make, "along_axis", (296, 1128), (8192, 8192), ("n", "t"), REALS)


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
        lambda: Expected(_gelu(maker.exact(a[rows]) @ maker.exact(w) + maker.exact(bias)), k, rows),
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

    def expected() -> Expected:
        values = maker.exact(w).reshape(filters, -1) @ columns_of(maker.exact(x[ends]), kernel)
        return Expected(values.reshape(2, filters, out_side, out_side), w[0].size, ends)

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
        lambda: Expected(columns_of(maker.exact(x[-1:]), kernel), 1, slice(-1, None)),
        traffic=x.size * (1 + kernel**2),
        function="nn.im2col",
    )


def _attention(maker: Maker) -> Work:
    (heads, queries, keys, width), causal = maker.size, maker.says("causal")
    q = maker.array(1, heads, queries, width, order="C", scale=8)
    k, v = (maker.array(1, heads, keys, width, order="C") for _ in range(2))
    rows = some_of(queries)

    def expected() -> Expected:
        scores = maker.exact(q[0, -1, rows]) @ maker.exact(k[0, -1]).T / math.sqrt(width)
        is_seen = np.arange(keys) <= rows[:, None] + (keys - queries if causal else keys)
        weights = softmax(np.where(is_seen, scores, -1e30)) * is_seen
        return Expected(weights @ maker.exact(v[0, -1]), 16, (0, -1, rows))

    flops = 4 * heads * queries * keys * width / (1 + causal)
    arguments = {"q": q, "k": k, "v": v, "causal": causal}
    return Work(arguments, expected, flops, 2 * (q.size + k.size), function="nn.attention")


RECIPES = {
    "relu": _function(lambda x: np.maximum(x, 0)),
    "exp": _function(np.exp),
    "gelu": _function(_gelu),
    "ispositive": _function(lambda x: x > 0),
    "sum_along": _along("sum", np.sum),
    "max_along": _along("max", np.max),
    "softmax": _along("softmax", softmax),
    "linear": Recipe(_linear, "gemm", (296, 280, 136), (8192, 4096, 1024), elements=REALS),
    "conv2d": Recipe(_conv2d, "conv", (3, 24, 14, 72, 3), (32, 128, 28, 128, 3), elements=REALS),
    "im2col": Recipe(_im2col, "unfold", (3, 24, 14, 3), (32, 64, 56, 3)),
    "attention": Recipe(
        _attention,
        "attention",
        (3, 296, 696, 128),
        (32, 2048, 2048, 128),
        ("", "causal"),
        (FLOAT32, FLOAT16, BFLOAT16),
    ),
}

"""Recipes for the layers of neural networks."""

from __future__ import annotations

import math

import numpy as np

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

"""Recipes for reductions and scans along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
    some_of,
)
from clblas.workloads.recipe import MATRIX, Benchmark, Recipe


def softmax(x: NDArray[Any], axis: int = -1) -> Any:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def logsumexp(x: NDArray[Any], axis: int, *, keepdims: bool = False) -> Any:
    peaks = x.max(axis, keepdims=True)
    result = peaks + np.log(np.exp(x - peaks).sum(axis, keepdims=True))
    return result if keepdims else result.squeeze(axis)


def log_softmax(x: NDArray[Any], axis: int) -> Any:
    return x - logsumexp(x, axis, keepdims=True)


def _along(function: str, formula: Callable[..., Any], operation: str = "along_axis") -> Recipe:
    keeps_shape = function in ("softmax", "log_softmax", "cumulative_sum")

    def make(maker: Maker) -> Work:
        axis = 0 if maker.transposes()[0] else 1
        # A large array repeats its entries, so its sums drift, and could leave float16's range.
        scale = min(1, 2**24 / max(1, maker.size[axis])) if maker.element.is_narrow else 1
        x = maker.array(*maker.size, order="C", scale=scale)
        some = some_of(x.shape[1 - axis])
        out = maker.array(*x.shape, order="C") if keeps_shape else maker.array(x.shape[1 - axis])
        if function == "argmax":
            out = np.full(out.shape, -1, np.int64)

        def expected() -> list[Expected]:
            values = formula(maker.exact(x.take(some, 1 - axis)), axis)
            where = (..., some) if keeps_shape and axis == 0 else some
            terms = int(x.shape[axis]) if function in ("sum", "cumulative_sum") else 0
            return [Expected(values, terms, where, scale)]

        arguments = {"x": x, "axis": axis, "out": out}
        return Work(
            arguments, expected, 0, x.size + out.size, ("out",), function=f"reductions.{function}"
        )

    return Recipe(make, operation, MATRIX, (296, 1128), (8192, 8192), ("n", "t"), REALS)


RECIPES = {
    "sum_along": _along("sum", np.sum)._replace(
        simulated=(((3, 700), "n"),), suite=(Benchmark("s", (16000, 16000), (8000, 8000), "n"),)
    ),
    "max_along": _along("max", np.max)._replace(
        suite=(Benchmark("s", (16000, 16000), (8000, 8000), "t"),)
    ),
    "argmax": _along("argmax", np.argmax)._replace(
        simulated=(((1, 17001), "n"),), suite=(Benchmark("s", (1, 2**26), (1, 2**26), "n"),)
    ),
    "var": _along("var", np.var)._replace(simulated=(((1100, 9), "t"),)),
    "softmax": _along("softmax", softmax)._replace(simulated=(((37, 9), "t"), ((1, 17001), "n"))),
    "log_softmax": _along("log_softmax", log_softmax),
    "logsumexp": _along("logsumexp", logsumexp)._replace(simulated=(((1, 17001), "n"),)),
    "cumulative_sum": _along("cumulative_sum", np.cumsum, "scan")._replace(
        simulated=(((3, 70), "n"), ((37, 9), "t"), ((1, 37001), "n")),
        suite=(Benchmark("s", (1, 2**26), (1, 2**26), "n"),),
    ),
}

"""Recipes for reductions along an axis."""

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


def _along(function: str, formula: Callable[..., Any], *, keeps_shape: bool = False) -> Recipe:
    def make(maker: Maker) -> Work:
        axis, x = 0 if maker.transposes()[0] else 1, maker.array(*maker.size, order="C")
        some = some_of(x.shape[1 - axis])
        out = maker.array(*x.shape, order="C") if keeps_shape else maker.array(x.shape[1 - axis])

        def expected() -> list[Expected]:
            values = formula(maker.exact(x.take(some, 1 - axis)), axis)
            where = (..., some) if keeps_shape and axis == 0 else some
            return [Expected(values, 0 if keeps_shape else x.shape[axis], where)]

        arguments = {"x": x, "axis": axis, "out": out}
        return Work(
            arguments, expected, 0, x.size + out.size, ("out",), function=f"reductions.{function}"
        )

    return Recipe(make, "along_axis", MATRIX, (296, 1128), (8192, 8192), ("n", "t"), REALS)


RECIPES = {
    "sum_along": _along("sum", np.sum)._replace(
        simulated=(((3, 700), "n"),), suite=(Benchmark("s", (16000, 16000), (8000, 8000), "n"),)
    ),
    "max_along": _along("max", np.max)._replace(
        suite=(Benchmark("s", (16000, 16000), (8000, 8000), "t"),)
    ),
    "softmax": _along("softmax", softmax, keeps_shape=True)._replace(simulated=(((37, 9), "t"),)),
}

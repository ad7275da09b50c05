"""Recipes for element-wise functions."""

from __future__ import annotations

import math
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
from clblas.workloads.recipe import VECTOR, Benchmark, Recipe

_erfc = np.vectorize(math.erfc)


def gelu(x: NDArray[Any]) -> Any:
    return x * _erfc(-x / math.sqrt(2)) / 2


def _function(
    name: str, formula: Callable[[NDArray[Any]], Any], *, is_predicate: bool = False
) -> Recipe:
    def make(maker: Maker) -> Work:
        (n,), some = maker.size, some_of(maker.size[0])
        x = maker.array(n)
        out = np.zeros(n, bool) if is_predicate else maker.array(n)
        return Work(
            {"x": x, "out": out},
            lambda: [Expected(formula(maker.exact(x[some])), 16, some)],
            traffic=n * (1 + out.itemsize / x.itemsize),
            outputs=("out",),
            function=f"elementwise.{name}",
        )

    return Recipe(make, "elementwise", VECTOR, (70_008,), (2**25,), elements=REALS)


_SINGLE = Benchmark("s", (100_000_000,), (30_000_000,))

RECIPES = {
    "relu": _function("relu", lambda x: np.maximum(x, 0))._replace(
        simulated=(((2051,), ""),), suite=(_SINGLE,)
    ),
    "exp": _function("exp", np.exp),
    "gelu": _function("gelu", gelu),
    "ispositive": _function("ispositive", lambda x: x > 0, is_predicate=True)._replace(
        suite=(_SINGLE,)
    ),
}

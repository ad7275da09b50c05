"""Recipes for element-wise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import ELEMENTS, REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
    some_of,
)
from clblas.workloads.recipe import MATRIX, VECTOR, Benchmark, Recipe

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


def _broadcast(
    name: str, formula: Callable[..., Any], second: Callable[[int, int], tuple[int, ...]]
) -> Recipe:
    """A function of a matrix in C order and an array of the shape `second`.

    The variant "t" puts the matrix in Fortran order, so that it is transposed on the way.
    """

    def make(maker: Maker) -> Work:
        (m, n), some = maker.size, some_of(maker.size[0])
        x1 = maker.array(m, n, order="F" if maker.transposes()[0] else "C")
        x2, out = maker.array(*second(m, n), order="C"), maker.array(m, n, order="C")

        def expected() -> list[Expected]:
            rows = (maker.exact(np.broadcast_to(x, (m, n))[some]) for x in (x1, x2))
            return [Expected(formula(*rows), 1, some)]

        return Work(
            {"x1": x1, "x2": x2, "out": out},
            expected,
            traffic=2 * m * n + x2.size,
            outputs=("out",),
            function=f"elementwise.{name}",
        )

    simulated = ((20, 72), "n"), ((20, 72), "t"), ((11, 37), "t")
    return Recipe(
        make, "elementwise", MATRIX, (136, 520), (8192, 4096), ("n", "t"), ELEMENTS, simulated
    )


_MATRICES = [Benchmark("s", (16384, 8192), (6000, 5000), variant) for variant in "nt"]
_SINGLE = Benchmark("s", (100_000_000,), (30_000_000,))

RECIPES = {
    "relu": _function("relu", lambda x: np.maximum(x, 0))._replace(
        simulated=(((2051,), ""),), suite=(_SINGLE,)
    ),
    "add": _broadcast("add", np.add, lambda m, n: (m, n))._replace(suite=tuple(_MATRICES)),
    "multiply_row": _broadcast("multiply", np.multiply, lambda m, n: (n,))._replace(
        suite=(_MATRICES[0],)
    ),
    "subtract_column": _broadcast("subtract", np.subtract, lambda m, n: (m, 1)),
    "exp": _function("exp", np.exp),
    "gelu": _function("gelu", gelu),
    "ispositive": _function("ispositive", lambda x: x > 0, is_predicate=True)._replace(
        suite=(_SINGLE,)
    ),
}

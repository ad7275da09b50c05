"""Recipes for `clblas.arrays`."""

from __future__ import annotations

from typing import Any

import numpy as np

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, Benchmark, Recipe

# The entries that the recipe for `top_k` asks for.
_TOP = 50


def _take(maker: Maker) -> Work:
    axis, x = maker.transposes()[0], maker.array(*maker.size, order="C")
    n = x.shape[axis]
    indices, some = np.random.default_rng(0).integers(-n, n, n), some_of(len(x))
    return Work(
        {"x": x, "indices": indices, "axis": axis},
        lambda: [Expected(maker.exact(x.take(indices, axis)[some]), 0, some)],
        traffic=2 * x.size,
        function="arrays.take",
    )


def _put(maker: Maker) -> Work:
    axis, x = maker.transposes()[0], maker.array(*maker.size, order="C")
    n, values, some = x.shape[axis], x[::-1, ::-1].copy(), some_of(len(x))
    indices = np.random.default_rng(0).integers(-n, n, n)

    def expected() -> list[Expected]:
        written = x.copy()
        written.swapaxes(0, axis)[indices] = values.swapaxes(0, axis)
        return [Expected(maker.exact(written[some]), 0, some)]

    arguments = {"x": x, "indices": indices, "values": values, "axis": axis}
    return Work(arguments, expected, 0, 2 * x.size, ("x",), function="arrays.put")


def _sorting(function: str) -> Recipe:
    def make(maker: Maker) -> Work:
        x = maker.array(*maker.size, order="C")
        lines, n = x.shape
        some, axis = some_of(lines), 0 if maker.transposes()[0] else 1
        arguments: dict[str, Any] = {"x": x if axis else x.T.copy(), "axis": axis}
        if function == "top_k":
            n = arguments["k"] = min(n, _TOP)

        def expected() -> list[Expected]:
            # numpy sorts its own floating-point types far faster than others.
            keys = x[some].astype(maker.element.wide.dtype)
            indices = np.argsort(-keys if function == "top_k" else keys, stable=True)[:, :n]
            values = np.take_along_axis(keys, indices, 1)
            results = {"sort": [values], "argsort": [indices], "top_k": [values, indices]}
            return [
                Expected(each, 0, some) if axis else Expected(each.T, 0, (..., some))
                for each in results[function]
            ]

        return Work(arguments, expected, 0, x.size + lines * n, function=f"arrays.{function}")

    return Recipe(make, "sort", MATRIX, (8, 9000), (1, 2**24), ("n", "t"), REALS)


_SELECTION = Recipe(
    _take, "take", MATRIX, (296, 1128), (50_000, 768), ("n", "t"), simulated=(((9, 20), "n"),)
)

RECIPES = {
    "take": _SELECTION,
    "put": _SELECTION._replace(make=_put),
    "sort": _sorting("sort")._replace(simulated=(((5, 37), "t"),)),
    "argsort": _sorting("argsort")._replace(
        simulated=(((1, 4200), "n"),), suite=(Benchmark("s", (1, 2**26), (1, 2**22), "n"),)
    ),
    "top_k": _sorting("top_k")._replace(large=(1, 50_000), simulated=(((1, 4200), "n"),)),
}

"""Recipes for `clblas.arrays`."""

from __future__ import annotations

import numpy as np

from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, Recipe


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


_SELECTION = Recipe(
    _take, "take", MATRIX, (296, 1128), (50_000, 768), ("n", "t"), simulated=(((9, 20), "n"),)
)

RECIPES = {"take": _SELECTION, "put": _SELECTION._replace(make=_put)}

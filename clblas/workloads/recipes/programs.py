"""Recipes for the families that only `clblas.numpy` and `clblas.fuse` lead to."""

from __future__ import annotations

from typing import Any

import numpy as np

from clblas.array.functions.conversion import asarray
from clblas.array.fusion import fuse
from clblas.calls.arguments import Operand, Queue
from clblas.calls.registry import ROUTINES
from clblas.core.elements import FLOAT32, FULL_ELEMENTS, REALS
from clblas.routines.arrays.indexing import select
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, VECTOR, Axes, Recipe

# On average, the recipe for `add.at` names each row so many times.
_REPEATS = 100


@fuse
def _fused_distances(x: Operand, y: Operand, axis: int, *, queue: Queue = None) -> Any:
    apart = asarray(x, device=queue) - y
    return (apart * apart).sum(axis)


def _add_at(x: Operand, indices: Operand, values: Operand, *, queue: Queue = None) -> Any:
    return select(x, 0, values, "add", indices, queue=queue)


ROUTINES.update({"squared_distances": _fused_distances, "add_at": _add_at})


def _squared_distances(maker: Maker) -> Work:
    """From each row of a matrix to one row, or with the variant "t" the same for columns."""
    axis, x = 1 - maker.transposes()[0], maker.array(*maker.size, order="C")
    n, some = x.shape[axis], some_of(x.shape[1 - axis])
    y = maker.array(*((n, 1) if axis == 0 else (n,)), scale=0.5)

    def expected() -> list[Expected]:
        apart = maker.exact(x.take(some, 1 - axis)) - maker.exact(y)
        return [Expected((apart * apart).sum(axis), n, some)]

    return Work({"x": x, "y": y, "axis": axis}, expected, 3 * x.size, x.size)


def _adding_at(maker: Maker) -> Work:
    (count, columns), values = maker.size, maker.array(*maker.size, order="C")
    x = maker.array(count // _REPEATS + 1, columns, order="C")
    # Squaring makes the first rows far more frequent than the others.
    indices = (np.random.default_rng(0).random(count) ** 2 * len(x)).astype(np.int64)
    indices[::3] -= len(x)

    def expected() -> list[Expected]:
        np.add.at(totals := maker.exact(x), indices, maker.exact(values))
        return [Expected(totals, int(np.bincount(indices % len(x)).max()))]

    arguments = {"x": x, "indices": indices, "values": values}
    return Work(arguments, expected, values.size, values.size, ("x",))


def _searchsorted(maker: Maker) -> Work:
    (n, count), some = maker.size, some_of(maker.size[1])
    a, v = np.sort(maker.array(n).astype(float)).astype(maker.element.dtype), maker.array(count)
    return Work(
        {"a": a, "v": v, "side": "right"},
        lambda: [Expected(np.searchsorted(maker.exact(a), maker.exact(v[some]), "right"), 0, some)],
        traffic=3 * count,
        function="numpy.searchsorted",
    )


def _flatnonzero(maker: Maker) -> Work:
    mask = maker.array(*maker.size) >= 0
    return Work(
        {"mask": mask, "count": int(mask.sum())},
        lambda: [Expected(np.flatnonzero(mask))],
        traffic=1.25 * mask.size,
        function="numpy.flatnonzero",
    )


RECIPES = {
    "squared_distances": Recipe(
        _squared_distances,
        "map_reduce",
        MATRIX,
        (296, 1128),
        (8192, 8192),
        ("n", "t"),
        FULL_ELEMENTS,
        (((3, 701), "n"), ((1100, 9), "t"), ((1, 17001), "n")),
    ),
    "add_at": Recipe(
        _adding_at,
        "fold_at",
        MATRIX,
        (1128, 24),
        (2**18, 64),
        elements=FULL_ELEMENTS,
        simulated=(((700, 3), ""), ((150, 17), "")),
    ),
    "searchsorted": Recipe(
        _searchsorted,
        "binary_search",
        Axes(("entries", "values"), max),
        (1128, 9000),
        (2**16, 2**22),
        elements=REALS,
        simulated=(((37, 300), ""),),
    ),
    "flatnonzero": Recipe(
        _flatnonzero,
        "compact",
        VECTOR,
        (70_008,),
        (2**25,),
        elements=(FLOAT32,),
        simulated=(((9001,), ""),),
    ),
}

"""Where the extremes are, and where values belong among sorted ones."""

from __future__ import annotations

import math
from typing import Any

from clblas.array.functions import maths, totals
from clblas.array.functions.conversion import device_array, device_arrays, returned, with_numbers
from clblas.array.functions.dtypes import result_type
from clblas.array.fusion import fuse
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays import reductions
from clblas.routines.arrays.indexing import take
from clblas.routines.arrays.searching import search

__all__ = ["argmax", "argmin", "digitize", "interp", "nanargmax", "nanargmin", "searchsorted"]


def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Where the greatest entry is. The first wins a tie, and a NaN beats all numbers."""
    return returned(reductions.argmax(device_array(a), axis, None, keepdims), out)


def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """Where the least entry is. The first wins a tie, and a NaN beats all numbers."""
    return returned(reductions.argmin(device_array(a), axis, None, keepdims), out)


def nanargmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """As `argmax`, of the entries that are not NaN. It waits to see that there are some."""
    return argmax(_numbers_of(a, axis, -math.inf), axis, keepdims=keepdims)


def nanargmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """As `argmin`, of the entries that are not NaN. It waits to see that there are some."""
    return argmin(_numbers_of(a, axis, math.inf), axis, keepdims=keepdims)


@fuse
def _numbers_of(a: Any, axis: int | None, instead: float) -> Any:
    if (a := device_array(a)).size and totals.any(totals.all(a != a, axis)):
        raise ArgumentValueError("a line has only NaN, and so no extreme")
    return totals.without_nan(a, instead)


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    """Where each of v belongs in an ascending vector: before its equals, or on their right."""
    a, v = with_numbers(a, v)
    if type(v) is int and a.dtype.kind in "iu":
        # It may be too large for the vector's dtype.
        v = device_array(v, a.queue)
    dtype = result_type(a, v)
    a = a if sorter is None else take(a, sorter)
    a, v = (each.astype(dtype, copy=False) for each in device_arrays(a, v))
    return returned(search(a, v, side))


def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    """The bin of each value, between edges that rise or fall. It waits to see which they do."""
    (x, bins), side = device_arrays(x, bins), "left" if right else "right"
    if totals.all(bins[1:] >= bins[:-1]):
        return searchsorted(bins, x, side)
    if not totals.all(bins[1:] <= bins[:-1]):
        raise ArgumentValueError("digitize: bins must rise or fall throughout")
    return len(bins) - searchsorted(bins[::-1], x, side)


@fuse
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """The piecewise linear function through the points (xp, fp), where xp rises."""
    x, xp, fp = device_arrays(x, xp, fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ArgumentValueError(
            f"interp: xp and fp have shapes {xp.shape} and {fp.shape}, but must be vectors of one "
            "length, which is not 0"
        )
    x, xp, fp = (
        e.astype(complex if e.dtype.kind == "c" else float, copy=False) for e in (x, xp, fp)
    )
    after = search(xp, x, "right")
    ends = maths.clip(after - 1, 0, xp.size - 1), maths.clip(after, 0, xp.size - 1)
    x0, x1, f0, f1 = (take(values, end) for values in (xp, fp) for end in ends)
    inside = maths.where(x == x0, f0, (f1 - f0) / (x1 - x0) * (x - x0) + f0)
    outside = f0 if left is None else left, f0 if right is None else right
    return returned(maths.select([x < xp[0, ...], x > xp[-1, ...]], outside, inside))

"""Arrays made of others' entries side by side: joined, repeated, rolled and padded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.functions import making, maths, totals, views
from clblas.array.functions.conversion import asarray, device_array, device_arrays, returned
from clblas.array.fusion import fuse
from clblas.calls.arguments import count, describe
from clblas.calls.device_array import DeviceArray
from clblas.core import indexing
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays import joining
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.indexing import take
from clblas.routines.arrays.searching import search
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "append", "block", "column_stack", "concat", "concatenate", "dstack", "hstack", "pad", "repeat",
    "roll", "stack", "tile", "vstack",
]
# fmt: on

Dtype = DTypeLike | None
_PADDINGS = "constant", "edge", "reflect", "symmetric", "wrap"


def _listed(arrays: Any) -> list[Any]:
    if not isinstance(arrays, Sequence | np.ndarray | DeviceArray):
        raise ArgumentTypeError(
            f"the arrays to join are {describe(arrays)}, but must be a sequence"
        )
    return device_arrays(*arrays)  # type: ignore[misc]


def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Any = None, *, dtype: Dtype = None
) -> Any:
    """The arrays one after another along `axis`, or flattened for None."""
    return returned(asarray(joining.concat(_listed(arrays), axis), dtype), out)


concat = concatenate


def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Dtype = None) -> Any:
    """Arrays of one shape along a new axis."""
    given = _listed(arrays)
    if len(shapes := {each.shape for each in given}) != 1:
        raise ArgumentValueError(f"stack: the arrays have shapes {shapes}, but must have one")
    with errors_of("stack"):
        axis = one_axis(axis, (*shapes.pop(), len(given)), "the result")
    new = *[slice(None)] * axis, None
    return concatenate([each[new] for each in given], axis, out, dtype=dtype)


def vstack(tup: Any, *, dtype: Dtype = None) -> Any:
    """The arrays below each other. A vector is a row."""
    return concatenate([*map(views.atleast_2d, _listed(tup))], dtype=dtype)


def hstack(tup: Any, *, dtype: Dtype = None) -> Any:
    """The arrays beside each other, or vectors one after another."""
    arrays = [*map(views.atleast_1d, _listed(tup))]
    return concatenate(arrays, int(bool(arrays) and arrays[0].ndim > 1), dtype=dtype)


def dstack(tup: Any) -> Any:
    """The arrays along their third axis."""
    return concatenate([*map(views.atleast_3d, _listed(tup))], 2)


def column_stack(tup: Any) -> Any:
    """The arrays beside each other. A vector is a column."""
    return concatenate([a if a.ndim > 1 else a.reshape(-1, 1) for a in _listed(tup)], 1)


def block(arrays: Any) -> Any:
    """Nested lists of arrays as one. The innermost lists run along the last axis."""

    def leaves(part: Any, depth: int) -> list[tuple[Any, int]]:
        is_list = isinstance(part, list) and part
        return (
            [leaf for each in part for leaf in leaves(each, depth + 1)]
            if is_list
            else [(part, depth)]
        )

    given, depths = zip(*leaves(arrays, 0), strict=True)
    if len({*depths}) > 1 or any(isinstance(each, list | tuple) for each in given):
        raise ArgumentValueError("block: it takes lists that are equally deep, and not empty")
    placed = device_arrays(*given)
    rank, waiting = max(depths[0], *(each.ndim for each in placed)), iter(placed)

    def joined(part: Any, axis: int) -> Any:
        if axis:
            return joining.concat([joined(each, axis + 1) for each in part], axis)
        return making.array(next(waiting), copy=None if depths[0] else True, ndmin=rank)

    return joined(arrays, -depths[0])


def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    """`concatenate` of two arrays."""
    return concatenate([arr, values], axis)


def tile(A: Any, reps: Any) -> Any:  # noqa: N803
    """Copies of the whole array, so many along each axis."""
    a, times = device_array(A), indexing.lengths(reps)
    shape, times = (1,) * (len(times) - a.ndim) + a.shape, (1,) * (a.ndim - len(times)) + times
    pairs = list(zip(times, shape, strict=True))
    result = making.empty([n * length for n, length in pairs], a.dtype, device=a.queue)
    spread = a.reshape([each for length in shape for each in (1, length)])
    result.reshape([each for pair in pairs for each in pair]).fill(spread)
    return result


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    """Each entry so many times. With a count for each, it waits for their sum."""
    a = device_array(a)
    a, axis = (a.reshape(-1), 0) if axis is None or not a.ndim else (a, axis)
    with errors_of("repeat"):
        axis, before = (axis := one_axis(axis, a.shape, "a")), a.shape[:axis]
        length, after = a.shape[axis], a.shape[axis + 1 :]
        if indexing.is_integer(repeats):
            times = count("repeats", repeats)
            result = making.empty((*before, length, times, *after), a.dtype, device=a.queue)
            result.fill(a[(*[slice(None)] * (axis + 1), None)])
            return result.reshape(*before, length * times, *after)
        counts = device_array(repeats, a.queue)
        if counts.dtype.kind not in "biu" and counts.size:
            raise ArgumentTypeError(f"repeats is {describe(counts)}, but must be integers")
        counts = views.broadcast_to(counts.astype(int), (length,))
        if length and int(totals.min(counts)) < 0:
            raise ArgumentValueError("repeats has a negative count")
    ends = totals.cumsum(counts)
    places = making.arange(int(ends[-1]) if length else 0, device=a.queue)
    return take(a, search(ends, places, "right"), axis)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    """The entries moved along axes, where those that leave one end come in at the other."""
    result = a = device_array(a)
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    for steps, own in np.broadcast(np.asarray(shift), axis):
        with errors_of("roll"):
            along = one_axis(own, a.shape, "a")
        cut, before = -int(steps) % max(1, a.shape[along]), [slice(None)] * along
        parts = result[(*before, slice(cut, None))], result[(*before, slice(cut))]
        result = joining.concat(parts, along)
    return result.copy(order="K") if result is a else result


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    """The array with entries added before and after, along each axis."""
    a, widths = device_array(array), np.asarray(pad_width)
    if mode not in _PADDINGS:
        raise ArgumentValueError(f"pad: mode is {mode!r}, but must be one of {_PADDINGS}")
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ArgumentValueError(f"pad: pad_width is {pad_width}, but must be counts")
    pairs = np.broadcast_to(widths, (a.ndim, 2)).tolist()
    if mode != "constant":
        result = a
        for axis, (before, after) in enumerate(pairs):
            if (before or after) and not a.shape[axis]:
                raise ArgumentValueError(f"pad: axis {axis} is empty, and has no entries to repeat")
            if before or after:
                places = making.arange(-before, a.shape[axis] + after, device=a.queue)
                result = take(result, _folded_back(places, a.shape[axis], mode), axis)
        return result.copy(order="K") if result is a else result
    shape = [n + sum(pair) for n, pair in zip(a.shape, pairs, strict=True)]
    result = making.empty(shape, a.dtype, device=a.queue)
    values = np.broadcast_to(np.asarray(constant_values).astype(a.dtype), (a.ndim, 2))
    inside = [slice(before, before + n) for (before, _), n in zip(pairs, a.shape, strict=True)]
    result[(*inside,)] = a
    for axis, own in enumerate(inside):
        for side, value in zip(
            (slice(own.start), slice(own.stop, None)), values[axis], strict=True
        ):
            result[(*[slice(None)] * axis, side, *inside[axis + 1 :])] = value
    return result


@fuse
def _folded_back(places: Any, n: int, mode: str) -> Any:
    """The index that stands for each place, inside or outside an axis of this length."""
    if mode == "edge" or n == 1:
        return maths.clip(places, 0, n - 1)
    if mode == "wrap":
        return places % n
    repeats_edge = mode == "symmetric"
    places = places % (period := 2 * (n - 1 + repeats_edge))
    return maths.where(places < n, places, period - repeats_edge - places)

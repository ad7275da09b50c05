"""Entries chosen by indices and masks, as functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from clblas.array.functions import joining, making, maths, totals, views
from clblas.array.functions.conversion import device_array, device_arrays, queue_among, returned
from clblas.array.indices import true_indices, unravelled
from clblas.calls.arguments import describe
from clblas.calls.plain_arrays import is_on_device
from clblas.core import indexing
from clblas.core.errors import ArgumentIndexError, ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays import indexing as routines
from clblas.routines.arrays.axes import one_axis
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "argwhere", "compress", "copyto", "delete", "diag_indices", "diag_indices_from", "extract",
    "flatnonzero", "insert", "ix_", "piecewise", "put", "put_along_axis", "putmask",
    "ravel_multi_index", "take", "take_along_axis", "tril_indices", "tril_indices_from",
    "triu_indices", "triu_indices_from", "unravel_index",
]
# fmt: on


def _written(function: str, a: Any) -> Any:
    if not is_on_device(a):
        raise ArgumentTypeError(
            f"{function}: it writes to {describe(a)}, which must be on a device; for one on the "
            "host, pass np.asarray(x) for the other operands"
        )
    return device_array(a)


def _bounded(indices: Any, a: Any, axis: int | None, mode: str) -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise ArgumentValueError(f"mode is {mode!r}, but must be 'raise', 'wrap' or 'clip'")
    if mode == "raise":
        return indices
    n = a.size if axis is None else a.shape[one_axis(axis, a.shape, "a")]
    indices = device_array(indices, a.queue)
    return indices % n if mode == "wrap" else maths.clip(indices, 0, n - 1)


def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    """The entries at `indices` along `axis`, or of the flattened array."""
    a = device_array(a, indices.queue if is_on_device(indices) else None)
    return returned(routines.take(a, _bounded(indices, a, axis, mode), axis), out)


def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write values, which are repeated if they are too few, at indices of the flattened array."""
    a = _written("put", a)
    places, values = (device_array(each, a.queue).reshape(-1) for each in (ind, v))
    if values.size and places.size:
        values = joining.tile(values, math.ceil(places.size / values.size))[: places.size]
        routines.put(a, _bounded(places, a, None, mode), values.astype(a.dtype, copy=False))


def _along(function: str, a: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    """The index that takes these along one axis, and everything along the others."""
    with errors_of(function):
        axis = one_axis(axis, a.shape, "arr")
        if indices.ndim != a.ndim or indices.dtype.kind not in "iu":
            raise ArgumentIndexError(
                f"indices is {describe(indices)}, but must be of integers and have {a.ndim} axes"
            )
    lines = ix_(*(making.arange(n * (k != axis), device=a.queue) for k, n in enumerate(a.shape)))
    return *lines[:axis], indices, *lines[axis + 1 :]


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    """From each line along `axis`, the entries at that line of `indices`."""
    a, indices = device_arrays(arr, indices)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    return a[_along("take_along_axis", a, indices, axis)]


def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    """Write values where `take_along_axis` reads."""
    a = _written("put_along_axis", arr)
    a[_along("put_along_axis", a, device_array(indices, a.queue), axis)] = values


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """dst[...] = src, where a condition holds."""
    dst = _written("copyto", dst)
    if hasattr(src, "dtype") and not np.can_cast(src.dtype, dst.dtype, casting):
        raise ArgumentTypeError(f"copyto: {casting!r} forbids {src.dtype} to become {dst.dtype}")
    dst[...] = src if where is True else maths.where(where, making.full_like(dst, src), dst)


def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where the mask holds, write the value that is at that place when the values are repeated."""
    a, mask, values = device_arrays(_written("putmask", a), mask, values)
    if mask.size != a.size:
        raise ArgumentValueError(f"putmask: a mask of shape {mask.shape} does not fit {a.shape}")
    if values.size:
        put(a, places := flatnonzero(mask), take(values, places, mode="wrap"))


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    """Each function, or number, where its condition holds. One more is for where none does."""
    x, stacked = device_arrays(x, condlist)
    conditions = [*(stacked if stacked.ndim > x.ndim else stacked[None]).astype(bool)]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~totals.any(joining.stack(conditions), 0))
    if len(funclist) != len(conditions):
        raise ArgumentValueError("piecewise: it needs a function for each condition, or one more")
    result = making.zeros_like(x)
    for mask, function in zip(conditions, funclist, strict=True):
        result[mask] = function(x[mask], *args, **kw) if callable(function) else function
    return result


def flatnonzero(a: Any) -> Any:
    """The indices, in C order, of the entries other than zero. It waits for their count."""
    return true_indices(device_array(a).astype(bool, copy=False))


def argwhere(a: Any) -> Any:
    """A row of indices for each entry other than zero."""
    a = device_array(a)
    return joining.stack(maths.nonzero(views.atleast_1d(a)), 1)[:, : a.ndim]


def compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    """The entries along `axis` at which a vector is true."""
    condition, a = device_arrays(condition, a)
    return take(a, flatnonzero(condition), axis)


def extract(condition: Any, arr: Any) -> Any:
    """The entries at which the condition holds, as a vector."""
    return compress(condition, arr)


def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    """The array without the entries that an index selects along `axis`."""
    a = device_array(arr)
    length = a.size if axis is None else a.shape[one_axis(axis, a.shape, "arr")]
    is_kept = making.ones(length, bool, device=a.queue)
    is_kept[obj,] = False
    return compress(is_kept, a, axis)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """The array with values before the entries that an index selects along `axis`."""
    a = device_array(arr)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, one_axis(axis, a.shape, "arr"))
    n, before = a.shape[axis], (slice(None),) * axis
    at = np.arange(*obj.indices(n)) if isinstance(obj, slice) else np.asarray(obj)
    at = np.flatnonzero(at) if at.dtype == bool and at.ndim == 1 else at
    if at.ndim > 1 or (at.size and (at.dtype.kind not in "iu" or at.min() < -n or at.max() > n)):
        raise ArgumentIndexError(f"insert: obj is {describe(obj)}, but must be from {-n} to {n}")
    values = making.array(values, a.dtype, copy=None, ndmin=a.ndim, device=a.queue)
    # As in numpy, each row of the values for one integer is a slice to put in.
    values = values if at.ndim else views.moveaxis(values, 0, axis)
    at = np.repeat(at.astype(int), values.shape[axis] if at.size == 1 else 1)
    at[at < 0] += n
    at[np.argsort(at, kind="stable")] += np.arange(at.size)
    shape = *a.shape[:axis], n + at.size, *a.shape[axis + 1 :]
    result, is_old = (
        making.empty_like(a, shape=shape),
        making.ones(n + at.size, bool, device=a.queue),
    )
    is_old[at], result[(*before, at)] = False, values
    result[(*before, is_old)] = a
    return result


def ix_(*vectors: Any) -> tuple[Any, ...]:
    """Indices that broadcast to every combination of the vectors' own."""
    given = [flatnonzero(v) if v.dtype == bool else v for v in device_arrays(*vectors)]
    return making.meshgrid(*given, copy=False, sparse=True, indexing="ij")


def _check_range(function: str, indices: Any, length: int) -> None:
    if indices.dtype.kind not in "iu" or totals.any((indices < 0) | (indices >= length)):
        raise ArgumentValueError(f"{function}: the indices must be integers from 0 to {length - 1}")


def unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    """Indices in C order as an array for each axis. It waits to check them."""
    flat, lengths = device_array(indices), indexing.lengths(shape)
    _check_range("unravel_index", flat, math.prod(lengths))
    return tuple(unravelled(flat.astype(int), lengths))


def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    """The inverse of `unravel_index`."""
    flat: Any = 0
    for each, length in zip(device_arrays(*multi_index), indexing.lengths(dims), strict=True):
        _check_range("ravel_multi_index", each, length)
        flat = flat * length + each.astype(int)
    return flat


def diag_indices(n: int, ndim: int = 2) -> tuple[Any, ...]:
    """The indices of the main diagonal."""
    return (making.arange(n),) * ndim


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Any, ...]:
    """The indices on and below the diagonal k."""
    return maths.nonzero(making.tri(n, m, k, bool))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Any, ...]:
    """The indices on and above the diagonal k."""
    return maths.nonzero(~making.tri(n, m, k - 1, bool))


def diag_indices_from(arr: Any) -> tuple[Any, ...]:
    """`diag_indices` for an array whose axes have one length."""
    if len(shape := views.shape(arr)) < 2 or len({*shape}) > 1:
        raise ArgumentValueError(f"diag_indices_from: arr has shape {shape}, but must be square")
    return (making.arange(shape[0], device=queue_among([arr])),) * len(shape)


def _triangle(arr: Any, k: int) -> Any:
    if len(shape := views.shape(arr)) != 2:
        raise ArgumentValueError(f"arr has shape {shape}, but must be a matrix")
    return making.tri(shape[0], shape[1], k, bool, device=queue_among([arr]))


def tril_indices_from(arr: Any, k: int = 0) -> tuple[Any, ...]:
    """`tril_indices` for the shape of a matrix."""
    return maths.nonzero(_triangle(arr, k))


def triu_indices_from(arr: Any, k: int = 0) -> tuple[Any, ...]:
    """`triu_indices` for the shape of a matrix."""
    return maths.nonzero(~_triangle(arr, k - 1))

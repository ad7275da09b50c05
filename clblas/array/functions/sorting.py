"""Sorts, and the functions of sets that are made of them."""

from __future__ import annotations

from typing import Any, NamedTuple

from clblas.array.functions import joining, making, maths, selecting, totals, ufuncs, views
from clblas.array.functions.conversion import device_array, device_arrays, returned, with_numbers
from clblas.array.functions.dtypes import result_type
from clblas.array.functions.searching import searchsorted
from clblas.array.fusion import fuse
from clblas.calls.arguments import describe
from clblas.core import indexing
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays import sorting
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.indexing import put, take

# fmt: off
__all__ = [
    "argpartition", "argsort", "intersect1d", "isin", "lexsort", "partition", "setdiff1d", "sort",
    "union1d", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values",
]
# fmt: on

# Comparing each entry with so many values takes less time than a sort and a search.
_FEW_VALUES = 32


class UniqueAllResult(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCountsResult(NamedTuple):
    values: Any
    counts: Any


class UniqueInverseResult(NamedTuple):
    values: Any
    inverse_indices: Any


def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    """A sorted copy. Every kind is stable, and NaN is greater than every number."""
    if (a := device_array(a)).dtype.kind != "c":
        return sorting.sort(a, axis, descending=descending)
    return selecting.take_along_axis(a, argsort(a, axis, descending=descending), axis)


def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    """The indices that `sort` takes."""
    if (a := device_array(a)).dtype.kind != "c":
        return sorting.argsort(a, axis if a.ndim else None, descending=descending)
    a, axis = (a.reshape(-1), 0) if axis is None else (a, axis)
    return _by_keys([a], axis, descending)


def lexsort(keys: Any, axis: int = -1) -> Any:
    """The indices that sort by the last key, and its ties by the one before, and so on."""
    given = device_arrays(*keys)
    if len({each.shape for each in given}) != 1:
        raise ArgumentValueError("lexsort: it needs at least one key, and all of one shape")
    return _by_keys(given, axis, descending=False)


def _by_keys(keys: list[Any], axis: int, descending: bool) -> Any:
    order = None
    for key in (part for each in keys for part in _real_keys(each)):
        lines = key if order is None else selecting.take_along_axis(key, order, axis)
        own = sorting.argsort(lines, axis, descending=descending)
        order = own if order is None else selecting.take_along_axis(order, own, axis)
    return order


@fuse
def _real_keys(a: Any) -> list[Any]:
    """In numpy, complex numbers that have a NaN come last, by which of their parts is one."""
    if a.dtype.kind != "c":
        return [a]
    return [a.imag, a.real, ufuncs.isnan(a.real).astype("u1") * 2 + ufuncs.isnan(a.imag)]


def partition(a: Any, kth: Any, axis: int | None = -1) -> Any:
    """The entries with the kth in its sorted place. Here, all the others are in theirs too."""
    return sort(_with_place(a, kth, axis), axis)


def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Any:
    """The indices that `partition` takes."""
    return argsort(_with_place(a, kth, axis), axis)


def _with_place(a: Any, kth: Any, axis: int | None) -> Any:
    a = device_array(a)
    n = a.size if axis is None else a.shape[one_axis(axis, a.shape, "a")]
    if n and not all(-n <= each < n for each in indexing.integers("kth", kth)):
        raise ArgumentValueError(f"kth is {describe(kth)}, but the axis has {n} entries")
    return a


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The different entries in ascending order, or slices along `axis`. It waits for their count.

    It may also give where each first occurs, which of them each entry is, and their counts.
    """
    a = device_array(ar)
    order: Any = None
    rows = a.reshape(-1) if axis is None else views.moveaxis(a, axis, 0)
    if rows.ndim > 1:
        columns = rows.reshape(len(rows), -1 if len(rows) else 0).T[::-1]
        order = lexsort(columns) if len(columns) else making.arange(len(rows), device=a.queue)
    elif return_index or return_inverse:
        order = argsort(rows)
    rows = sort(rows) if order is None else take(rows, order, 0)
    is_new = making.ones(len(rows), bool, device=a.queue)
    is_new[1:] = _differ(rows[1:], rows[:-1], equal_nan and axis is None)
    starts = selecting.flatnonzero(is_new)
    results = [views.moveaxis(take(rows, starts, 0), 0, axis or 0)]
    if return_index:
        results.append(take(order, starts))
    if return_inverse:
        inverse = put(making.empty_like(order), order, totals.cumsum(is_new) - 1)
        results.append(inverse.reshape(a.shape) if axis is None else inverse)
    if return_counts:
        ends = making.full_like(starts, len(rows))
        ends[:-1] = starts[1:]
        results.append(ends - starts)
    return tuple(results) if len(results) > 1 else results[0]


@fuse
def _differ(a: Any, b: Any, equal_nan: bool) -> Any:
    differ = (a != b) & ((a == a) | (b == b)) if equal_nan else a != b
    return totals.any(differ, tuple(range(1, a.ndim))) if a.ndim > 1 else differ


def unique_all(x: Any, /) -> UniqueAllResult:
    """All that `unique` can give, with each NaN counted as different."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The values and the counts of `unique_all`."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The values and the inverse indices of `unique_all`."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: Any, /) -> Any:
    """The values of `unique_all`."""
    return unique(x, equal_nan=False)


@fuse
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    """Whether each entry is among the test elements."""
    x, values = with_numbers(element, test_elements)
    if not (hasattr(x, "queue") and hasattr(values, "queue")):
        is_found = x == values
        is_found = is_found if hasattr(x, "queue") else totals.any(is_found)
    elif values.size <= _FEW_VALUES or _are_unordered(x, values):
        is_found = totals.any(x[..., None] == values.reshape(-1), -1)
    else:
        values = sort(values, None)
        is_found = take(values, maths.clip(searchsorted(values, x), None, values.size - 1)) == x
    return returned(~is_found if invert else is_found)


def _are_unordered(x: Any, values: Any) -> bool:
    """Whether no search can compare them exactly: complex numbers, or uint64 with signed ones."""
    kinds, common = x.dtype.kind + values.dtype.kind, result_type(x, values).kind
    return common == "c" or (common == "f" and set(kinds) == {"i", "u"})


def union1d(ar1: Any, ar2: Any) -> Any:
    """The different entries of two arrays, in ascending order."""
    return unique(joining.concatenate([ar1, ar2], None))


def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The different entries that are in both arrays, in ascending order."""
    first, second = device_arrays(ar1, ar2)
    return (values := unique(first))[isin(values, second)].astype(result_type(first, second))


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    """The different entries of the first array that the second lacks."""
    first, second = device_arrays(ar1, ar2)
    values = first.reshape(-1) if assume_unique else unique(first)
    return values[isin(values, second, invert=True)]

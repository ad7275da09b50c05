"""Reductions and scans by any associative function, through the quickest kernel that has it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from clblas.array import creation
from clblas.array.functions.conversion import device_array, element_on, has_float64, returned
from clblas.array.functions.dtypes import result_type
from clblas.array.fusion import fuse
from clblas.array.graph import Deferred
from clblas.calls.deferral import active_fusion
from clblas.core.elements import BITS, BOOLEAN, INDEX, INTEGERS, REALS, Element, Kind
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.formulas import Fold
from clblas.core.functions import IDENTITIES
from clblas.routines.arrays import elementwise, reductions
from clblas.routines.arrays.axes import one_axis, some_axes
from clblas.routines.arrays.resolution import Typed, resolved
from clblas.runtime.driver_errors import errors_of

_TOTALS, _EXTREMES = ("add", "multiply"), ("maximum", "minimum", "fmax", "fmin")
_ORDERED = frozenset((*REALS, *INTEGERS, BOOLEAN))
_REDUCTIONS: dict[str, Any] = {
    "add": reductions.sum,
    "multiply": reductions.prod,
    "maximum": reductions.max,
    "minimum": reductions.min,
}
_SCANS: dict[str, Any] = {
    "add": reductions.cumulative_sum,
    "multiply": reductions.cumulative_prod,
    "maximum": reductions.cumulative_max,
    "minimum": reductions.cumulative_min,
    "logical_or": reductions.cumulative_max,
    "logical_and": reductions.cumulative_min,
}


def is_plain(a: Any) -> bool:
    """Whether the kernels for one array of real numbers serve best, with nothing to fuse."""
    return a.layout.element in _ORDERED and not isinstance(a, Deferred)


def reduce(
    name: str,
    a: Any,
    axis: Any = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = device_array(a)
    dtype = dtype if out is None else dtype_for_out(name, a, dtype, out)
    if name in _REDUCTIONS and dtype is initial is None and where is True and is_plain(a):
        return returned(_REDUCTIONS[name](a, axis, None, keepdims), out)
    with errors_of(f"{name}.reduce"):
        return returned(_fused(name, a, axis, dtype, keepdims, initial, where), out)


def dtype_for_out(name: str, a: Any, dtype: DTypeLike | None, out: Any) -> DTypeLike | None:
    """As in numpy, a total is kept in the dtype of a floating-point `out` that is wider."""
    wanted = getattr(out[0] if type(out) is tuple else out, "dtype", None)
    if dtype is not None or name not in _TOTALS or wanted is None or wanted.kind not in "fc":
        return dtype
    return None if (wide := result_type(a, wanted)) == a.dtype else wide


@fuse
def _fused(
    name: str, a: Any, axis: Any, dtype: DTypeLike | None, keepdims: bool, initial: Any, where: Any
) -> Any:
    fusion, element = active_fusion.get(), _element_of_totals(name, a, dtype)
    axes, fold = some_axes(axis, a.shape), _fold(name, element)
    full = [1 if each in axes else n for each, n in enumerate(a.shape)]
    shape = tuple(full if keepdims else [n for each, n in enumerate(full) if each not in axes])
    is_empty = any(a.shape[each] == 0 for each in axes)
    if name in _EXTREMES and initial is None and (is_empty or where is not True):
        raise ArgumentValueError("it may have no entries to compare, and so needs `initial`")
    neutral = _number(initial if name in _EXTREMES else fold.identity, element, a.queue)
    if not a.size:
        result = creation.empty(shape, element.dtype, queue=a.queue)
        result = result.fill(neutral()) if result.size else result
    else:
        values = a if dtype is None else fusion.converted(a, element)
        if where is not True:
            values = fusion.apply("where", (where, values, neutral()))
            if values.shape != a.shape:
                raise ArgumentValueError(f"where does not broadcast to the shape {a.shape}")
        result = fusion.reduced(fold, values, axes, shape, element)
    if initial is None:
        return result
    return fusion.apply(name, (result, _number(initial, element, a.queue)()))


def _number(value: Any, element: Element, queue: Any) -> Any:
    """A function that gives the value as an array of no axes. Most calls have no use for it."""
    if element.dtype.kind == "u" and type(value) is int:
        value %= 2 ** (8 * element.size)
    return lambda: creation.empty((), element.dtype, queue=queue).fill(value)


def _element_of_totals(name: str, a: Any, dtype: DTypeLike | None) -> Element:
    if name not in IDENTITIES:
        raise ArgumentTypeError(f"{name} is not associative, so its terms cannot be grouped")
    element: Element = a.layout.element if dtype is None else element_on(a.queue, dtype)
    if dtype is None and name in _TOTALS and element.kind in (Kind.BOOLEAN, Kind.INTEGER):
        return BITS[8] if element.dtype.kind == "u" else INDEX
    return resolved(name, [Typed(element)] * 2, has_float64(a.queue)).element


@functools.cache
def _fold(name: str, element: Element) -> Fold:
    if element.kind in (Kind.BOOLEAN, Kind.INTEGER):
        # They have no NaN to stand for no entry.
        name = {"fmax": "maximum", "fmin": "minimum"}.get(name, name)
    return Fold(resolved(name, [Typed(element.exact)] * 2, True).formula, IDENTITIES[name])


def accumulate(
    name: str, a: Any, axis: int, dtype: DTypeLike | None = None, *, include_initial: bool = False
) -> Any:
    with errors_of(f"{name}.accumulate"):
        element, along = _element_of_totals(name, a, dtype), one_axis(axis, a.shape, "a")
    is_total = name in _TOTALS and element is not BOOLEAN
    if a.layout.element is not element and (dtype is not None or not is_total):
        a = a.astype(element.dtype)
    if name in _SCANS and element in _ORDERED and (is_total or name not in _TOTALS):
        wanted = element.dtype if is_total else None
        return _SCANS[name](a, along, dtype=wanted, include_initial=include_initial)
    shape = [n + (include_initial and each == along) for each, n in enumerate(a.shape)]
    result = creation.empty(shape, element.dtype, queue=a.queue)
    if name == "add" and element.is_complex:
        for part, totals in (a.real, result.real), (a.imag, result.imag):
            reductions.cumulative_sum(part, along, totals, include_initial=include_initial)
        return result
    # Each pass doubles the entries that a result has taken in.
    lines = result.swapaxes(0, along)
    if include_initial:
        lines[0, ...] = IDENTITIES[name]
    lines[int(include_initial) :] = a.swapaxes(0, along)
    for shift in _powers_of_two_below(len(lines)):
        getattr(elementwise, name)(lines[:-shift], lines[shift:], lines[shift:])
    return result


def _powers_of_two_below(limit: int) -> Sequence[int]:
    return [2**each for each in range(math.ceil(math.log2(max(1, limit))))]

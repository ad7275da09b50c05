"""Sums, extremes, means and variances along axes, also running ones and those that skip NaN."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import DTypeLike

from clblas.array.functions import ufuncs, views
from clblas.array.functions.conversion import device_array, element_on, returned
from clblas.array.functions.folding import accumulate, dtype_for_out, is_plain, reduce
from clblas.array.functions.maths import where as choose
from clblas.array.fusion import fuse
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays import reductions
from clblas.routines.arrays.axes import some_axes

# fmt: off
__all__ = [
    "all", "amax", "amin", "any", "count_nonzero", "cumprod", "cumsum", "cumulative_prod",
    "cumulative_sum", "max", "mean", "min", "nancumprod", "nancumsum", "nanmax", "nanmean",
    "nanmin", "nanprod", "nanstd", "nansum", "nanvar", "prod", "ptp", "std", "sum", "var",
]
# fmt: on

Dtype = DTypeLike | None


def _total(name: str, function: str, meaning: str, nan: int | None = None) -> Any:
    """`nan` is what a NaN counts as, if not as itself."""

    def total(
        a: Any,
        axis: Any = None,
        dtype: Dtype = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = a if nan is None else without_nan(a, nan)
        return reduce(function, a, axis, dtype, out, keepdims, initial, where)

    return _named(total if nan is None else fuse(total), name, meaning)


def _extreme(name: str, function: str, meaning: str) -> Any:
    def extreme(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(function, a, axis, None, out, keepdims, initial, where)

    return _named(extreme, name, meaning)


def _truth(name: str, function: str, meaning: str) -> Any:
    def truth(
        a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Any:
        return reduce(function, a, axis, None, out, keepdims, None, where)

    return _named(truth, name, meaning)


def _running(name: str, function: str, meaning: str, nan: int | None = None) -> Any:
    def running(a: Any, axis: int | None = None, dtype: Dtype = None, out: Any = None) -> Any:
        a = device_array(a) if nan is None else without_nan(a, nan)
        a, axis = (a.reshape(-1), axis or 0) if axis is None or not a.ndim else (a, axis)
        return returned(accumulate(function, a, axis, dtype_for_out(function, a, dtype, out)), out)

    return _named(running, name, meaning)


def _cumulative(name: str, function: str, meaning: str) -> Any:
    def cumulative(
        x: Any,
        /,
        *,
        axis: int | None = None,
        dtype: Dtype = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Any:
        if (x := views.atleast_1d(x)).ndim > 1 and axis is None:
            raise ArgumentValueError(f"{name}: x has shape {x.shape}, so axis must be given")
        dtype = dtype_for_out(function, x, dtype, out)
        return returned(
            accumulate(function, x, axis or 0, dtype, include_initial=include_initial), out
        )

    return _named(cumulative, name, meaning)


def _named(function: Any, name: str, meaning: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning
    return function


def without_nan(a: Any, value: Any) -> Any:
    a = device_array(a)
    return a if a.dtype.kind in "biu" else choose(ufuncs.isnan(a), value, a)


sum = _total("sum", "add", "The sum along `axis`, or of all entries.")
prod = _total("prod", "multiply", "The product along `axis`, or of all entries.")
nansum = _total("nansum", "add", "As `sum`, with NaN as 0.", 0)
nanprod = _total("nanprod", "multiply", "As `prod`, with NaN as 1.", 1)
max = amax = _extreme("max", "maximum", "The greatest entry along `axis`, or of all. A NaN wins.")
min = amin = _extreme("min", "minimum", "The least entry along `axis`, or of all. A NaN wins.")
nanmax = _extreme("nanmax", "fmax", "As `max`, of the entries that are not NaN.")
nanmin = _extreme("nanmin", "fmin", "As `min`, of the entries that are not NaN.")
any = _truth("any", "logical_or", "Whether an entry is other than zero.")
all = _truth("all", "logical_and", "Whether no entry is zero.")
cumsum = _running("cumsum", "add", "The running sums along `axis`, or of the flattened array.")
cumprod = _running("cumprod", "multiply", "The running products, as in `cumsum`.")
nancumsum = _running("nancumsum", "add", "As `cumsum`, with NaN as 0.", 0)
nancumprod = _running("nancumprod", "multiply", "As `cumprod`, with NaN as 1.", 1)
cumulative_sum = _cumulative("cumulative_sum", "add", "The running sums, perhaps after a 0.")
cumulative_prod = _cumulative("cumulative_prod", "multiply", "The running products, or after a 1.")


@fuse
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """How many entries are other than zero."""
    a = device_array(a)
    return sum(a if a.dtype == bool else a != 0, axis, keepdims=keepdims)


@fuse
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """The greatest entry less the least."""
    a = ufuncs.positive(a)
    return returned(max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims), out)


def mean(
    a: Any,
    axis: Any = None,
    dtype: Dtype = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    """The mean along `axis`, or of all entries."""
    a = device_array(a)
    dtype = dtype if out is None else dtype_for_out("add", a, dtype, out)
    if is_plain(a) and dtype is None and where is True:
        return returned(reductions.mean(a, axis, None, keepdims), out)
    return returned(_mean(a, axis, dtype, keepdims, where), out)


def _floating(a: Any, dtype: Dtype) -> Any:
    """The element of a mean."""
    if dtype is None and a.dtype.kind not in "biu":
        return a.layout.element
    return element_on(a.queue, dtype)


def _count(a: Any, axis: Any, keepdims: bool, where: Any, dtype: Any) -> Any:
    if where is True:
        return math.prod(a.shape[each] for each in some_axes(axis, a.shape))
    is_counted = device_array(where, a.queue)
    if is_counted.shape != a.shape:
        is_counted = views.broadcast_to(is_counted, a.shape)
    return sum(is_counted, axis, keepdims=keepdims).astype(dtype)


@fuse
def _mean(a: Any, axis: Any, dtype: Dtype, keepdims: bool, where: Any) -> Any:
    element = _floating(a, dtype)
    total = sum(a, axis, element.exact.dtype, keepdims=keepdims, where=where)
    return (total / _count(a, axis, keepdims, where, element.wide.real.dtype)).astype(element.dtype)


def var(
    a: Any,
    axis: Any = None,
    dtype: Dtype = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Any:
    """The variance. Its divisor is the count less `ddof`, whose other name is `correction`."""
    if ddof and correction is not None:
        raise ArgumentValueError("var: ddof and correction mean the same, so give only one")
    less = ddof if correction is None else correction
    if is_plain(a := device_array(a)) and dtype is None and where is True:
        return returned(reductions.var(a, axis, None, keepdims, correction=less), out)
    return returned(_variance(a, axis, dtype, less, keepdims, where), out)


@fuse
def _variance(a: Any, axis: Any, dtype: Dtype, less: float, keepdims: bool, where: Any) -> Any:
    element = _floating(a, dtype)
    real = element.wide.real.dtype
    apart = abs(a - _mean(a, axis, None if a.dtype.kind == "c" else real, True, where))
    total = sum(apart * apart, axis, real, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where, real) - float(less)
    return (total / (freedom * (freedom > 0) + 0.0)).astype(element.real.dtype)


def std(
    a: Any,
    axis: Any = None,
    dtype: Dtype = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    correction: float | None = None,
) -> Any:
    """The square root of `var`."""
    squared = var(a, axis, dtype, None, ddof, keepdims, where=where, correction=correction)
    return ufuncs.sqrt(squared, out=out)


@fuse
def nanmean(
    a: Any, axis: Any = None, dtype: Dtype = None, out: Any = None, keepdims: bool = False
) -> Any:
    """As `mean`, of the entries that are not NaN."""
    a = device_array(a)
    return mean(a, axis, dtype, out, keepdims, where=a == a)


@fuse
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Dtype = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Any:
    """As `var`, of the entries that are not NaN. It is NaN where they are too few."""
    a = device_array(a)
    result = var(a, axis, dtype, None, ddof, keepdims, where=a == a)
    return returned(choose(sum(a == a, axis, keepdims=keepdims) > ddof, result, math.nan), out)


@fuse
def nanstd(
    a: Any,
    axis: Any = None,
    dtype: Dtype = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Any:
    """The square root of `nanvar`."""
    return ufuncs.sqrt(nanvar(a, axis, dtype, None, ddof, keepdims), out=out)

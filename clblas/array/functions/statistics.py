"""Quantiles, weighted means, covariances, histograms and differences."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.functions import joining, making, maths, selecting, totals, ufuncs, views
from clblas.array.functions.conversion import (
    asarray,
    device_array,
    device_arrays,
    element_on,
    returned,
)
from clblas.array.functions.dtypes import result_type
from clblas.array.functions.searching import searchsorted
from clblas.array.functions.sorting import sort
from clblas.array.fusion import fuse
from clblas.calls.arguments import count, describe
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays.axes import one_axis, some_axes
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "average", "bincount", "corrcoef", "cov", "diff", "gradient", "histogram", "median",
    "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile", "trapezoid",
]
# fmt: on

# The place among n sorted entries of the quantile q, for numpy's arrays and for ours.
_PLACES: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q)) / 2,
    "interpolated_inverted_cdf": lambda n, q: n * q - 1,
    "hazen": lambda n, q: n * q - 0.5,
    "weibull": lambda n, q: (n + 1) * q - 1,
    "median_unbiased": lambda n, q: (n + 1 / 3) * q - 2 / 3,
    "normal_unbiased": lambda n, q: (n + 1 / 4) * q - 5 / 8,
}
# These give one of the entries, and so keep their dtype.
_CHOOSING = "lower", "higher", "nearest", "inverted_cdf"


def _quantiles(a: Any, q: Any, axis: Any, method: str, keepdims: bool, skips_nan: bool) -> Any:
    """The method "median" gives the mean of the two nearest entries."""
    a, levels = device_array(a), np.asarray(q, float)
    if a.dtype.kind == "c":
        raise ArgumentTypeError(f"a is {describe(a)}, but must be real")
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ArgumentValueError("q must lie from 0 to 1, or as a percentile from 0 to 100")
    axes = some_axes(axis, a.shape)
    kept = [n for each, n in enumerate(a.shape) if each not in axes]
    shape = [1 if each in axes else n for each, n in enumerate(a.shape)] if keepdims else kept
    is_whole = a.dtype.kind in "biu" and method not in _CHOOSING
    dtype = element_on(a.queue, float).dtype if is_whole else a.dtype
    if not a.size:
        return making.full((*levels.shape, *shape), math.nan, dtype, device=a.queue)
    lines = sort(views.moveaxis(a, axes, range(-len(axes), 0)).reshape(math.prod(kept), -1))
    n, wanted = lines.shape[1], levels.reshape(1, -1)
    if skips_nan:
        n, wanted = totals.sum(lines == lines, 1, keepdims=True), device_array(wanted, a.queue)
    place = np.maximum(np.minimum(_PLACES.get(method, _PLACES["linear"])(n, wanted), n - 1), 0)
    low, high = (
        selecting.take_along_axis(lines, end.astype(int), 1)
        for end in (np.floor(place), np.ceil(place))
    )
    share = None if method == "median" else device_array(place - np.floor(place), a.queue)
    values = low if method in _CHOOSING else _between(low, high, share, dtype)
    if not skips_nan and a.dtype.kind not in "biu":
        values = maths.where(ufuncs.isnan(lines[:, -1:]), math.nan, values)
    return values.T.reshape((*levels.shape, *shape))


@fuse
def _between(low: Any, high: Any, share: Any, dtype: Any) -> Any:
    """With no share it is their mean. Going from the nearer end keeps the result between them."""
    low, high = low.astype(dtype), high.astype(dtype)
    if share is None:
        return maths.where(low == high, low, low / 2 + high / 2)
    between = maths.where(
        share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share)
    )
    return maths.where(low == high, low, between).astype(dtype)


def _quantile_function(name: str, whole: int, *, skips_nan: bool) -> Callable[..., Any]:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        with errors_of(name):
            if method not in _PLACES:
                raise ArgumentValueError(f"method is {method!r}, but must be in {tuple(_PLACES)}")
            levels = np.asarray(q, float) / whole
            return returned(_quantiles(a, levels, axis, method, keepdims, skips_nan), out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"The values below which q in {whole} of the entries lie{'. It skips NaN' * skips_nan}."
    )
    return function


quantile = _quantile_function("quantile", 1, skips_nan=False)
percentile = _quantile_function("percentile", 100, skips_nan=False)
nanquantile = _quantile_function("nanquantile", 1, skips_nan=True)
nanpercentile = _quantile_function("nanpercentile", 100, skips_nan=True)


def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """The middle entry along `axis`, or the mean of the middle two."""
    with errors_of("median"):
        return returned(_quantiles(a, 0.5, axis, "median", keepdims, skips_nan=False), out)


def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """As `median`, of the entries that are not NaN."""
    with errors_of("nanmedian"):
        return returned(_quantiles(a, 0.5, axis, "median", keepdims, skips_nan=True), out)


@fuse
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The weighted mean, and if `returned` the weights' sum. It waits to see that is not 0."""
    if weights is None:
        result = totals.mean(a := device_array(a), axis, keepdims=keepdims)
        return (
            (result, making.full_like(result, a.size // max(1, result.size)))
            if returned
            else result
        )
    a, weights = device_arrays(a, weights)
    if weights.shape != a.shape:
        axes = [] if axis is None else some_axes(axis, a.shape)
        if not axes or weights.shape != tuple(a.shape[each] for each in axes):
            raise ArgumentValueError(
                f"average: weights has shape {weights.shape}, but must have that of a, {a.shape}, "
                "or of its axes `axis`"
            )
        spread = weights[(..., *[None] * (a.ndim - len(axes)))]
        weights = views.moveaxis(spread, range(len(axes)), axes)
    dtype = result_type(a, weights, *[float] * (a.dtype.kind in "biu"))
    total = totals.sum(views.broadcast_to(weights, a.shape), axis, dtype, keepdims=keepdims)
    if totals.any(total == 0):
        raise ZeroDivisionError("average: the weights add up to zero")
    result = totals.sum(ufuncs.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / total
    return (result, total) if returned else result


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: DTypeLike | None = None,
) -> Any:
    """The covariance matrix of variables, each of which is a row, or without `rowvar` a column."""
    given = device_arrays(m, *[y] * (y is not None))
    if any(each.ndim > 2 for each in given):
        raise ArgumentValueError("cov: the observations must be vectors or matrices")
    parts = [views.atleast_2d(each if rowvar else each.T) for each in given]
    x = parts[0] if y is None else joining.concatenate(parts)
    x = asarray(x, result_type(x, float) if dtype is None else dtype)
    less = int(not bias) if ddof is None else ddof
    weights = [
        asarray(w, x.real.dtype, device=x.queue) for w in (fweights, aweights) if w is not None
    ]
    if any(each.shape != x.shape[1:] or totals.any(each < 0) for each in weights):
        raise ArgumentValueError(
            "cov: there must be a weight for each observation, and none negative"
        )
    if weights:
        weight = math.prod(weights)
        centred, total = x - average(x, 1, weight, keepdims=True), totals.sum(weight)
        lost = less if aweights is None else less * totals.sum(weight * weights[-1]) / total
        products, freedom = (centred * weight) @ centred.T.conj(), ufuncs.maximum(total - lost, 0)
    else:
        centred = x - totals.mean(x, 1, keepdims=True)
        products, freedom = centred @ centred.T.conj(), max(0, x.shape[1] - less)
    return returned((products / freedom).squeeze())


def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: DTypeLike | None = None) -> Any:
    """Pearson's correlations, of variables as in `cov`."""
    if not (c := cov(x, y, rowvar, dtype=dtype)).ndim:
        return c / c
    deviations = ufuncs.sqrt(views.diagonal(c).real)
    c = c / deviations[:, None] / deviations
    for part in (c.real, c.imag) if c.dtype.kind == "c" else (c,):
        maths.clip(part, -1, 1, part)
    return c


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """How often each integer from 0 on occurs, or its weights' sum. It waits for the largest."""
    x = device_array(x, getattr(weights, "queue", None))
    if x.ndim != 1 or (x.dtype.kind not in "biu" and x.size):
        raise ArgumentTypeError(f"bincount: x is {describe(x)}, but must be a vector of integers")
    x = x if x.dtype.kind in "iu" else x.astype(int)
    least, greatest = joining.stack([x.min(), x.max()]).tolist() if x.size else (0, -1)
    if least < 0:
        raise ArgumentValueError(f"bincount: x has {least}, but no entry may be negative")
    with errors_of("bincount"):
        return _counted(x, weights, max(greatest + 1, count("minlength", minlength)), float)


def _counted(bins: Any, weights: Any, length: int, dtype: Any) -> Any:
    """`dtype` is that of weights' sums."""
    if weights is not None and (weights := device_array(weights, bins.queue)).shape != bins.shape:
        raise ArgumentValueError(f"weights has shape {weights.shape}, but must be {bins.shape}")
    result = making.zeros(length, int if weights is None else dtype, device=bins.queue)
    ufuncs.add.at(result, bins, 1 if weights is None else weights)
    return result


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Any, Any]:
    """The count in each bin, and the bins' edges. Only the last bin includes its right edge."""
    a = device_array(a)
    a = a.astype("u1") if a.dtype == bool else a
    with errors_of("histogram"):
        if isinstance(bins, str):
            raise ArgumentValueError(f"bins is {bins!r}, but must be a count or the edges")
        ends = np.empty(0, a.dtype)
        if range is None and a.size and not views.ndim(bins):
            ends = joining.stack([a.min(), a.max()]).get()
        try:
            limits: Any = range
            if range is not None:
                limits = [each.item() if hasattr(each, "queue") else each for each in range]
            edges = device_array(
                np.histogram_bin_edges(ends, np.asarray(bins)[()], limits), a.queue
            )
        except (TypeError, ValueError) as error:
            raise ArgumentValueError(str(error)) from None
        # The first and the last of these places are for values outside the edges.
        places = maths.where(a == edges[-1], edges.size - 1, searchsorted(edges, a, "right"))
        own = None if weights is None else device_array(weights, a.queue).dtype
        counts = _counted(places, weights, edges.size + 1, own)[1:-1]
    return (counts / diff(edges).astype(float) / counts.sum() if density else counts), edges


def _along(a: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return a[(*[slice(None)] * axis, slice(start, stop))]


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    """The differences of neighbours along an axis, taken n times."""
    a = device_array(a)
    with errors_of("diff"):
        axis, n = one_axis(axis, a.shape, "a"), count("n", n)
    if n and (prepend is not None or append is not None):
        edge = [1 if each == axis else length for each, length in enumerate(a.shape)]
        parts = device_arrays(*(each for each in (prepend, a, append) if each is not None))
        a = joining.concatenate([e if e.ndim else views.broadcast_to(e, edge) for e in parts], axis)
    for _ in range(min(n, a.shape[axis])):
        after, before = _along(a, axis, 1, None), _along(a, axis, None, -1)
        a = after != before if a.dtype == bool else after - before
    return a


@fuse
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Central differences along each axis, and one-sided ones at its ends.

    An axis's spacing is a number, or the vector of its coordinates.
    """
    f = device_array(f)
    f, axes = f.astype(float) if f.dtype.kind in "biu" else f, some_axes(axis, f.shape)
    steps = spacings or (1.0,)
    steps *= len(axes) if len(steps) == 1 and not views.ndim(steps[0]) else 1
    if edge_order not in (1, 2) or any(f.shape[k] <= edge_order for k in axes):
        raise ArgumentValueError("gradient: edge_order must be 1 or 2, and each axis longer")
    if len(steps) != len(axes) or any(
        views.shape(step) not in ((), (f.shape[k],)) for k, step in zip(axes, steps, strict=True)
    ):
        raise ArgumentValueError(
            "gradient: each axis needs a number, or a coordinate for each entry"
        )
    results = tuple(making.empty_like(f) for _ in axes)
    for result, k, step in zip(results, axes, steps, strict=True):
        _differentiate(f.swapaxes(k, -1), step, edge_order, result.swapaxes(k, -1))
    return results[0] if len(results) == 1 else results


def _differentiate(f: Any, step: Any, edge_order: int, out: Any) -> None:
    """Along the last axis, by the slopes of the parabolas through each three neighbours."""
    if views.ndim(step):
        x = device_array(step, f.queue)
        x = x.astype(float) if x.dtype.kind in "biu" else x
        before, after = x[1:-1] - x[:-2], x[2:] - x[1:-1]
        left, right = (f[..., 1:-1] - f[..., :-2]) / before, (f[..., 2:] - f[..., 1:-1]) / after
        out[..., 1:-1] = (left * after + right * before) / (before + after)
    else:
        x = None
        out[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2 * step)
    for i, j, k in (0, 1, 2), (-1, -2, -3):
        near = step * float(j - i) if x is None else x[j, ...] - x[i, ...]
        slope = (f[..., j] - f[..., i]) / near
        if edge_order == 2:
            far = near if x is None else x[k, ...] - x[j, ...]
            slope = slope - ((f[..., k] - f[..., j]) / far - slope) * near / (near + far)
        out[..., i] = slope


@fuse
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """The integral along an axis, by the trapezoidal rule."""
    along = one_axis(axis, (y := device_array(y)).shape, "y")
    if x is not None and (x := device_array(x, y.queue)).ndim == 1:
        dx = diff(x)[(..., *[None] * (y.ndim - 1 - along))]
    elif x is not None:
        dx = diff(x, axis=axis)
    return totals.sum(dx * (_along(y, along, 1, None) + _along(y, along, None, -1)) / 2.0, axis)

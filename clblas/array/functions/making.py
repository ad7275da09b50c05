"""New arrays: constant, evenly spaced, diagonal and triangular ones, and grids."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array import creation
from clblas.array.functions import maths, ufuncs, views
from clblas.array.functions.conversion import (
    asarray,
    device_array,
    device_arrays,
    element_on,
    queue_among,
)
from clblas.array.functions.dtypes import result_type
from clblas.array.fusion import fuse
from clblas.calls.arguments import Queue, count, describe, integer
from clblas.calls.keys import NUMBER_TYPES
from clblas.calls.operands import exactly_as, queue_for
from clblas.calls.plain_arrays import is_on_device
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays.broadcasting import order_of
from clblas.routines.arrays.calculation import fill_evenly
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "asnumpy",
    "blackman", "copy", "diag", "diagflat", "empty", "empty_like", "eye", "fill_diagonal",
    "from_dlpack", "fromfunction", "full", "full_like", "geomspace", "hamming", "hanning",
    "identity", "indices", "linspace", "logspace", "meshgrid", "ones", "ones_like", "tri", "tril",
    "triu", "vander", "zeros", "zeros_like",
]
# fmt: on

Dtype = DTypeLike | None
asanyarray = asarray


def array(
    object: Any,
    dtype: Dtype = None,
    *,
    copy: bool | None = True,
    order: str | None = None,
    ndmin: int = 0,
    device: Queue = None,
) -> Any:
    """A new array on a device with these values, and at least `ndmin` axes."""
    made = asarray(object, dtype, order, device=device, copy=copy)
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


def ascontiguousarray(a: Any, dtype: Dtype = None) -> Any:
    """`a` in C order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: Any, dtype: Dtype = None) -> Any:
    """`a` in Fortran order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def asnumpy(a: Any) -> Any:
    """The values on the host, as from CuPy's function of this name."""
    return np.asarray(device_array(a) if is_on_device(a) else a)


def copy(a: Any, order: str | None = None) -> Any:
    """A contiguous copy."""
    return array(a, order=order)


def from_dlpack(x: Any, /, *, device: Queue = None, copy: bool | None = None) -> Any:
    """An array of ours, or a copy of a tensor on the CPU."""
    if not hasattr(x, "__dlpack__"):
        raise ArgumentTypeError(f"from_dlpack: x is {describe(x)}, which has no __dlpack__")
    return asarray(x, device=device, copy=copy)


def empty(shape: Any, dtype: Dtype = None, order: str = "C", *, device: Queue = None) -> Any:
    """A new array whose entries may have any values."""
    with errors_of("empty"):
        element = element_on(queue := queue_for(device, {}), dtype)
    return creation.empty(shape, element.dtype, order=order, queue=queue)


def zeros(shape: Any, dtype: Dtype = None, order: str = "C", *, device: Queue = None) -> Any:
    """A new array of zeros."""
    return empty(shape, dtype, order, device=device).fill(0)


def ones(shape: Any, dtype: Dtype = None, order: str = "C", *, device: Queue = None) -> Any:
    """A new array of ones."""
    return empty(shape, dtype, order, device=device).fill(1)


def full(
    shape: Any, fill_value: Any, dtype: Dtype = None, order: str = "C", *, device: Queue = None
) -> Any:
    """A new array of this value, which is broadcast."""
    if type(fill_value) not in NUMBER_TYPES:
        fill_value = asarray(fill_value, dtype, device=device)
        device = fill_value.queue
    own = getattr(fill_value, "dtype", type(fill_value))
    return empty(shape, own if dtype is None else dtype, order, device=device).fill(fill_value)


def empty_like(
    prototype: Any,
    dtype: Dtype = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: Queue = None,
) -> Any:
    """A new array with the shape, dtype, order and device of another, unless they are given."""
    like = device_array(prototype, device)
    return empty(
        like.shape if shape is None else shape,
        like.dtype if dtype is None else dtype,
        order_of([like.layout]) if order in ("K", "A") else order,
        device=like.queue if device is None else device,
    )


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Dtype = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: Queue = None,
) -> Any:
    """As `empty_like`, with this value."""
    return empty_like(a, dtype, order, shape=shape, device=device).fill(fill_value)


def zeros_like(
    a: Any, dtype: Dtype = None, order: str = "K", *, shape: Any = None, device: Queue = None
) -> Any:
    """As `empty_like`, with zeros."""
    return full_like(a, 0, dtype, order, shape=shape, device=device)


def ones_like(
    a: Any, dtype: Dtype = None, order: str = "K", *, shape: Any = None, device: Queue = None
) -> Any:
    """As `empty_like`, with ones."""
    return full_like(a, 1, dtype, order, shape=shape, device=device)


def arange(
    start: Any = None, stop: Any = None, step: Any = 1, dtype: Dtype = None, *, device: Queue = None
) -> Any:
    """start, start + step, and so on, up to but without `stop`."""
    start, stop = (None, start) if stop is None else (start, stop)
    given = 0 if start is None else start, stop, 1 if step is None else step
    device = queue_among(given) if device is None else device
    start, stop, step = (each.item() if hasattr(each, "item") else each for each in given)
    is_whole = all(isinstance(each, int) for each in (start, stop, step))
    try:
        length = -((start - stop) // step) if is_whole else math.ceil((stop - start) / step)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise ArgumentValueError(
            f"arange: {start}, {stop} and {step} give no length: {error}"
        ) from None
    result = empty(
        max(0, length), (int if is_whole else float) if dtype is None else dtype, device=device
    )
    if length > 1 and result.dtype.kind in "iu":
        # As in numpy, the first two entries decide the step, which may wrap round.
        with errors_of("arange"):
            pair = exactly_as("start", [start, start + step], result.dtype)
        return fill_evenly(result, pair[0], np.diff(pair)[0])
    return (
        fill_evenly(result, start, (start + step) - start if length > 1 else 0)
        if length > 0
        else result
    )


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Dtype = None,
    axis: int = 0,
    *,
    device: Queue = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`."""
    with errors_of("linspace"):
        num = count("num", num)
    device, parts = queue_among((start, stop)) if device is None else device, num - bool(endpoint)
    start, stop = (e if type(e) in NUMBER_TYPES else device_array(e, device) for e in (start, stop))
    own = result_type(start, stop, 1.0)
    wide = element_on(device, complex if own.kind == "c" else float).dtype
    first, last = (
        wide.type(each).item() if type(each) in NUMBER_TYPES else each.astype(wide)
        for each in (start, stop)
    )
    # The span may overflow, where its half cannot.
    step = (last / 2 - first / 2) / parts * 2 if parts > 1 else last - first
    result = _spaced(arange(num, dtype=float, device=device), first, last, step, endpoint)
    if dtype is not None and np.dtype(dtype).kind in "iu":
        result = ufuncs.floor(result)
    result = views.moveaxis(result, 0, axis).astype(own if dtype is None else dtype, copy=False)
    return (result, step if parts > 0 else math.nan) if retstep else result


@fuse
def _spaced(places: Any, first: Any, last: Any, step: Any, endpoint: bool) -> Any:
    places = places[(..., *[None] * views.ndim(step))]
    values = maths.where(places == 0, first, places * step + first)
    return (
        maths.where(places == len(places) - 1, last, values)
        if endpoint and len(places) > 1
        else values
    )


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Dtype = None,
) -> Any:
    """`base` to the powers that `linspace` gives."""
    powers = linspace(start, stop, num, endpoint, device=queue_among((start, stop, base)))
    # The axes of the base go with those of the ends, after the new one.
    powers = powers[(slice(None), *[None] * (views.ndim(base) + 1 - powers.ndim))]
    return asarray(ufuncs.power(base, powers), dtype)


def geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    """`num` values from `start` to `stop` in a constant ratio. The ends are exact."""
    start, stop = (each.astype(result_type(each, float)) for each in device_arrays(start, stop))
    if not (start.all() and stop.all()):
        raise ArgumentValueError("geomspace: neither end may be zero")
    sign = ufuncs.sign(start)
    result = sign * logspace(ufuncs.log10(start / sign), ufuncs.log10(stop / sign), num, endpoint)
    result[:1] = start
    if endpoint and num > 1:
        result[-1] = stop
    return result


@fuse
def _window(length: int, *weights: float) -> Any:
    """A sum of cosines, which is symmetric and greatest in the middle."""
    if (length := integer("M", length)) < 2:
        return ones(max(0, length))
    angles = arange(1 - length, length, 2, dtype=float) * math.pi / (length - 1)
    return sum(weight * ufuncs.cos(k * angles) for k, weight in enumerate(weights))


def hanning(M: int) -> Any:  # noqa: N803
    """Hann's window of this length."""
    return _window(M, 0.5, 0.5)


def hamming(M: int) -> Any:  # noqa: N803
    """Hamming's window of this length."""
    return _window(M, 0.54, 0.46)


def blackman(M: int) -> Any:  # noqa: N803
    """Blackman's window of this length."""
    return _window(M, 0.42, 0.5, 0.08)


def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: Dtype = None,
    order: str = "C",
    *,
    device: Queue = None,
) -> Any:
    """A matrix with ones on the diagonal that lies k above the main one."""
    result = zeros((N, N if M is None else M), dtype, order, device=device)
    _diagonal_of(result, k).fill(1)
    return result


def identity(n: int, dtype: Dtype = None, *, device: Queue = None) -> Any:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def _diagonal_of(matrix: Any, k: int) -> Any:
    """A view that can be written to, if the matrix can."""
    rows, columns = matrix.shape
    return matrix._view(views.diagonal(matrix, max(-rows, min(integer("k", k), columns))).layout)


def diag(v: Any, k: int = 0) -> Any:
    """The matrix with this vector on a diagonal, or a view of that diagonal of a matrix."""
    if (v := device_array(v)).ndim == 2:
        return views.diagonal(v, k)
    if v.ndim != 1:
        raise ArgumentValueError(f"diag: v has shape {v.shape}, but must be a vector or a matrix")
    result = zeros([v.size + abs(k)] * 2, v.dtype, device=v.queue)
    _diagonal_of(result, k).fill(v)
    return result


def diagflat(v: Any, k: int = 0) -> Any:
    """The matrix with all the entries of an array on a diagonal."""
    return diag(device_array(v).reshape(-1), k)


def fill_diagonal(a: Any, val: Any) -> None:
    """Write a value, or one for each entry, to the main diagonal of a matrix on a device."""
    if not is_on_device(a) or a.ndim != 2:
        raise ArgumentValueError(
            f"fill_diagonal: a is {describe(a)}, but must be a matrix on a device"
        )
    _diagonal_of(device_array(a), 0).fill(val)


def _lower(rows: int, columns: int, k: int, device: Queue) -> Any:
    k = max(-rows, min(integer("k", k), columns))
    return arange(k, k + rows, device=device)[:, None] >= arange(columns, device=device)


def tri(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: Dtype = float,
    *,
    device: Queue = None,
) -> Any:
    """A matrix with ones on and below the diagonal k."""
    return _lower(N, N if M is None else M, k, device).astype(dtype)


@fuse
def tril(m: Any, k: int = 0) -> Any:
    """Each matrix with zeros above the diagonal k."""
    m = views.atleast_1d(m)
    return maths.where(_lower((m.shape * 2)[-2], m.shape[-1], k, m.queue), m, False)


@fuse
def triu(m: Any, k: int = 0) -> Any:
    """Each matrix with zeros below the diagonal k."""
    m = views.atleast_1d(m)
    return maths.where(_lower((m.shape * 2)[-2], m.shape[-1], k - 1, m.queue), False, m)


def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:  # noqa: N803
    """The matrix whose columns are the powers of a vector."""
    x = device_array(x)
    powers = arange(len(x) if N is None else N, device=x.queue)
    return x[:, None] ** (powers if increasing else powers[::-1])


def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Any, ...]:
    """The coordinates of each point of the grid that these vectors span."""
    if indexing not in ("xy", "ij"):
        raise ArgumentValueError(f"meshgrid: indexing is {indexing!r}, but must be 'xy' or 'ij'")
    axes = [*range(len(arrays))]
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    lines = tuple(
        each.reshape([-1 if axis == own else 1 for axis in range(len(axes))])
        for own, each in zip(axes, device_arrays(*arrays), strict=True)
    )
    grids = lines if sparse else views.broadcast_arrays(*lines)
    return tuple(each.copy(order="C") for each in grids) if copy else grids


def indices(dimensions: Any, dtype: Dtype = int, *, device: Queue = None) -> Any:
    """For each axis, the index along it of every entry of an array of this shape."""
    result = empty((len(dimensions), *dimensions), dtype, device=device)
    lines = [arange(length, device=device) for length in dimensions]
    for axis, line in enumerate(meshgrid(*lines, copy=False, sparse=True, indexing="ij")):
        result[axis] = line
    return result


def fromfunction(function: Any, shape: Any, *, dtype: Dtype = float, **kwargs: Any) -> Any:
    """The function's result for the arrays that `indices` gives."""
    return function(*indices(shape, dtype), **kwargs)

"""Products and contractions. All that has the shape of a matrix product goes through GEMM."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.functions import making, totals, ufuncs, views
from clblas.array.functions.conversion import device_arrays, returned
from clblas.array.functions.dtypes import result_type
from clblas.array.fusion import fuse
from clblas.calls.arguments import integer
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import are_mixed, as_array
from clblas.calls.plain_arrays import is_on_device
from clblas.calls.product_shapes import matmul_shapes
from clblas.core.elements import ELEMENTS, STORED_BY_DTYPE
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.matmul import matmul as float_matmul
from clblas.runtime.driver_errors import errors_of

# fmt: off
__all__ = [
    "convolve", "correlate", "cross", "dot", "inner", "kron", "matmul", "outer", "tensordot",
    "trace", "vdot", "vecdot",
]
# fmt: on

Labels = Sequence[Hashable]


def product(a: Any, b: Any, out: Any = None) -> Any:
    """a @ b, after numpy's promotion. One of them is on a device."""
    if isinstance(out, DeviceArray) and not (
        out.dtype == getattr(a, "dtype", None) == getattr(b, "dtype", None)
    ):
        return returned(product(a, b), out)
    if not (isinstance(a, DeviceArray) and isinstance(b, DeviceArray)):
        a, b = as_array("a", a), as_array("b", b)
    elif a.layout.element is b.layout.element in ELEMENTS:
        return float_matmul(a, b, out)
    if a.dtype in STORED_BY_DTYPE and b.dtype in STORED_BY_DTYPE:
        if (dtype := result_type(a, b)).kind in "biu":
            return returned(_product_of_integers(*device_arrays(a, b)), out)
        if are_mixed(a, b):
            a, b = device_arrays(a, b)
        else:
            a, b = (x.astype(dtype, copy=False) if is_on_device(x) else x for x in (a, b))
    return float_matmul(a, b, out)


def _product_of_integers(a: Any, b: Any) -> Any:
    """GEMM has none. Here they are exact, and wrap round as in numpy."""
    with errors_of("matmul"):
        _, shape = matmul_shapes(a.shape, b.shape)
    rows, columns = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    return _summed_products(rows[..., None], columns[..., None, :, :], -2).reshape(shape)


@fuse
def _summed_products(a: Any, b: Any, axes: Any) -> Any:
    dtype = STORED_BY_DTYPE[own := result_type(a, b)].exact.dtype
    sums = totals.sum(ufuncs.multiply(a, b, dtype=None if dtype == own else dtype), axes, dtype)
    return sums if dtype == own else sums.astype(own)


def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    """x1 @ x2."""
    (out,) = out if isinstance(out, tuple) else (out,)
    a, b = device_arrays(x1, x2)
    result = product(a, b, out)
    return returned(result) if out is None else out


def contracted(a: Any, of_a: Labels, b: Any, of_b: Labels, wanted: Labels) -> Any:
    """The product of arrays whose axes have labels, summed along those that are not `wanted`.

    An axis that is not wanted is in both, and a label has one length.
    """
    lengths = dict(zip((*of_a, *of_b), a.shape + b.shape, strict=True))
    summed = [label for label in of_a if label not in wanted]
    batch = [label for label in wanted if label in of_a and label in of_b]
    rows, columns = ([e for e in own if e in wanted and e not in batch] for own in (of_a, of_b))
    m, n, k, members = (
        math.prod(lengths[e] for e in own) for own in (rows, columns, summed, batch)
    )
    if k == 1 or (m == n == 1 and members > 1):
        order = [*wanted, *summed]
        a, b = (_arranged(x, own, order) for x, own in ((a, of_a), (b, of_b)))
        return _summed_products(a, b, tuple(range(len(wanted), len(order)))) if summed else a * b
    stack = [lengths[label] for label in batch]
    left = _arranged(a, of_a, batch + rows + summed).reshape(*stack, m, k)
    right = _arranged(b, of_b, batch + summed + columns).reshape(*stack, k, n)
    labels = batch + rows + columns
    return _arranged(product(left, right).reshape([lengths[e] for e in labels]), labels, wanted)


def _arranged(a: Any, own: Labels, wanted: Labels) -> Any:
    """A view with these axes in this order. Those that it lacks have a length of 1."""
    moved = a.transpose([own.index(label) for label in wanted if label in own])
    return moved[(*(slice(None) if label in own else None for label in wanted), ...)]


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """Sums over the last `axes` axes of a and the first of b, or over a pair of lists of axes."""
    a, b = device_arrays(a, b)
    with errors_of("tensordot"):
        if len(pair := listed(axes)) != 2:
            pair = [range(-(count := integer("axes", axes)), 0), range(count)]
        of_a, of_b = (
            [one_axis(axis, x.shape) for axis in listed(own)]
            for x, own in zip((a, b), pair, strict=True)
        )
        if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
            raise ArgumentValueError(
                f"the axes {axes} of shapes {a.shape} and {b.shape} differ in length"
            )
        if len({*of_a}) < len(of_a) or len({*of_b}) < len(of_b):
            raise ArgumentValueError(f"axes is {axes}, but must not name an axis twice")
        labels = [of_a[of_b.index(k)] if k in of_b else a.ndim + k for k in range(b.ndim)]
        wanted = [label for label in (*range(a.ndim), *labels) if label not in of_a]
        return returned(contracted(a, range(a.ndim), b, labels, wanted))


def listed(axes: Any) -> list[Any]:
    """One axis, or any collection of them, or None for none."""
    if isinstance(axes, np.ndarray):
        axes = axes.tolist()
    return [*axes] if isinstance(axes, Iterable) else [] if axes is None else [axes]


def dot(a: Any, b: Any, out: Any = None) -> Any:
    """Sums over the last axis of a and the one before the last of b, or its only one."""
    a, b = device_arrays(a, b)
    if not (a.ndim and b.ndim):
        return ufuncs.multiply(a, b, out=out)
    return matmul(a, b, out) if b.ndim <= 2 else returned(tensordot(a, b, (-1, -2)), out)


def inner(a: Any, b: Any, /) -> Any:
    """Sums over the last axis of both."""
    a, b = device_arrays(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else ufuncs.multiply(a, b)


def vdot(a: Any, b: Any, /) -> Any:
    """The sum of conj(a) * b over all entries."""
    a, b = device_arrays(a, b)
    return matmul(a.reshape(-1).conj(), b.reshape(-1))


@fuse
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    """The sums of conj(x1) * x2 along an axis. The other axes broadcast."""
    with errors_of("vecdot"):
        a, b = _with_axis_last(x1, x2, axis)
        if a.shape[-1] != b.shape[-1]:
            raise ArgumentValueError(f"the lengths are {a.shape[-1]} and {b.shape[-1]}, and differ")
        return _summed_products(a.conj(), b, -1)


def _with_axis_last(x1: Any, x2: Any, axis: int) -> list[Any]:
    arrays = device_arrays(x1, x2)
    axes = [one_axis(axis, x.shape) for x in arrays]
    return [
        x if k == x.ndim - 1 else views.moveaxis(x, k, -1)
        for x, k in zip(arrays, axes, strict=True)
    ]


def outer(a: Any, b: Any, out: Any = None) -> Any:
    """The matrix of the products of each entry of a with each of b."""
    a, b = device_arrays(a, b)
    return ufuncs.multiply(a.reshape(-1, 1), b.reshape(-1), out=out)


def kron(a: Any, b: Any) -> Any:
    """The Kronecker product: a copy of b for each entry of a, times that entry."""
    a, b = device_arrays(a, b)
    first, second = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([each for n in first for each in (n, 1)])
    b = b.reshape([each for n in second for each in (1, n)])
    return (a * b).reshape([m * n for m, n in zip(first, second, strict=True)])


@fuse
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    """The cross products of vectors of length 3 along an axis. The other axes broadcast."""
    with errors_of("cross"):
        a, b = _with_axis_last(a, b, axis)
        if a.shape[-1] != 3 or b.shape[-1] != 3:
            raise ArgumentValueError(
                f"the lengths are {a.shape[-1]} and {b.shape[-1]}, but must be 3"
            )
        shape = np.broadcast_shapes(a.shape, b.shape)
        result = making.empty(shape, result_type(a, b), device=a.queue)
        for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            result[..., i] = a[..., j] * b[..., k] - a[..., k] * b[..., j]
    return views.moveaxis(result, -1, axis)


def trace(
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The sum of a diagonal."""
    return totals.sum(views.diagonal(a, offset, axis1, axis2), -1, dtype, out)


def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    """The sums of a[k + n] * conj(v[n]) for each shift k, computed directly."""
    a, v = (views.atleast_1d(each) for each in device_arrays(a, v))
    if a.ndim != 1 or v.ndim != 1 or not (a.size and v.size):
        raise ArgumentValueError(f"the shapes are {a.shape} and {v.shape}, but must be of vectors")
    if a.size < v.size:
        return correlate(v, a, mode).conj()[::-1]
    widths = {
        "valid": (0, 0),
        "same": (v.size // 2, v.size - 1),
        "full": (v.size - 1, 2 * v.size - 2),
    }
    if mode not in widths:
        raise ArgumentValueError(f"mode is {mode!r}, but must be one of {tuple(widths)}")
    before, added = widths[mode]
    padded = making.zeros(a.size + added, a.dtype, device=a.queue)
    padded[before : before + a.size] = a
    return vecdot(v, views.sliding_window_view(padded, v.size))


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    """The convolution of two vectors, computed directly."""
    shorter, longer = sorted(map(views.atleast_1d, device_arrays(v, a)), key=len)
    return correlate(longer, shorter[::-1].conj(), mode)

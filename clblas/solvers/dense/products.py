"""The products, powers, traces and tensor systems that `numpy.linalg` has too."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.array.functions import products
from clblas.calls.arguments import Events, Operand, Queue, describe, integer
from clblas.calls.operands import as_array
from clblas.calls.plain_arrays import is_on_device
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, LinAlgError
from clblas.routines.arrays.axes import one_axis
from clblas.routines.lapack import for_linalg
from clblas.runtime.driver_errors import errors_of
from clblas.solvers.dense.operands import Operands, numpys_dtype, singular
from clblas.solvers.dense.systems import inv, solve


def _common(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    return np.result_type(*dtypes).newbyteorder("=")


def _operands(
    function: str, queue: Queue, wait_for: Events, *arrays: Any
) -> tuple[Operands, list[Any]]:
    named = {f"operand {index + 1}": array for index, array in enumerate(arrays)}
    given = Operands(function, queue, wait_for, _common, **named)
    return given, [given.on_device(index) for index in range(len(arrays))]


def matmul(x1: Operand, x2: Operand, /, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """x1 @ x2."""
    given, (a, b) = _operands("matmul", queue, wait_for, x1, x2)
    return given.as_given(products.product(a, b))


def matrix_power(a: Operand, n: int, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The n-th power, by repeated squaring. For a negative n it is that of the inverse."""
    try:
        exponent = operator.index(n)
    except TypeError:
        raise ArgumentTypeError(
            f"matrix_power: n is {describe(n)}, but must be an integer"
        ) from None
    given = Operands(
        "matrix_power", queue, wait_for, numpys_dtype if exponent < 0 else _common, a=a
    )
    side, base = given.matrices().shape[-1], given.on_device()
    if exponent < 0:
        given.refuse_recording("getri")
        base, info = given.call(for_linalg.inv, base, None)
        given.check(info, singular)
    with errors_of("matrix_power"):
        power = base.copy(order="C") if abs(exponent) < 2 else base
        if exponent == 0:
            power.fill(0).reshape(*base.shape[:-2], side * side)[..., :: side + 1] = 1
        for bit in f"{abs(exponent):b}"[1:]:
            power = products.product(power, power)
            power = products.product(power, base) if bit == "1" else power
        return given.as_given(power)


def multi_dot(
    arrays: Sequence[Operand], *, out: Any = None, queue: Queue = None, wait_for: Events = None
) -> Any:
    """The product of matrices, in the cheapest order. The first and the last may be vectors."""
    if not isinstance(arrays, Sized):
        raise ArgumentTypeError(f"multi_dot: arrays is {describe(arrays)}, but must be a sequence")
    if len(arrays) < 2:
        raise ArgumentValueError(f"multi_dot: it needs two arrays or more, and not {len(arrays)}")
    given, factors = _operands("multi_dot", queue, wait_for, *arrays)
    first, *inner, last = factors
    if {first.ndim, last.ndim} - {1, 2} or any(each.ndim != 2 for each in inner):
        shapes = [each.shape for each in factors]
        raise LinAlgError(f"multi_dot: the arrays have shapes {shapes}, but must be matrices")
    sides = [
        math.prod(first.shape[:-1]),
        *(len(each) for each in factors[1:]),
        math.prod(last.shape[1:]),
    ]

    @functools.cache
    def cheapest(start: int, end: int) -> tuple[int, int]:
        """The multiplications for these factors, and where their last product splits them."""
        splits = (
            (cheapest(start, k)[0] + cheapest(k, end)[0] + sides[start] * sides[k] * sides[end], k)
            for k in range(start + 1, end)
        )
        return min(splits, default=(0, start))

    def product(start: int, end: int) -> Any:
        split = cheapest(start, end)[1]
        return (
            factors[start]
            if split == start
            else products.product(product(start, split), product(split, end))
        )

    with errors_of("multi_dot"):
        result = product(0, len(factors))
    if out is None:
        return given.as_given(result)
    target = asarray(out) if is_on_device(out) else out
    is_array = isinstance(target, Array | np.ndarray)
    if not is_array or (target.shape, target.dtype) != (result.shape, result.dtype):
        raise ArgumentValueError(
            f"multi_dot: out is {describe(out)}, but must be like {describe(result)}"
        )
    if isinstance(target, np.ndarray) and not target.flags.writeable:
        raise ArgumentValueError("multi_dot: out is read-only")
    with errors_of("multi_dot"):
        target[...] = result if isinstance(target, Array) else result.get()
    return out


def tensordot(
    x1: Operand, x2: Operand, /, *, axes: Any = 2, queue: Queue = None, wait_for: Events = None
) -> Any:
    """Sums over the last `axes` axes of x1 and the first of x2, or over a pair of lists of axes."""
    given, (a, b) = _operands("tensordot", queue, wait_for, x1, x2)
    return given.as_given(products.tensordot(a, b, axes), keeps_array=True)


def vecdot(
    x1: Operand, x2: Operand, /, *, axis: int = -1, queue: Queue = None, wait_for: Events = None
) -> Any:
    """The sums of conj(x1) * x2 along an axis. The other axes broadcast."""
    given, arrays = _operands("vecdot", queue, wait_for, x1, x2)
    return given.as_given(products.vecdot(*arrays, axis=axis))


def outer(x1: Operand, x2: Operand, /, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The matrix of the products of two vectors' entries."""
    given, (a, b) = _operands("outer", queue, wait_for, x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ArgumentValueError(
            f"outer: the shapes are {a.shape} and {b.shape}, but must be of vectors"
        )
    return given.as_given(a[:, None] * b)


def cross(
    x1: Operand, x2: Operand, /, *, axis: int = -1, queue: Queue = None, wait_for: Events = None
) -> Any:
    """The cross products of vectors of length 3 along an axis. The other axes broadcast."""
    given, arrays = _operands("cross", queue, wait_for, x1, x2)
    return given.as_given(products.cross(*arrays, axis=axis))


def diagonal(x: Operand, /, *, offset: int = 0) -> Any:
    """A read-only view of a diagonal of each matrix."""
    matrices = _matrices("diagonal", x)
    with errors_of("diagonal"):
        return np.diagonal(matrices, integer("offset", offset), -2, -1)


def matrix_transpose(x: Operand, /) -> Any:
    """A view with the last two axes swapped."""
    return _matrices("matrix_transpose", x).swapaxes(-1, -2)


def trace(
    x: Operand,
    /,
    *,
    offset: int = 0,
    dtype: DTypeLike | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The sum of a diagonal of each matrix."""
    given, (matrices,) = _operands("trace", queue, wait_for, _matrices("trace", x))
    with errors_of("trace"):
        return given.as_given(products.trace(matrices, integer("offset", offset), -2, -1, dtype))


def tensorsolve(
    a: Operand,
    b: Operand,
    axes: Sequence[int] | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The x of tensordot(a, x, axes=x.ndim) = b. The `axes` of a are first moved to the end."""
    tensor, sides = (given := Operands("tensorsolve", queue, wait_for, a=a, b=b)).arrays
    with errors_of("tensorsolve"):
        last = [one_axis(axis, tensor.shape, "a") for axis in products.listed(axes)]
        tensor = tensor.transpose([axis for axis in range(tensor.ndim) if axis not in last] + last)
        shape = tensor.shape[sides.ndim :]
        return solve(_folded(tensor, sides.ndim), sides.ravel(), **given.place).reshape(shape)


def tensorinv(a: Operand, ind: int = 2, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The inverse of a under tensordot, where its first `ind` axes stand for the rows."""
    (tensor,) = (given := Operands("tensorinv", queue, wait_for, a=a)).arrays
    with errors_of("tensorinv"):
        if not isinstance(ind, int | np.integer) or ind < 1:
            raise ArgumentValueError(f"ind is {describe(ind)}, but must be a positive integer")
        shape = (*tensor.shape[ind:], *tensor.shape[:ind])
        return inv(_folded(tensor, ind), **given.place).reshape(shape)


def _folded(tensor: Any, count: int) -> Any:
    rows, columns = math.prod(tensor.shape[:count]), math.prod(tensor.shape[count:])
    if rows != columns:
        raise LinAlgError(
            f"a has shape {tensor.shape}, but its first {count} axes must have as many entries "
            "as the rest"
        )
    return tensor.reshape(rows, columns)


def _matrices(function: str, x: Operand) -> Any:
    with errors_of(function):
        if (array := as_array("x", x)).ndim < 2:
            raise ArgumentValueError(
                f"x has shape {array.shape}, but must be a matrix or a stack of them"
            )
    return array

"""numpy's norms of vectors and of matrices."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from clblas.array.array import Array
from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.core.errors import ArgumentValueError, LinAlgError
from clblas.routines.arrays.axes import some_axes
from clblas.routines.arrays.elementwise import astype, isfinite, isnan, where
from clblas.routines.lapack import for_linalg
from clblas.routines.lapack import norms as routines
from clblas.runtime.driver_errors import errors_of
from clblas.solvers.dense.operands import Operands, as_scalar, numpys_dtype, real_dtype
from clblas.solvers.dense.spectra import singular_values

_KINDS = {math.inf: "max", -math.inf: "min", 0: "count", 1: "sum", 2: "squares"}
# These norms of a matrix are norms of the vector of its singular values.
_OF_SINGULAR_VALUES = {"nuc": 1, 2: math.inf, -2: -math.inf}


def vector_norm(
    x: Operand,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The norm of order `ord` along `axis`, or of all of x. No square or power overflows."""
    given = _Normed("vector_norm", queue, wait_for, x)
    return given.finished(given.of_vectors(given.x, given.axes(axis), keepdims, ord))


def matrix_norm(
    x: Operand,
    /,
    *,
    keepdims: bool = False,
    ord: float | str = "fro",
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The norm of each matrix: "fro", or the extreme sum of a column (±1) or a row (±inf).

    The orders ±2 give its extreme singular values, and "nuc" their sum.
    """
    given = _Normed("matrix_norm", queue, wait_for, x)
    return given.finished(given.of_matrices(given.axes((-2, -1)), keepdims, ord))


def norm(
    x: Operand,
    ord: float | str | None = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """`vector_norm` along one axis, or `matrix_norm` along two. By default, the 2-norm of all."""
    given = _Normed("norm", queue, wait_for, x)
    axes = given.axes(axis)
    if len(axes) == 1 or (axis is None and ord is None):
        return given.finished(given.of_vectors(given.x, axes, keepdims, 2 if ord is None else ord))
    if len(axes) != 2:
        raise ArgumentValueError(f"norm: it takes one axis or two, and not {len(axes)}")
    return given.finished(given.of_matrices(axes, keepdims, "fro" if ord is None else ord))


def cond(
    x: Operand, p: float | str | None = None, *, queue: Queue = None, wait_for: Events = None
) -> Any:
    """The norm `p` of each matrix times that of its inverse; by default the 2-norm.

    A singular matrix has infinity.
    """
    given = Operands("cond", queue, wait_for, x=x)
    is_spectral = p is None or (isinstance(p, numbers.Real) and abs(p) == 2)
    if 0 in given.matrices(square=not is_spectral).shape[-2:]:
        raise LinAlgError("cond: an empty matrix has no condition number")
    matrices = given.on_device()
    if is_spectral:
        values = singular_values(given, matrices)
        ends = values[..., 0], values[..., -1]
        ratio = ends[1] / ends[0] if p == -2 else ends[0] / ends[1]
        return given.as_given(where(isnan(ratio), math.inf, ratio))
    with errors_of("cond"):
        inverse, info = for_linalg.inv(matrices, None)
        own = matrix_norm(matrices, ord=p or 0)
        # An inverse that is not finite must not reach the SVD.
        is_sound = (info == 0) & isfinite(matrix_norm(inverse, ord=1))
        ratio = own * matrix_norm(where(is_sound[..., None, None], inverse, 0), ord=p or 0)
        return given.as_given(where(is_sound, ratio, where(isnan(own), own, math.inf)))


class _Normed(Operands):
    def __init__(self, function: str, queue: Queue, wait_for: Events, x: Operand) -> None:
        self._narrow: np.dtype[Any] | None = None
        super().__init__(function, queue, wait_for, self._computed_in, x=x)
        self.x = self.arrays[0]

    def axes(self, axis: Any) -> tuple[int, ...]:
        """In the order given, which tells a matrix's rows from its columns."""
        with errors_of(self.function):
            return tuple(some_axes(axis, self.x.shape))

    def of_vectors(self, x: Any, axes: tuple[int, ...], keepdims: bool, order: Any) -> Any:
        if not isinstance(order, numbers.Real) or math.isnan(order):
            raise ArgumentValueError(
                f"{self.function}: ord is {describe(order)}, but for vectors it must be a number"
            )
        power = float(order)
        kind = _KINDS.get(power, "positive" if power > 0 else "negative")
        power = 1.0 if power in _KINDS else power
        return self.call(routines.vector_norm, x, axes, bool(keepdims), kind, power)

    def of_matrices(self, axes: tuple[int, ...], keepdims: bool, order: Any) -> Any:
        if not isinstance(order, str | numbers.Real):
            raise ArgumentValueError(
                f"{self.function}: ord is {describe(order)}, but must be a number or a name"
            )
        if order in ("fro", "f"):
            return self.of_vectors(self.x, axes, keepdims, 2)
        if order in _OF_SINGULAR_VALUES:
            norms = self.of_vectors(
                self._singular_values(axes), (self.x.ndim - 2,), False, _OF_SINGULAR_VALUES[order]
            )
            shape = [1 if axis in axes else n for axis, n in enumerate(self.x.shape)]
            return as_scalar(norms, real_dtype(self.dtype)).reshape(shape) if keepdims else norms
        if order not in (1, -1, math.inf, -math.inf):
            raise ArgumentValueError(
                f"{self.function}: ord is {describe(order)}, but for matrices it must be 'fro', "
                "'nuc', 1, -1, 2, -2, inf or -inf"
            )
        sums = self.of_vectors(self.x, axes[:1] if abs(order) == 1 else axes[1:], True, 1)
        return self.of_vectors(sums, axes, keepdims, math.copysign(math.inf, order))

    def _singular_values(self, axes: tuple[int, ...]) -> Any:
        return singular_values(self, np.moveaxis(self.x, axes, (-2, -1)))

    def finished(self, norms: Any) -> Any:
        if self._narrow is None:
            return as_scalar(norms, real_dtype(self.dtype))
        if isinstance(norms, Array):
            return astype(norms, self._narrow)
        return np.asarray(norms, self._narrow)[()]

    def _computed_in(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        """Narrow types are summed in float32, and their norms are rounded once."""
        (dtype,) = dtypes
        if dtype.itemsize < 4 and dtype.kind not in "biu":
            self._narrow = dtype
            return np.dtype(np.float32)
        return numpys_dtype(dtypes)

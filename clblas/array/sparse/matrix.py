"""`SparseMatrix`, and the functions that make one and multiply by one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike

from clblas.array import creation as dense_arrays
from clblas.array.array import Array
from clblas.array.functions.making import arange, ones
from clblas.array.sparse.pattern import Pattern
from clblas.calls.arguments import Events, Number, Operand, Queue, describe
from clblas.calls.operands import as_host_array, queue_for
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, Error
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.indexing import take_or_zero
from clblas.routines.arrays.searching import search
from clblas.routines.sparse.canonical import canonical_csr, dtype_for
from clblas.routines.sparse.product import csr_product
from clblas.runtime.driver_errors import errors_of, explained
from clblas.runtime.recorder import active_recorder, refuse_in_recording


class SparseMatrix:
    """A matrix in CSR form on a device. Make one with `clblas.sparse.asarray`.

    Its values do not change. SciPy's solvers take it as they do a `LinearOperator`.
    """

    __module__ = "clblas.sparse"
    # With this, numpy leaves `x @ a` to `__rmatmul__`.
    __array_ufunc__ = None

    def __init__(self, pattern: Pattern, values: Array) -> None:
        self._pattern, self._values = pattern, values
        # Each run of a recording writes the values anew, which would outdate what is kept below.
        self._is_recorded = active_recorder.get() is not None
        self._transposes: dict[bool, SparseMatrix] = {}

    @property
    def shape(self) -> tuple[int, int]:
        return self._pattern.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._values.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries, with explicit zeros."""
        return self._values.size

    @property
    def queue(self) -> cl.CommandQueue:
        return self._pattern.queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def T(self) -> SparseMatrix:  # noqa: N802
        """The transpose, which is a copy. The first use makes it, and later ones find it."""
        return self._transpose(conjugates=False)

    @property
    def H(self) -> SparseMatrix:  # noqa: N802
        """The conjugate transpose, which is kept as `T` is."""
        return self._transpose(conjugates=self.dtype.kind == "c")

    def conj(self) -> SparseMatrix:
        return SparseMatrix(self._pattern, self._values.conj()) if self.dtype.kind == "c" else self

    def astype(self, dtype: DTypeLike) -> SparseMatrix:
        """The matrix with values of another dtype, or itself if it has that one."""
        with errors_of("astype"):
            wanted = dtype_for(self.dtype, dtype)
        if wanted == self.dtype:
            return self
        return SparseMatrix(self._pattern, self._values.astype(wanted))

    def get(self) -> Any:
        """The matrix on the host, as a `scipy.sparse.csr_array`."""
        return self._pattern.on_host(self._values.get())

    def diagonal(self) -> Array:
        return take_or_zero(self._values, self._pattern.diagonal)  # type: ignore[no-any-return]

    def toarray(self) -> Array:
        """The matrix as a dense array on the device."""
        (rows, _), structure = self.shape, self._pattern.structure
        dense = dense_arrays.zeros(self.shape, self.dtype, queue=self.queue)
        if rows and self.nnz:
            entries = arange(self.nnz, dtype=np.int32, device=self.queue)
            dense[search(structure.row_starts[1:], entries, "right"), structure.columns] = (
                self._values
            )
        return dense

    def sum(self, axis: int | None = None) -> Any:
        """The sums of the columns (0) or of the rows (1) as a vector, or that of all entries."""
        if axis is None:
            return self._values.sum()
        with errors_of("sum"):
            a = self if one_axis(axis, self.shape, "the matrix") else self.T
        return a @ ones(a.shape[1], self.dtype, device=self.queue)

    def __neg__(self) -> SparseMatrix:
        return SparseMatrix(self._pattern, -self._values)

    def __mul__(self, factor: Any) -> SparseMatrix:
        return self._scaled(operator.mul, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> SparseMatrix:
        return self._scaled(operator.truediv, divisor)

    def _scaled(self, operation: Callable[[Any, Any], Array], number: Any) -> SparseMatrix:
        if isinstance(number, SparseMatrix) or dense_operand("the factor", number).ndim:
            raise ArgumentTypeError(
                f"a sparse matrix is scaled by one number, and not by {describe(number)}; for the "
                "matrix product, use `@`"
            )
        return SparseMatrix(self._pattern, operation(self._values, number))

    def with_values(self, values: Any) -> SparseMatrix:
        """A matrix with the same pattern and a copy of these values. Nothing is analysed again.

        They are a vector in the order of `get().data`, or a SciPy matrix with this pattern.
        """
        import scipy.sparse

        with errors_of("with_values"):
            if scipy.sparse.issparse(values):
                values = self._values_of(canonical_csr(values))
            values = dense_operand("values", values)
            if values.shape != (self.nnz,):
                raise ArgumentValueError(
                    f"values has shape {values.shape}, but must be ({self.nnz},)"
                )
            dtype = dtype_for(values.dtype, None)
            if isinstance(values, Array):
                copy = dense_arrays.asarray(values, queue=self.queue).astype(dtype)
            else:
                copy = dense_arrays.asarray(values, dtype, self.queue)
        return SparseMatrix(self._pattern, copy)

    def permuted(self, order: ArrayLike) -> SparseMatrix:
        """`a[order][:, order]`, for a square matrix and a permutation of its rows."""
        with errors_of("permuted"):
            n, order = square_side(self.shape), as_host_array("order", order)
            is_integer = order.dtype.kind in "iu" or not order.size
            if (
                not is_integer
                or order.ndim != 1
                or not np.array_equal(np.sort(order), np.arange(n))
            ):
                raise ArgumentValueError(
                    f"order is {describe(order)}, but must have each integer below {n} once"
                )
            pattern, sources = self._pattern.rearranged(self._pattern.numbered()[order][:, order])
        return SparseMatrix(pattern, take_or_zero(self._values, sources))

    def matvec(self, x: Operand) -> Any:
        """`a @ x`, but the result is on the host if x is, as SciPy's solvers need it."""
        return beside(x, matmul(self, x))

    def rmatvec(self, x: Operand) -> Any:
        """Like `matvec`, for `a.H`."""
        return self.H.matvec(x)

    def __matmul__(self, x: Operand) -> Array:
        return matmul(self, x)

    def __rmatmul__(self, x: Operand) -> Array:
        with errors_of("matmul"):
            x = dense_operand("x", x)
            if len(x.shape) not in (1, 2) or x.shape[-1] != self.shape[0]:
                raise ArgumentValueError(
                    f"x has shape {x.shape}, but must be ({self.shape[0]},) or have that many "
                    f"columns to multiply a matrix of shape {self.shape}"
                )
        return matmul(self.T, x.T).T

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise ArgumentTypeError(
            "a sparse matrix is no dense array; multiply with `@`, or use .toarray()"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self.get(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseMatrix:
        # A pattern never changes.
        return SparseMatrix(self._pattern, self._values.copy())

    def __repr__(self) -> str:
        return f"<clblas.sparse.SparseMatrix {self.shape} of {self.dtype}, {self.nnz:,} entries>"

    def _transpose(self, *, conjugates: bool) -> SparseMatrix:
        if (found := self._transposes.get(conjugates)) is None:
            if "transposed" not in vars(self._pattern):
                refuse_in_recording("the first transposition of a sparse pattern")
            pattern, sources = self._pattern.transposed
            values = take_or_zero(self._values, sources)
            found = SparseMatrix(pattern, values.conj() if conjugates else values)
            found._is_recorded |= self._is_recorded
            if not found._is_recorded:
                self._transposes[conjugates] = found
        return found

    def _values_of(self, csr: Any) -> Any:
        own = self._pattern.structure
        if not (
            csr.shape == self.shape
            and np.array_equal(csr.indptr, own.row_starts.get())
            and np.array_equal(csr.indices, own.columns.get())
        ):
            raise ArgumentValueError(
                "values is a matrix with another pattern; make a new one with sparse.asarray"
            )
        return csr.data


def asarray(matrix: Any, dtype: DTypeLike | None = None, queue: Queue = None) -> SparseMatrix:
    """A SciPy sparse matrix of any format, or a dense array's nonzero entries, on the device.

    Repeated entries are added up, and explicit zeros stay. Integers become floating-point.
    """
    with errors_of("asarray"):
        return to_device(matrix, dtype, queue)


def to_device(matrix: Any, dtype: DTypeLike | None = None, queue: Queue = None) -> SparseMatrix:
    if isinstance(matrix, SparseMatrix):
        if queue is None or queue == matrix.queue:
            return matrix.astype(dtype_for(matrix.dtype, dtype))
        matrix = matrix.get()
    refuse_in_recording("making a sparse matrix")
    csr, queue = canonical_csr(matrix, dtype), queue_for(queue, {})
    return SparseMatrix(Pattern.of(csr, queue), dense_arrays.asarray(csr.data, queue=queue))


def matmul(
    a: SparseMatrix,
    x: Operand,
    out: Operand | None = None,
    *,
    alpha: Number = 1.0,
    beta: Number = 0.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Array:
    """alpha a @ x + beta out, for a vector or a dense matrix x. It is written to `out`, if given.

    Pass `a.T`, `a.H` or `a.conj()` for the other forms. Dtypes are promoted as in numpy.
    """
    try:
        if not isinstance(a, SparseMatrix):
            raise ArgumentTypeError(f"a is {describe(a)}, but must come from sparse.asarray")
        x, (rows, columns) = dense_operand("x", x), a.shape
        if len(x.shape) not in (1, 2) or x.shape[0] != columns:
            raise ArgumentValueError(
                f"a has shape {a.shape} and x has shape {x.shape}, but x must be a vector or a "
                f"matrix with {columns} rows"
            )
        if out is not None and np.shape(out) != (shape := (rows, *x.shape[1:])):
            raise ArgumentValueError(f"out has shape {np.shape(out)}, but must be {shape}")
    except Error as error:
        raise explained("matmul", error) from None
    if x.dtype != a.dtype:
        a = a.astype(common_element([a.dtype, x.dtype]).dtype)
        x = x if x.dtype == a.dtype else x.astype(a.dtype)
    structure = a._pattern.structure
    return csr_product(x, a._values, *structure, out, alpha, beta, queue, wait_for)  # type: ignore[no-any-return]


def dense_operand(name: str, value: Any) -> Any:
    """A `clblas.Array` or a numpy one."""
    if isinstance(value, Array):
        return value
    if is_on_device(value):
        return dense_arrays.asarray(value, queue=value.queue)
    if isinstance(value, SparseMatrix) or hasattr(value, "toarray"):
        raise ArgumentTypeError(f"{name} is a sparse matrix, but must be dense")
    return as_host_array(name, value)


def beside(operand: Any, result: Array) -> Any:
    """The result, on the host if the operand is."""
    return result if is_on_device(operand) else result.get()


def square_side(shape: tuple[int, ...], name: str = "the matrix") -> int:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ArgumentValueError(f"{name} has shape {shape}, but must be square")
    return shape[0]

"""`jacobi` and `ilu0`, and the ordering that narrows a matrix's band."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.array import creation as dense_arrays
from clblas.array.array import Array
from clblas.array.sparse.matrix import (
    SparseMatrix,
    beside,
    dense_operand,
    square_side,
    to_device,
)
from clblas.calls.arguments import Operand
from clblas.core.elements import common_element
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays.elementwise import multiply
from clblas.routines.arrays.indexing import take_or_zero
from clblas.routines.blas.vector_reductions import nrm2
from clblas.routines.sparse.canonical import canonical_csr
from clblas.routines.sparse.factors import ilu0_factor, ilu0_solve
from clblas.routines.sparse.schedule import Schedule
from clblas.runtime.driver_errors import errors_of

# Entries this small beside a matrix's norm may be rounding errors, even if only of float32.
_NEGLIGIBLE = 1e-5


class Preconditioner(ABC):
    """An approximate inverse of a square matrix. SciPy's solvers take it as a `LinearOperator`."""

    def __init__(self, n: int, values: Array) -> None:
        self.shape, self.dtype, self.values = (n, n), values.dtype, values
        self.queue: cl.CommandQueue = values.queue
        self.context = values.context

    @abstractmethod
    def apply(self, x: Array, out: Array) -> None:
        """Write its product with a vector of its own dtype."""

    @abstractmethod
    def with_values(self, values: Array) -> Preconditioner: ...

    @property
    @abstractmethod
    def H(self) -> Preconditioner:  # noqa: N802
        """The conjugate transpose."""

    def astype(self, dtype: np.dtype[Any]) -> Preconditioner:
        return self if dtype == self.dtype else self.with_values(self.values.astype(dtype))

    def __matmul__(self, x: Operand) -> Array:
        with errors_of("a preconditioner"):
            x, n = dense_operand("x", x), self.shape[0]
            if len(x.shape) not in (1, 2) or x.shape[0] != n:
                raise ArgumentValueError(
                    f"x has shape {x.shape}, but must be a vector or a matrix with {n} rows"
                )
            own = self.astype(common_element([self.dtype, x.dtype]).dtype)
            x = dense_arrays.asarray(x, own.dtype, getattr(x, "queue", self.queue))
            # Unlike `empty`, a copy belongs to the recording that it is made in.
            out = x.copy()
            for column, target in zip(x.T, out.T, strict=True) if x.ndim == 2 else [(x, out)]:
                own.apply(column, target)
        return out

    def matvec(self, x: Operand) -> Any:
        """`m @ x`, but the result is on the host if x is, as SciPy's solvers need it."""
        return beside(x, self @ x)

    def rmatvec(self, x: Operand) -> Any:
        return self.H.matvec(x)


class Jacobi(Preconditioner):
    """Its values are the reciprocals of the matrix's diagonal."""

    def apply(self, x: Array, out: Array) -> None:
        multiply(x, self.values, out)

    def with_values(self, values: Array) -> Jacobi:
        return Jacobi(self.shape[0], values)

    @property
    def H(self) -> Jacobi:  # noqa: N802
        return self.with_values(self.values.conj())


class Ilu0(Preconditioner):
    """Its values are those of the factors of `matrix`, in the order of `schedule`."""

    def __init__(self, matrix: SparseMatrix, schedule: Schedule[Array], values: Array) -> None:
        super().__init__(matrix.shape[0], values)
        self._matrix, self._schedule = matrix, schedule

    def apply(self, x: Array, out: Array) -> None:
        levels, level_starts, rows, starts, columns, *_ = self._schedule
        ilu0_solve(x, self.values, levels, level_starts, rows, starts, columns, out)

    def with_values(self, values: Array) -> Ilu0:
        return Ilu0(self._matrix, self._schedule, values)

    @cached_property
    def H(self) -> Preconditioner:  # noqa: N802
        # The factors of the conjugate transpose have the conjugate transpose of L U as product.
        return ilu0(self._matrix.H)


def jacobi(a: Any) -> Preconditioner:
    """The inverse of the diagonal of `a`, which is one of ours or what `asarray` takes."""
    with errors_of("jacobi"):
        matrix = to_device(a)
        n, diagonal = square_side(matrix.shape), matrix.diagonal()
        _check_pivots("the diagonal entry", diagonal.get())
        return Jacobi(n, 1 / diagonal)


def ilu0(a: Any) -> Preconditioner:
    """The inverse of the incomplete factors L U that have entries only where `a` has.

    A diagonal entry that is not stored counts as a zero that is. So does the transpose of each
    entry, if the pattern is symmetric but for negligible entries. There is no pivoting.
    """
    with errors_of("ilu0"):
        matrix = to_device(a)
        square_side(matrix.shape)
        schedule = _schedule_for(matrix)
        values = ilu0_factor(matrix._values, *schedule)
        _check_pivots(
            "the pivot",
            take_or_zero(values, take_or_zero(schedule.starts, schedule.upper_tasks)).get(),
        )
        return Ilu0(matrix, schedule, values)


def reverse_cuthill_mckee(a: Any, symmetric_mode: bool = False) -> NDArray[np.int32]:
    """An order of the rows that narrows the band of `a`, for `a.permuted(order)`.

    With `symmetric_mode`, the pattern is taken to be symmetric already.
    """
    from scipy.sparse import csgraph

    with errors_of("reverse_cuthill_mckee"):
        csr = a._pattern.numbered() if isinstance(a, SparseMatrix) else canonical_csr(a)
        if square_side(csr.shape) == 0:
            return np.empty(0, np.int32)
    # SciPy adds the transpose, and entries that cancelled there would be missed.
    csr.data = np.ones(csr.nnz, np.int8)
    return np.ascontiguousarray(csgraph.reverse_cuthill_mckee(csr, symmetric_mode), np.int32)


def _schedule_for(matrix: SparseMatrix) -> Schedule[Array]:
    """Assembly may leave a zero or a rounding error at (i, j), and nothing at (j, i).

    Fill-in would be kept in one place and dropped in the other. The factors of a symmetric matrix
    would then be far from symmetric, and conjugate gradients would stall.
    """
    pattern, values = matrix._pattern, matrix._values
    unpaired = pattern.unpaired
    if unpaired.size and float(nrm2(take_or_zero(values, unpaired))) <= _NEGLIGIBLE * float(
        nrm2(values)
    ):
        return pattern.symmetric_schedule
    return pattern.schedule


def _check_pivots(what: str, pivots: NDArray[Any]) -> None:
    """A row depends only on earlier ones, so the first that is unusable is the cause."""
    unusable = np.flatnonzero((pivots == 0) | ~np.isfinite(pivots))
    if len(unusable):
        row = unusable[0]
        raise ArgumentValueError(
            f"{what} of row {row} is {pivots[row]}, but must be finite and not zero; "
            "reorder the rows, or pass the matrix plus a multiple of the identity"
        )

"""numpy's eigenvalues and singular values, and what is built on them."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.calls.arguments import Events, Operand, Queue, describe, number
from clblas.calls.operands import as_array, queue_for
from clblas.core.elements import FLOAT64
from clblas.core.errors import ArgumentValueError, LinAlgError
from clblas.core.views import broadcast_shapes
from clblas.routines.arrays import elementwise, reductions
from clblas.routines.arrays.indexing import take
from clblas.routines.arrays.matmul import matmul
from clblas.routines.arrays.sorting import argsort
from clblas.routines.lapack import for_linalg as routines
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.trace import Launch, report
from clblas.solvers.dense.operands import Operands, real_dtype, unsolved

_UNSET: Any = object()


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def eigh(
    a: Operand, UPLO: str = "L", *, queue: Queue = None, wait_for: Events = None
) -> EighResult:
    """The eigenvalues, ascending, and eigenvectors of the Hermitian matrix of one triangle of a."""
    given = Operands("eigh", queue, wait_for, a=a)
    return EighResult(*_eigen(given, given.matrices(), UPLO, has_vectors=True))


def eigvalsh(a: Operand, UPLO: str = "L", *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The eigenvalues of `eigh`, at a fraction of the work and memory."""
    given = Operands("eigvalsh", queue, wait_for, a=a)
    return _eigen(given, given.matrices(), UPLO, has_vectors=False)[0]


def svd(
    a: Operand,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """U, S and Vh, where a = (U * S) @ Vh and S descends. With `hermitian`, by way of `eigh`."""
    given = Operands("svd", queue, wait_for, a=a)
    matrices = given.matrices(square=bool(hermitian))
    if not hermitian:
        results = _singular(given, matrices, bool(full_matrices), has_vectors=bool(compute_uv))
        return SVDResult(*results) if compute_uv else results[0]
    values, *vectors = _eigen(given, given.on_device(), "L", has_vectors=bool(compute_uv))
    order = argsort(-abs(values))
    values = _along_last_axis(values, order)
    if not compute_uv:
        return given.as_given(abs(values))
    u = _along_last_axis(vectors[0], order[..., None, :])
    signed = elementwise.where(values[..., None, :] < 0, -u, u)
    return SVDResult(*map(given.as_given, (u, abs(values), signed.conj().swapaxes(-1, -2))))


def svdvals(x: Operand, /, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The singular values, descending."""
    given = Operands("svdvals", queue, wait_for, x=x)
    return singular_values(given, given.matrices(square=False))


def lstsq(
    a: Operand,
    b: Operand,
    rcond: float | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> tuple[Any, Any, Any, Any]:
    """The shortest x that minimises |a x - b|, its squared residuals, the rank and singular values.

    Those no larger than `rcond` times the first count as zero. There are residuals only if a has
    full rank, and more rows than columns.
    """
    given = Operands("lstsq", queue, wait_for, a=a, b=b)
    given.refuse_recording("gelsd")
    matrix, sides = given.arrays
    if matrix.ndim != 2 or sides.ndim not in (1, 2) or len(sides) != len(matrix):
        raise LinAlgError(
            f"lstsq: a has shape {matrix.shape} and b has {sides.shape}, but a must be one matrix, "
            "and b a vector or a matrix with as many rows"
        )
    (m, n), rounding = matrix.shape, float(np.finfo(given.dtype).eps)
    with errors_of("lstsq"):
        threshold = rounding * max(m, n) if rcond is None else number("rcond", rcond, FLOAT64).real
    x, squares, rank, values, info = routines.lstsq(matrix, sides, threshold, queue, given.wait_for)
    given.check(info, unsolved)
    has_residuals = m > n and int(rank) == n
    return x, squares if has_residuals else squares[:0], _as_int32(rank), values


def pinv(
    a: Operand,
    rcond: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = _UNSET,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The pseudo-inverse. Singular values up to `rcond` or `rtol` times the largest are dropped.

    That is 1e-15 by default, or for an `rtol` of None the longer side times the rounding error.
    """
    given = Operands("pinv", queue, wait_for, a=a)
    shape = given.matrices(square=bool(hermitian)).shape
    if rcond is not None and rtol is not _UNSET:
        raise ArgumentValueError("pinv: give rcond or rtol, but not both")
    name = "rtol" if rcond is None else "rcond"
    if rcond is None:
        rcond = 1e-15 if rtol is _UNSET else _rounding(given, shape) if rtol is None else rtol
    if hermitian:
        values, u = _eigen(given, given.on_device(), "L", has_vectors=True)
        vh = u.conj().swapaxes(-1, -2)
    else:
        u, values, vh = _singular(given, given.on_device(), False, has_vectors=True)
    if values.size:
        sizes = abs(values)
        least = _per_matrix(given, name, rcond, values) * reductions.max(sizes, -1, keepdims=True)
        vh = elementwise.where((sizes > least)[..., None], vh / values[..., None], 0)
    return given.as_given(matmul(vh.swapaxes(-1, -2), u.swapaxes(-1, -2)).conj())


def matrix_rank(
    A: Operand,
    tol: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """How many singular values exceed `tol`, or `rtol` times the largest.

    By default, `rtol` is the longer side times the rounding error.
    """
    given = Operands("matrix_rank", queue, wait_for, A=A)
    if tol is not None and rtol is not None:
        raise ArgumentValueError("matrix_rank: give tol or rtol, but not both")
    matrices = given.on_device()
    if matrices.ndim < 2:
        return int(bool((matrices != 0).any()))
    given.matrices(square=bool(hermitian))
    if hermitian:
        sizes = abs(_eigen(given, matrices, "L", has_vectors=False)[0])
    else:
        sizes = singular_values(given, matrices)
    relative = _rounding(given, matrices.shape) if rtol is None else rtol
    least = _per_matrix(given, *(("rtol", relative) if tol is None else ("tol", tol)), sizes)
    if tol is None and sizes.size:
        least = least * reductions.max(sizes, -1, keepdims=True)
    return given.as_given(reductions.sum(sizes > least, -1))


def eig(a: Operand, *, queue: Queue = None, wait_for: Events = None) -> EigResult:
    """The eigenvalues and right eigenvectors of any square matrix, from the host's LAPACK."""
    given = Operands("eig", queue, wait_for, a=a)
    return EigResult(*_on_host(given, np.linalg.eig))


def always_complex(function: Callable[..., Any]) -> Callable[..., Any]:
    """`eig` or `eigvals` as the array API standard has them, whose dtype no value decides."""

    def widened(result: Any) -> Any:
        return result.astype(np.result_type(result.dtype, np.complex64), copy=False)

    @functools.wraps(function)
    def standard(*args: Any, **kwargs: Any) -> Any:
        found = function(*args, **kwargs)
        return found._make(map(widened, found)) if isinstance(found, tuple) else widened(found)  # type: ignore[attr-defined]

    return standard


def eigvals(a: Operand, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The eigenvalues of any square matrix, from the host's LAPACK."""
    given = Operands("eigvals", queue, wait_for, a=a)
    return _on_host(given, lambda matrices: (np.linalg.eigvals(matrices),))[0]


def singular_values(given: Operands, matrices: Any) -> Any:
    return _singular(given, matrices, False, has_vectors=False)[0]


def _eigen(given: Operands, matrices: Any, uplo: Any, *, has_vectors: bool) -> list[Any]:
    if not isinstance(uplo, str) or uplo.upper() not in ("L", "U"):
        raise ArgumentValueError(
            f"{given.function}: UPLO is {describe(uplo)}, but must be 'L' or 'U'"
        )
    given.refuse_recording("heevd" if given.dtype.kind == "c" else "syevd")
    *results, info = given.call(routines.eigh, matrices, uplo.upper() == "L", has_vectors)
    given.check(info, unsolved)
    return [*results]


def _singular(given: Operands, matrices: Any, full: bool, *, has_vectors: bool) -> list[Any]:
    given.refuse_recording("gesdd")
    *results, info = given.call(routines.svd, matrices, full, has_vectors)
    given.check(info, unsolved)
    return [*results]


def _on_host(given: Operands, function: Any) -> list[Any]:
    matrices = given.matrices()
    is_on_device = isinstance(matrices, Array)
    with errors_of(given.function):
        queue = queue_for(given.queue, {"a": matrices} if is_on_device else {})
        for event in given.wait_for or ():
            event.wait()
        host = matrices.get(queue) if is_on_device else matrices
    report([(Launch("host", {}, "default"), ())])
    try:
        results = function(host)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"{given.function}: {error}") from None
    return [asarray(each, queue=queue) if is_on_device else each for each in results]


def _along_last_axis(x: Any, order: Any) -> Any:
    """numpy's `take_along_axis`."""
    lines, n = math.prod(x.shape[:-1]), x.shape[-1]
    starts = asarray(np.arange(lines).reshape(*x.shape[:-1], 1) * n, queue=x.queue)
    return take(x.ravel(), starts + order) if x.size else x


def _rounding(given: Operands, shape: tuple[int, ...]) -> float:
    return max(shape[-2:]) * float(np.finfo(given.dtype).eps)


def _per_matrix(given: Operands, name: str, threshold: Any, values: Any) -> Any:
    """One number, or one for each matrix, ready to compare with its singular values."""
    if isinstance(threshold, numbers.Real):
        return float(threshold)
    with errors_of(given.function):
        own, stack = as_array(name, threshold), values.shape[:-1]
        if own.dtype.kind == "c" or broadcast_shapes(own.shape, stack) is None:
            raise ArgumentValueError(
                f"{name} is {describe(threshold)}, but must be real and broadcast with the stack, "
                f"whose shape is {stack}"
            )
        return asarray(own, real_dtype(given.dtype), values.queue)[..., None]


def _as_int32(rank: Any) -> Any:
    return rank if isinstance(rank, Array) else np.int32(rank)

"""numpy's factorisations, solutions, inverses and determinants, for one matrix or a stack."""

from __future__ import annotations

from typing import Any, NamedTuple

from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.core.errors import ArgumentValueError
from clblas.routines.lapack import for_linalg as routines
from clblas.solvers.dense.operands import (
    Operands,
    as_scalar,
    indefinite,
    real_dtype,
    singular,
)

_MODES = "reduced", "complete", "r", "raw"


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def cholesky(
    a: Operand,
    /,
    *,
    upper: bool = False,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The L of A = L L^H from the lower triangle of `a`, or the U of A = U^H U from the upper."""
    given = Operands("cholesky", queue, wait_for, a=a)
    given.refuse_recording("potrf")
    factor, info = routines.cholesky(given.matrices(), not upper, precision, queue, given.wait_for)
    given.check(info, indefinite)
    return factor


def qr(
    a: Operand,
    mode: str = "reduced",
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """Q and R, with min(m, n) columns of Q, or all of them if "complete".

    The mode "r" gives R alone, and "raw" the transpose of LAPACK's reflectors, and their taus.
    """
    given = Operands("qr", queue, wait_for, a=a)
    if not isinstance(mode, str) or mode not in _MODES:
        raise ArgumentValueError(f"qr: mode is {describe(mode)}, but must be one of {_MODES}")
    results = routines.qr(given.matrices(square=False), mode, precision, queue, given.wait_for)
    return results if mode in ("r", "raw") else QRResult(*results)


def solve(
    a: Operand,
    b: Operand,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The x of a x = b. `b` is one vector if it has one axis, and otherwise a stack of matrices."""
    given = Operands("solve", queue, wait_for, a=a, b=b)
    given.refuse_recording("gesv")
    x, info = routines.solve(given.matrices(), given.arrays[1], precision, queue, given.wait_for)
    given.check(info, singular)
    return x


def inv(
    a: Operand, *, precision: str = "strict", queue: Queue = None, wait_for: Events = None
) -> Any:
    """The inverse. To solve a system, `solve` is quicker and more accurate."""
    given = Operands("inv", queue, wait_for, a=a)
    given.refuse_recording("getri")
    x, info = routines.inv(given.matrices(), None, precision, queue, given.wait_for)
    given.check(info, singular)
    return x


def det(a: Operand, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The determinant."""
    given = Operands("det", queue, wait_for, a=a)
    return as_scalar(routines.det(given.matrices(), False, queue, given.wait_for), given.dtype)


def slogdet(a: Operand, *, queue: Queue = None, wait_for: Events = None) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude; 0 and -inf if it is zero."""
    given = Operands("slogdet", queue, wait_for, a=a)
    sign, logarithm = routines.slogdet(given.matrices(), True, queue, given.wait_for)
    dtype = given.dtype
    return SlogdetResult(as_scalar(sign, dtype), as_scalar(logarithm, real_dtype(dtype)))

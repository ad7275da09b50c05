"""numpy's factorisations, solutions, inverses and determinants, for one matrix or a stack."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clblas.array.array import Array, asarray
from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays import reductions
from clblas.routines.arrays.elementwise import astype
from clblas.routines.arrays.matmul import matmul
from clblas.routines.lapack import for_linalg as routines
from clblas.runtime.driver_errors import errors_of
from clblas.solvers.dense.operands import (
    Operands,
    as_scalar,
    indefinite,
    numpys_dtype,
    real_dtype,
    singular,
)

_MODES = "reduced", "complete", "r", "raw"
# A product of integers takes this many times the memory of its result.
_INTEGER_TERMS = 8


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def cholesky(
    a: Operand, /, *, upper: bool = False, queue: Queue = None, wait_for: Events = None
) -> Any:
    """The L of A = L L^H from the lower triangle of `a`, or the U of A = U^H U from the upper."""
    given = Operands("cholesky", queue, wait_for, a=a)
    given.refuse_recording("potrf")
    factor, info = routines.cholesky(given.matrices(), not upper, queue, given.wait_for)
    given.check(info, indefinite)
    return factor


def qr(a: Operand, mode: str = "reduced", *, queue: Queue = None, wait_for: Events = None) -> Any:
    """Q and R, with min(m, n) columns of Q, or all of them if "complete".

    The mode "r" gives R alone, and "raw" the transpose of LAPACK's reflectors, and their taus.
    """
    given = Operands("qr", queue, wait_for, a=a)
    if not isinstance(mode, str) or mode not in _MODES:
        raise ArgumentValueError(f"qr: mode is {describe(mode)}, but must be one of {_MODES}")
    results = routines.qr(given.matrices(square=False), mode, queue, given.wait_for)
    return results if mode in ("r", "raw") else QRResult(*results)


def solve(a: Operand, b: Operand, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The x of a x = b. `b` is one vector if it has one axis, and otherwise a stack of matrices."""
    given = Operands("solve", queue, wait_for, a=a, b=b)
    given.refuse_recording("gesv")
    x, info = routines.solve(given.matrices(), given.arrays[1], queue, given.wait_for)
    given.check(info, singular)
    return x


def inv(a: Operand, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The inverse. To solve a system, `solve` is quicker and more accurate."""
    given = Operands("inv", queue, wait_for, a=a)
    given.refuse_recording("getri")
    x, info = routines.inv(given.matrices(), None, queue, given.wait_for)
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


def matrix_power(a: Operand, n: int, *, queue: Queue = None, wait_for: Events = None) -> Any:
    """The n-th power, by repeated squaring. For a negative n it is that of the inverse."""
    try:
        exponent = operator.index(n)
    except TypeError:
        raise ArgumentTypeError(
            f"matrix_power: n is {describe(n)}, but must be an integer"
        ) from None
    dtype_for = numpys_dtype if exponent < 0 else lambda dtypes: dtypes[0].newbyteorder("=")
    given = Operands("matrix_power", queue, wait_for, dtype_for, a=a)
    matrices = given.matrices()
    with errors_of("matrix_power"):
        base = asarray(matrices, queue=queue)
    if exponent < 0:
        given.refuse_recording("getri")
        base, info = given.call(routines.inv, base, None)
        given.check(info, singular)
    elif given.wait_for:
        # The copy waits, and the products follow it. Other users of `a` are not held up.
        base = given.call(astype, base, base.dtype)
    product = _integer_product if base.dtype.kind in "biu" else matmul
    with errors_of("matrix_power"):
        power = _power(base, abs(exponent), product) if exponent else _identity_like(base)
        return power if isinstance(matrices, Array) else power.get()


def _power(base: Any, exponent: int, product: Callable[[Any, Any], Any]) -> Any:
    power = base
    for bit in f"{exponent:b}"[1:]:
        power = product(power, power)
        power = product(power, base) if bit == "1" else power
    return power.copy() if power is base else power


def _identity_like(a: Any) -> Any:
    identity = a.copy(order="C").fill(0)
    n = a.shape[-1]
    identity.reshape(*a.shape[:-2], n * n)[..., :: n + 1] = 1
    return identity


def _integer_product(a: Any, b: Any) -> Any:
    """GEMM has no integers. These sums are exact, and wrap round as numpy's do."""
    total = a.copy().fill(0)
    for first in range(0, a.shape[-1], _INTEGER_TERMS):
        terms = slice(first, first + _INTEGER_TERMS)
        products = a[..., terms, None] * b[..., None, terms, :]
        is_logical = a.dtype == np.bool_
        total += (
            reductions.max(products, -2)
            if is_logical
            else reductions.sum(products, -2, dtype=a.dtype)
        )
    return total

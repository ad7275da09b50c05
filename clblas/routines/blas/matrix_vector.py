"""Level 2: y = alpha A x + beta y."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import Events, Number, Operand, Queue, count, transposition, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.operands import factors
from clblas.calls.results import Result
from clblas.calls.vector_argument import VectorArgument
from clblas.core.errors import ArgumentValueError
from clblas.core.lines import Lines
from clblas.core.views import HERMITIAN, MIRRORED
from clblas.families.level2.matvec import multiply_vector
from clblas.families.level2.matvec_problem import Matvec
from clblas.routines.blas import storage


def _gemv(
    call: Call,
    alpha: Number,
    a: Operand,
    x: Operand,
    beta: Number = 0.0,
    y: Operand | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    trans: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha op(a) x + beta y.

    op is nothing, the transpose or the conjugate transpose for a `trans` of 0, 1 or 2.
    """
    a, x = factors(a, x)
    call.begin(queue, wait_for, a=a, x=x, y=y)
    matrix = call.matrix("a").operated(transposition("trans", trans))
    product = _Product(call, matrix.shape, alpha, beta, offy, incy, overwrite_y)
    return product.of(Lines.full(call.apart(matrix)), offx, incx)


def _gbmv(
    call: Call,
    m: int,
    n: int,
    kl: int,
    ku: int,
    alpha: Number,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    beta: Number = 0.0,
    y: Operand | None = None,
    incy: int = 1,
    offy: int = 0,
    trans: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha op(A) x + beta y, for an m x n band with `kl` diagonals below and `ku` above.

    A[i, j] is stored as `a[ku + i - j, j]`.
    """
    call.begin(queue, wait_for, a=a, x=x, y=y)
    m, n, kl, ku = count("m", m), count("n", n), count("kl", kl), count("ku", ku)
    trans, band = transposition("trans", trans), storage.band(call, kl + ku + 1)
    if band.columns != n:
        raise ArgumentValueError(f"a has {band.columns} columns, but must have n = {n}")
    product = _Product(call, (n, m) if trans else (m, n), alpha, beta, offy, incy, overwrite_y)
    return product.of(Lines.banded(call.apart(band), m, kl, ku).operated(trans), offx, incx)


def _symv(
    call: Call,
    alpha: Number,
    a: Operand,
    x: Operand,
    beta: Number = 0.0,
    y: Operand | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha a x + beta y, for a symmetric `a` of which one triangle is read."""
    call.begin(queue, wait_for, a=a, x=x, y=y)
    matrix = storage.square(call, triangle(lower) | MIRRORED)
    product = _Product(call, matrix.shape, alpha, beta, offy, incy, overwrite_y)
    return product.of(Lines.full(call.apart(matrix)), offx, incx)


def _hemv(
    call: Call,
    alpha: Number,
    a: Operand,
    x: Operand,
    beta: Number = 0.0,
    y: Operand | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha a x + beta y, for a Hermitian `a` of which one triangle is read."""
    call.begin(queue, wait_for, a=a, x=x, y=y)
    matrix = storage.square(call, triangle(lower) | MIRRORED | HERMITIAN)
    product = _Product(call, matrix.shape, alpha, beta, offy, incy, overwrite_y)
    return product.of(Lines.full(call.apart(matrix)), offx, incx)


def _sbmv(
    call: Call,
    k: int,
    alpha: Number,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    beta: Number = 0.0,
    y: Operand | None = None,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha A x + beta y, for a symmetric band with `k` diagonals on each side.

    A[i, j] is stored as `a[k + i - j, j]`, or with `lower` as `a[i - j, j]`.
    """
    call.begin(queue, wait_for, a=a, x=x, y=y)
    band = storage.half_band(call, k, triangle(lower) | MIRRORED)
    product = _Product(call, (band.columns,) * 2, alpha, beta, offy, incy, overwrite_y)
    return product.of(storage.half_band_lines(call.apart(band)), offx, incx)


def _hbmv(
    call: Call,
    k: int,
    alpha: Number,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    beta: Number = 0.0,
    y: Operand | None = None,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha A x + beta y, for a Hermitian band with `k` diagonals on each side.

    A[i, j] is stored as `a[k + i - j, j]`, or with `lower` as `a[i - j, j]`.
    """
    call.begin(queue, wait_for, a=a, x=x, y=y)
    band = storage.half_band(call, k, triangle(lower) | MIRRORED | HERMITIAN)
    product = _Product(call, (band.columns,) * 2, alpha, beta, offy, incy, overwrite_y)
    return product.of(storage.half_band_lines(call.apart(band)), offx, incx)


def _spmv(
    call: Call,
    n: int,
    alpha: Number,
    ap: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    beta: Number = 0.0,
    y: Operand | None = None,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha A x + beta y, for a symmetric A with one triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, ap=ap, x=x, y=y)
    n, structure = count("n", n), triangle(lower) | MIRRORED
    product = _Product(call, (n, n), alpha, beta, offy, incy, overwrite_y)
    return product.of(storage.packed_lines(call, n, structure), offx, incx)


def _hpmv(
    call: Call,
    n: int,
    alpha: Number,
    ap: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    beta: Number = 0.0,
    y: Operand | None = None,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_y: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y = alpha A x + beta y, for a Hermitian A with one triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, ap=ap, x=x, y=y)
    n, structure = count("n", n), triangle(lower) | MIRRORED | HERMITIAN
    product = _Product(call, (n, n), alpha, beta, offy, incy, overwrite_y)
    return product.of(storage.packed_lines(call, n, structure), offx, incx)


class _Product:
    """What the routines share. y comes first, so that A and x can be kept apart from it."""

    def __init__(
        self,
        call: Call,
        shape: tuple[int, ...],
        alpha: Any,
        beta: Any,
        offy: Any,
        incy: Any,
        overwrite: Any,
    ) -> None:
        rows, self._columns = shape
        self._call = call
        self._alpha, self._beta = call.scalar("alpha", alpha), call.weight(beta, "y")
        keep = not self._beta.is_zero or self._columns == 0
        self._y, self._result = VectorArgument(call, "y", offy, incy).write(
            rows, overwrite, keep=keep
        )

    def of(self, a: Lines, offx: Any, incx: Any) -> Result:
        x = VectorArgument(self._call, "x", offx, incx).read(self._columns)
        multiply_vector(self._call.plan, Matvec(self._alpha, a, x, self._beta, self._y))
        return self._result


sgemv, dgemv, cgemv, zgemv, hgemv, gemv = forms(_gemv, "gemv")
sgbmv, dgbmv, cgbmv, zgbmv, hgbmv, gbmv = forms(_gbmv, "gbmv")
ssymv, dsymv, hsymv, symv = forms(_symv, "symv", "sdh")
chemv, zhemv, hemv = forms(_hemv, "hemv", "cz")
ssbmv, dsbmv, hsbmv, sbmv = forms(_sbmv, "sbmv", "sdh")
chbmv, zhbmv, hbmv = forms(_hbmv, "hbmv", "cz")
sspmv, dspmv, cspmv, zspmv, hspmv, spmv = forms(_spmv, "spmv")
chpmv, zhpmv, hpmv = forms(_hpmv, "hpmv", "cz")

# fmt: off
__all__ = [
    "sgemv", "dgemv", "cgemv", "zgemv", "hgemv", "gemv",
    "sgbmv", "dgbmv", "cgbmv", "zgbmv", "hgbmv", "gbmv",
    "ssymv", "dsymv", "hsymv", "symv",
    "chemv", "zhemv", "hemv",
    "ssbmv", "dsbmv", "hsbmv", "sbmv",
    "chbmv", "zhbmv", "hbmv",
    "sspmv", "dspmv", "cspmv", "zspmv", "hspmv", "spmv",
    "chpmv", "zhpmv", "hpmv",
]

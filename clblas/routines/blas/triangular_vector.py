"""Level 2: products with a triangular matrix, and solutions of triangular systems."""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue, count, transposition, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.vector_argument import VectorArgument
from clblas.core.lines import Lines
from clblas.core.views import View
from clblas.families.level2.matvec import multiply_vector
from clblas.families.level2.matvec_problem import Matvec
from clblas.families.level2.solve_vector import solve_vector
from clblas.routines.blas import storage


def _trmv(
    call: Call,
    a: Operand,
    x: Operand,
    offx: int = 0,
    incx: int = 1,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = op(A) x, for the triangle A of `a`."""
    call.begin(queue, wait_for, a=a, x=x)
    matrix = storage.square(call, triangle(lower, diag))
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(matrix.rows, overwrite_x, keep=False)
    lines = Lines.full(call.apart(matrix)).operated(transposition("trans", trans))
    _multiply(call, lines, xs.read(matrix.rows), target)
    return result


def _trsv(
    call: Call,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = inverse(op(A)) x, for the triangle A of `a`."""
    call.begin(queue, wait_for, a=a, x=x)
    matrix = storage.square(call, triangle(lower, diag))
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(matrix.rows, overwrite_x)
    lines = Lines.full(call.apart(matrix)).operated(transposition("trans", trans))
    solve_vector(call.plan, lines, target)
    return result


def _tbmv(
    call: Call,
    k: int,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = op(A) x, for a triangular band A stored as for `sbmv`."""
    call.begin(queue, wait_for, a=a, x=x)
    band = storage.half_band(call, k, triangle(lower, diag))
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(band.columns, overwrite_x, keep=False)
    lines = storage.half_band_lines(call.apart(band)).operated(transposition("trans", trans))
    _multiply(call, lines, xs.read(band.columns), target)
    return result


def _tbsv(
    call: Call,
    k: int,
    a: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = inverse(op(A)) x, for a triangular band A stored as for `sbmv`."""
    call.begin(queue, wait_for, a=a, x=x)
    band = storage.half_band(call, k, triangle(lower, diag))
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(band.columns, overwrite_x)
    lines = storage.half_band_lines(call.apart(band)).operated(transposition("trans", trans))
    solve_vector(call.plan, lines, target)
    return result


def _tpmv(
    call: Call,
    n: int,
    ap: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = op(A) x, for a triangle A with its columns packed in `ap`."""
    call.begin(queue, wait_for, ap=ap, x=x)
    n, structure = count("n", n), triangle(lower, diag)
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(n, overwrite_x, keep=False)
    lines = storage.packed_lines(call, n, structure).operated(transposition("trans", trans))
    _multiply(call, lines, xs.read(n), target)
    return result


def _tpsv(
    call: Call,
    n: int,
    ap: Operand,
    x: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    trans: int = 0,
    diag: int = 0,
    overwrite_x: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x = inverse(op(A)) x, for a triangle A with its columns packed in `ap`."""
    call.begin(queue, wait_for, ap=ap, x=x)
    n, structure = count("n", n), triangle(lower, diag)
    xs = VectorArgument(call, "x", offx, incx)
    target, result = xs.write(n, overwrite_x)
    lines = storage.packed_lines(call, n, structure).operated(transposition("trans", trans))
    solve_vector(call.plan, lines, target)
    return result


def _multiply(call: Call, a: Lines, x: View, target: View) -> None:
    multiply_vector(call.plan, Matvec(call.constant(1), a, x, call.constant(0), target))


strmv, dtrmv, ctrmv, ztrmv, htrmv, trmv = forms(_trmv, "trmv")
strsv, dtrsv, ctrsv, ztrsv, htrsv, trsv = forms(_trsv, "trsv")
stbmv, dtbmv, ctbmv, ztbmv, htbmv, tbmv = forms(_tbmv, "tbmv")
stbsv, dtbsv, ctbsv, ztbsv, htbsv, tbsv = forms(_tbsv, "tbsv")
stpmv, dtpmv, ctpmv, ztpmv, htpmv, tpmv = forms(_tpmv, "tpmv")
stpsv, dtpsv, ctpsv, ztpsv, htpsv, tpsv = forms(_tpsv, "tpsv")

# fmt: off
__all__ = [
    "strmv", "dtrmv", "ctrmv", "ztrmv", "htrmv", "trmv",
    "strsv", "dtrsv", "ctrsv", "ztrsv", "htrsv", "trsv",
    "stbmv", "dtbmv", "ctbmv", "ztbmv", "htbmv", "tbmv",
    "stbsv", "dtbsv", "ctbsv", "ztbsv", "htbsv", "tbsv",
    "stpmv", "dtpmv", "ctpmv", "ztpmv", "htpmv", "tpmv",
    "stpsv", "dtpsv", "ctpsv", "ztpsv", "htpsv", "tpsv",
]

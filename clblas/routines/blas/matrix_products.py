"""Level 3: products of general, symmetric and Hermitian matrices."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import (
    Events,
    Number,
    Operand,
    Queue,
    is_right_side,
    precision_named,
    transposition,
    triangle,
)
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.operands import factors
from clblas.calls.product_shapes import check_inner_sizes
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.views import HERMITIAN, MIRRORED, View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from clblas.routines.blas import storage
from clblas.streaming.routines import stream_gemm


def _gemm(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans_a: int = 0,
    trans_b: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha op(a) op(b) + beta c.

    op is nothing, the transpose or the conjugate transpose for a `trans_` of 0, 1 or 2.
    A `precision` of "tf32" or "tf32x3" lets tensor cores round float32 operands. "int8" computes
    float64 and complex128 from exact int8 products, where that is as accurate.
    """
    a, b = factors(a, b)
    call.begin(queue, wait_for, a=a, b=b, c=c)
    transposes = transposition("trans_a", trans_a), transposition("trans_b", trans_b)
    call.in_tiles = lambda call: stream_gemm(call, alpha, beta, transposes, overwrite_c, precision)
    left, right = call.matrix("a").operated(transposes[0]), call.matrix("b").operated(transposes[1])
    return _product(call, alpha, left, right, beta, overwrite_c, precision)


def _gemmt(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans_a: int = 0,
    trans_b: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """As `gemm`, for a square c of which only one triangle is computed."""
    call.begin(queue, wait_for, a=a, b=b, c=c)
    left = call.matrix("a").operated(transposition("trans_a", trans_a))
    right = call.matrix("b").operated(transposition("trans_b", trans_b))
    if left.rows != right.columns:
        raise ArgumentValueError(
            f"op(a) is {left.shape} and op(b) is {right.shape}, but their product must be square"
        )
    return _product(call, alpha, left, right, beta, overwrite_c, precision, triangle(lower))


def _symm(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    side: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a b + beta c, or with `side` alpha b a + beta c, for a symmetric `a`."""
    call.begin(queue, wait_for, a=a, b=b, c=c)
    left, right = sided(storage.square(call, triangle(lower) | MIRRORED), call.matrix("b"), side)
    return _product(call, alpha, left, right, beta, overwrite_c, precision)


def _hemm(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    side: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a b + beta c, or with `side` alpha b a + beta c, for a Hermitian `a`."""
    call.begin(queue, wait_for, a=a, b=b, c=c)
    left, right = sided(
        storage.square(call, triangle(lower) | MIRRORED | HERMITIAN), call.matrix("b"), side
    )
    return _product(call, alpha, left, right, beta, overwrite_c, precision)


def _omatcopy(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand | None = None,
    trans: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """b = alpha op(a).

    op is nothing, the transpose, the conjugate transpose or the conjugate for a `trans` of 0 to 3.
    """
    call.begin(queue, wait_for, a=a, b=b)
    scale, trans = call.scalar("alpha", alpha), transposition("trans", trans, or_conjugated=True)
    source = call.matrix("a").conjugated() if trans == 3 else call.matrix("a").operated(trans)
    target, result = call.output_matrix("b", source.shape, overwrite_b, keep=False)
    copy_matrix(call.plan, call.apart(source), target, scale)
    return result


def sided(a: View, b: View, side: Any) -> tuple[View, View]:
    """A square `a` and `b` in the order that `side` multiplies them."""
    left, right = (b, a) if is_right_side(side) else (a, b)
    if left.columns != right.rows:
        needed = f"{a.rows} columns, with side = 1" if is_right_side(side) else f"{a.rows} rows"
        raise ArgumentValueError(f"a is {a.shape} and b is {b.shape}, but b must have {needed}")
    return left, right


def _product(
    call: Call,
    alpha: Any,
    left: View,
    right: View,
    beta: Any,
    overwrite: Any,
    precision: Any,
    structure: int = 0,
) -> Result:
    check_inner_sizes(left.shape, right.shape)
    scale, weight = call.scalar("alpha", alpha), call.weight(beta, "c")
    keep = bool(structure) or not weight.is_zero
    target, result = call.output_matrix("c", (left.rows, right.columns), overwrite, keep=keep)
    product = Product(
        scale, call.apart(left), call.apart(right), weight, target.structured(structure)
    )
    multiply(call.plan, product, precision_named(precision))
    return result


sgemm, dgemm, cgemm, zgemm, hgemm, gemm = forms(_gemm, "gemm")
sgemmt, dgemmt, cgemmt, zgemmt, hgemmt, gemmt = forms(_gemmt, "gemmt")
ssymm, dsymm, csymm, zsymm, hsymm, symm = forms(_symm, "symm")
chemm, zhemm, hemm = forms(_hemm, "hemm", "cz")
somatcopy, domatcopy, comatcopy, zomatcopy, homatcopy, omatcopy = forms(_omatcopy, "omatcopy")

# fmt: off
__all__ = [
    "sgemm", "dgemm", "cgemm", "zgemm", "hgemm", "gemm",
    "sgemmt", "dgemmt", "cgemmt", "zgemmt", "hgemmt", "gemmt",
    "ssymm", "dsymm", "csymm", "zsymm", "hsymm", "symm",
    "chemm", "zhemm", "hemm",
    "somatcopy", "domatcopy", "comatcopy", "zomatcopy", "homatcopy", "omatcopy",
]

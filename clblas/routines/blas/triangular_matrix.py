"""Level 3: products with a triangular matrix, and solutions of triangular systems."""

from __future__ import annotations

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
from clblas.calls.operands import matrix_shape
from clblas.core.errors import ArgumentValueError
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.routines.blas import storage
from clblas.routines.blas.matrix_products import sided


def _trmm(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """b = alpha op(A) b, or with `side` alpha b op(A), for the triangle A of `a`.

    Of a larger `a`, the leading block counts.
    """
    call.begin(queue, wait_for, a=a, b=b)
    scale, matrix, factor = call.scalar("alpha", alpha), call.matrix("a"), call.matrix("b")
    n = factor.shape[is_right_side(side)]
    if not matrix.rows >= matrix.columns >= n:
        raise ArgumentValueError(
            f"a is {matrix.shape} and b is {factor.shape}, but a must be {(n, n)}"
        )
    matrix = matrix.block(0, n, 0, n).structured(triangle(lower, diag))
    matrix = matrix.operated(transposition("trans_a", trans_a))
    target, result = call.output_matrix("b", factor.shape, overwrite_b, keep=False)
    left, right = sided(call.apart(matrix), call.apart(factor), side)
    product = Product(scale, left, right, call.constant(0), target)
    multiply(call.plan, product, precision_named(precision))
    return result


def _trsm(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Solve op(A) x = alpha b, or with `side` x op(A) = alpha b, for the triangle A of `a`."""
    call.begin(queue, wait_for, a=a, b=b)
    scale = call.scalar("alpha", alpha)
    matrix = storage.square(call, triangle(lower, diag)).operated(transposition("trans_a", trans_a))
    target, result = call.output_matrix("b", matrix_shape("b", call.shape("b")), overwrite_b)
    solve_sided(call, scale, call.apart(matrix), target, side)
    return result


def solve_sided(call: Call, scale: Scalar, a: View, b: View, side: int) -> None:
    sided(a, b, side)
    if is_right_side(side):
        # x A = b is A^T x^T = b^T.
        a, b = a.transposed(), b.transposed()
    solve_matrix(call.plan, call.constant(1) if scale.held else scale, a, b)
    if scale.held:
        # Scaling last gives zeros for an alpha of zero, even if A is singular.
        copy_matrix(call.plan, b, b, scale)


strmm, dtrmm, ctrmm, ztrmm, htrmm, trmm = forms(_trmm, "trmm")
strsm, dtrsm, ctrsm, ztrsm, htrsm, trsm = forms(_trsm, "trsm")

# fmt: off
__all__ = [
    "strmm", "dtrmm", "ctrmm", "ztrmm", "htrmm", "trmm",
    "strsm", "dtrsm", "ctrsm", "ztrsm", "htrsm", "trsm",
]

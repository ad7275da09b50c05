"""Level 3: products of matrices."""

from __future__ import annotations

from clblas.errors import ArgumentValueError
from clblas.families.gemm import multiply
from clblas.families.product import Product
from clblas.routines.arguments import Events, Number, Operand, Queue, transposition
from clblas.routines.call import Call
from clblas.routines.forms import Outcome, forms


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
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha op(a) op(b) + beta c.

    op is nothing, the transpose or the conjugate transpose for a `trans_` of 0, 1 or 2.
    """
    call.begin(queue, wait_for, a=a, b=b, c=c)
    scale, weight = call.scalar("alpha", alpha), call.scalar("beta", beta, 0)
    left = call.matrix("a").operated(transposition("trans_a", trans_a))
    right = call.matrix("b").operated(transposition("trans_b", trans_b))
    if left.columns != right.rows:
        raise ArgumentValueError(
            f"op(a) is {left.shape} and op(b) is {right.shape}, but op(b) must have as many rows "
            "as op(a) has columns"
        )
    if c is None:
        weight = call.constant(0)
    shape = left.rows, right.columns
    target, result = call.output_matrix("c", shape, overwrite_c, keep=not weight.is_zero)
    multiply(call.plan, Product(scale, call.apart(left), call.apart(right), weight, target))
    return result


sgemm, dgemm, cgemm, zgemm, hgemm, gemm = forms(_gemm, "gemm")

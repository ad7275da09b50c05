"""Least squares and least norms for matrices of full rank."""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue, integer, precision_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.operands import as_matrix
from clblas.core.elements import BOOLEAN, INT32
from clblas.core.errors import ArgumentValueError
from clblas.core.formulas import Formula
from clblas.core.symbols import least, most
from clblas.core.views import UPPER, View
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import fill
from clblas.routines.lapack import stacks
from clblas.routines.lapack.qr import Reflectors, factor_qr, is_adjoint
from clblas.routines.lapack.scaling import held, largest_part, safe_factor
from clblas.routines.lapack.triangular import substitute, zero_on_diagonal


def _gels(
    call: Call,
    a: Operand,
    b: Operand,
    trans: str = "N",
    lwork: int | None = None,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """lqr, x, info: the x that minimises |op(A) x - b|, or the shortest that makes it zero.

    `b` and x have as many rows as the longer side of A. After a solution of least squares come
    entries whose norm is the residual's. `lqr` has the QR factorisation, or for a wide A the LQ.
    If diagonal entry i of its triangle is zero, `info` is i + 1 and x is b.
    """
    call.begin(queue, wait_for, a=a, b=b)
    call.plan.precision = precision_named(precision)
    plan, adjoint = call.plan, is_adjoint(call, trans)
    integer("lwork", lwork, 0)
    (m, n), rows = as_matrix("a", call.array("a")).shape, as_matrix("b", call.array("b")).rows
    if rows != most(m, n):
        raise ArgumentValueError(f"b has {rows} rows, but must have {most(m, n)}")
    lqr, result = call.output("a", overwrite_a), call.output("b", overwrite_b)
    matrix, x = as_matrix("a", lqr.view), as_matrix("b", result.view)
    if not (matrix.size and x.size):
        fill(plan, x, 0)
        fill(plan, (info := stacks.new_info(call, matrix)).view, 0)
        return lqr, result, info

    # The LQ factorisation of A is stored as the QR factorisation of its transpose is.
    k, is_wide = least(m, n), m < n
    tall = stacks.batch_of(plan, matrix.transposed() if is_wide else matrix)
    is_overdetermined = adjoint == is_wide
    of_a, of_b = largest_part(call, matrix), largest_part(call, x.sliced(0, 0, n if adjoint else m))
    by_a, by_b = safe_factor(call, "x"), safe_factor(call, "y")
    copy_matrix(plan, tall, tall, held(call, by_a, of_a))
    factor_qr(plan, tall, tall, taus := plan.scratch(call.element, (1, k)))
    r = tall.sliced(-2, 0, k)
    info = zero_on_diagonal(call, r._replace(shape=r.shape[1:], strides=r.strides[1:]))

    with stacks.unless_failed(plan, info.view, x) as solved:
        solved = stacks.batch_of(plan, solved)
        head, tail = solved.sliced(-2, 0, k), solved.sliced(-2, k, rows - k)
        copy_matrix(plan, stacks.batch_of(plan, x), solved, held(call, by_b, of_a, of_b))
        seen = View.conjugated if is_wide else lambda view: view
        q, upper = Reflectors(plan, seen(tall), seen(taus)), seen(r).structured(UPPER)
        if is_overdetermined:
            q.apply(solved, adjoint=True)
            substitute(plan, upper, head)
            copy_matrix(plan, tail, tail, held(call, f"1 / {by_b}", of_a, of_b))
        else:
            substitute(plan, upper.adjoint(), head)
            fill(plan, tail, 0)
            q.apply(solved, adjoint=False)
        unknowns = head if is_overdetermined else solved
        copy_matrix(plan, unknowns, unknowns, held(call, f"{by_a} / {by_b}", of_a, of_b))
    copy_matrix(plan, r, r.structured(UPPER), held(call, f"1 / {by_a}", of_a))

    # As in LAPACK, a matrix of zeros is no failure, and has the solution zero.
    for view, element in (x, call.element), (info.view, INT32):
        zeroing = Formula("x ? y : (operand)(0)", (BOOLEAN, element), element)
        apply_formula(plan, zeroing, (of_a, view), view)
    return lqr, result, info


sgels, dgels, cgels, zgels, gels = stacks.forms(_gels, "gels")

__all__ = ["sgels", "dgels", "cgels", "zgels", "gels"]

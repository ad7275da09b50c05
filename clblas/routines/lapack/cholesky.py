"""The Cholesky factorisation, and solutions and inverses from it."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, integer, precision_named, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.results import Result
from clblas.core.views import HERMITIAN, LOWER, View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import fill
from clblas.families.lapack.cholesky import CHOLESKY, Definite
from clblas.families.lapack.stack import FACTOR_STACK, Stack, is_small
from clblas.routines.lapack import stacks
from clblas.routines.lapack.triangular import (
    blocks_of_triangle,
    invert,
    keep_other_triangle,
    substitute,
    zero_on_diagonal,
)
from clblas.runtime.plan import Plan


def factor_cholesky(call: Call, a: View, target: View, lower: Any, *, clean: bool) -> Result:
    """Put the factor in `target`, which may be `a`, and return the `info`."""
    plan, info = call.plan, stacks.new_info(call, a)
    if triangle(lower) != LOWER:
        # If A is U^H U, then A^T is L L^H for L = U^T.
        a, target = a.transposed(), target.transposed()
    if not a.size:
        fill(plan, info.view, 0)
        return info
    kept = LOWER * clean
    with stacks.read_and_written(plan, a, target) as (source, factors):
        if is_small(plan.device, a):
            FACTOR_STACK(plan, Stack("cholesky", source, factors.structured(kept), info=info.view))
        else:
            if clean or source is not factors:
                copy_matrix(plan, source.structured(kept), factors)
            CHOLESKY(plan, Definite(factors, info.view))
    return info


def _solve(plan: Plan, c: View, lower: Any, x: View) -> None:
    if x.size:
        factor = stacks.batch_of(plan, c.structured(triangle(lower)))
        factor = factor if factor.flags & LOWER else factor.adjoint()
        with stacks.systems_of(plan, c.shape[:-2], x) as systems:
            substitute(plan, factor, systems)
            substitute(plan, factor.adjoint(), systems)


def _potrf(
    call: Call,
    a: Operand,
    lower: int = 0,
    clean: int = 1,
    overwrite_a: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c, info: the factor of A = U^H U, or with `lower` of A = L L^H, from that triangle of `a`.

    `clean` puts zeros in the other triangle. If the leading minor of order i is not positive,
    `info` is i, and only the block before it is a factor.
    """
    call.begin(queue, wait_for, a=a)
    call.plan.precision = precision_named(precision)
    source, target, result = stacks.overwritten(call, "a", overwrite_a)
    is_clean = bool(integer("clean", clean, 1))
    return result, factor_cholesky(call, stacks.square("a", source), target, lower, clean=is_clean)


def _potrs(
    call: Call,
    c: Operand,
    b: Operand,
    lower: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, info: solve A x = b, with the factor from `potrf`."""
    call.begin(queue, wait_for, c=c, b=b)
    factor = stacks.square("c", call.array("c"))
    x, result = stacks.right_hand_sides(call, factor, overwrite_b)
    triangle(lower)
    fill(call.plan, (info := stacks.new_info(call, factor)).view, 0)
    _solve(call.plan, call.apart(factor), lower, x)
    return result, info


def _posv(
    call: Call,
    a: Operand,
    b: Operand,
    lower: int = 0,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c, x, info: `potrf` and then `potrs`. Where `info` is not 0, x is b."""
    call.begin(queue, wait_for, a=a, b=b)
    call.plan.precision = precision_named(precision)
    source, target, factor = stacks.overwritten(call, "a", overwrite_a)
    x, result = stacks.right_hand_sides(call, stacks.square("a", source), overwrite_b)
    info = factor_cholesky(call, source, target, lower, clean=False)
    if x.size:
        with stacks.unless_failed(call.plan, info.view, x) as solved:
            copy_array(call.plan, x, solved)
            _solve(call.plan, target, lower, solved)
    return factor, result, info


def _potri(
    call: Call,
    c: Operand,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """inv_a, info: `c` with the factor from `potrf` replaced by that triangle of inverse(A).

    If diagonal entry i is zero, `info` is i + 1 and nothing is replaced.
    """
    call.begin(queue, wait_for, c=c)
    plan, result = call.plan, call.output("c", overwrite_c, order=stacks.order_for(call.shape("c")))
    target = stacks.square("c", result.view)
    target = target if triangle(lower) == LOWER else target.transposed()
    info = zero_on_diagonal(call, factor := target.structured(LOWER))
    if target.size:
        # Solving twice in place takes more arithmetic than a product would, but no second copy.
        with stacks.unless_failed(plan, info.view, target) as inverse:
            factor, inverse = stacks.batch_of(plan, factor), stacks.batch_of(plan, inverse)
            invert(plan, factor, inverse)
            for rest, columns in blocks_of_triangle(factor.rows):
                substitute(
                    plan, factor.block(*rest, *rest).adjoint(), inverse.block(*rest, *columns)
                )
            if factor.element.is_complex:
                copy_matrix(plan, inverse, inverse.structured(LOWER | HERMITIAN))
            keep_other_triangle(plan, factor, inverse)
    return result, info


spotrf, dpotrf, cpotrf, zpotrf, potrf = stacks.forms(_potrf, "potrf")
spotrs, dpotrs, cpotrs, zpotrs, potrs = stacks.forms(_potrs, "potrs")
sposv, dposv, cposv, zposv, posv = stacks.forms(_posv, "posv")
spotri, dpotri, cpotri, zpotri, potri = stacks.forms(_potri, "potri")

# fmt: off
__all__ = [
    "spotrf", "dpotrf", "cpotrf", "zpotrf", "potrf",
    "spotrs", "dpotrs", "cpotrs", "zpotrs", "potrs",
    "sposv", "dposv", "cposv", "zposv", "posv",
    "spotri", "dpotri", "cpotri", "zpotri", "potri",
]

"""Solutions with triangular matrices, and their inverses."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.calls.arguments import Events, Operand, Queue, integer, transposition, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.lines import Lines
from clblas.core.scalars import Scalar
from clblas.core.symbols import least
from clblas.core.views import LOWER, TRIANGLE, UNIT, UPPER, View
from clblas.dispatch.family import ceil_div, round_up
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.families.lapack.blocks import fill, fill_with_identity
from clblas.families.lapack.diagonal import READ_DIAGONALS, Diagonals
from clblas.families.level2.solve_vector import solve_vector
from clblas.routines.lapack import stacks
from clblas.runtime.plan import Plan

# An inverse is found in this many blocks of columns, which skips most of the work on zeros.
_INVERSE_BLOCKS, _NARROWEST_BLOCK = 4, 256


def substitute(plan: Plan, a: View, x: View) -> None:
    """X = inverse(A) X, for batches."""
    if x.batch == x.columns == 1:
        matrix = a._replace(shape=a.shape[1:], strides=a.strides[1:])
        solve_vector(plan, Lines.full(matrix), x._replace(shape=(x.rows,), strides=x.strides[1:2]))
    else:
        solve_matrix(plan, Scalar(1, a.element), a, x)


def invert(plan: Plan, a: View, x: View) -> None:
    """X = inverse(A), with zeros in the other triangle, for batches."""
    if a.flags & UPPER:
        a, x = a.transposed(), x.transposed()
    fill_with_identity(plan, x)
    for rest, columns in blocks_of_triangle(a.rows):
        substitute(plan, a.block(*rest, *rest), x.block(*rest, *columns))


def blocks_of_triangle(n: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The rows and the columns, as starts and counts, of blocks that cover a lower triangle."""
    width = round_up(ceil_div(n, _INVERSE_BLOCKS), _NARROWEST_BLOCK)
    for index in range(ceil_div(n, width)):
        first = index * width
        yield (first, n - first), (first, least(width, n - first))


def zero_on_diagonal(call: Call, a: View) -> Result:
    """The `info` for triangular matrices."""
    info = stacks.new_info(call, a)
    if a.flags & UNIT or not a.size:
        fill(call.plan, info.view, 0)
    else:
        READ_DIAGONALS(call.plan, Diagonals(stacks.batch_of(call.plan, a), info=info.view))
    return info


def keep_other_triangle(plan: Plan, a: View, x: View) -> None:
    """Whatever `a` has outside its stored triangle goes to X, for batches."""
    shift, n = int(not a.flags & UNIT), a.rows
    other = a.flags & TRIANGLE ^ TRIANGLE
    row, column = (shift, 0) if other == LOWER else (0, shift)
    source, target = (view.general().block(row, n - shift, column, n - shift) for view in (a, x))
    copy_matrix(plan, source, target.structured(other))


def _trtrs(
    call: Call,
    a: Operand,
    b: Operand,
    lower: int = 0,
    trans: int = 0,
    unitdiag: int = 0,
    lda: int | None = None,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, info: solve op(A) x = b for the triangle A of `a`.

    If diagonal entry i is zero, `info` is i + 1 and x is b.
    """
    call.begin(queue, wait_for, a=a, b=b)
    plan, matrix = call.plan, stacks.square("a", call.array("a"))
    if integer("lda", lda, matrix.rows) != matrix.rows:
        raise ArgumentValueError(f"lda is {lda}, but a has {matrix.rows} rows")
    x, result = stacks.right_hand_sides(call, matrix, overwrite_b)
    matrix = call.apart(matrix).structured(triangle(lower, unitdiag))
    matrix = matrix.operated(transposition("trans", trans))
    info = zero_on_diagonal(call, matrix)
    if x.size:
        with stacks.unless_failed(plan, info.view, x) as solved:
            copy_array(plan, x, solved)
            with stacks.systems_of(plan, matrix.shape[:-2], solved) as systems:
                substitute(plan, stacks.batch_of(plan, matrix), systems)
    return result, info


def _trtri(
    call: Call,
    c: Operand,
    lower: int = 0,
    unitdiag: int = 0,
    overwrite_c: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """inv_c, info: `c` with a triangle replaced by its inverse.

    If diagonal entry i is zero, `info` is i + 1 and nothing is replaced.
    """
    call.begin(queue, wait_for, c=c)
    plan, result = call.plan, call.output("c", overwrite_c, order=stacks.order_for(call.shape("c")))
    target = stacks.square("c", result.view)
    info = zero_on_diagonal(call, matrix := target.structured(triangle(lower, unitdiag)))
    if target.size:
        with stacks.unless_failed(plan, info.view, target) as inverse:
            matrix, inverse = stacks.batch_of(plan, matrix), stacks.batch_of(plan, inverse)
            invert(plan, matrix, inverse)
            keep_other_triangle(plan, matrix, inverse)
    return result, info


strtrs, dtrtrs, ctrtrs, ztrtrs, trtrs = stacks.forms(_trtrs, "trtrs")
strtri, dtrtri, ctrtri, ztrtri, trtri = stacks.forms(_trtri, "trtri")

# fmt: off
__all__ = [
    "strtrs", "dtrtrs", "ctrtrs", "ztrtrs", "trtrs",
    "strtri", "dtrtri", "ctrtri", "ztrtri", "trtri",
]

"""The LU factorisation, and solutions and inverses from it."""

from __future__ import annotations

from clblas.calls.arguments import (
    Events,
    Operand,
    Queue,
    count,
    integer,
    precision_named,
    transposition,
)
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.operands import OwnType, as_matrix
from clblas.calls.results import Result
from clblas.core.elements import INT32
from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import concrete, least
from clblas.core.views import LOWER, UNIT, UPPER, View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import fill
from clblas.families.lapack.lu import LU
from clblas.families.lapack.panels import Factorisation
from clblas.families.lapack.stack import FACTOR_STACK, LARGEST_SIDE, Stack, is_small
from clblas.families.lapack.swap_rows import Swaps, swap_rows
from clblas.routines.lapack import stacks
from clblas.routines.lapack.triangular import invert, substitute, zero_on_diagonal
from clblas.runtime.plan import Plan

_WORTH_ROWS = 1024


def factor_lu(plan: Plan, a: View, target: View | None, pivots: View, info: View) -> View:
    """The factors of a batch: in `target`, which may be `a`, or else in scratch memory."""
    if is_small(plan.device, a):
        target = target or plan.scratch(a.element, a.shape)
        FACTOR_STACK(plan, Stack("lu", a, target, pivots, info))
        return target
    # A GPU swaps dense rows many times as quickly. Otherwise the target decides.
    is_worth_rows = plan.device.profile.has_warps and a.rows == a.columns >= _WORTH_ROWS
    by_rows = is_worth_rows or bool(target and target.runs_along_rows)
    with stacks.laid_out(plan, a, target, by_rows=by_rows) as work:
        LU(plan, Factorisation(work, stacks.batch_of(plan, pivots, 1), info))
    return target or work


def solve_system(
    plan: Plan,
    a: View,
    b: View | None,
    x: View,
    info: View,
    target: View | None = None,
    pivots: View | None = None,
) -> None:
    """Factor a batch and solve for `b`, which may be `x`; or without that, invert it."""
    if is_small(plan.device, a) and x.columns <= LARGEST_SIDE:
        FACTOR_STACK(plan, Stack("lu", a, target, pivots, info, b=b, x=x))
        return
    pivots = pivots or plan.scratch(INT32, (a.batch, a.rows))
    factors = factor_lu(plan, a, target, pivots, info)
    swaps = Swaps(x, stacks.batch_of(plan, pivots, 1))
    if b is None:
        _invert(plan, factors, swaps)
        return
    if b != x:
        copy_matrix(plan, b, x)
    _solve(plan, factors, swaps, 0)


def _solve(plan: Plan, factors: View, swaps: Swaps, trans: int) -> None:
    lower, upper = (factors.structured(each).operated(trans) for each in (LOWER | UNIT, UPPER))
    if not trans:
        swap_rows(plan, swaps)
    for triangle in (upper, lower) if trans else (lower, upper):
        substitute(plan, triangle, swaps.a)
    if trans:
        swap_rows(plan, swaps._replace(backwards=True))


def _invert(plan: Plan, factors: View, swaps: Swaps) -> None:
    # inverse(A) = inverse(U) inverse(L) P
    invert(plan, factors.structured(LOWER | UNIT), swaps.a)
    substitute(plan, factors.structured(UPPER), swaps.a)
    swap_rows(plan, swaps._replace(a=swaps.a.transposed(), backwards=True))


def _new_pivots(call: Call, a: View) -> Result:
    return Result(call.new((*a.shape[:-2], least(a.rows, a.columns)), "C", INT32))


def _pivots_of(call: Call, factors: View) -> View:
    if call.shape("piv") != factors.shape[:-1]:
        raise ArgumentValueError(
            f"piv has shape {call.shape('piv')}, but must be {factors.shape[:-1]}"
        )
    return stacks.batch_of(call.plan, stacks.given_pivots(call, factors.rows), 1)


def _factor(plan: Plan, source: View, target: View, pivots: View, info: View) -> None:
    if not source.size:
        fill(plan, info, 0)
        return
    with stacks.read_and_written(plan, source, target) as (a, factors):
        factor_lu(plan, a, factors, pivots, info)


def _getrf(
    call: Call,
    a: Operand,
    overwrite_a: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """lu, piv, info: P A = L U, with U and the unit triangle L in one array.

    Row i was swapped with row `piv[i]`. If diagonal entry i of U is zero, `info` is i + 1.
    """
    call.begin(queue, wait_for, a=a)
    call.plan.precision = precision_named(precision)
    source, target, result = stacks.overwritten(call, "a", overwrite_a)
    pivots, info = _new_pivots(call, source), stacks.new_info(call, source)
    _factor(call.plan, source, target, pivots.view, info.view)
    return result, pivots, info


def _getrs(
    call: Call,
    lu: Operand,
    piv: Operand,
    b: Operand,
    trans: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, info: solve op(A) x = b, with the results of `getrf`."""
    call.begin(queue, wait_for, lu=lu, piv=OwnType(piv), b=b)
    plan, factors = call.plan, stacks.square("lu", call.array("lu"))
    x, result = stacks.right_hand_sides(call, factors, overwrite_b)
    operation, pivots = transposition("trans", trans), _pivots_of(call, factors)
    fill(plan, (info := stacks.new_info(call, factors)).view, 0)
    if x.size:
        batch = stacks.batch_of(plan, call.apart(factors))
        with stacks.systems_of(plan, factors.shape[:-2], x) as systems:
            swaps = Swaps(systems, pivots, is_checked="piv" in call.device_arrays)
            _solve(plan, batch, swaps, operation)
    return result, info


def _gesv(
    call: Call,
    a: Operand,
    b: Operand,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """lu, piv, x, info: `getrf` and then `getrs`. Where `info` is not 0, x is b."""
    call.begin(queue, wait_for, a=a, b=b)
    call.plan.precision = precision_named(precision)
    plan, (source, target, lu) = call.plan, stacks.overwritten(call, "a", overwrite_a)
    x, result = stacks.right_hand_sides(call, stacks.square("a", source), overwrite_b)
    pivots, info = _new_pivots(call, source), stacks.new_info(call, source)
    if not x.size:
        _factor(plan, source, target, pivots.view, info.view)
        return lu, pivots, result, info
    with (
        stacks.unless_failed(plan, info.view, x) as solved,
        stacks.read_and_written(plan, source, target) as (matrices, factors),
    ):
        copy_array(plan, x, solved)
        with stacks.systems_of(plan, source.shape[:-2], solved) as systems:
            solve_system(plan, matrices, systems, systems, info.view, factors, pivots.view)
    return lu, pivots, result, info


def _getri(
    call: Call,
    lu: Operand,
    piv: Operand,
    lwork: int | None = None,
    overwrite_lu: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """inv_a, info: the inverse, from the results of `getrf`. Where `info` is not 0, it is `lu`."""
    call.begin(queue, wait_for, lu=lu, piv=OwnType(piv))
    integer("lwork", lwork, 0)
    plan, order = call.plan, stacks.order_for(call.shape("lu"))
    result = call.output("lu", overwrite_lu, order=order)
    factors = stacks.square("lu", result.view)
    pivots, info = _pivots_of(call, factors), zero_on_diagonal(call, factors)
    if factors.size:
        with stacks.unless_failed(plan, info.view, factors) as inverse:
            batch, inverse = stacks.batch_of(plan, factors), stacks.batch_of(plan, inverse)
            _invert(plan, batch, Swaps(inverse, pivots, is_checked="piv" in call.device_arrays))
    return result, info


def _laswp(
    call: Call,
    a: Operand,
    piv: Operand,
    k1: int = 0,
    k2: int | None = None,
    off: int = 0,
    inc: int = 1,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """`a`, with row i swapped with row `piv[off + k1 + (i - k1) |inc|]` for i from k1 to k2.

    A negative `inc` goes from k2 down to k1.
    """
    call.begin(queue, wait_for, a=a, piv=OwnType(piv))
    result, shape = call.output("a", overwrite_a), call.shape("piv")
    matrix = as_matrix("a", result.view)
    if len(shape) != 1:
        raise ArgumentValueError(f"piv has shape {shape}, but must be a vector")
    first, last = count("k1", k1, 0), integer("k2", k2, shape[0] - 1)
    start, step = count("off", off, 0) + first, integer("inc", inc, 1)
    end = start + (last - first) * abs(step)
    if not step or last >= matrix.rows or (last >= first and end >= shape[0]):
        raise ArgumentValueError(
            f"k1, k2, off and inc are {first}, {last}, {start - first} and {step}, but must choose "
            f"among {matrix.rows} rows and {shape[0]} pivots, with an inc other than 0"
        )
    if last >= first:
        used = slice(*map(concrete, (start, end + 1, abs(step))))
        pivots = stacks.given_pivots(call, matrix.rows, used)
        pivots = pivots.sliced(0, start, last - first + 1, abs(step))
        is_checked = "piv" in call.device_arrays
        swap_rows(call.plan, Swaps(matrix, pivots, first, step < 0, is_checked=is_checked))
    return result


sgetrf, dgetrf, cgetrf, zgetrf, getrf = stacks.forms(_getrf, "getrf")
sgetrs, dgetrs, cgetrs, zgetrs, getrs = stacks.forms(_getrs, "getrs")
sgesv, dgesv, cgesv, zgesv, gesv = stacks.forms(_gesv, "gesv")
sgetri, dgetri, cgetri, zgetri, getri = stacks.forms(_getri, "getri")
slaswp, dlaswp, claswp, zlaswp, laswp = stacks.forms(_laswp, "laswp")

# fmt: off
__all__ = [
    "sgetrf", "dgetrf", "cgetrf", "zgetrf", "getrf",
    "sgetrs", "dgetrs", "cgetrs", "zgetrs", "getrs",
    "sgesv", "dgesv", "cgesv", "zgesv", "gesv",
    "sgetri", "dgetri", "cgetri", "zgetri", "getri",
    "slaswp", "dlaswp", "claswp", "zlaswp", "laswp",
]

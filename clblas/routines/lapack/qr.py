"""The QR factorisation, and products with its Q."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, describe, integer, precision_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import least, most
from clblas.core.views import LOWER, UNIT, View
from clblas.dispatch.family import ceil_div
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import columns_scratch, fill, fill_with_identity
from clblas.families.lapack.panels import Factorisation
from clblas.families.lapack.qr import QR, block_for
from clblas.families.lapack.reflectors import reflect
from clblas.families.lapack.stack import FACTOR_STACK, Stack, is_small
from clblas.routines.lapack import stacks
from clblas.runtime.plan import Plan

_QUERY = -1


def factor_qr(plan: Plan, a: View, target: View | None, taus: View) -> View:
    """The factors of a batch: in `target`, which may be `a`, or else in scratch memory."""
    if target and is_small(plan.device, a):
        FACTOR_STACK(plan, Stack("qr", a, target, taus))
        return target
    with stacks.laid_out(plan, a, target, by_rows=False) as work:
        QR(plan, Factorisation(work, stacks.batch_of(plan, taus, 1)))
    return target or work


class Reflectors:
    """The Q of a batch, by the reflectors under the diagonal of `factors`."""

    def __init__(self, plan: Plan, factors: View, taus: View, *, may_spoil: bool = False) -> None:
        """With `may_spoil`, R is overwritten, which saves copying the reflectors."""
        self._plan, self._taus, self._count = plan, taus, taus.shape[-1]
        self._factors = factors = factors.sliced(-1, 0, self._count)
        self._block = least(self._count, block_for(plan.device, Factorisation(factors, taus)))
        self._copy = None
        if may_spoil:
            top = factors.sliced(-2, 0, self._count)
            copy_matrix(plan, top.structured(LOWER | UNIT), top)
        else:
            shape = factors.batch, factors.rows, self._block
            self._copy = columns_scratch(plan, factors.element, *shape)

    def apply(self, c: View, *, adjoint: bool) -> None:
        """C = Q C, or Q^H C."""
        work = self._work(c)
        for first, v, taus in self._blocks(backwards=not adjoint):
            rows = c.sliced(-2, first, c.rows - first)
            reflect(self._plan, v, taus, rows, work, adjoint=adjoint)

    def form(self, q: View) -> None:
        """The leading columns of Q. They may take the place of reflectors that are copied."""
        plan, (m, n), k, work = self._plan, q.shape[-2:], self._count, self._work(q)

        def start_as_identity(first: int, count: int) -> None:
            fill(plan, q.block(0, first, first, count), 0)
            fill_with_identity(plan, q.block(first, m - first, first, count))

        if self._copy:
            start_as_identity(k, n - k)
        else:
            start_as_identity(0, n)
        for first, v, taus in self._blocks(backwards=True):
            if self._copy:
                start_as_identity(first, v.columns)
            # The columns before these are still zero in the rows that this block changes.
            reflect(plan, v, taus, q.block(first, m - first, first, n - first), work, adjoint=False)

    def _work(self, c: View) -> View:
        return columns_scratch(self._plan, c.element, c.batch, self._block, self._block + c.columns)

    def _blocks(self, *, backwards: bool) -> Iterator[tuple[int, View, View]]:
        for index in range(ceil_div(self._count, self._block))[:: -1 if backwards else 1]:
            first = index * self._block
            count = least(self._block, self._count - first)
            v = self._factors.block(first, self._factors.rows - first, first, count)
            if self._copy:
                stored, v = v, self._copy.block(0, v.rows, 0, count)
                copy_matrix(self._plan, stored.structured(LOWER | UNIT), v)
            yield first, v, self._taus.sliced(-1, first, count)


def letter(name: str, value: Any, allowed: str) -> str:
    text = value.decode("ascii", "replace") if isinstance(value, bytes) else value
    if not isinstance(text, str) or text.upper() not in tuple(allowed):
        choices = " or ".join(map(repr, allowed))
        raise ArgumentValueError(f"{name} is {describe(value)}, but must be {choices}")
    return text.upper()


def is_adjoint(call: Call, trans: Any) -> bool:
    return letter("trans", trans, "NC" if call.element.is_complex else "NT") != "N"


def _work_and_info(call: Call, a: View, lwork: Any, needed: int) -> tuple[Result, Result]:
    """No work space comes from the caller. `work` only names a size that LAPACK accepts too."""
    length = integer("lwork", lwork, most(3 * needed, 1))
    work, info = Result(call.new((most(length, 1),))), stacks.new_info(call, a)
    fill(call.plan, work.view, most(needed, 1))
    fill(call.plan, info.view, 0)
    return work, info


def _is_query(lwork: Any) -> bool:
    return integer("lwork", lwork, 0) == _QUERY


def _given_taus(call: Call, a: View, most_reflectors: int) -> View:
    shape = call.shape("tau")
    if not shape or shape[:-1] != a.shape[:-2] or shape[-1] > most_reflectors:
        raise ArgumentValueError(
            f"tau has shape {shape}, but for an a of shape {a.shape} it must have the leading axes "
            f"{a.shape[:-2]} and at most {most_reflectors} entries in the last"
        )
    return stacks.batch_of(call.plan, call.apart(call.array("tau")), 1)


def _geqrf(
    call: Call,
    a: Operand,
    lwork: int | None = None,
    overwrite_a: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """qr, tau, work, info: A = Q R, with R on and above the diagonal of `qr`.

    Q is the product of the reflectors I - tau[i] v v^H, where v is 1 at i and then continues as
    column i of `qr`. An `lwork` of -1 only asks for `work`.
    """
    call.begin(queue, wait_for, a=a)
    call.plan.precision = precision_named(precision)
    plan, (source, target, result) = call.plan, stacks.overwritten(call, "a", overwrite_a)
    taus = Result(call.new((*source.shape[:-2], least(source.rows, source.columns)), "C"))
    if _is_query(lwork):
        fill(plan, taus.view, 0)
        copy_array(plan, source, target)
    elif source.size:
        with stacks.read_and_written(plan, source, target) as (matrices, factors):
            factor_qr(plan, matrices, factors, taus.view)
    return result, taus, *_work_and_info(call, source, lwork, source.columns)


def _orgqr(
    call: Call,
    a: Operand,
    tau: Operand,
    lwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """q, work, info: as many columns of Q as `a` has, from the results of `geqrf`."""
    call.begin(queue, wait_for, a=a, tau=tau)
    plan, (source, target, result) = call.plan, stacks.overwritten(call, "a", overwrite_a)
    if source.rows < source.columns:
        raise ArgumentValueError(f"a has shape {source.shape}, but Q has no more columns than rows")
    taus = _given_taus(call, source, source.columns)
    if _is_query(lwork):
        copy_array(plan, source, target)
    elif not taus.size:
        fill_with_identity(plan, target)
    else:
        with stacks.read_and_written(plan, source, target) as (factors, q):
            Reflectors(plan, factors, taus).form(q)
    return result, *_work_and_info(call, source, lwork, source.columns)


def _ormqr(
    call: Call,
    side: str,
    trans: str,
    a: Operand,
    tau: Operand,
    c: Operand,
    lwork: int,
    overwrite_c: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """cq, work, info: op(Q) c for the side "L", or c op(Q) for "R", from the results of `geqrf`.

    `trans` is "N", or else "T" for real operands and "C" for complex ones.
    """
    call.begin(queue, wait_for, a=a, tau=tau, c=c)
    plan, factors = call.plan, stacks.as_matrices("a", call.array("a"))
    is_left, adjoint = letter("side", side, "LR") == "L", is_adjoint(call, trans)
    result = call.output("c", overwrite_c, order=stacks.order_for(call.shape("c")))
    target = stacks.as_matrices("c", result.view)
    taus = _given_taus(call, factors, least(factors.rows, factors.columns))
    factors = call.apart(factors)
    if not is_left:
        # The transpose of C Q is conj(Q)^H C^T.
        target, adjoint = target.transposed(), not adjoint
        factors, taus = factors.conjugated(), taus.conjugated()
    if target.shape[:-1] != factors.shape[:-1]:
        raise ArgumentValueError(
            f"c has shape {call.shape('c')}, but must have the leading axes {factors.shape[:-2]}, "
            f"and {factors.rows} {'rows' if is_left else 'columns'}"
        )
    if target.size and taus.size and not _is_query(lwork):
        with stacks.updated(plan, target) as batch:
            Reflectors(plan, stacks.batch_of(plan, factors), taus).apply(batch, adjoint=adjoint)
    return result, *_work_and_info(call, factors, lwork, target.columns)


sgeqrf, dgeqrf, cgeqrf, zgeqrf, geqrf = stacks.forms(_geqrf, "geqrf")
sorgqr, dorgqr, cungqr, zungqr, orgqr = stacks.forms(_orgqr, "orgqr", "ungqr")
sormqr, dormqr, cunmqr, zunmqr, ormqr = stacks.forms(_ormqr, "ormqr", "unmqr")

# fmt: off
__all__ = [
    "sgeqrf", "dgeqrf", "cgeqrf", "zgeqrf", "geqrf",
    "sorgqr", "dorgqr", "cungqr", "zungqr", "orgqr",
    "sormqr", "dormqr", "cunmqr", "zunmqr", "ormqr",
]

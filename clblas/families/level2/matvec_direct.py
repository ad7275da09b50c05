"""The matrix-vector designs whose work-items keep their shares of the sums in registers."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.core.symbols import least, most
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.families.common import simd
from clblas.families.level2.matvec_problem import AS_BOTH, AS_COLUMNS, AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A work-item's terms that take less time than sharing them would.
_FEW_TERMS = 32
# With fewer lines, a second launch takes longer than any way of reading them.
_MANY_LINES = 256
# Only NVIDIA's cards are known to do well with larger work-groups.
_SAFE_GROUP = 256
# Neighbouring work-items must read so many bytes of a line to use whole memory transactions.
_LEAST_RUN_BYTES = 128
# With so many work-groups for each compute unit, a last round that is not full costs little.
_EVEN_ROUNDS = 4

# The entries of y that one work-group joins the slices of.
_JOINED = 8

_SPACE: Space = {
    "threads": powers_of_two(1, 1024),
    "shares": powers_of_two(1, 128),
    "unroll": (1, 2, 4, 8, 16),
}


class DirectMatvec(Family[Matvec]):
    """For small matrices and narrow bands. Its work-items take one sum each, or part of one."""

    name = "matvec_direct"
    space: ClassVar[Space] = _SPACE

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads, unroll = useful_group(device, 128), 4 if device.profile.has_warps else 1
        return Parameters(threads=threads, shares=min(threads, 4), unroll=unroll)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        return _constraints(p, 1, device, element)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 1024)}

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return _is_small(size, device)

    def is_quick_at(self, problem: Matvec, device: Device) -> bool:
        """A CPU would read a general matrix once for each entry of y, or with no vectors."""
        lines, length, action = problem.size
        if not problem.a.are_whole or action == AS_BOTH:
            return True
        if device.profile.has_warps or lines < _MANY_LINES:
            return not device.profile.has_warps
        return action == AS_ROWS and length < simd.native_width(device, problem.element)

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        _launch(plan, problem, _keeping_busy(self, plan.device, problem, p, 1), 1)


class GeneralMatvec(Family[Matvec]):
    """The same kernel, for a large general matrix on a GPU. What is best there is bad for bands."""

    name = "matvec_general"
    space: ClassVar[Space] = {**_SPACE, "vector_width": (1, 2, 4, 8)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads, width = useful_group(device, 256), 16 // element.wide.size
        return Parameters(threads=threads, shares=min(threads, 16), unroll=8, vector_width=width)

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        """A work-group takes the widest strip of columns that leaves every compute unit several."""
        p = self.defaults(device, element)
        if not self.is_favoured(device, element, size):
            return p
        across = min(p.threads, _LEAST_RUN_BYTES // (p.vector_width * element.size))
        vectors, groups = size[1] // p.vector_width, _EVEN_ROUNDS * device.compute_units
        while across < min(p.threads, device.profile.warp_size) and vectors >= 2 * across * groups:
            across *= 2
        unroll = 4 if device.profile.has_few_registers else p.unroll
        return Parameters(p, shares=p.threads // across, unroll=unroll)

    def is_favoured(self, device: Device, element: Element, size: Size) -> bool:
        """Sums of columns stay in its registers, where the streamed design keeps them in memory."""
        _, length, action = size
        strips = length * element.size // _LEAST_RUN_BYTES
        is_modelled = device.profile.architecture is not None
        return is_modelled and action == AS_COLUMNS and strips >= 2 * device.compute_units

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield from _constraints(p, p.vector_width, device, element)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "threads": groups_worth_trying(device, 64, 1024),
            "vector_width": powers_of_two(1, 16 // element.size),
            # More unrolling takes the registers that let all work-groups run at once.
            "unroll": (2, 4, 8),
        }

    def accepts(self, problem: Matvec, device: Device) -> bool:
        return problem.a.are_whole and problem.size[2] != AS_BOTH

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        device, a, (lines, length, action) = plan.device, problem.a, problem.size
        width, unit = p.vector_width, device.compute_units
        if action == AS_ROWS:
            has_vectors = simd.has_vector_rows(problem.x.as_row(), width, device)
            width = width if has_vectors and _is_dense(problem, width) else 1
            sums, terms, shares = lines, ceil_div(length, width), 1
            # A team reads whole sectors, and leaves each member a few terms.
            while shares < p.threads and terms >= (4 if shares >= 8 else 2) * shares * _TERMS:
                shares *= 2
            shares = min(p.threads, max(shares, _LEAST_TEAM))
        else:
            sums, terms, shares = ceil_div(length, width), lines, p.shares
            # Short sums need no sharing; and sums that are sliced anyway are read in long runs.
            is_sliced = sums * shares * _SLICED < unit * device.profile.busy_threads
            while shares > 1 and terms < _TERMS * 4 * shares:
                shares //= 2
            shares = (
                min(shares, max(1, p.threads // device.profile.warp_size)) if is_sliced else shares
            )
            while shares < p.threads and sums * 2 * shares <= p.threads:
                shares *= 2
        strips = ceil_div(sums, p.threads // shares)
        slices = 1
        if a.lines * a.length * a.element.size > _BRIEF_BYTES or terms > _LONG * shares:
            wanted = _WAVES * unit * device.profile.busy_threads // (strips * p.threads)
            if wanted >= _WAVES:
                slices = most(1, least(wanted, terms // (2 * p.unroll * shares)))
        _launch(plan, problem, Parameters(p, shares=shares, vector_width=width), width, slices)


_TERMS, _LEAST_TEAM, _SLICED, _BRIEF_BYTES, _LONG, _WAVES = 2, 4, 1, 2**24, 64, 8


def _is_dense(problem: Matvec, width: int) -> bool:
    return width == 1 or (problem.a.are_aligned(width) and problem.a.length % width == 0)


def _constraints(p: Parameters, width: int, device: Device, element: Element) -> Constraints:
    yield fits_group(p.threads, device)
    yield "no more shares than threads", p.shares <= p.threads
    yield fits_local_memory(2 * p.threads * width * element.wide.size, device)


def _is_small(size: Size, device: Device) -> bool:
    lines, length, _ = size
    return length <= 512 or lines * length <= 2**22 if device.profile.has_warps else length < 64


def _keeping_busy(
    family: Family[Matvec], device: Device, problem: Matvec, p: Parameters, width: int
) -> Parameters:
    """An entry tuned on more sums, or shorter ones, would leave too few loads in flight."""
    if not device.profile.has_warps:
        return p
    lines, length, action = problem.size
    terms = lines if action == AS_COLUMNS and problem.a.are_whole else length
    sums, wanted = (
        ceil_div(problem.y.size, width),
        device.profile.busy_threads * device.compute_units,
    )
    while sums * p.shares < wanted and terms > _FEW_TERMS * p.shares:
        factors = (2, 1) if device.compute_capability or p.threads < _SAFE_GROUP else (1,)
        wider = (Parameters(p, shares=2 * p.shares, threads=n * p.threads) for n in factors)
        fitting = next((w for w in wider if not family.fault(w, device, problem.element)), None)
        if fitting is None:
            break
        p = fitting
    return p


def _launch(plan: Plan, problem: Matvec, p: Parameters, width: int, slices: int = 1) -> None:
    a, outputs, (lines, length, action) = problem.a, problem.y.size, problem.size
    has_vectors_of_terms, is_sliced = width > 1 and action == AS_ROWS, bool(slices > 1)
    joined = min(p.threads, _JOINED)
    program = source(
        "level2/matvec_direct.cl",
        **simd.vector_constants(plan.device, a.element, width),
        threads=p.threads,
        shares=p.shares,
        unroll=p.unroll,
        **problem.constants(),
        curved=bool(a.curve),
        dense=_is_dense(problem, width),
        vectors_of_terms=has_vectors_of_terms,
        sliced=is_sliced,
        joined=joined,
    )
    rounds = min(outputs, 4096) if p.threads == 1 else 1
    sums = outputs if has_vectors_of_terms else ceil_div(outputs, width)
    strips, depth, parts = ceil_div(sums, rounds * p.threads // p.shares), 0, None
    if is_sliced:
        terms = length if action == AS_ROWS else lines
        step = p.shares * (width if has_vectors_of_terms else 1)
        depth = round_up(ceil_div(terms, slices), step * p.unroll)
        slices = ceil_div(terms, depth)
        parts = plan.scratch(a.element.wide, (slices, outputs)).memory
    plan.report_fitted(p)
    given = problem.arguments()
    plan.launch(
        program, "multiply", strips * slices, p.threads, *given, rounds, strips, depth, parts
    )
    if is_sliced:
        plan.launch(program, "join", ceil_div(outputs, joined), p.threads, *given, slices, parts)

"""The matrix-vector designs whose work-items keep their shares of the sums in registers."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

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
from clblas.families.level2.matvec_problem import AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A work-item's terms that take less time than sharing them would.
_FEW_TERMS = 16
# Only NVIDIA's cards are known to do well with larger work-groups.
_SAFE_GROUP = 256
# A work-group must read so many bytes of a line that is not aligned, or its ends waste too much.
_LEAST_RUN_BYTES = 512
# One work-group makes so many loads, and a GPU reads so many bytes, in the time of a few launches.
_LONG_STRIP, _BRIEF_BYTES = 2**16, 2**26
# Slices make up so many times the work-items that keep a GPU busy.
_SLICED_ROUNDS = 8
# The entries of y that one work-group joins the slices of.
_JOINED = 8

_SPACE: Space = {
    "threads": powers_of_two(1, 1024),
    "shares": powers_of_two(1, 128),
    "unroll": (1, 2, 4, 8, 16),
}


class DirectMatvec(Family[Matvec]):
    """For narrow bands and small matrices. Its work-items take one sum each, or part of one."""

    name = "matvec_direct"
    space: ClassVar[Space] = _SPACE

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads, unroll = useful_group(device, 128), 4 if device.profile.has_warps else 1
        return Parameters(threads=threads, shares=min(threads, 4), unroll=unroll)

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        """Tuning on an H100 leaves each work-item about eight terms of a narrow band."""
        p = self.defaults(device, element)
        return Parameters(p, shares=min(p.shares, max(1, size[1] // 8)))

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        return _constraints(p, 1, device, element)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 1024)}

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, _ = size
        return length <= 512 or lines * length <= 2**22 if device.profile.has_warps else length < 64

    def is_quick_at(self, problem: Matvec, device: Device) -> bool:
        return not problem.is_general

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        p = _keeping_busy(self, plan.device, problem, p, problem.y.size, problem.size[1])
        _launch(plan, problem, p, 1)


class GeneralMatvec(Family[Matvec]):
    """The same kernel, for a general matrix on a GPU. What is best there is bad for bands."""

    name = "matvec_general"
    space: ClassVar[Space] = {**_SPACE, "vector_width": (1, 2, 4, 8)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads, width = useful_group(device, 256), 16 // element.wide.size
        unroll = 4 if device.profile.has_few_registers else 8
        return Parameters(
            threads=threads, shares=min(threads, 32), unroll=unroll, vector_width=width
        )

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
        return problem.is_general

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        device, (lines, length, action) = plan.device, problem.size
        p, sums, terms, least_across = (_by_rows if action == AS_ROWS else _by_columns)(
            problem, p, device
        )
        busy, slices = device.all_busy_threads, 1
        is_slow = (
            terms * least_across > _LONG_STRIP
            or lines * length * problem.element.size > _BRIEF_BYTES
        )
        # A short run that is not aligned shares most of its cache lines with other work-groups.
        run_bytes = p.threads // p.shares * p.vector_width * problem.element.size
        is_wasteful = (
            action != AS_ROWS
            and run_bytes < _LEAST_RUN_BYTES
            and not _is_dense(problem, simd.SECTOR_BYTES // problem.element.size)
        )
        if is_slow and (sums * p.shares < busy or is_wasteful):
            # Slices keep the device busy, so a work-group can read long runs of each line.
            across = 1 if action == AS_ROWS else min(p.threads, device.profile.warp_size)
            while across >= 2 * sums:
                across //= 2
            p = Parameters(p, shares=p.threads // across)
            wanted = _SLICED_ROUNDS * busy // (ceil_div(sums, across) * p.threads)
            slices = least(wanted, terms // (2 * p.unroll * p.shares))
        else:
            p = _keeping_busy(self, device, problem, p, sums, terms, least_across)
        if p.vector_width > 1 and (action == AS_ROWS or slices > 1):
            # More vectors in flight would cost work-groups their registers.
            p = Parameters(p, unroll=min(p.unroll, 4))
        _launch(plan, problem, p, p.vector_width, most(1, slices))


class _Teams(NamedTuple):
    """How a general matrix's sums are shared out. Sums and terms count vectors."""

    parameters: Parameters
    sums: int
    terms: int
    # The sums that a work-group must have, to read whole sectors.
    least_across: int


def _by_rows(problem: Matvec, p: Parameters, device: Device) -> _Teams:
    """Teams grow with the rows, slowly beyond `shares`. The smallest read whole sectors."""
    (lines, length, _), width, threads = problem.size, p.vector_width, min(p.threads, _SAFE_GROUP)
    if not (simd.has_vector_rows(problem.x.as_row(), width, device) and _is_dense(problem, width)):
        width = 1
    terms, shares = ceil_div(length, width), min(threads, 4)
    while shares < threads and terms >= (8 if shares < p.shares else 32) * shares:
        shares *= 2
    return _Teams(
        Parameters(p, threads=threads, shares=shares, vector_width=width), lines, terms, 1
    )


def _by_columns(problem: Matvec, p: Parameters, device: Device) -> _Teams:
    """With fewer shares a work-group reads longer runs, so there are only as many as it takes."""
    (lines, length, _), width, size = problem.size, p.vector_width, problem.element.size
    if not _is_dense(problem, width):
        # Each of a work-item's entries is then a load that touches all of its warp's cache lines.
        width = min(width, 2 if size < 8 else 1)
    sums, shares = ceil_div(length, width), p.shares
    while shares > 1 and (lines < 8 * shares or sums * shares >= 4 * device.all_busy_threads):
        shares //= 2
    p = Parameters(p, shares=shares, vector_width=width)
    return _Teams(p, sums, lines, ceil_div(simd.SECTOR_BYTES, width * size))


def _is_dense(problem: Matvec, width: int) -> bool:
    return width == 1 or (problem.a.are_aligned(width) and problem.a.length % width == 0)


def _constraints(p: Parameters, width: int, device: Device, element: Element) -> Constraints:
    yield fits_group(p.threads, device)
    yield "no more shares than threads", p.shares <= p.threads
    yield fits_local_memory(2 * p.threads * width * element.wide.size, device)


def _keeping_busy(
    family: Family[Matvec],
    device: Device,
    problem: Matvec,
    p: Parameters,
    sums: int,
    terms: int,
    least_across: int = 1,
) -> Parameters:
    """An entry tuned on more sums, or shorter ones, would leave too few loads in flight."""
    wanted = device.all_busy_threads * device.profile.has_warps
    while sums * p.shares < wanted and terms > _FEW_TERMS * p.shares:
        # Narrower strips make more work-groups, so larger ones come only once each unit has one.
        can_grow = device.compute_capability or p.threads < _SAFE_GROUP
        is_spread = sums * p.shares >= p.threads * device.compute_units
        factors = (1,) if not can_grow else (2, 1) if is_spread else (1, 2)
        wider = (Parameters(p, shares=2 * p.shares, threads=n * p.threads) for n in factors)
        valid = (w for w in wider if not family.fault(w, device, problem.element))
        fitting = next((w for w in valid if w.shares * least_across <= w.threads), None)
        if fitting is None:
            break
        p = fitting
    return p


def _launch(plan: Plan, problem: Matvec, p: Parameters, width: int, slices: int = 1) -> None:
    a, outputs, (lines, length, action) = problem.a, problem.y.size, problem.size
    has_vectors_of_terms, is_sliced = width > 1 and action == AS_ROWS, bool(slices > 1)
    joined = min(p.threads, _JOINED)
    # Small loads need help to have enough of them in flight. Those of 16 bytes are slower for it.
    loads_entries = (width == 1 and a.element.size < 16) or not _is_dense(problem, width)
    program = source(
        "level2/matvec_direct.cl",
        **simd.vector_constants(plan.device, a.element, width),
        threads=p.threads,
        shares=p.shares,
        unroll=p.unroll,
        batch=p.unroll if p.threads > 1 and loads_entries else 1,
        **problem.constants(),
        curved=bool(a.curve),
        unit_strides=bool(loads_entries and a.stride == 1 and problem.x.strides[0] == 1),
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

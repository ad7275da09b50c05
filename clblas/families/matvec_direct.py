"""The matrix-vector design with one launch, whose work-items share whole sums."""

from __future__ import annotations

from typing import ClassVar

from clblas.elements import Element
from clblas.families import vectors
from clblas.families.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    largest_group,
    powers_of_two,
)
from clblas.families.matvec_problem import AS_COLUMNS, AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class DirectMatvec(Family[Matvec]):
    name = "matvec_direct"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "shares": powers_of_two(1, 128),
        "unroll": (1, 2, 4, 8, 16),
        # Only for whole columns.
        "vector_width": (1, 2, 4, 8),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads = 1 if device.is_cpu else largest_group(device, 128)
        unroll = 1 if device.is_cpu else 4
        return Parameters(threads=threads, shares=min(threads, 4), unroll=unroll, vector_width=1)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield vectors.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        yield "no more shares than threads", p.shares <= p.threads
        yield fits_local_memory((p.threads + p.shares) * p.vector_width * element.wide.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        if device.is_cpu:
            return {**self.space, "threads": (1,), "vector_width": (1,)}
        widths = powers_of_two(1, vectors.native_width(device, element))
        return {**self.space, "threads": powers_of_two(64, 1024), "vector_width": widths}

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, action = size
        if device.is_cpu:
            return length < 64
        outputs = {AS_ROWS: lines, AS_COLUMNS: length}.get(action, 0)
        return _is_small(lines, length) or outputs >= 32 * device.compute_units

    def accepts(self, problem: Matvec, device: Device) -> bool:
        return _is_small(*problem.size[:2]) or problem.a.are_whole

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        a = problem.a
        width = p.vector_width if problem.size[2] == AS_COLUMNS and a.are_whole else 1
        program = source(
            "level2/matvec_direct.cl",
            **vectors.vector_constants(plan.device, problem.element, width),
            **p.without("vector_width"),
            operand=problem.x.element,
            curved=bool(a.curve),
            dense=width == 1 or (a.are_aligned(width) and a.length % width == 0),
        )
        rounds = min(problem.y.size, 4096) if p.threads == 1 else 1
        groups = ceil_div(problem.y.size, rounds * width * p.threads // p.shares)
        plan.launch(program, "multiply", groups, p.threads, *problem.arguments(), rounds)


def _is_small(lines: int, length: int) -> bool:
    return length <= 512 or lines * length <= 2**22

"""The matrix-vector designs with one launch, whose work-items share whole sums."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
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
    useful_group,
)
from clblas.families.common import simd
from clblas.families.level2.matvec_problem import AS_COLUMNS, AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A work-item's terms that take less time than sharing them would.
_FEW_TERMS = 32


class DirectMatvec(Family[Matvec]):
    """For small matrices and narrow bands."""

    name = "matvec_direct"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "shares": powers_of_two(1, 128),
        "unroll": (1, 2, 4, 8, 16),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads = useful_group(device, 128)
        return Parameters(
            threads=threads, shares=min(threads, 4), unroll=4 if device.profile.has_warps else 1
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "no more shares than threads", p.shares <= p.threads
        yield fits_local_memory((p.threads + p.shares) * self._width(p) * element.wide.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 1024)}

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, _ = size
        return length <= 512 or lines * length <= 2**22 if device.profile.has_warps else length < 64

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        a = problem.a
        width = self._width(p) if problem.size[2] == AS_COLUMNS else 1
        sums = ceil_div(problem.y.size, width)
        if plan.device.profile.has_warps:
            p = self._keeping_busy(plan.device, problem, p, sums)
        program = source(
            "level2/matvec_direct.cl",
            **simd.vector_constants(plan.device, problem.element, width),
            **p.without("vector_width"),
            operand=problem.x.element,
            curved=bool(a.curve),
            dense=width == 1 or (a.are_aligned(width) and a.length % width == 0),
        )
        rounds = min(problem.y.size, 4096) if p.threads == 1 else 1
        groups = ceil_div(sums, rounds * p.threads // p.shares)
        plan.launch(program, "multiply", groups, p.threads, *problem.arguments(), rounds)

    def _width(self, p: Parameters) -> int:
        return 1

    def _keeping_busy(
        self, device: Device, problem: Matvec, p: Parameters, sums: int
    ) -> Parameters:
        """An entry tuned on more sums, or shorter ones, would leave too few loads in flight."""
        lines, length, action = problem.size
        terms = lines if action == AS_COLUMNS and problem.a.are_whole else length
        while (
            sums * p.shares < device.profile.busy_threads * device.compute_units
            and terms > _FEW_TERMS * p.shares
        ):
            wider = (Parameters(p, shares=2 * p.shares, threads=n * p.threads) for n in (2, 1))
            fitting = next((w for w in wider if not self.fault(w, device, problem.element)), None)
            if fitting is None:
                break
            p = fitting
        return p


class GeneralMatvec(DirectMatvec):
    """The same kernel, for a large general matrix on a GPU. What is best there is bad for bands."""

    name = "matvec_general"
    space: ClassVar[Space] = {**DirectMatvec.space, "vector_width": (1, 2, 4, 8)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads = useful_group(device, 256)
        width = 16 // element.wide.size
        return Parameters(threads=threads, shares=min(threads, 16), unroll=8, vector_width=width)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield from super().constraints(p, device, element)

    def search_space(self, device: Device, element: Element) -> Space:
        widths = powers_of_two(1, 16 // element.size)
        # More unrolling takes the registers that let all work-groups run at once.
        return {
            **super().search_space(device, element),
            "vector_width": widths,
            "unroll": (2, 4, 8),
        }

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, action = size
        outputs = {AS_ROWS: lines, AS_COLUMNS: length}.get(action, 0)
        is_large = outputs >= 16 * device.compute_units and not super().suits(device, element, size)
        return is_large and device.profile.has_warps

    def accepts(self, problem: Matvec, device: Device) -> bool:
        return problem.a.are_whole

    def _width(self, p: Parameters) -> int:
        return p.vector_width

"""A += alpha x y', with a second such term for the rank-two routines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.lines import Lines
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.level2.line_blocks import LineBlockFamily, large_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source


class Term(NamedTuple):
    """The matrix whose entry (i, j) is `scale column[i] row[j]`."""

    scale: Scalar
    column: View
    row: View


class Update(NamedTuple):
    a: Lines
    terms: tuple[Term, ...]

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.lines, self.a.length


class RankUpdate(LineBlockFamily[Update]):
    name = "rank_update"

    def defaults(self, device: Device, element: Element) -> Parameters:
        defaults = super().defaults(device, element)
        return (
            Parameters(defaults, chunks=1, groups_per_unit=1024)
            if device.profile.has_warps
            else defaults
        )

    def run(self, plan: Plan, problem: Update, p: Parameters) -> None:
        device, a = plan.device, problem.a
        program = source(
            "level2/rank_update.cl",
            **self.constants(a, device, p),
            operand=a.element,
            terms=len(problem.terms),
        )
        first, second = problem.terms[0], problem.terms[-1]
        arguments: list[Argument] = [a.memory, a.layout(), first.scale, second.scale]
        for _, column, row in (first, second):
            for vector in (column, row) if a.are_rows else (row, column):
                flags = simd.for_writing(vector.as_row(), p.vector_width, device).flags
                arguments += *simd.strided_arguments(vector), flags
        blocks = self.blocks(a, device, p)
        spans = ceil_div(a.length, blocks.span)
        arguments += blocks.height, blocks.span, spans
        plan.launch(program, "update", blocks.bands * spans, p.threads, *arguments)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    side = large_side(device, element)
    yield Sample("ger", (side, side), 1.5 if element is FLOAT32 else 0.5)


RANK_UPDATE = Operation("rank_update", (RankUpdate(),), (0.25, 0.5), (8192, 8192), _samples)


def update_rank(plan: Plan, a: Lines, *terms: Term) -> None:
    if 0 not in a.shape and not terms[0].scale.is_zero:
        RANK_UPDATE(plan, Update(a, terms))

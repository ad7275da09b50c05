"""y = alpha A x + beta y, for every structure and storage of A."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.elements import FLOAT32, Element
from clblas.families import vectors
from clblas.families.copy_matrix import copy_matrix, dense_copy
from clblas.families.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    powers_of_two,
)
from clblas.families.line_blocks import LineBlockFamily, large_side
from clblas.families.operation import Operation, Sample
from clblas.families.streaming import largest_group
from clblas.lines import Lines
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source
from clblas.scalars import Scalar
from clblas.views import MIRRORED, View

# How lines act, as the third length of a size: far enough apart to be tuned separately.
_AS_ROWS, _AS_COLUMNS, _AS_BOTH = 1, 2, 4
# With fewer lines to a band, writing its sums would take longer than reading the lines.
_LEAST_HEIGHT = 32


class Matvec(NamedTuple):
    alpha: Scalar
    a: Lines
    x: View
    beta: Scalar
    y: View

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        action = (
            _AS_BOTH if self.a.flags & MIRRORED else _AS_ROWS if self.a.are_rows else _AS_COLUMNS
        )
        return self.a.lines, self.a.longest_line, action

    def arguments(self) -> list[Argument]:
        """The values of MATVEC_ARGUMENTS in `level2/matvec.cl`."""
        return [
            *(self.a.memory, self.a.without_special_diagonal().layout(), self.alpha, self.beta),
            *vectors.strided_arguments(self.x),
            *vectors.strided_arguments(self.y),
        ]


class StreamedMatvec(LineBlockFamily[Matvec]):
    name = "matvec_streamed"

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield from super().constraints(p, device, element)
        if not device.compute_capability:
            # The sub-groups of an extension may be as small as one work-item.
            yield fits_local_memory(p.threads * (p.lines * element.wide.size + 4), device)

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, _ = size
        return length >= 16 if device.is_cpu else length >= 128 and lines * length > 2**16

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        device, a, wide = plan.device, problem.a, problem.element.wide
        rows, columns = problem.size[2] != _AS_COLUMNS, problem.size[2] != _AS_ROWS
        constants = self.constants(a, device, p)
        if rows and constants["dense"] and not _is_dense(problem.x, p.vector_width, device):
            problem = problem._replace(x=dense_copy(plan, problem.x))
        finish_threads = 1 if device.is_cpu else largest_group(device, 256)
        shares = ceil_div(finish_threads, 32)
        finished = 1024 if device.is_cpu else finish_threads // shares
        program = source(
            "level2/matvec_streamed.cl",
            **constants,
            operand=problem.x.element,
            sub_groups=vectors.sub_group_back_end(device),
            rows=rows,
            columns=columns,
            finish_threads=finish_threads,
            shares=shares,
            finished=finished,
        )
        blocks = self.blocks(a, device, p, _LEAST_HEIGHT if columns else 1)
        needs_finish = columns or blocks.spans > 1
        arguments = [
            *problem.arguments(),
            *blocks[1:],
            plan.scratch(wide, (blocks.spans, a.lines)).memory if rows and needs_finish else None,
            plan.scratch(wide, (blocks.bands, blocks.window)).memory if columns else None,
        ]
        plan.launch(program, "accumulate", blocks.bands * blocks.spans, p.threads, *arguments)
        if needs_finish:
            groups = ceil_div(problem.y.size, finished)
            plan.launch(program, "finish", groups, finish_threads, *arguments)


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
        outputs = {_AS_ROWS: lines, _AS_COLUMNS: length}.get(action, 0)
        return _is_small(lines, length) or outputs >= 32 * device.compute_units

    def accepts(self, problem: Matvec, device: Device) -> bool:
        return _is_small(*problem.size[:2]) or problem.a.are_whole

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        a = problem.a
        width = p.vector_width if problem.size[2] == _AS_COLUMNS and a.are_whole else 1
        program = source(
            "level2/matvec_direct.cl",
            **vectors.vector_constants(plan.device, problem.element, width),
            **{name: p[name] for name in p if name != "vector_width"},
            operand=problem.x.element,
            curved=bool(a.curve),
            dense=width == 1 or (a.are_aligned(width) and a.length % width == 0),
        )
        rounds = min(problem.y.size, 4096) if p.threads == 1 else 1
        groups = ceil_div(problem.y.size, rounds * width * p.threads // p.shares)
        plan.launch(program, "multiply", groups, p.threads, *problem.arguments(), rounds)


def _is_small(lines: int, length: int) -> bool:
    return length <= 512 or lines * length <= 2**22


def _is_dense(x: View, width: int, device: Device) -> bool:
    return vectors.has_vector_rows(x.as_row(), width, device)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    side, weight = large_side(device, element), 2 if element is FLOAT32 else 0.6
    yield Sample("gemv", (side, side), weight, ("n",))
    yield Sample("gemv", (side, side), weight, ("t",))
    yield Sample("symv", (side,), weight, ("upper", "lower"))
    for trans in "nt":
        yield Sample("gemv", (1024, 1024), weight / 4, (trans,))
        yield Sample("gbmv", (2**20, 4), weight / 4, (trans,))
        yield Sample("gbmv", (2**17, 64), weight / 4, (trans,))


MATVEC = Operation(
    "matvec", (StreamedMatvec(), DirectMatvec()), (0.25, 1, 2), (8192, 8192, _AS_ROWS), _samples
)


def multiply_vector(plan: Plan, problem: Matvec) -> None:
    """As in the reference BLAS, y is left as it is if A has no entries at all."""
    if 0 in problem.a.shape:
        return
    if not problem.alpha.is_zero:
        MATVEC(plan, problem)
    elif not problem.beta.is_one:
        copy_matrix(plan, problem.y, problem.y, problem.beta)

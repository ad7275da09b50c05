"""x = inverse(A) x for a triangular A: small substitutions, and products with the rest of A."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.lines import Lines
from clblas.core.scalars import Scalar
from clblas.core.views import UNIT, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    largest_group,
    powers_of_two,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import copy_matrix, dense_copy
from clblas.families.common import simd
from clblas.families.level2.matvec import multiply_vector
from clblas.families.level2.matvec_problem import Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import Source, source

_BLOCKS = powers_of_two(32, 4096)


class System(NamedTuple):
    """`x` is dense, and of the type that A is computed in."""

    a: Lines
    x: View

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.lines, self.a.longest_line


class BlockedSolve(Family[System]):
    """One work-group solves a diagonal block of `block` rows; the whole device applies it."""

    @abstractmethod
    def substitution(self, device: Device, element: Element, p: Parameters) -> tuple[Source, int]:
        """The program that solves a block, and the size of its work-group."""

    def run(self, plan: Plan, problem: System, p: Parameters) -> None:
        a, x = problem
        n, reach = a.lines, a.longest_line - 1
        program, threads = self.substitution(plan.device, a.element, p)
        minus_one, one = Scalar(-1, a.element), Scalar(1, a.element)
        # A narrow band leaves too little between blocks to be worth a launch.
        block = p.block if reach >= p.block else n
        starts = range(0, n, block)
        for start in starts if a.is_lower else reversed(starts):
            count = min(block, n - start)
            known = x.sliced(0, start, count)
            diagonal = a.block(start, count, start, count)
            plan.launch(
                program, "solve", 1, threads, a.memory, diagonal.layout(), x.memory, known.offset
            )
            first = start + count if a.is_lower else max(0, start - reach)
            rows = min(n - first, reach) if a.is_lower else start - first
            rest = a.block(first, rows, start, count)
            multiply_vector(plan, Matvec(minus_one, rest, known, one, x.sliced(0, first, rows)))


class SerialSolve(BlockedSolve):
    name = "solve_serial"
    space: ClassVar[Space] = {"vector_width": simd.WIDTHS, "block": _BLOCKS}

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = simd.native_width(device, element) if device.profile.has_unaligned_vectors else 1
        return Parameters(vector_width=width, block=512)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield (
            "a CPU, or a vector_width of 1",
            device.profile.has_unaligned_vectors or p.vector_width == 1,
        )

    def search_space(self, device: Device, element: Element) -> Space:
        widths = (
            simd.widths_worth_trying(device, element)
            if device.profile.has_unaligned_vectors
            else (1,)
        )
        return {**self.space, "vector_width": widths}

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return not device.profile.has_warps

    def substitution(self, device: Device, element: Element, p: Parameters) -> tuple[Source, int]:
        constants = simd.vector_constants(device, element, p.vector_width)
        return source("level2/solve_serial.cl", **constants, operand=element.wide), 1


class WindowSolve(BlockedSolve):
    name = "solve_window"
    space: ClassVar[Space] = {
        "threads": powers_of_two(4, 1024),
        "ahead": (4, 8, 16, 32),
        "block": _BLOCKS,
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads = largest_group(device, 256 if device.profile.has_warps else 32)
        return Parameters(threads=threads, ahead=min(threads, 16), block=512)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "no more entries ahead than threads", p.ahead <= p.threads

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return 32 <= p.threads <= p.block and p.threads * p.ahead * element.wide.size <= 2**16

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def substitution(self, device: Device, element: Element, p: Parameters) -> tuple[Source, int]:
        program = source(
            "level2/solve_window.cl",
            **simd.vector_constants(device, element, 1),
            operand=element.wide,
            threads=p.threads,
            ahead=p.ahead,
        )
        return program, p.threads


class ChainedSolve(Family[System]):
    """One launch, in which each warp solves its rows and hands the unknowns to the next."""

    name = "solve_chained"
    portable = False
    space: ClassVar[Space] = {"rows": (16, 32)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(rows=32 if element.size <= 8 else 16)

    def lacks(self, device: Device, element: Element) -> str | None:
        is_able = device.profile.has_ptx_shuffles
        return None if is_able else "an NVIDIA GPU of compute capability 7.0 or more"

    def run(self, plan: Plan, problem: System, p: Parameters) -> None:
        a, x = problem
        program = source(
            "level2/solve_chained.cl",
            **simd.vector_constants(plan.device, a.element, 1),
            operand=x.element,
            sub_groups="nvidia",
            threads=p.rows,
            ahead=p.rows,
            unit_diagonal=bool(a.flags & UNIT),
        )
        warps, post = ceil_div(a.lines, p.rows), None
        if warps > 1:
            words = 1 + warps * p.rows * x.element.size // 4
            zeros = plan.scratch(FLOAT32, (2 * words,))
            copy_matrix(plan, zeros, zeros, Scalar(0, FLOAT32))
            post = zeros.memory
        plan.launch(program, "solve", warps, p.rows, a.memory, a.layout(), x.memory, x.offset, post)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    weight = 1.5 if element is FLOAT32 else 0.5
    yield Sample("trsv", (4096,), weight, ("lower", "upper", "lower t", "upper t"))
    yield Sample("tbsv", (2**14, 32), weight / 3, ("lower", "upper t"))


SOLVE_VECTOR = Operation(
    "solve_vector",
    (SerialSolve(), ChainedSolve(), WindowSolve()),
    (0.25, 0.5),
    (4096, 4096),
    _samples,
)


def solve_vector(plan: Plan, a: Lines, x: View) -> None:
    if x.size == 0:
        return
    is_ready = x.strides == (1,) and not x.element.is_narrow
    unknowns = x if is_ready else dense_copy(plan, x, x.element.wide)
    SOLVE_VECTOR(plan, System(a, unknowns))
    if not is_ready:
        copy_matrix(plan, unknowns, x)

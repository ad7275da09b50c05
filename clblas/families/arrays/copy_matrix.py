"""B = alpha A + beta B, between any layouts, structures and storage types."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    largest_group,
    power_of_two_from,
    powers_of_two,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.level2.line_blocks import large_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Copy(NamedTuple):
    alpha: Scalar
    a: View
    beta: Scalar
    b: View

    @property
    def element(self) -> Element:
        return self.b.element if self.a.element.is_in_blocks else self.a.element

    @property
    def size(self) -> Size:
        return self.b.rows * self.b.batch, self.b.columns


class MatrixCopy(Family[Copy]):
    name = "copy_matrix"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads_m": powers_of_two(1, 32),
        "threads_n": powers_of_two(1, 64),
        "squares_m": powers_of_two(1, 64),
        "squares_n": powers_of_two(1, 64),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        if not device.profile.has_warps:
            width = min(
                max(simd.WIDTHS) // element.parts, device.profile.cache_line_bytes // element.size
            )
            return Parameters(
                vector_width=width, threads_m=1, threads_n=1, squares_m=64, squares_n=1
            )
        return Parameters(
            vector_width=simd.native_width(device, element.wide),
            threads_m=max(1, largest_group(device, 64) // 8),
            threads_n=largest_group(device, 8),
            squares_m=1,
            squares_n=1,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads_m * p.threads_n, device)

    def search_space(self, device: Device, element: Element) -> Space:
        widths = simd.widths_worth_trying(device, element)
        if device.profile.has_warps:
            return {**self.space, "vector_width": widths, "squares_m": (1, 2), "squares_n": (1, 2)}
        widths = powers_of_two(max(widths), self.defaults(device, element).vector_width)
        return {**self.space, "vector_width": widths, "threads_m": (1,), "threads_n": (1,)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return not device.profile.has_warps or 64 <= p.threads_m * p.threads_n <= 256

    def run(self, plan: Plan, problem: Copy, p: Parameters) -> None:
        device, width = plan.device, p.vector_width
        a, b = problem.a, problem.b
        threads, squares = p.threads_m * p.threads_n, p.squares_m * p.squares_n
        program = source(
            "arrays/copy_matrix.cl",
            **simd.vector_constants(device, problem.element, width),
            inputs=(("input", a.element),),
            output=b.element,
            threads=threads,
            non_temporal=_should_bypass_cache(problem, width, device),
        )
        rows, columns = ceil_div(b.rows, width), ceil_div(b.columns, width)
        # Where nothing is transposed, long runs of memory serve better than square tiles.
        wanted = (threads, squares) if a.runs_along_rows else (p.threads_n, p.squares_n)
        threads_n = min(
            max(wanted[0], threads // power_of_two_from(rows)), power_of_two_from(columns)
        )
        squares_n = min(wanted[1], ceil_div(columns, threads_n))
        down = ceil_div(rows, (squares // squares_n) * (threads // threads_n))
        across = ceil_div(columns, squares_n * threads_n)
        plan.launch(
            program,
            "copy_matrix",
            b.batch * down * across,
            threads,
            *(a.memory, simd.for_reading_blocks(a, width, device).layout()),
            *(b.memory, simd.for_writing(b, width, device).layout()),
            *(problem.alpha, problem.beta, down, across),
            *(threads_n, squares // squares_n, squares_n),
        )


def _should_bypass_cache(problem: Copy, width: int, device: Device) -> bool:
    """Whether to use non-temporal stores, which spare the cache reading lines that it writes."""
    b, least = problem.b, device.profile.non_temporal_bytes
    if least is None or b.size * b.element.size < least:
        return False
    has_whole_lines = width * b.element.size % device.profile.cache_line_bytes == 0
    return has_whole_lines and b.rows_are_aligned(width) and problem.beta.is_zero


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    side = large_side(device, element)
    yield Sample("omatcopy", (side, side), 2 if element is FLOAT32 else 0.6, ("t", "n"))


COPY_MATRIX = Operation("copy_matrix", (MatrixCopy(),), (0.5, 0.5), (8192, 8192), _samples)


def copy_matrix(
    plan: Plan, a: View, b: View, alpha: Scalar | None = None, beta: Scalar | None = None
) -> None:
    """B = alpha A + beta B; by default a plain copy. Vectors are copied as they are."""
    if b.size == 0:
        return
    if len(b.shape) == 1:
        a, b = a.as_row(), b.as_row()
    if not b.runs_along_rows:
        a, b = a.transposed(), b.transposed()
    alpha, beta = alpha or Scalar(1, a.element), beta or Scalar(0, a.element)
    if alpha.is_zero:
        # The load seam gives zeros outside a matrix, and reads nothing.
        a = a.sliced(-1, 0, 0)
    COPY_MATRIX(plan, Copy(alpha, a, beta, b))


def dense_copy(
    plan: Plan,
    a: View,
    element: Element | None = None,
    *,
    along_rows: bool | None = None,
    row_multiple: int = 1,
) -> View:
    """A vector or full matrices in scratch memory; by default in the order that `a` runs."""
    if len(a.shape) > 1 and not (a.runs_along_rows if along_rows is None else along_rows):
        copy = dense_copy(plan, a.transposed(), element, along_rows=True, row_multiple=row_multiple)
        return copy.transposed()
    copy = plan.scratch(element or a.element, a.shape, row_multiple)
    copy_matrix(plan, a, copy)
    return copy

"""B = alpha inverse(A) B for a triangular A, by halves: nearly all the work is GEMM's.

Diagonal blocks are solved by substitution. Multiplying by their inverses would be quicker to
write, but it overflows for a tiny diagonal and loses accuracy for an ill-conditioned block.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.scalars import Scalar
from clblas.core.views import LOWER, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    powers_of_two,
    round_up,
    square_side,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import copy_matrix, dense_copy
from clblas.families.common import simd
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from clblas.families.lapack.stack import FACTOR_STACK, Stack, is_small
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# With more right-hand sides than this, the vectors of one system are full enough.
_NARROW = 64


class Systems(NamedTuple):
    alpha: Scalar
    a: View
    b: View

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.b.rows, self.b.columns * self.b.batch


class RecursiveSolve(Family[Systems]):
    name = "solve_matrix"
    space: ClassVar[Space] = {
        "leaf": powers_of_two(16, 256),
        "step": (2, 4, 8, 16),
        "vector_width": simd.WIDTHS,
        "threads_m": powers_of_two(1, 64),
        "threads_n": powers_of_two(1, 64),
        "vectors_n": powers_of_two(1, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = simd.native_width(device, element.wide)
        side = square_side(useful_group(device, 64))
        p = Parameters(
            leaf=64,
            step=4 if element.is_complex else 8,
            vector_width=width,
            threads_m=side,
            threads_n=side,
            vectors_n=1 if device.profile.has_warps else 16,
        )
        for name in "vectors_n", "leaf":
            while _local_bytes(p, element) > device.local_bytes and p[name] > self.space[name][0]:
                p[name] //= 2
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads_m * p.threads_n, device)
        yield fits_local_memory(_local_bytes(p, element), device)

    def search_space(self, device: Device, element: Element) -> Space:
        if not device.profile.has_warps:
            width = simd.native_width(device, element)
            return {**self.space, "vector_width": (width,), "threads_m": (1,), "threads_n": (1,)}
        widths = powers_of_two(1, simd.native_width(device, element))
        return {**self.space, "vector_width": widths, "vectors_n": (1,)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        threads = p.threads_m * p.threads_n
        return not device.profile.has_warps or max(64, p.leaf * p.step // 8) <= threads <= 512

    def run(self, plan: Plan, problem: Systems, p: Parameters) -> None:
        alpha, a, b = problem
        if a.rows <= p.leaf:
            self._substitute(plan, problem, p)
            return
        half = round_up(ceil_div(a.rows, 2), p.leaf)
        first, second = (0, half), (half, a.rows - half)
        if not a.flags & LOWER:
            first, second = second, first
        known, rest = b.sliced(-2, *first), b.sliced(-2, *second)
        one, minus_one = Scalar(1, a.element), Scalar(-1, a.element)
        self.run(plan, Systems(alpha, a.block(*first, *first), known), p)
        multiply(plan, Product(minus_one, a.block(*second, *first).general(), known, alpha, rest))
        self.run(plan, Systems(one, a.block(*second, *second), rest), p)

    def _substitute(self, plan: Plan, problem: Systems, p: Parameters) -> None:
        alpha, a, b = problem
        device, width = plan.device, p.vector_width
        program = source(
            "gemm/solve_matrix.cl",
            **simd.vector_constants(device, a.element, width),
            **p.without("vector_width"),
            output=a.element,
        )
        runs_down = not b.runs_along_rows
        out = simd.for_writing(b.transposed() if runs_down else b, width, device)
        across = ceil_div(b.columns, p.threads_n * p.vectors_n * width)
        plan.launch(
            program,
            "solve",
            b.batch * across,
            p.threads_m * p.threads_n,
            *(a.memory, a.layout()),
            *(b.memory, simd.for_reading_blocks(b, width, device).layout(), out.layout()),
            *(int(runs_down), across, alpha),
        )


def _local_bytes(p: Parameters, element: Element) -> int:
    row = (p.threads_n * p.vectors_n + 1) * p.vector_width + p.step + 1
    return p.leaf * row * element.wide.size


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if not element.is_narrow:
        side = 4608 if device.profile.is_large else 1000 if element.is_complex else 2000
        variants = ("lower", "upper t", "lower right", "upper right t")
        yield Sample("trsm", (side, side), 3 if element is FLOAT32 else 1, variants)


SOLVE_MATRIX = Operation("solve_matrix", (RecursiveSolve(),), (0.25, 0.5), (4096, 4096), _samples)


def solve_matrix(plan: Plan, alpha: Scalar, a: View, b: View) -> None:
    """For one system, or for batches of equal length."""
    if alpha.is_zero or b.size == 0:
        copy_matrix(plan, b, b, alpha)
    elif a.element.is_narrow:
        # B holds partial sums on the way, which must not be rounded to its own precision.
        wide_a = dense_copy(plan, a, FLOAT32)._replace(flags=a.flags)
        wide_b = dense_copy(plan, b, FLOAT32)
        solve_matrix(plan, alpha, wide_a, wide_b)
        copy_matrix(plan, wide_b, b)
    elif b.batch > 1 and b.columns <= _NARROW and is_small(plan.device, a):
        FACTOR_STACK(plan, Stack("triangle", a, b=b, x=b, alpha=alpha))
    else:
        SOLVE_MATRIX(plan, Systems(alpha, a, b))

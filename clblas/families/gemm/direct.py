"""The GEMM design for small or narrow matrices, and batches: one launch, and no staging."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.core.symbols import least, most
from clblas.core.views import TRIANGLE
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.families.common import simd
from clblas.families.gemm.operands import filled_in
from clblas.families.gemm.product import Product
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

_SHARES_PER_CORE = 8
_SMALL_ON_CPU, _SMALL_ON_GPU = 180, 90
# A narrow B stays in a CPU's cache, and each entry of A is used too little to be worth packing.
_NARROW, _LONGEST_SUM = 24, 2**13
_WORTH_COPYING_B = 256
# In a larger product than this, packing B is quicker than gathering its vectors lane by lane.
_MOST_GATHERED = 36**3


class DirectGemm(Family[Product]):
    name = "gemm_direct"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "items_m": (1, 2, 3, 4, 5, 6, 8),
        "vectors_n": (1, 2, 3, 4),
        "unroll": (1, 2, 4, 8),
        "threads": powers_of_two(1, 256),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        has_registers = device.profile.vector_registers > 0
        return Parameters(
            vector_width=simd.native_width(device, element.wide),
            items_m=4 if has_registers else 2,
            vectors_n=2 if has_registers else 1,
            unroll=2 if has_registers else 4,
            threads=useful_group(device, 128),
        )

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        p, profile = self.defaults(device, element), device.profile
        if profile.architecture and not profile.has_fast_local_memory:
            # Only registers spare loads there. A square of sums and the vectors of A that feed it
            # take half of 64 registers, and so leave none for unrolling.
            m, n, _, batch = size
            blocks = batch * ceil_div(m, 4) * ceil_div(n, p.vector_width)
            if blocks >= device.all_busy_threads:
                return Parameters(p, items_m=4, unroll=1)
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        widest = simd.native_width(device, element.wide)
        return {
            **self.space,
            "vector_width": powers_of_two(max(1, widest // 4), widest),
            "threads": groups_worth_trying(device, 64, 256),
        }

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        # A quarter of the registers are for the factors.
        return p.items_m * p.vectors_n <= (device.profile.vector_registers * 3 // 4 or 24)

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        m, n, k, _ = size
        if not device.profile.has_warps:
            return most(m, n, k) <= _SMALL_ON_CPU or (n <= _NARROW and k <= _LONGEST_SUM)
        if not device.profile.has_fast_local_memory:
            # Staging tiles gains nothing there, but this design has no split-K for a long sum.
            return k <= _LONGEST_SUM
        return most(m, n, k) <= _SMALL_ON_GPU

    def accepts(self, problem: Product, device: Device) -> bool:
        if problem.a.element.is_in_blocks or problem.b.element.is_in_blocks:
            return False
        return not (problem.a.flags | problem.b.flags) & TRIANGLE and problem.c.size < 2**32

    def is_quick_at(self, problem: Product, device: Device) -> bool:
        if not device.profile.vector_registers:
            return True
        m, n, k, _ = problem.size
        # A prefetcher follows a large A only where memory runs along the sum.
        is_followed = k <= _SMALL_ON_CPU or problem.a.runs_along_rows
        is_gathered = not problem.b.runs_along_rows and m < _WORTH_COPYING_B
        return is_followed and not (is_gathered and m * n * k > _MOST_GATHERED)

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device, width = plan.device, p.vector_width
        m, n, k, batch = problem.size
        if device.profile.vector_registers:
            # Gathering B's vectors lane by lane would take longer than the arithmetic.
            while width > n:
                width //= 2
            if width != p.vector_width:
                plan.report_fitted({"vector_width": width})
            if m >= _WORTH_COPYING_B and not (problem.table or problem.b.runs_along_rows):
                problem = problem._replace(b=filled_in(plan, problem.b, along_rows=True))
        slides_evenly = device.profile.has_unaligned_vectors or n % width == 0
        program = source(
            "gemm/direct.cl",
            **simd.vector_constants(device, problem.element, width),
            **p.without("vector_width"),
            **problem.seam_constants(),
            # A CPU broadcasts an entry of A to a vector register as it loads it.
            a_vectors=not device.profile.vector_registers
            and k % width == 0
            and simd.has_vector_rows(problem.a, width, device),
            b_vectors=slides_evenly and simd.has_vector_rows(problem.b, width, device),
        )
        blocks = batch * ceil_div(m, p.items_m) * ceil_div(n, p.vectors_n * width)
        rounds = 1
        if p.threads == 1:
            shares = least(
                _SHARES_PER_CORE * device.compute_units,
                m * n * k * batch // device.profile.waking_multiplications,
            )
            rounds = ceil_div(blocks, most(1, shares))
        flagged = problem._replace(c=simd.for_writing(problem.c, width, device))
        groups = ceil_div(blocks, rounds * p.threads)
        plan.launch(
            program, "multiply", groups, p.threads, *flagged.arguments(plan), blocks, rounds
        )

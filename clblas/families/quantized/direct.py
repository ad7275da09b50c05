"""The portable design for quantised products, which decodes in registers and stages nothing."""

from __future__ import annotations

from typing import ClassVar, TypeVar

from clblas.core.elements import FLOAT32, INT8, Element
from clblas.core.formats import BLOCK
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Problem,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.families.common import simd
from clblas.families.gemm.product import Product
from clblas.families.quantized.dots import Dots, arguments
from clblas.families.quantized.factor import Factor, copy_with_aligned_rows
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

P = TypeVar("P", bound=Problem)

# Up to so many rows, reading the weights takes most of the time. More are quicker in a GEMM.
_FEW_ROWS = 16
_SHARES_PER_CORE = 8


class _Direct(Family[P]):
    space: ClassVar[Space] = {
        # The lanes of each sum. A GPU's sums are scalars.
        "vector_width": simd.WIDTHS,
        # The terms that a work-item takes from each half of a block.
        "span": (4, 8, 16),
        # The most rows of each operand that a team multiplies at once.
        "items_m": (1, 2, 4, 8),
        "items_n": (1, 2, 4, 8),
        "threads": powers_of_two(1, 256),
        # The work-items in a team. It grows if the device would otherwise be idle.
        "team": powers_of_two(1, 256),
        "unroll": (1, 2, 4),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        has_registers = device.profile.vector_registers > 0
        return Parameters(
            vector_width=simd.native_width(device, FLOAT32) if has_registers else 1,
            span=16 if has_registers else 8,
            items_m=2 if device.profile.has_few_registers else 4,
            items_n=4,
            threads=useful_group(device, 128),
            team=useful_group(device, 32),
            unroll=1 if has_registers else 2,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "a span of whole vectors", p.vector_width <= p.span
        yield "a team within the work-group", p.team <= p.threads
        yield fits_group(p.threads, device)
        yield fits_local_memory(p.threads * p.items_m * p.items_n * FLOAT32.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        defaults, has_warps = self.defaults(device, element), device.profile.has_warps
        return {
            **self.space,
            "vector_width": (defaults.vector_width,),
            "span": self.space["span"] if has_warps else (16,),
            "threads": groups_worth_trying(device, 64, 256),
            "team": self.space["team"][2:] if has_warps else (1,),
        }

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return p.items_m * p.items_n * p.unroll <= 32

    def _launch(self, plan: Plan, product: Product, w: Factor, p: Parameters) -> None:
        device, x, weights = plan.device, product.a, w.codes
        m, n, k, _ = product.size
        if not simd.has_vector_rows(x, p.span, device):
            x = copy_with_aligned_rows(plan, x)
        has_vectors = weights.element.is_in_blocks or simd.has_vector_rows(weights, p.span, device)
        items_m = min(p.items_m, power_of_two_from(m))
        tiles = ceil_div(m, items_m) * ceil_div(n, p.items_n)
        idle = ceil_div(device.all_busy_threads, tiles)
        team = min(p.threads, power_of_two_from(min(max(p.team, idle), ceil_div(k, 2 * p.span))))
        rounds = 1
        if p.threads == 1:
            tasks = m * n * k // device.profile.waking_multiplications
            rounds = ceil_div(tiles, max(1, min(_SHARES_PER_CORE * device.compute_units, tasks)))
        plan.report_fitted({"items_m": items_m, "team": team})
        program = source(
            "quantized/direct.cl",
            **simd.vector_constants(device, FLOAT32, p.vector_width),
            **product.seam_constants(),
            **p.without("vector_width", "items_m", "team"),
            items_m=items_m,
            sub_groups=simd.sub_group_back_end(device),
            capability=device.compute_capability if device.profile.has_ptx_shuffles else 0,
            has_byte_dot_extension=device.has_byte_dot_extension,
            sums_integers=x.element is INT8,
            has_zero_points=w.zero_points is not None,
            x_element=x.element,
            weights=weights.element,
        )
        plan.launch(
            program,
            "multiply",
            ceil_div(tiles, rounds * p.threads // team),
            p.threads,
            *arguments(x, w, product),
            *(k // BLOCK if has_vectors else 0, team, rounds),
        )


class DirectDots(_Direct[Dots]):
    name = "quantized_direct"

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return size[0] <= _FEW_ROWS

    def accepts(self, problem: Dots, device: Device) -> bool:
        return problem.has_dense_rows

    def is_quick_at(self, problem: Dots, device: Device) -> bool:
        return not (problem.x.is_quantized and problem.has_tensor_cores(device))

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        self._launch(plan, problem.product, problem.w, p)


class DirectIntegerGemm(_Direct[Product]):
    """The only portable kernel whose sums are integers, so it serves int8 products of any size."""

    name = "gemm_direct_int8"

    def defaults(self, device: Device, element: Element) -> Parameters:
        p = super().defaults(device, element)
        # AVX2's instruction gives a sum for each pair of terms in a span.
        width = min(p.vector_width, 8)
        return Parameters(p, vector_width=width, span=16, team=useful_group(device, 4), unroll=1)

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        weights = problem.b.transposed()
        if not simd.has_vector_rows(weights, p.span, plan.device):
            weights = copy_with_aligned_rows(plan, weights)
        for index in range(problem.c.batch):
            member = problem._replace(b=weights.transposed()).member(index)
            self._launch(plan, member, Factor(member.b.transposed()), p)

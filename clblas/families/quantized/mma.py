"""Few rows of 16-bit activations times quantised weights, on NVIDIA's tensor cores."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar

from clblas.core.elements import FLOAT32, Element
from clblas.core.formats import BLOCK, Q4_0, ROW_ALIGNMENT
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    power_of_two_from,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.common.local_memory import local_limit, require_local_memory
from clblas.families.common.tensor_cores import HALVES, tensor_arithmetic
from clblas.families.gemm.slices import in_slices
from clblas.families.quantized.dots import Dots, arguments, dots_check, staged_pitch
from clblas.families.quantized.factor import copy_with_aligned_rows
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

_MOST_WARPS_K = 8
# The rows of X that fill an instruction.
_MMA_ROWS = 8
# With more rows it is quicker to decode a panel of the weights once.
_MOST_ROWS = 192
_SHALLOWEST_SLICE = 2048


class MmaDots(Family[Dots]):
    name = "quantized_mma"
    portable = False
    space: ClassVar[Space] = {
        # This is the largest tile. A smaller one is taken for fewer rows, and for fewer weights.
        "tile_m": (_MMA_ROWS, 16, 32, 64),
        "warp_n": (16, 32, 64),
        "warps_n": (1, 2, 4, 8),
        "warps_k": (1, 2, 4, _MOST_WARPS_K),
        "stage_terms": (256, 512, 1024),
        "stages": (2, 3, 4, 5, 6),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(tile_m=32, warp_n=32, warps_n=4, warps_k=2, stage_terms=512, stages=2)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "at most 16 warps", p.warps_n * p.warps_k <= 16
        yield "registers for all sums", p.tile_m * p.warp_n <= 2048

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return p.warps_n * p.warps_k >= 4 and _local_bytes(p, Q4_0, 1) <= local_limit(device)

    def lacks(self, device: Device, element: Element) -> str | None:
        if not device.profile.tensor_cores:
            return "an NVIDIA GPU of compute capability 8.0 or more"
        return None if element in HALVES else "float16 or bfloat16"

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[element]

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return size[0] <= _MOST_ROWS

    def accepts(self, problem: Dots, device: Device) -> bool:
        return problem.fits_tensor_cores

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        device, x, codes = plan.device, problem.x.codes, problem.w.element
        p = _fitted(p, problem, device)
        plan.report_fitted(p)
        local_bytes, tiles = _local_bytes(p, codes, x.rows), _tiles(p, problem)
        require_local_memory(device, local_bytes)
        x = aligned_activations(plan, problem)
        wanted = min(2 * device.compute_units // tiles, x.columns // _SHALLOWEST_SLICE)
        with in_slices(plan, problem.product, wanted) as part:
            program = source(
                "quantized/mma.cl",
                **mma_constants(problem, device),
                **part.seam_constants(),
                **p,
                w_pitch=staged_pitch(codes, p.stage_terms),
                x_pitch=_x_pitch(p),
                x_rows=_staged_rows(p, x.rows),
                local_bytes=local_bytes,
            )
            first, slices = arguments(x, problem.w, part), part.c.batch
            threads = 32 * p.warps_n * p.warps_k
            plan.launch(program, "multiply", tiles * slices, threads, *first, slices)


def aligned_activations(plan: Plan, problem: Dots) -> View:
    x = problem.x.codes
    is_aligned = x.rows_are_aligned(ROW_ALIGNMENT // x.element.size)
    return x if is_aligned else copy_with_aligned_rows(plan, x)


def mma_constants(problem: Dots, device: Device) -> dict[str, Hashable]:
    """Those of a kernel that decodes the weights for `mma.sync`."""
    return {
        **simd.vector_constants(device, problem.x.element, 1),
        "arithmetic": tensor_arithmetic(problem.x.element, "strict"),
        "capability": device.compute_capability,
        "mma_registers": 2,
        "weights": problem.w.element,
        "has_zero_points": problem.w.zero_points is not None,
    }


def _tiles(p: Parameters, problem: Dots) -> int:
    m, n, _, _ = problem.size
    return ceil_div(m, p.tile_m) * ceil_div(n, p.warps_n * p.warp_n)


def _fitted(p: Parameters, problem: Dots, device: Device) -> Parameters:
    m, _, k, _ = problem.size
    p = Parameters(p, tile_m=min(p.tile_m, max(_MMA_ROWS, power_of_two_from(m))))
    # Where tiles are few, more warps share the terms of a narrower one, in longer stages. That ends
    # where a tile would fetch more of X than of the weights; split-K then fills the device.
    while 2 * _tiles(p, problem) < 3 * device.compute_units and p.warps_n * p.warp_n > max(
        16, 8 * m
    ):
        if p.warps_n > 1:
            p = Parameters(p, warps_n=p.warps_n // 2, warps_k=min(2 * p.warps_k, _MOST_WARPS_K))
        else:
            p = Parameters(p, warp_n=p.warp_n // 2)
        if p.stage_terms * p.stages < k and p.stage_terms < max(MmaDots.space["stage_terms"]):
            p = Parameters(p, stage_terms=2 * p.stage_terms)
    while _local_bytes(p, problem.w.element, m) > local_limit(device):
        name = next(name for name, least in _GIVEN_UP_FOR_LOCAL_MEMORY.items() if p[name] > least)
        p = Parameters(p, **{name: p[name] - 1 if name == "stages" else p[name] // 2})
    return p


_GIVEN_UP_FOR_LOCAL_MEMORY = {"stage_terms": 256, "stages": 2, "warps_n": 1, "tile_m": 8}


def _x_pitch(p: Parameters) -> int:
    return 2 * p.stage_terms + BLOCK


def _staged_rows(p: Parameters, rows: int) -> int:
    return min(p.tile_m, power_of_two_from(rows))


def _local_bytes(p: Parameters, codes: Element, rows: int) -> int:
    tile_n = p.warps_n * p.warp_n
    ring = p.stages * (
        tile_n * staged_pitch(codes, p.stage_terms) + _staged_rows(p, rows) * _x_pitch(p)
    )
    return max(ring, p.warps_k * p.tile_m * (tile_n + 4) * FLOAT32.size)


_CHECKS = {
    element: dots_check(f"quantised weights with mma.sync in {element}", MmaDots(), element)
    for element in HALVES
}

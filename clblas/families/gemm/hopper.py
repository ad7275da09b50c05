"""GEMM on Hopper's tensor cores, with `wgmma` fed by TMA, the tensor memory accelerator."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import ClassVar

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, Element
from clblas.core.views import TRIANGLE, VECTORS, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    powers_of_two,
    round_up,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.common.local_memory import local_limit, require_local_memory
from clblas.families.common.tensor_cores import (
    CHECKED_ELEMENTS,
    HALVES,
    MAP_BYTES,
    groups_in_local_memory,
    is_aligned,
    is_fetchable,
    is_worth_aligning,
    tensor_arithmetic,
    tensor_cores_of,
)
from clblas.families.gemm.bands import in_bands
from clblas.families.gemm.checks import product_check
from clblas.families.gemm.operands import distinct_members, filled_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import Pace, Piece, Shape, pieces_of
from clblas.families.gemm.slices import in_slices
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# TMA is slow on lines that do not start at such a multiple of bytes. B, which is most
# of what it fetches, is then quicker read from a copy if it is used this many times over, in
# sums at least half as long.
_FAST_ALIGNMENT, _WORTH_ALIGNING = 32, 2048
_MOST_STAGES = 8


class HopperGemm(Family[Product]):
    portable = False
    space: ClassVar[Space] = {
        # This is the largest tile. A smaller one is taken where that fills the last wave better.
        "tile_m": (64, 128),
        "tile_n": (64, 128, 192, 256),
        "stages": (2, 3, 4, 5, 6, _MOST_STAGES),
        # The local memory in which each warp's epilogue stages its finished sums.
        "outbox_kib": (4, 8),
        "band": powers_of_two(1, 16),
    }

    def __init__(self, precision: str = "strict") -> None:
        self.precision = precision
        self.name = "gemm_hopper" if precision == "strict" else f"gemm_hopper_{precision}"
        self._planes = 2 if precision == "tf32x3" else 1

    def defaults(self, device: Device, element: Element) -> Parameters:
        tile_n, stages = (128, 3) if self._planes == 2 else (256, 4)
        return Parameters(tile_m=128, tile_n=tile_n, stages=stages, outbox_kib=4, band=8)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        limit = local_limit(device)
        yield f"at most {limit} bytes of local memory", self._local_bytes(p) <= limit
        yield "registers for all sums", self._planes * p.tile_n <= 256

    def lacks(self, device: Device, element: Element) -> str | None:
        cores = device.profile.tensor_cores
        if not (cores and cores.has_wgmma):
            return "an NVIDIA GPU of compute capability 9.0"
        if not (element in HALVES if self.precision == "strict" else element is FLOAT32):
            return "float16 or bfloat16" if self.precision == "strict" else "float32"
        return None

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[tensor_arithmetic(element, self.precision)]

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        m, n, k, batch = size
        if element not in HALVES:
            # TF32 operands may have to be copied first, which only a large product pays for.
            return min(m, n, k) >= 512
        return max(m, n) >= 40 and m * n * batch >= 2**16

    def accepts(self, problem: Product, device: Device) -> bool:
        return problem.depth > 0 and not problem.is_mixed and problem.table is None

    def is_quick_at(self, problem: Product, device: Device) -> bool:
        m, n, _, _ = problem.size
        # TMA needs a copy of an operand that is not aligned, and `gemm_mma` does not.
        return problem.element not in HALVES or all(
            is_aligned(operand) or is_worth_aligning(operand, uses)
            for operand, uses in ((problem.a, n), (problem.b, m))
        )

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device = plan.device
        require_local_memory(device, self._local_bytes(p))
        swaps = self._swaps(problem)
        oriented = problem.transposed() if swaps else problem
        is_long = min(oriented.c.rows, 2 * oriented.depth) >= _WORTH_ALIGNING
        alignment = _FAST_ALIGNMENT if is_long else 16
        a = self._operand(plan, oriented.a, may_run_across=True)
        b = self._operand(
            plan, oriented.b.transposed(), alignment, may_run_across=a.element in HALVES
        )
        places = min(2, groups_in_local_memory(device, self._local_bytes(p))) * device.compute_units
        prepared = oriented._replace(a=a, b=b.transposed())
        overheads = tensor_cores_of(device).wgmma_overheads
        for piece in pieces_of(prepared, _paces(prepared, p), places, overheads):
            for band in in_bands(plan, piece):
                self._launch(plan, band, p, places, swaps=swaps)

    def _swaps(self, problem: Product) -> bool:
        # Of TF32 operands, only `wgmma`'s first may run across the terms.
        return self.precision == "tf32" and problem.a.runs_along_rows and problem.b.runs_along_rows

    def _launch(self, plan: Plan, piece: Piece, p: Parameters, places: int, *, swaps: bool) -> None:
        device, (problem, (tile_m, tile_n), slices) = plan.device, piece
        element, a, b = problem.element, problem.a, problem.b.transposed()
        batch, tiles = problem.c.batch, piece.tiles
        stages = min(_MOST_STAGES, p.stages * (p.tile_m + p.tile_n) // (tile_m + tile_n))
        plan.report_fitted({"tile_m": tile_m, "tile_n": tile_n, "stages": stages})
        with in_slices(plan, problem.transposed() if swaps else problem, slices) as part:
            width = 16 // part.c.element.size
            part = part._replace(c=simd.for_writing(part.c, width, device))
            # The store seam gets C back as it was, so its epilogue stays.
            launched = part.transposed()._replace(epilogue=part.epilogue) if swaps else part
            patch_columns = 16 if swaps else 32
            program = source(
                "gemm/hopper.cl",
                **simd.vector_constants(device, element, width),
                **launched.seam_constants(),
                **self._arithmetic(problem, p, device),
                packed={FLOAT16: "f16", BFLOAT16: "bf16"}.get(part.c.element),
                compensated=self._planes == 2,
                tensor_rank=3,
                consumers=tile_m // 64,
                tile_n=tile_n,
                stages=stages,
                band=p.band,
                a_along_depth=a.runs_along_rows,
                b_along_depth=b.runs_along_rows,
                stores_boxes=not swaps and _can_store_boxes(part),
                stores_transposed=swaps,
                box_columns=32 if tile_n % 64 else 64,
                outbox_bytes=1024 * p.outbox_kib,
                patch_columns=patch_columns,
                patch_pitch=round_up(patch_columns * 5 // 4, width),
                local_bytes=self._local_bytes(p),
            )
            tiles *= part.c.batch
            # Tiles of unequal length are better dealt out by the hardware.
            groups = tiles if part.is_uneven else min(tiles, places)
            maps = plan.scratch_bytes(groups * 3 * MAP_BYTES)
            arguments = launched.arguments(plan)
            threads = 128 + 2 * tile_m
            plan.launch(program, "multiply", groups, threads, *arguments, tiles, batch, maps)

    def _arithmetic(self, problem: Product, p: Parameters, device: Device) -> dict[str, Hashable]:
        return {"arithmetic": tensor_arithmetic(problem.element, self.precision)}

    def _operand(
        self, plan: Plan, operand: View, alignment: int = 16, *, may_run_across: bool
    ) -> View:
        """An operand whose columns are the terms of the sum, as TMA can fetch it."""
        if self._planes == 2:
            return _split(plan, operand)
        along_rows = operand.runs_along_rows or not may_run_across
        is_ready = _fits_a_map(operand) and is_aligned(operand, alignment)
        if is_ready and along_rows == operand.runs_along_rows:
            return operand
        return filled_in(plan, operand, along_rows=along_rows)

    def _local_bytes(self, p: Parameters) -> int:
        stages = p.stages * self._planes * (p.tile_m + p.tile_n) * 128
        alignment_and_barriers = 1024 + 16 * _MOST_STAGES
        return stages + p.tile_m // 16 * p.outbox_kib * 1024 + alignment_and_barriers


def _fits_a_map(matrices: View) -> bool:
    return is_fetchable(distinct_members(matrices)) and not matrices.flags & TRIANGLE


def _can_store_boxes(problem: Product) -> bool:
    c = problem.c
    is_plain = bool(c.flags & VECTORS) and c.runs_along_rows and _fits_a_map(c)
    # At an edge TMA stores whole vectors of 16 bytes.
    return is_plain and c.element in HALVES and c.columns % 8 == 0 and problem.beta.is_zero


def _paces(problem: Product, p: Parameters) -> dict[Shape, Pace]:
    widest = min(p.tile_n, round_up(problem.c.columns, 64))
    # A B whose memory runs across the terms comes in blocks of 64 columns.
    return _paces_up_to(p.tile_m, widest, 32 if problem.b.transposed().runs_along_rows else 64)


@functools.cache
def _paces_up_to(tallest: int, widest: int, step: int) -> dict[Shape, Pace]:
    """The time for one term of a tile, in entries fetched: arithmetic adds little to that."""
    return {
        (height, width): Pace(height + width + width / 8)
        for height in range(tallest, 0, -64)
        for width in range(widest, 32, -step)
    }


def _split(plan: Plan, operand: View) -> View:
    """Split each matrix in two: its TF32 rounding, and in a second batch the remainder."""
    device, width, side = plan.device, 4, 8
    planes = plan.scratch(FLOAT32, (2 * operand.batch, operand.rows, operand.columns), 32)
    constants = simd.vector_constants(device, FLOAT32, width)
    down, across = (ceil_div(length, side * width) for length in operand.shape[-2:])
    plan.launch(
        source("gemm/split_tf32.cl", **constants, output=FLOAT32, side=side),
        "split",
        operand.batch * down * across,
        side * side,
        *(operand.memory, simd.for_reading_blocks(operand, width, device).layout()),
        *(planes.memory, planes.structured(VECTORS).layout(), down, across),
    )
    return planes.sliced(0, 0, operand.batch).structured(operand.zero_triangle)


_CHECKED = Parameters(tile_m=128, tile_n=128, stages=4, outbox_kib=4, band=8)
_CHECKS = {
    arithmetic: product_check(
        f"wgmma with TMA in {arithmetic}",
        HopperGemm(precision),
        CHECKED_ELEMENTS[arithmetic],
        _CHECKED,
    )
    for arithmetic, precision in (("f16", "strict"), ("bf16", "strict"), ("tf32", "tf32"))
}

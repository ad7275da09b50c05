"""GEMM on Hopper's tensor cores, with `wgmma` fed by TMA, the tensor memory accelerator."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from typing import ClassVar

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, Element
from clblas.core.symbols import decided, least, most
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
from clblas.dispatch.operation import is_forced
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
    tensor_arithmetic,
    tensor_cores_of,
)
from clblas.families.gemm.bands import in_bands
from clblas.families.gemm.checks import product_check
from clblas.families.gemm.mma import MmaGemm
from clblas.families.gemm.operands import aligned, distinct_members, filled_in
from clblas.families.gemm.pieces import Piece, Shape, grid_of
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import Copied, Model, Occupancy, Schedule, representative
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

_MOST_STAGES = 8
# These are the TMA descriptors of a work-group in `gemm/tma_operands.cl`.
_MAPS = 5
# From this many multiplications on, the two cost models need not be asked.
_ALWAYS_QUICKER = 2**30


class HopperGemm(Family[Product]):
    portable = False
    space: ClassVar[Space] = {
        # Another tile takes this one's place where it fits the product better.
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
            return least(m, n, k) >= 512
        return most(m, n) >= 40 and (m + 32) * (n + 32) * (k + 32) * batch >= 2**26

    def accepts(self, problem: Product, device: Device) -> bool:
        return problem.depth > 0 and not problem.is_mixed and problem.table is None

    def is_quick_at(self, problem: Product, device: Device) -> bool:
        # It takes longer to start, and needs copies of operands that `gemm_mma` reads as they lie.
        is_large = math.prod(problem.size) >= _ALWAYS_QUICKER and not any(
            self._unfetchable(problem)
        )
        if is_large or problem.element not in HALVES:
            return True
        return decided(self._beats_mma, representative(problem), device)

    def _beats_mma(self, problem: Product, device: Device) -> bool:
        own, _ = self._quickest(problem, self.defaults(device, problem.element), device)
        return own < MmaGemm().duration(problem, device)

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        swaps = self._swaps(problem)
        problem = problem.transposed() if swaps else problem
        a = self._operand(plan, problem.a, may_run_across=True)
        b = self._operand(plan, problem.b.transposed(), may_run_across=a.element in HALVES)
        problem = problem._replace(a=a, b=b.transposed())
        schedule, occupancy = decided(self._scheduled, problem, p, plan.device)
        (tile_m, tile_n), copies = schedule.tile, aligned(plan, problem, schedule.copied)
        fitted = Parameters(p, tile_m=tile_m, tile_n=tile_n, stages=occupancy.stages)
        for band in in_bands(plan, schedule.piece_of(copies)):
            self._launch(plan, band, fitted, occupancy.resident, swaps=swaps)

    def _scheduled(
        self, problem: Product, p: Parameters, device: Device
    ) -> tuple[Schedule, Occupancy]:
        _, schedule = self._quickest(problem, p, device)
        return schedule, self._occupancies(problem, p, device, schedule.copied)[schedule.tile]

    def _swaps(self, problem: Product) -> bool:
        # Of TF32 operands, only `wgmma`'s first may run across the terms.
        return self.precision == "tf32" and problem.a.runs_along_rows and problem.b.runs_along_rows

    def _unfetchable(self, problem: Product) -> tuple[bool, bool]:
        a, b = (not is_fetchable(distinct_members(each)) for each in (problem.a, problem.b))
        return a, b

    def _quickest(self, problem: Product, p: Parameters, device: Device) -> tuple[float, Schedule]:
        costs = tensor_cores_of(device).wgmma_costs
        # An instruction takes the same time for its 32 bytes of terms, whatever their type.
        costs = costs._replace(multiply=costs.multiply * problem.b.element.size / 2)
        if problem.is_mixed:
            # Quantised operands are not copied for speed's sake.
            costs = costs._replace(misaligned=())
        if self._planes == 2:
            costs = costs._replace(multiply=3 * costs.multiply, shared_fetch=2 * costs.shared_fetch)
        occupancies_with = functools.partial(self._occupancies, problem, p, device)
        return Model(problem, costs, device.compute_units).quickest(
            occupancies_with, self._unfetchable(problem)
        )

    def _occupancies(
        self, problem: Product, p: Parameters, device: Device, copied: Copied
    ) -> dict[Shape, Occupancy]:
        """The tuned tile, and then all others, each with as many stages as there is room for."""
        (m, n, _, _), terms = problem.size, 128 // problem.b.element.size
        # The tallest tiles are slower at multiplying, and pay only where fetching is slow.
        fetches_slowly = problem.element in HALVES and not all(
            is_copied or is_aligned(operand, 32)
            for operand, is_copied in zip((problem.a, problem.b), copied, strict=True)
        )
        limit = 256 if fetches_slowly else 192 if problem.element in HALVES else 128
        tallest = min(round_up(m, 64), limit)
        widest = min(256 // self._planes, round_up(n, 64))
        tuned = Parameters(p, tile_m=min(p.tile_m, tallest), tile_n=min(p.tile_n, widest))
        is_alone, occupancies = is_forced(self.name, "tile_m", "tile_n"), {}
        if is_alone or tuned == p:
            # Two work-groups fit a unit's registers only if each has one consumer and few sums.
            most = 2 if tuned.tile_m == 64 and tuned.tile_n <= 128 else 1
            resident = min(most, groups_in_local_memory(device, self._local_bytes(tuned)))
            occupancies[tuned.tile_m, tuned.tile_n] = Occupancy(resident, p.stages, terms)
        # A B whose memory runs across the terms comes in blocks of 64 columns.
        step = 32 if problem.b.transposed().runs_along_rows else 64
        # Only the epilogue that stores by TMA leaves registers for more sums than the usual.
        c = simd.for_writing(problem.c, 8, device)
        most_sums = 256 * (192 if _can_store_boxes(problem._replace(c=c)) else 128)
        for height in () if is_alone else range(tallest, 0, -64):
            room = local_limit(device) - self._local_bytes(Parameters(p, tile_m=height, stages=0))
            # With three consumers, one instruction may take no more than 128 registers.
            most_columns = 192 if height == 192 else most_sums // height
            for width in range(min(widest, most_columns), 32, -step):
                stages = min(_MOST_STAGES, room // (self._planes * (height + width) * 128))
                occupancies.setdefault((height, width), Occupancy(1, stages, terms))
        return occupancies

    def _launch(
        self, plan: Plan, piece: Piece, p: Parameters, resident: int, *, swaps: bool
    ) -> None:
        device, (problem, (tile_m, tile_n), _, _) = plan.device, piece
        element, a, b = problem.element, problem.a, problem.b.transposed()
        require_local_memory(device, self._local_bytes(p))
        plan.report_fitted(p)
        if swaps:
            # The slices' sums then lie as C does.
            piece = piece._replace(product=problem.transposed(), tile=(tile_n, tile_m))
        with grid_of(plan, piece) as (part, tiles, join):
            width = 16 // part.c.element.size
            part = part._replace(c=simd.for_writing(part.c, width, device))
            # The store seam gets C back as it was, so its epilogue stays.
            launched = part.transposed()._replace(epilogue=part.epilogue) if swaps else part
            patch_columns = 16 if swaps else 32
            program = source(
                "gemm/hopper.cl",
                **simd.vector_constants(device, element, width),
                **launched.seam_constants(),
                **self._arithmetic(problem, device),
                packed={FLOAT16: "f16", BFLOAT16: "bf16"}.get(part.c.element),
                compensated=self._planes == 2,
                tensor_rank=3,
                consumers=_consumers(p),
                blocks=tile_m // 64 // _consumers(p),
                tile_n=tile_n,
                stages=p.stages,
                band=p.band,
                a_along_depth=a.runs_along_rows,
                b_along_depth=b.runs_along_rows,
                stores_boxes=not swaps and _can_store_boxes(part),
                stores_transposed=swaps,
                stores_entries=not part.c.flags & VECTORS,
                box_columns=32 if tile_n % 64 else 64,
                outbox_bytes=1024 * p.outbox_kib,
                patch_columns=patch_columns,
                patch_pitch=round_up(patch_columns * 5 // 4, width),
                local_bytes=self._local_bytes(p),
                joins=bool(join),
            )
            # Tiles of unequal length are better dealt out by the hardware.
            places = resident * device.compute_units
            groups = tiles if part.is_uneven and not join else least(tiles, places)
            maps = plan.scratch_bytes(groups * _MAPS * MAP_BYTES)
            arguments = launched.arguments(plan)
            threads = 128 * (1 + _consumers(p))
            plan.launch(
                program,
                "multiply",
                groups,
                threads,
                *arguments,
                *join,
                tiles,
                problem.c.batch,
                maps,
            )

    def _arithmetic(self, problem: Product, device: Device) -> dict[str, Hashable]:
        return {"arithmetic": tensor_arithmetic(problem.element, self.precision)}

    def _operand(self, plan: Plan, operand: View, *, may_run_across: bool) -> View:
        """An operand whose columns are the terms of the sum, with all its entries in order."""
        if self._planes == 2:
            return _split(plan, operand)
        along_rows = operand.runs_along_rows or not may_run_across
        if along_rows == operand.runs_along_rows and not operand.flags & TRIANGLE:
            return operand
        return filled_in(plan, operand, along_rows=along_rows)

    def _local_bytes(self, p: Parameters) -> int:
        stages = p.stages * self._planes * (p.tile_m + p.tile_n) * 128
        alignment_and_barriers = 1024 + 16 * _MOST_STAGES
        return stages + 4 * _consumers(p) * p.outbox_kib * 1024 + alignment_and_barriers


def _consumers(p: Parameters) -> int:
    return 2 if p.tile_m == 256 else p.tile_m // 64


def _fits_a_map(matrices: View) -> bool:
    return is_fetchable(distinct_members(matrices)) and not matrices.flags & TRIANGLE


def _can_store_boxes(problem: Product) -> bool:
    c = problem.c
    is_plain = bool(c.flags & VECTORS) and c.runs_along_rows and _fits_a_map(c)
    # At an edge TMA stores whole vectors of 16 bytes.
    return is_plain and c.element in HALVES and c.columns % 8 == 0 and problem.beta.is_zero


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

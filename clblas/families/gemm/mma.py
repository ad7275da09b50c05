"""GEMM on the tensor cores of NVIDIA GPUs from compute capability 8.0 on.

Strict float32 goes through the float64 tensor cores. Where those are fast, as on the A100 and the
H100, that beats the float32 units, and each sum is rounded only once.
"""

from __future__ import annotations

from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT16, FLOAT32, INT8, Element
from clblas.core.symbols import decided, least, most
from clblas.core.views import CONJUGATE, TRIANGLE, VECTORS, WINDOWS, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    powers_of_two,
)
from clblas.dispatch.operation import is_forced
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.common.local_memory import local_limit, require_local_memory
from clblas.families.common.tensor_cores import (
    CHECKED_ELEMENTS,
    aligned_entries,
    is_aligned,
    line_alignment,
    tensor_arithmetic,
    tensor_cores_of,
)
from clblas.families.gemm import mma_tiles as tiles
from clblas.families.gemm.bands import in_bands
from clblas.families.gemm.checks import product_check
from clblas.families.gemm.operands import aligned, filled_in
from clblas.families.gemm.pieces import Piece, Shape, grid_of
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import (
    Copied,
    Model,
    Occupancy,
    Schedule,
    coarse_alignment,
    is_launch_bound,
    representative,
)
from clblas.families.quantized.factor import copy_with_aligned_rows
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A sum of up to so many bytes of terms is a shallow one.
_SHALLOW_BYTES = 640


class _Access(NamedTuple):
    """How the kernel copies an operand whose columns are the terms of the sum."""

    along_depth: bool
    chunk: int
    is_windows: bool
    # Whether its lines start at odd 16-bit entries, so that chunks are shifted in registers.
    is_shifted: bool


class MmaGemm(Family[Product]):
    portable = False
    space: ClassVar[Space] = {
        # A standard tile takes this one's place where it fits the product better.
        "tile_m": powers_of_two(16, 256),
        "tile_n": powers_of_two(16, 256),
        "warp_m": (16, 32, 64),
        "warp_n": (16, 32, 64),
        # The bytes that one stage holds of each row of an operand.
        "stage_bytes": (64, 128, 256),
        "stages": (2, 3, 4, 5, 6, 8),
        # The terms in one float64 instruction. The other types have no choice.
        "mma_k": (4, 8, 16),
        "load_ahead": (0, 1),
        "band": powers_of_two(1, 16),
    }

    def __init__(self, precision: str = "strict") -> None:
        self.precision = precision
        self.name = "gemm_mma" if precision == "strict" else f"gemm_mma_{precision}"

    def defaults(self, device: Device, element: Element) -> Parameters:
        words = tiles.sum_words(element, self._arithmetic(element))
        return Parameters(
            tile_m=64 if element.is_complex else 128,
            tile_n=128 if words == 1 and self.precision != "tf32x3" else 64,
            warp_m=32 if element.is_complex else 64,
            warp_n=64 if words == 1 and self.precision != "tf32x3" else 32,
            stage_bytes=64 if words == 1 else 128,
            stages=3,
            mma_k=4 if self._arithmetic(element) == "f64" else 8,
            load_ahead=int(self.precision != "tf32x3"),
            band=8,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "warps that fit the tile", p.warp_m <= p.tile_m and p.warp_n <= p.tile_n
        yield "at most 16 warps", tiles.warps(p) <= 16
        element = self._tiled_as(element)
        terms = p.stage_bytes // element.size
        yield (
            "a stage of whole instructions",
            terms >= 4 * tiles.mma_registers(p, self._arithmetic(element)),
        )
        yield "a stage of at most 64 terms", terms <= 64
        limit = local_limit(device)
        yield f"at most {limit} bytes of local memory", tiles.local_bytes(p, element) <= limit

    def search_space(self, device: Device, element: Element) -> Space:
        has_choice = self._arithmetic(element) == "f64"
        return self.space if has_choice else {**self.space, "mma_k": (8,)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        registers = tiles.registers(p, self._tiled_as(element), self._arithmetic(element))
        return registers + 24 <= min(255, tiles.lane_registers(device) // tiles.warps(p))

    def lacks(self, device: Device, element: Element) -> str | None:
        if not device.profile.tensor_cores:
            return "an NVIDIA GPU of compute capability 8.0 or more"
        if self.precision != "strict" and element.real is not FLOAT32:
            return "single precision"
        return None

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[self._arithmetic(element)]

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return self._arithmetic(element) != "f64" or device.profile.has_fast_float64

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return most(*size[:3]) > 8

    def accepts(self, problem: Product, device: Device) -> bool:
        # A 16-bit operand is widened in registers to meet one of float32.
        factors = problem.a.element, problem.b.element
        is_widened = (
            problem.mixes_plain_reals and FLOAT32 in factors and problem.c.element is FLOAT32
        )
        return problem.depth > 0 and (is_widened or not problem.is_mixed)

    def duration(self, problem: Product, device: Device) -> float:
        """The microseconds that its cost model expects."""
        return self._quickest(problem, self.defaults(device, problem.element), device)[0]

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        a, b = (filled_in(plan, x) if x.flags & TRIANGLE else x for x in (problem.a, problem.b))
        problem = problem._replace(a=a, b=b)
        schedule, fitted, occupancy = decided(
            self._scheduled, representative(problem), p, plan.device
        )
        for band in in_bands(plan, schedule.piece_of(aligned(plan, problem, schedule.copied))):
            self._launch(plan, band, fitted, occupancy)

    def _scheduled(
        self, problem: Product, p: Parameters, device: Device
    ) -> tuple[Schedule, Parameters, Occupancy]:
        _, schedule = self._quickest(problem, p, device)
        parameters, occupancies = self._tiles(problem, p, device, schedule.copied)
        return schedule, parameters[schedule.tile], occupancies[schedule.tile]

    def _quickest(self, problem: Product, p: Parameters, device: Device) -> tuple[float, Schedule]:
        costs = tensor_cores_of(device).mma_costs[self._arithmetic(problem.element)]
        products = problem.element.parts**2 * (3 if self.precision == "tf32x3" else 1)
        costs = costs._replace(multiply=products * costs.multiply)
        model = Model(problem, costs, device.compute_units)
        return model.quickest(lambda copied: self._tiles(problem, p, device, copied)[1])

    def _tiles(
        self, problem: Product, p: Parameters, device: Device, copied: Copied
    ) -> tuple[dict[Shape, Parameters], dict[Shape, Occupancy]]:
        (m, n, k, batch), element = problem.size, self._tiled_as(problem.element)
        shifts = _is_shifted(problem.a) and not copied[0], _is_shifted(problem.b) and not copied[1]
        is_long_batch = batch >= device.compute_units
        is_shallow = k * element.size <= _SHALLOW_BYTES and not (
            is_long_batch or element.is_complex or is_launch_bound(problem)
        )
        return tiles.tiles_for(
            tuple(p.items()),
            is_forced(self.name, "tile_m", "tile_n"),
            tiles.room_for(m, n),
            tiles.Traits(shifts, problem.geometry is not None, is_long_batch, is_shallow),
            element,
            device,
            self._arithmetic(element),
        )

    def _launch(self, plan: Plan, piece: Piece, p: Parameters, occupancy: Occupancy) -> None:
        problem = piece.product
        element, a, b = self._tiled_as(problem.element), problem.a, problem.b
        m, n, _, _ = problem.size
        local_bytes, is_small = tiles.local_bytes(p, element), is_launch_bound(problem)
        require_local_memory(plan.device, local_bytes)
        plan.report_fitted(p)
        with grid_of(plan, piece) as (part, groups, join):
            width = _store_width(part.c, is_small)
            flagged = part._replace(c=simd.for_writing(part.c, width, plan.device))
            program = source(
                "gemm/mma.cl",
                (f"-cl-nv-maxrregcount={tiles.register_limit(p, occupancy, plan.device)}",),
                **simd.vector_constants(plan.device, element, width),
                **p.without("stage_bytes", "mma_k"),
                **part.seam_constants(),
                tile_k=p.stage_bytes // max(a.element.size, b.element.size),
                arithmetic=self._arithmetic(element),
                compensated=self.precision == "tf32x3",
                mma_registers=tiles.mma_registers(p, self._arithmetic(element)),
                capability=plan.device.compute_capability,
                a_access=_access(a, is_small),
                b_access=_access(b.transposed(), is_small),
                a_conjugated=bool(a.flags & CONJUGATE),
                b_conjugated=bool(b.flags & CONJUGATE),
                # A small product gains too little from either choice to build two kernels.
                has_idle_warps=is_small
                or _idles(m, p.tile_m, p.warp_m)
                or _idles(n, p.tile_n, p.warp_n),
                stores_entries=not flagged.c.flags & VECTORS,
                patch_columns=p.warp_n,
                patch_pitch=tiles.patch_pitch(p, element),
                local_bytes=local_bytes,
                joins=bool(join),
            )
            threads = 32 * tiles.warps(p)
            plan.launch(program, "multiply", groups, threads, *flagged.arguments(plan), *join)

    def _arithmetic(self, element: Element) -> str:
        return tensor_arithmetic(element, self.precision)

    def _tiled_as(self, element: Element) -> Element:
        """The element whose tiles take as many registers and as much local memory."""
        return element


class MmaIntegerGemm(MmaGemm):
    """int8 by int8. Two terms take the place of one of float16, so both lie along the sum."""

    def __init__(self) -> None:
        super().__init__("int8")

    def lacks(self, device: Device, element: Element) -> str | None:
        # A product of mixed elements is filed under the one that it is computed in.
        return super().lacks(device, element) if element is FLOAT32 else "float32"

    def self_check(self, element: Element) -> SelfCheck:
        return _INTEGER_CHECK

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return least(*size[:3]) > 16

    def accepts(self, problem: Product, device: Device) -> bool:
        return problem.depth > 0

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        a, b = (
            rows
            if rows.runs_along_rows and is_aligned(rows)
            else copy_with_aligned_rows(plan, rows)
            for rows in (problem.a, problem.b.transposed())
        )
        super().run(plan, problem._replace(a=a, b=b.transposed()), p)

    def _arithmetic(self, element: Element) -> str:
        return "int8"

    def _tiled_as(self, element: Element) -> Element:
        return FLOAT16


def _idles(length: int, tile: int, warp: int) -> bool:
    """Whether so many warps are past the edge that it pays to test for it."""
    return 8 * (-length % tile // warp * warp) > length


def _is_shifted(operand: View) -> bool:
    return (
        operand.element.size == 2 and line_alignment(operand) == 2 and not operand.flags & WINDOWS
    )


def _chunk(operand: View, is_small: bool) -> int:
    if not is_small:
        return aligned_entries(operand)
    size = operand.element.size
    return most(1, coarse_alignment(line_alignment(operand), size) // size)


def _access(operand: View, is_small: bool) -> _Access:
    is_shifted = _is_shifted(operand)
    chunk = 8 if is_shifted else _chunk(operand, is_small)
    return _Access(operand.runs_along_rows, chunk, bool(operand.flags & WINDOWS), is_shifted)


def _store_width(c: View, is_small: bool) -> int:
    """Where rows are not aligned at all, the kernel has a shorter way than vectors of one."""
    width = _chunk(c, is_small)
    # The rows of a patch are aligned for no more than 8 sums.
    return least(8, width if width > 1 else 16 // c.element.size)


# These take no more local memory than the driver promises, which has checks of its own.
_CHECKED = Parameters(
    tile_m=128,
    tile_n=64,
    warp_m=32,
    warp_n=32,
    stage_bytes=128,
    stages=2,
    mma_k=8,
    load_ahead=0,
    band=8,
)
_CHECKS = {
    arithmetic: product_check(
        f"mma.sync in {arithmetic}",
        MmaGemm("tf32" if element is FLOAT32 else "strict"),
        element,
        _CHECKED,
    )
    for arithmetic, element in CHECKED_ELEMENTS.items()
}
_INTEGER_CHECK = product_check("mma.sync in int8", MmaIntegerGemm(), INT8, _CHECKED)

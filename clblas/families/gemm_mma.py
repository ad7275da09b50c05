"""GEMM on the tensor cores of NVIDIA GPUs from compute capability 8.0 on.

Strict float32 goes through the float64 tensor cores. Where those are fast, as on the A100 and the
H100, that beats the float32 units, and each sum is rounded only once.
"""

from __future__ import annotations

from typing import ClassVar, NamedTuple

from clblas.elements import FLOAT32, Element
from clblas.families import vectors
from clblas.families.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    power_of_two_from,
    powers_of_two,
)
from clblas.families.gemm_operands import filled_in
from clblas.families.gemm_rounds import Piece, Shape, pieces_of
from clblas.families.gemm_slices import SPLITS, in_slices
from clblas.families.product import Product
from clblas.families.self_check import Path
from clblas.families.tensor_cores import (
    is_aligned,
    local_limit,
    tensor_arithmetic,
)
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source
from clblas.views import CONJUGATE, TRIANGLE, WINDOWS, View

_FAST_FLOAT64 = (80, 90, 100)
# An unaligned operand that is used this many times over is quicker read from a copy.
_WORTH_ALIGNING = 1024
# Fetching a row or a column of a tile takes about as long as multiplying for this many entries.
_FETCH_COST = 20
# Cutting a product in two takes about as long as one unit takes for this many multiplications.
_CUTTING = {"f64": 4e6, "tf32": 2e7, "f16": 4e7, "bf16": 4e7}


class _Access(NamedTuple):
    """How the kernel copies an operand whose columns are the terms of the sum."""

    along_depth: bool
    chunk: int
    is_windows: bool


class MmaGemm(Family[Product]):
    portable = False
    space: ClassVar[Space] = {
        "tile_m": powers_of_two(16, 256),
        "tile_n": powers_of_two(16, 256),
        "warp_m": (16, 32, 64),
        "warp_n": (16, 32, 64),
        # Of each row of an operand, in one stage.
        "stage_bytes": (64, 128, 256),
        "stages": (2, 3, 4, 5),
        # The terms in one float64 instruction. The other types have no choice.
        "mma_k": (4, 8, 16),
        "load_ahead": (0, 1),
        "band": powers_of_two(1, 16),
        "split": SPLITS,
    }

    def __init__(self, precision: str = "strict") -> None:
        self.precision = precision
        self.name = "gemm_mma" if precision == "strict" else f"gemm_mma_{precision}"

    def defaults(self, device: Device, element: Element) -> Parameters:
        words = self._sum_words(element)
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
            split=2,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "warps that fit the tile", p.warp_m <= p.tile_m and p.warp_n <= p.tile_n
        yield "at most 16 warps", _warps(p) <= 16
        terms = p.stage_bytes // element.size
        yield "a stage of whole instructions", terms >= 4 * self._mma_registers(p, element)
        yield "a stage of at most 64 terms", terms <= 64
        limit = local_limit(device)
        yield f"at most {limit} bytes of local memory", _local_bytes(p, element) <= limit

    def search_space(self, device: Device, element: Element) -> Space:
        has_choice = self._arithmetic(element) == "f64"
        return self.space if has_choice else {**self.space, "mma_k": (8,)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        sums = p.warp_m * p.warp_n // 32 * self._sum_words(element)
        own_bytes = 8 if element.is_narrow else self._mma_registers(p, element) * element.size
        held = (1 + p.load_ahead) * (p.warp_m + p.warp_n) // 8 * own_bytes // 4
        return sums + held + 24 <= min(255, 2048 // _warps(p))

    def missing(self, device: Device, element: Element) -> str | None:
        if device.compute_capability < 80:
            return "an NVIDIA GPU of compute capability 8.0 or more"
        if self.precision != "strict" and element.real is not FLOAT32:
            return "single precision"
        return MMA_PATH.failure(device) and f"{MMA_PATH.name}, which is off"

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        is_fast = self._arithmetic(element) != "f64" or device.compute_capability in _FAST_FLOAT64
        return is_fast and max(size[:3]) >= 12

    def accepts(self, problem: Product, device: Device) -> bool:
        # The copy that an unaligned narrow operand needs cannot follow a table, or windows.
        needs_copy = problem.element.is_narrow and not all(map(is_aligned, (problem.a, problem.b)))
        return problem.depth > 0 and not ((problem.table or problem.geometry) and needs_copy)

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        m, n, _, _ = problem.size
        units, p = plan.device.compute_units, _no_larger_than(p, m, n)
        a, b = _readable(plan, problem, problem.a, n), _readable(plan, problem, problem.b, m)
        cutting = _CUTTING[self._arithmetic(problem.element)] / problem.element.parts**2
        paces = _paces(problem, p, units)
        for piece in pieces_of(problem._replace(a=a, b=b), paces, units, p.split, cutting):
            self._launch(plan, piece, Parameters(p, tile_m=piece.tile[0], tile_n=piece.tile[1]))

    def _launch(self, plan: Plan, piece: Piece, p: Parameters) -> None:
        problem, tiles = piece.product, piece.tiles
        element, a, b = problem.element, problem.a, problem.b
        m, n, _, batch = problem.size
        with in_slices(plan, problem, batch * tiles, piece.split) as part:
            width = 16 // part.c.element.size
            program = source(
                "gemm/mma.cl",
                **vectors.vector_constants(plan.device, element, width),
                **p.without("stage_bytes", "mma_k", "split"),
                **part.seam_constants(),
                tile_k=p.stage_bytes // element.size,
                arithmetic=self._arithmetic(element),
                compensated=self.precision == "tf32x3",
                mma_registers=self._mma_registers(p, element),
                capability=plan.device.compute_capability,
                a_access=_access(a),
                b_access=_access(b.transposed()),
                a_conjugated=bool(a.flags & CONJUGATE),
                b_conjugated=bool(b.flags & CONJUGATE),
                has_idle_warps=_idles(m, p.tile_m, p.warp_m) or _idles(n, p.tile_n, p.warp_n),
                patch_columns=p.warp_n,
                patch_pitch=_patch_pitch(p, element),
                local_bytes=_local_bytes(p, element),
            )
            flagged = part._replace(c=vectors.for_writing(part.c, width, plan.device))
            groups = part.c.batch * tiles
            plan.launch(program, "multiply", groups, 32 * _warps(p), *flagged.arguments(plan))

    def _arithmetic(self, element: Element) -> str:
        return tensor_arithmetic(element, self.precision)

    def _mma_registers(self, p: Parameters, element: Element) -> int:
        return p.mma_k // 4 if self._arithmetic(element) == "f64" else 2

    def _sum_words(self, element: Element) -> int:
        return element.parts * (2 if self._arithmetic(element) == "f64" else 1)


def _no_larger_than(p: Parameters, m: int, n: int) -> Parameters:
    """An entry borrowed from a larger shape would spend its time on rows that are not there."""
    fitted = Parameters(p)
    for axis, length in ("m", m), ("n", n):
        tile = fitted[f"tile_{axis}"] = min(p[f"tile_{axis}"], max(16, power_of_two_from(length)))
        fitted[f"warp_{axis}"] = min(p[f"warp_{axis}"], tile)
    return fitted


def _paces(problem: Product, p: Parameters, units: int) -> dict[Shape, float]:
    """The time for one term of a tile, in entries multiplied: also for smaller tiles, if the
    product is large enough to have a last round."""
    m, n, _, batch = problem.size
    is_large = batch == 1 and ceil_div(m, p.tile_m) * ceil_div(n, p.tile_n) > units
    cuts = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 4), (4, 1)] if is_large else [(1, 1)]
    shapes = [(p.tile_m // down, p.tile_n // across) for down, across in cuts]
    return {
        (rows, columns): rows * columns + _FETCH_COST * (rows + columns)
        for rows, columns in shapes
        if rows >= p.warp_m and columns >= p.warp_n
    }


def _idles(length: int, tile: int, warp: int) -> bool:
    """Whether so many warps are past the edge that it pays to test for it."""
    return 8 * (-length % tile // warp * warp) > length


def _readable(plan: Plan, problem: Product, operand: View, uses: int) -> View:
    """The operand, or a copy if the kernel cannot read it, or would be slower reading it."""
    can_copy = not (problem.table or operand.flags & WINDOWS)
    wants_alignment = operand.element.is_narrow or (can_copy and uses >= _WORTH_ALIGNING)
    if operand.flags & TRIANGLE or (wants_alignment and not is_aligned(operand)):
        return filled_in(plan, operand)
    return operand


def _access(operand: View) -> _Access:
    chunk = 16 // operand.element.size if is_aligned(operand) else 1
    return _Access(operand.runs_along_rows, chunk, bool(operand.flags & WINDOWS))


def _warps(p: Parameters) -> int:
    return (p.tile_m // p.warp_m) * (p.tile_n // p.warp_n)


def _patch_pitch(p: Parameters, element: Element) -> int:
    return p.warp_n + (8 if element.is_narrow else 16 // element.size)


def _local_bytes(p: Parameters, element: Element) -> int:
    patches = _warps(p) * 16 * _patch_pitch(p, element) * element.wide.size
    return max(p.stages * (p.tile_m + p.tile_n) * p.stage_bytes, patches)


MMA_PATH = Path(
    "mma.sync with large local memory",
    MmaGemm(),
    Parameters(
        tile_m=128,
        tile_n=64,
        warp_m=32,
        warp_n=32,
        stage_bytes=128,
        stages=4,
        mma_k=8,
        load_ahead=0,
        band=8,
        split=0,
    ),
)

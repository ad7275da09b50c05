"""The GEMM design for a CPU's dot-product instructions: AMX, VNNI and AVX-512's for bfloat16."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

from clblas.core.elements import BFLOAT16, FLOAT32, INT8, UINT32, Element
from clblas.core.symbols import least, most
from clblas.dispatch.family import (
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
from clblas.families.gemm.checks import product_check
from clblas.families.gemm.product import Product
from clblas.runtime.cpu_features import has_cpu_feature, request_tiles
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Instruction(NamedTuple):
    # Linux's name for the feature.
    flag: str
    mnemonic: str
    element: Element
    lanes: int = 16
    has_tiles: bool = False

    @property
    def shifts_a(self) -> bool:
        """Whether it takes the entries of A as unsigned."""
        return self.element is INT8 and not self.has_tiles


AMX_INT8 = Instruction("amx_int8", "tdpbssd", INT8, has_tiles=True)
AMX_BFLOAT16 = Instruction("amx_bf16", "tdpbf16ps", BFLOAT16, has_tiles=True)
VNNI = Instruction("avx512_vnni", "vpdpbusd", INT8)
# Without the prefix, the assembler would choose AVX-512's encoding.
AVX_VNNI = Instruction("avx_vnni", "%{vex%} vpdpbusd", INT8, lanes=8)
AVX512_BFLOAT16 = Instruction("avx512_bf16", "vdpbf16ps", BFLOAT16)

# The lines of a panel, and the bytes of each in one step.
_PANEL, _STEP_BYTES = 32, 64
_PACKED_TOGETHER = 2
# With fewer lines than this on either side, packing takes longer than the product.
_LEAST_SIDE = 24
_TILES_PER_CORE = 4


class WordGemm(Family[Product]):
    portable, precedes_shipped_choices = False, True
    space: ClassVar[Space] = {
        # A tile is cut down to about this many bytes of A, for the second-level cache.
        "tile_kib": powers_of_two(64, 2048),
        "tile_m": powers_of_two(32, 1024),
        "tile_n": powers_of_two(32, 2048),
        # The bytes of each line of B that are used at a time, for the first-level cache.
        "block_bytes": powers_of_two(256, 4096),
    }

    # Tests set this, to run the kernel with a software twin of the instruction.
    emulates = False

    def __init__(self, name: str, instruction: Instruction) -> None:
        self.name, self.instruction = name, instruction

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(tile_kib=512, tile_m=256, tile_n=512, block_bytes=512)

    def lacks(self, device: Device, element: Element) -> str | None:
        flag, _, own, lanes, _ = self.instruction
        # Products of int8 count as float32's.
        if element is not (FLOAT32 if own is INT8 else own):
            return own.name
        has_it = has_cpu_feature(device, flag) and device.vector_bytes >= 4 * lanes
        return None if has_it or self.emulates else f"PoCL on Linux, and a CPU with {flag}"

    def self_check(self, element: Element) -> SelfCheck | None:
        name = f"the CPU's {self.instruction.flag}"
        return None if self.emulates else product_check(name, self, self.instruction.element)

    def accepts(self, problem: Product, device: Device) -> bool:
        a, b = problem.a, problem.b
        if a.flags or b.flags or problem.table or problem.slice_depth or not a.columns:
            return False
        # An operand that a batch shares would be packed again for each member.
        is_shared = problem.c.batch > 1 and not (a.strides[0] and b.strides[0])
        fits = _packed_bytes(problem) <= device.max_buffer_bytes
        return a.element is b.element is self.instruction.element and fits and not is_shared

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return least(*size[:3]) >= _LEAST_SIDE

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device, instruction = plan.device, self.instruction
        if instruction.has_tiles and not self.emulates:
            # The process that runs a self-check has not asked what the CPU has.
            request_tiles()
        m, n, k, batch = problem.size
        steps = ceil_div(k * instruction.element.size, _STEP_BYTES)
        of_a, of_b = ceil_div(m, _PANEL), ceil_div(n, _PANEL)
        panel_bytes = steps * _STEP_BYTES * _PANEL
        tile_m = most(1, least(p.tile_m // _PANEL, 1024 * p.tile_kib // panel_bytes))
        down = ceil_div(of_a, tile_m)
        tasks = m * n * k * batch // (4 * device.profile.waking_multiplications)
        cores = most(1, least(device.compute_units, tasks))
        wanted = ceil_div(_TILES_PER_CORE * cores, batch * down)
        tile_n = least(p.tile_n // _PANEL, ceil_div(of_b, wanted))
        tile_m, tiles = ceil_div(of_a, down), batch * down * ceil_div(of_b, tile_n)
        program = source(
            "gemm/words.cl",
            **simd.vector_constants(device, problem.element, 16) | {"loose_vectors": True},
            **problem.seam_constants(),
            is_integer=instruction.element is INT8,
            mnemonic=instruction.mnemonic,
            lanes=instruction.lanes,
            # Only AVX-512's encoding reaches the upper 16 registers.
            registers="v" if instruction.lanes == 16 else "x",
            has_tiles=instruction.has_tiles,
            shifts_a=instruction.shifts_a,
            emulates=self.emulates,
            packed_together=_PACKED_TOGETHER,
        )
        a, b, packed = problem.a, problem.b, plan.scratch_bytes(_packed_bytes(problem))
        operands = a.memory, a.layout(), b.memory, b.transposed().layout()
        shares = batch * ceil_div(of_a + of_b, _PACKED_TOGETHER)
        exponents = plan.scratch_bytes(batch * (of_a + of_b) * UINT32.size)
        plan.launch(program, "pack", shares, 1, *operands, packed, exponents)
        flagged, workers = (
            problem._replace(c=simd.for_writing(problem.c, 16, device)),
            least(cores, tiles),
        )
        plan.launch(
            program,
            "multiply",
            workers,
            1,
            *(packed, exponents),
            *flagged.output_arguments(),
            *(steps, p.block_bytes // _STEP_BYTES, tile_m, tile_n, tiles),
            plan.scratch_bytes(workers * tile_m * _PANEL * _PANEL * FLOAT32.size),
            plan.counter(),
        )


def _packed_bytes(problem: Product) -> int:
    m, n, k, batch = problem.size
    lines = round_up(m, _PANEL) + round_up(n, _PANEL)
    return batch * lines * round_up(k * problem.a.element.size, _STEP_BYTES)


FOR_INT8 = (
    WordGemm("gemm_amx_int8", AMX_INT8),
    WordGemm("gemm_vnni", VNNI),
    WordGemm("gemm_avx_vnni", AVX_VNNI),
)
FOR_BFLOAT16 = WordGemm("gemm_amx", AMX_BFLOAT16), WordGemm("gemm_avx512_bf16", AVX512_BFLOAT16)

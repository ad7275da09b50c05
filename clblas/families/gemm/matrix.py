"""The GEMM design for AMD's and Intel's matrix instructions."""

from __future__ import annotations

import functools
from typing import ClassVar, NamedTuple

from clblas.core.elements import INT8, Element
from clblas.core.errors import DeviceError
from clblas.core.symbols import least
from clblas.core.views import TRIANGLE, WINDOWS, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    largest_group,
    powers_of_two,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.gemm.checks import raced_product_check
from clblas.families.gemm.matrix_instructions import Instruction, instruction_for
from clblas.families.gemm.operands import filled_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import in_slices
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# Operands are fetched, and sums are written, in pieces of so many bytes.
_CHUNK_BYTES = 16
# No instruction has more rows or columns.
_LEAST_SIDE = 16
_SPARE_REGISTERS = 32


class _Access(NamedTuple):
    """How the kernel reads an operand whose columns are the terms of the sum."""

    along_depth: bool
    is_aligned: bool
    is_windows: bool


class MatrixGemm(Family[Product]):
    portable = False
    # The instruction's software twin runs anywhere, slowly. It is how the kernel is tested.
    emulates: ClassVar[bool] = False
    space: ClassVar[Space] = {
        "tile_m": powers_of_two(16, 256),
        "tile_n": powers_of_two(16, 256),
        "warp_m": (16, 32, 64),
        "warp_n": (16, 32, 64),
        # The bytes that one step takes of each row of an operand.
        "step_bytes": (32, 64, 128),
        "band": powers_of_two(1, 16),
        # The work-groups to aim at for each compute unit, by split-K.
        "split": (0, 1, 2, 4),
    }

    def __init__(self, rival: Family[Product], operand: Element | None = None) -> None:
        """Its self-check must beat the portable `rival`. Without `operand`, it takes any reals."""
        self.name = f"gemm_matrix_{operand}" if operand else "gemm_matrix"
        self._rival, self._operand = rival, operand

    def defaults(self, device: Device, element: Element) -> Parameters:
        instruction = instruction_for(device, self._operand or element)
        lanes = instruction.lanes if instruction else 32
        # The sums take a quarter of a work-item's registers.
        sums = lanes * (128 if device.profile.has_few_registers else 256) // element.wide.size
        warp_m, warp_n = _sides(max(_LEAST_SIDE**2, sums))
        tile_m, tile_n = _sides(max(1, largest_group(device, 256) // lanes) * warp_m * warp_n)
        return Parameters(
            tile_m=tile_m,
            tile_n=tile_n,
            warp_m=warp_m,
            warp_n=warp_n,
            step_bytes=64,
            band=8,
            split=2,
        )

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        """The tile shrinks to fit a thin product, and to leave no compute unit idle."""
        p, (m, n, _, batch) = self.defaults(device, element), size
        for name, length in ("m", m), ("n", n):
            tiles = batch * ceil_div(m, p.tile_m) * ceil_div(n, p.tile_n)
            if p[f"warp_{name}"] > _LEAST_SIDE and (
                tiles < device.compute_units or 2 * length <= p[f"tile_{name}"]
            ):
                p[f"tile_{name}"] //= 2
                p[f"warp_{name}"] //= 2
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        instruction = instruction_for(device, self._operand or element)
        yield "matrix instructions", instruction is not None
        assert instruction
        yield "warps that fit the tile", p.warp_m <= p.tile_m and p.warp_n <= p.tile_n
        yield (
            "a step of whole instructions",
            p.step_bytes >= instruction.k * instruction.operand.size,
        )
        yield fits_group(_warps(p) * instruction.lanes, device)
        yield fits_local_memory(_local_bytes(p, instruction, element), device)

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        instruction, architecture = self._instruction(device, element), device.profile.architecture
        lanes, size = instruction.lanes, instruction.operand.size
        sums = p.warp_m * p.warp_n * element.wide.size // lanes
        fetched = (p.tile_m + p.tile_n) * p.step_bytes // (_warps(p) * lanes)
        shares = p.warp_n // instruction.n * instruction.b.length * size
        registers = (sums + fetched + 2 * shares) // 4 + _SPARE_REGISTERS
        return architecture is not None and registers <= architecture.item_registers

    def lacks(self, device: Device, element: Element) -> str | None:
        if instruction_for(device, self._operand or element):
            return None
        return f"AMD's or Intel's matrix instructions for {self._operand or element}"

    def self_check(self, element: Element) -> SelfCheck:
        return _check(self._rival, self._operand or element)

    def accepts(self, problem: Product, device: Device) -> bool:
        if self._operand:
            return problem.a.element is problem.b.element is self._operand
        return problem.depth > 0 and not problem.is_mixed

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return least(*size[:3]) >= _LEAST_SIDE

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device, element = plan.device, problem.element
        instruction, (m, n, _, batch) = self._instruction(device, element), problem.size
        a, b = (filled_in(plan, x) if x.flags & TRIANGLE else x for x in (problem.a, problem.b))
        width = _CHUNK_BYTES // element.wide.size
        if problem.geometry and device.profile.has_few_registers:
            # Finding the image of each entry in a vector would take more registers than are left.
            width = 1
        tiles = ceil_div(m, p.tile_m) * ceil_div(n, p.tile_n)
        slices = p.split * device.compute_units // (batch * tiles)
        with in_slices(plan, problem._replace(a=a, b=b), slices) as part:
            program = source(
                "gemm/matrix.cl",
                **simd.vector_constants(device, element, width),
                **p.without("split"),
                **part.seam_constants(),
                instruction=instruction,
                emulates=self.emulates,
                few_registers=device.profile.has_few_registers,
                local_chunks=_local_bytes(p, instruction, element) // _CHUNK_BYTES,
                a_access=_access(a, device),
                b_access=_access(b.transposed(), device),
            )
            flagged = part._replace(c=simd.for_writing(part.c, width, device))
            groups, threads = part.c.batch * tiles, _warps(p) * instruction.lanes
            plan.launch(program, "multiply", groups, threads, *flagged.arguments(plan))

    def _instruction(self, device: Device, element: Element) -> Instruction:
        if instruction := instruction_for(device, self._operand or element):
            return instruction
        raise DeviceError(f"{device.name} lacks {self.lacks(device, element)}")


@functools.cache
def _check(rival: Family[Product], operand: Element) -> SelfCheck:
    family = MatrixGemm(rival, operand if operand is INT8 else None)
    return raced_product_check(f"matrix instructions in {operand}", family, rival, operand)


def _sides(area: int) -> tuple[int, int]:
    """The rectangle of powers of two that is nearest to a square, with its longer side first."""
    shorter = 1 << (area.bit_length() - 1) // 2
    return area // shorter, shorter


def _warps(p: Parameters) -> int:
    return (p.tile_m // p.warp_m) * (p.tile_n // p.warp_n)


def _local_bytes(p: Parameters, instruction: Instruction, element: Element) -> int:
    """It holds a step of both operands, and afterwards a strip of each warp's sums."""
    step = (p.tile_m + p.tile_n) * (p.step_bytes + _CHUNK_BYTES)
    strips = p.tile_m // p.warp_m * instruction.m * (p.tile_n * element.wide.size + _CHUNK_BYTES)
    return max(step, strips)


def _access(operand: View, device: Device) -> _Access:
    along_depth = operand.runs_along_rows
    dense = operand if along_depth else operand.transposed()
    is_aligned = simd.has_vector_rows(dense, _CHUNK_BYTES // operand.element.size, device)
    return _Access(along_depth, is_aligned, bool(operand.flags & WINDOWS))

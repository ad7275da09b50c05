"""The portable GEMM design for GPUs: tiles in local memory, double-buffered."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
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
    powers_of_two,
)
from clblas.families.common import simd
from clblas.families.gemm.operands import filled_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import in_slices
from clblas.families.gemm.tile_model import Tile, TileModel
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A structured operand that is used this many times over is quicker read from a full copy.
_WORTH_FILLING_IN = 256
_LONG_SUM = 2048


class _Access(NamedTuple):
    """How the kernel reads an operand whose columns are the terms of the sum."""

    along_depth: bool
    chunk: int
    structured: bool


class TiledGemm(Family[Product]):
    name = "gemm_tiled"
    space: ClassVar[Space] = {
        "tile_m": powers_of_two(8, 256),
        "tile_n": powers_of_two(8, 256),
        "tile_k": powers_of_two(4, 32),
        "items_m": powers_of_two(1, 16),
        "items_n": powers_of_two(1, 16),
        "vector_width": (1, 2, 4),
        "lanes_n": powers_of_two(1, 32),
        "band": powers_of_two(1, 16),
        # This limit raises the occupancy, and 0 is none. Only NVIDIA's driver takes one.
        "max_registers": (0, 64, 96, 128, 168),
        # The work-groups to aim at for each compute unit, by split-K.
        "split": (0, 1, 2, 4, 8),
    }

    def __init__(self, *, gathers: bool = False) -> None:
        self._gathers = gathers

    def defaults(self, device: Device, element: Element) -> Parameters:
        side = 16 if device.max_group_size >= 256 else 8 if device.max_group_size >= 64 else 4
        items = 4 if element.wide.size <= 8 else 2
        return Parameters(
            tile_m=side * items,
            tile_n=side * items,
            tile_k=8 if element.wide.size == 4 else 4,
            items_m=items,
            items_n=items,
            vector_width=16 // element.wide.size,
            lanes_n=4,
            band=8,
            max_registers=0,
            split=2,
        )

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        defaults, architecture = self.defaults(device, element), device.profile.architecture
        model = architecture and TileModel(device, architecture, element, self._gathers)
        if not (model and (best := model.quickest(size))):
            return defaults
        tile, split = best
        return Parameters(defaults, **tile._asdict(), vector_width=model.width(tile), split=split)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield "items that fit the tile", p.items_m <= p.tile_m and p.items_n <= p.tile_n
        yield "whole vectors of items", min(p.items_m, p.items_n) >= p.vector_width
        yield "lanes_n within a row of work-items", p.lanes_n <= p.tile_n // p.items_n
        yield fits_group(_tile(p).threads, device)
        yield fits_local_memory(_tile(p).local_bytes(element, p.vector_width), device)
        if device.profile.unit_registers:
            registers = _tile(p).threads * (p.max_registers or 255)
            yield "registers for the whole work-group", registers <= device.profile.unit_registers

    def search_space(self, device: Device, element: Element) -> Space:
        widest = 16 // element.wide.size
        return {
            **self.space,
            "vector_width": tuple(
                w for w in self.space["vector_width"] if widest <= 2 * w <= 2 * widest
            ),
            "max_registers": self.space["max_registers"] if device.profile.unit_registers else (0,),
        }

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        threads, registers = _tile(p).threads, _tile(p).registers(element)
        limit_is_apt = registers <= p.max_registers <= 2 * registers
        return (
            threads >= min(64, device.max_group_size)
            and max(p.items_m, p.items_n) <= 4 * min(p.items_m, p.items_n)
            and (limit_is_apt if p.max_registers else registers <= 255)
        )

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device, width = plan.device, p.vector_width
        m, n, k, batch = problem.size
        a, b = problem.a, problem.b
        a = filled_in(plan, a) if a.flags & TRIANGLE and n >= _WORTH_FILLING_IN else a
        b = filled_in(plan, b) if b.flags & TRIANGLE and m >= _WORTH_FILLING_IN else b
        limit = p.max_registers if device.profile.unit_registers else 0
        if limit != p.max_registers:
            plan.report_fitted({"max_registers": limit})
        tiles = ceil_div(m, p.tile_m) * ceil_div(n, p.tile_n)
        # An entry tuned where split-K made no difference must not leave a GPU idle on a long sum.
        least = device.compute_units // 2 if k >= _LONG_SUM and device.profile.has_warps else 0
        groups = max(least, p.split * device.compute_units)
        with in_slices(plan, problem._replace(a=a, b=b), groups // (batch * tiles)) as part:
            program = source(
                "gemm/tiled.cl",
                (f"-cl-nv-maxrregcount={limit}",) if limit else (),
                **simd.vector_constants(device, problem.element, width),
                **p.without("vector_width", "max_registers", "split"),
                **part.seam_constants(),
                a_access=_access(a, width, device, is_copy=a is not problem.a),
                b_access=_access(b.transposed(), width, device, is_copy=b is not problem.b),
                # A CPU's compiler takes minutes over the unrolled loop, and gains nothing.
                unroll=p.tile_k if device.profile.has_warps else 1,
            )
            flagged = part._replace(c=simd.for_writing(part.c, width, device))
            groups = part.c.batch * tiles
            plan.launch(program, "multiply", groups, _tile(p).threads, *flagged.arguments(plan))


def _tile(p: Parameters) -> Tile:
    return Tile(p.tile_m, p.tile_n, p.tile_k, p.items_m, p.items_n)


def _access(operand: View, width: int, device: Device, *, is_copy: bool) -> _Access:
    along_depth = operand.runs_along_rows
    if operand.flags & TRIANGLE and not is_copy:
        return _Access(along_depth, 1, structured=True)
    if operand.element.is_in_blocks:
        return _Access(operand.strides[-1] == 1, width, structured=True)
    dense = operand if along_depth else operand.transposed()
    whole_vectors = simd.has_vector_rows(dense, width, device) and dense.columns % width == 0
    return _Access(along_depth, width if whole_vectors else 1, bool(operand.flags & WINDOWS))

"""The GEMM design for CPUs: packed operands and a register block."""

from __future__ import annotations

import functools
from typing import Any, ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import least, most, of_sizes, packed
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    round_up,
)
from clblas.families.common import simd
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import in_slices
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# Packing an entry takes about as long as this many of the multiplications it is used in.
_PACKING_COST = 24
_TOO_SMALL_TO_PACK = 22
# Rather than make tiles smaller than this, cores share a long sum by split-K.
_SMALLEST_GOOD_TILE = 256
# In a tile no wider than this, an entry of A is used too little to be worth packing.
_NARROW_TILE = 256
# Each row of an unpacked A takes an address register, of which x86 has 15.
_MOST_UNPACKED_ROWS = 8
# However small the operands are, a worker may have this much scratch memory.
SCRATCH_FLOOR_PER_WORKER = 2**18


class _Blocking(NamedTuple):
    """How one product is cut up. Sizes of scratch memory count vectors."""

    tiles: int
    workers: int
    tile_rows: int
    tile_columns: int
    block_depth: int
    a_size: int
    b_size: int
    worker_size: int


class PackedGemm(Family[Product]):
    name = "gemm_packed"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "items_m": (2, 3, 4, 5, 6, 8, 12, 14),
        "vectors_n": (1, 2, 3, 4),
        "unroll": (1, 2, 4, 8),
        "block_k": (32, 64, 96, 128, 192, 256, 384, 512),
        "panels_m": (2, 4, 8, 16, 32, 64),
        "tile_m": (64, 128, 256, 512, 1024, 2048),
        "tile_n": (64, 128, 256, 512, 1024, 2048),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element.wide),
            items_m=6 // element.parts,
            vectors_n=4 if device.vector_bytes == 64 else 2,
            unroll=4,
            block_k=256,
            panels_m=16,
            tile_m=1024,
            tile_n=1024,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "vector_width": (simd.native_width(device, element.wide),)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        registers = device.profile.vector_registers or 32
        sums = p.items_m * p.vectors_n * element.parts
        return sums >= 6 and sums + p.vectors_n + 1 <= registers

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return not device.profile.has_warps

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return most(*size[:3]) > _TOO_SMALL_TO_PACK

    def run(self, plan: Plan, problem: Product, p: Parameters) -> None:
        m, n, k, batch = problem.size
        tiles = batch * ceil_div(m, _SMALLEST_GOOD_TILE) * ceil_div(n, _SMALLEST_GOOD_TILE)
        is_long = (
            k >= 8 * most(m, n) and m * n * k >= 16 * plan.device.profile.waking_multiplications
        )
        slices = 2 * plan.device.compute_units // tiles if is_long else 1
        with in_slices(plan, problem, slices) as part:
            self._launch(plan, part, p)

    def _launch(self, plan: Plan, problem: Product, p: Parameters) -> None:
        device, element, width = plan.device, problem.element, p.vector_width
        vector_bytes = width * element.wide.size
        blocking = _fit_scratch(problem, p, device, vector_bytes)
        a = problem.a
        may_skip_packing = a.element is element.wide and p.items_m <= _MOST_UNPACKED_ROWS
        skips_packing = a.strides[-1] == 1 and not a.flags and blocking.tile_columns <= _NARROW_TILE
        program = source(
            "gemm/packed.cl",
            # Vectors are unaligned on every device, because a block of A starts at any row.
            **simd.vector_constants(device, element, width) | {"loose_vectors": True},
            **problem.seam_constants(),
            items_m=p.items_m,
            vectors_n=p.vectors_n,
            unroll=p.unroll,
            a_pitch=_a_pitch(p, device, vector_bytes),
            may_skip_packing=may_skip_packing,
        )
        flagged = problem._replace(
            a=simd.for_reading_blocks(a, width, device),
            b=simd.for_reading_blocks(problem.b, width, device),
            c=simd.for_writing(problem.c, width, device),
        )
        fields = (
            *(blocking.tiles, blocking.tile_rows, blocking.tile_columns),
            *(p.panels_m * p.items_m, blocking.block_depth, skips_packing),
            *(blocking.a_size, blocking.b_size, blocking.worker_size),
        )
        plan.launch(
            program,
            "multiply",
            blocking.workers,
            1,
            *flagged.arguments(plan),
            packed("9q", *fields),
            plan.scratch_bytes(blocking.workers * blocking.worker_size * vector_bytes),
            plan.counter(),
        )


def _a_pitch(p: Parameters, device: Device, vector_bytes: int) -> int:
    """The vectors in a packed row of A. One more cache line keeps rows in different cache sets."""
    return p.block_k // p.vector_width + ceil_div(device.profile.cache_line_bytes, vector_bytes)


def _fit_scratch(problem: Product, p: Parameters, device: Device, vector_bytes: int) -> _Blocking:
    """The largest blocks, up to the tuned ones, whose scratch memory is within the operands'."""
    operands = sum(view.size * view.element.size for view in (problem.a, problem.b, problem.c))
    shrink = 1
    while True:
        blocking = _blocking(problem, p, device, vector_bytes, shrink)
        allowed = most(operands // blocking.workers, SCRATCH_FLOOR_PER_WORKER)
        if blocking.worker_size * vector_bytes <= allowed or shrink >= max(p.tile_m, p.tile_n):
            return blocking
        shrink *= 2


def _blocking(
    problem: Product, p: Parameters, device: Device, vector_bytes: int, shrink: int
) -> _Blocking:
    m, n, k, batch = problem.size
    width, parts = p.vector_width, problem.element.parts
    items = p.items_m, p.vectors_n * width
    tasks = m * n * k * batch * parts**2 // device.profile.waking_multiplications
    cores = most(1, least(device.compute_units, tasks))
    # Uneven tiles balance only if there are several for each core.
    shares = 4 * cores if problem.is_uneven and cores > 1 else cores
    largest = ceil_div(p.tile_m, shrink), ceil_div(p.tile_n, shrink)
    if shares == 1:
        rows, columns = (
            round_up(ceil_div(length, ceil_div(length, side)), item)
            for length, side, item in zip((m, n), largest, items, strict=True)
        )
    else:
        rows, columns = (_tile_side(axis, m, n, batch, largest, items, shares) for axis in (0, 1))
    tiles = batch * ceil_div(m, rows) * ceil_div(n, columns)

    steps = most(1, ceil_div(k, p.block_k))
    depth = round_up(most(1, ceil_div(k, steps)), width)
    a_size = round_up(least(rows, p.panels_m * p.items_m), width) * _a_pitch(
        p, device, vector_bytes
    )
    b_size = depth * columns // width
    sums = rows * columns // width if steps > 1 else p.items_m * p.vectors_n
    worker_size = round_up(
        a_size + b_size + sums, ceil_div(2 * device.profile.cache_line_bytes, vector_bytes)
    )
    return _Blocking(tiles, least(cores, tiles), rows, columns, depth, a_size, b_size, worker_size)


@of_sizes
def _tile_side(axis: int, *problem: Any) -> int:
    return _tile_shape(*problem)[axis]


@functools.lru_cache(maxsize=1024)
def _tile_shape(
    m: int, n: int, batch: int, largest: tuple[int, int], items: tuple[int, int], cores: int
) -> tuple[int, int]:
    """Equal tiles, no larger than `largest`, that let the busiest core finish soonest."""
    fewest_down, fewest_across = ceil_div(m, largest[0]), ceil_div(n, largest[1])

    def shapes(down: int) -> list[tuple[int, int]]:
        rounds = ceil_div(batch * down * fewest_across, cores)
        counts = {fewest_across, *((rounds + more) * cores // (batch * down) for more in (0, 1))}
        rows = round_up(ceil_div(m, down), items[0])
        return [(rows, round_up(ceil_div(n, across), items[1])) for across in sorted(counts)]

    def duration(tile: tuple[int, int]) -> int:
        rows, columns = tile
        rounds = ceil_div(batch * ceil_div(m, rows) * ceil_div(n, columns), cores)
        return rounds * (rows * columns + _PACKING_COST * (rows + columns))

    candidates = (tile for more in range(cores) for tile in shapes(fewest_down + more))
    return min(candidates, key=duration)

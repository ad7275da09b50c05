"""Chooses the tile of `gemm_tiled` from a GPU's registers, local memory, SIMDs and compute units.

Costs are counted from the kernel's instructions, in cycles of one float32 lane. They rank tiles,
and are not fitted to any timings.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.dispatch.family import Size, ceil_div
from clblas.families.common.simd import SECTOR_BYTES
from clblas.families.gemm.slices import SHALLOWEST_SLICE
from clblas.runtime.architectures import Architecture
from clblas.runtime.devices import Device

# Each word and each load of a fragment in local memory, and bringing a word from global memory.
_READ, _STAGE = 1, 8
# Finding the pixel of a convolution's window, for each word of B that is staged.
_GATHER = 4
# A work-group waits for its first loads and its last stores, unless others can run meanwhile.
_LATENCY = 2000
# The barrier and the bounds of each step.
_STEP = 32
# A word of memory traffic, and the launch that adds up the slices of split-K.
_TRAFFIC, _LAUNCH = 32, 6000
# These hold a work-item's places and bounds.
_SPARE_REGISTERS = 20
# These hold where one entry lies: in a matrix, and in a convolution's images.
_ADDRESS_REGISTERS, _GATHER_REGISTERS = 2, 3
# A SIMD needs so many warps to hide the latency of local memory, and of a barrier.
_WARPS_FOR_A_SIMD = 2
# Larger work-groups are beyond AMD's and Apple's drivers.
_GROUPS = (64, 128, 256)
_SPLITS = (0, 1, 2, 4)


class Tile(NamedTuple):
    """These are parameters of `gemm_tiled`."""

    tile_m: int
    tile_n: int
    tile_k: int
    items_m: int
    items_n: int

    @property
    def threads(self) -> int:
        return (self.tile_m // self.items_m) * (self.tile_n // self.items_n)

    @property
    def fetched(self) -> int:
        """A work-item's share of the entries of one step."""
        return ceil_div(self.tile_k * (self.tile_m + self.tile_n), self.threads)

    def registers(self, element: Element) -> int:
        """A work-item holds its sums, two fragments, and its share of the next step."""
        numbers = self.items_m * self.items_n + 2 * (self.items_m + self.items_n) + self.fetched
        return numbers * element.wide.size // 4 + _SPARE_REGISTERS

    def local_bytes(self, element: Element, width: int) -> int:
        return 2 * self.tile_k * (self.tile_m + self.tile_n + 2 * width) * element.wide.size


class TileModel(NamedTuple):
    device: Device
    architecture: Architecture
    element: Element
    # Whether an operand is the windows of a convolution.
    gathers: bool

    def quickest(self, size: Size) -> tuple[Tile, int] | None:
        """A tile, and the work-groups for each compute unit that split-K should aim at."""
        choices = [(tile, split) for tile in self._tiles() if self._fits(tile) for split in _SPLITS]
        return min(choices, key=lambda pair: self._cycles(pair[0], pair[1], size), default=None)

    def width(self, tile: Tile) -> int:
        """The widest vector that leaves every work-item something to stage from each operand.

        Were there a branch round the staging, AMD's compiler would move a whole step's
        multiplications past it, and hold all their fragments in registers.
        """
        share = min(tile.tile_m, tile.tile_n) * tile.tile_k // tile.threads
        return min(16 // self.element.wide.size, tile.items_m, tile.items_n, share)

    def _tiles(self) -> Iterator[Tile]:
        blocks = (2, 2), (4, 2), (4, 4), (8, 4), (8, 8), (16, 8)
        depths = (8, 16) if self.element.wide.size == 4 else (4, 8, 16)
        for (items_m, items_n), threads, across, depth in itertools.product(
            blocks, _GROUPS, (16, 8, 32, 4), depths
        ):
            tile_m, tile_n = threads // across * items_m, across * items_n
            if 8 <= tile_m <= 256 and 8 <= tile_n <= 256:
                yield Tile(tile_m, tile_n, depth, items_m, items_n)

    def _resident(self, tile: Tile) -> int:
        """The work-groups that one compute unit holds at once."""
        return min(
            self.architecture.register_bytes // (4 * tile.registers(self.element) * tile.threads),
            self.architecture.local_bytes // tile.local_bytes(self.element, self.width(tile)),
        )

    def _fits(self, tile: Tile) -> bool:
        # Operands that are not aligned for vectors need an address for each entry in flight.
        addresses = tile.fetched * (_GATHER_REGISTERS if self.gathers else _ADDRESS_REGISTERS)
        return (
            self.architecture.warp_size <= tile.threads <= self.device.max_group_size
            and self.width(tile) * self.element.wide.size >= 8
            and tile.local_bytes(self.element, self.width(tile)) <= self.device.local_bytes
            and tile.registers(self.element) + addresses <= self.architecture.item_registers
            # One work-group must be able to run while another waits at its barrier.
            and self._resident(tile) >= 2
        )

    def _cycles(self, tile: Tile, split: int, size: Size) -> float:
        (m, n, k, batch), units = size, self.device.compute_units
        words, lanes = self.element.wide.size // 4, self.architecture.lanes
        tiles = batch * ceil_div(m, tile.tile_m) * ceil_div(n, tile.tile_n)
        slices = max(1, min(split * units // tiles, k // SHALLOWEST_SLICE))

        multiplying = tile.items_m * tile.items_n * words * self.element.parts
        reading = (tile.items_m + tile.items_n) * (words + 1 / self.width(tile)) * _READ
        staged = (tile.tile_m + tile.tile_n) * words
        term = tile.threads * (multiplying + reading + _STEP / tile.tile_k)
        # Where memory runs along the sum, a step that reads less than a sector wastes the rest.
        waste = max(1, SECTOR_BYTES / (tile.tile_k * self.element.size))
        term += staged * _STAGE * waste + tile.tile_n * words * _GATHER * self.gathers
        terms = ceil_div(k, slices * tile.tile_k) * tile.tile_k

        # Only the class of the size is known, so a last round that is not full counts as half.
        groups = tiles * slices / units
        rounds = 1 if groups <= 1 else groups + 0.5
        busy = _WARPS_FOR_A_SIMD * self.architecture.simds * self.architecture.warp_size
        resident = min(self._resident(tile), max(1, groups))
        occupancy = min(1, resident * tile.threads / busy)
        multiplied = rounds * (terms * term / (lanes * occupancy) + _LATENCY / resident)
        joined = _LAUNCH + 2 * slices * batch * m * n * words * _TRAFFIC / (units * lanes)
        return multiplied + (joined if slices > 1 else 0)

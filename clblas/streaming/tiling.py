"""Chooses the size of C's tiles, and how many terms of their sums one step adds.

A tile stays on its device while panels of A and B pass by, so each entry of A travels once for
each column of tiles, and each of B once for each row. Large square tiles therefore move least.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.dispatch.family import ceil_div, round_up
from clblas.runtime.devices import Device
from clblas.streaming.problem import HostProduct, Tile

Shape = tuple[int, ...]

# While a launch works on one block of each kind, the other is being filled or emptied.
BLOCKS_OF_A_KIND = 2
# The multiplications of a step, for each compute unit. Ctrl-C has to wait for two steps.
_GPU_STEP, _CPU_STEP = 2**33, 2**31
# A GPU's step is for a compute unit with so many float32 lanes.
_GPU_LANES = 128
_SLOW_FLOAT64 = 16
# Each step reads and writes its whole tile. A tile leaves room for panels of an eighth of its side
# in terms, within these bounds, to make up for that.
_LEAST_DEPTH, _AMPLE_DEPTH = 64, 2048
# The first panel travels while nothing computes, so it should be a small part of the sum.
_AMPLE_STEPS = 8
_TILES_FOR_EACH_DEVICE = 2
# A tile with fewer multiplications is not worth parting between devices.
_LEAST_TO_SHARE = 2**28


class Budget(NamedTuple):
    device: Device
    # What the blocks may take together, in bytes.
    size: int


class BlockSizes(NamedTuple):
    """The bytes of each kind of block."""

    a: int
    b: int
    c: int
    bias: int
    # A 16-bit tile is summed in one further block, of float32, and rounded once.
    sums: int

    @property
    def total(self) -> int:
        return BLOCKS_OF_A_KIND * (self.a + self.b + self.c + self.bias) + self.sums


def block_sizes(product: HostProduct, tile: Shape, depth: int) -> BlockSizes:
    (*stack, rows, columns), element, output = tile, product.element, product.output
    batch = math.prod(stack)
    biases = 0 if product.bias is None else columns if product.bias_is_row else rows
    return BlockSizes(
        a=batch * rows * depth * element.size,
        b=batch * depth * columns * element.size,
        c=batch * rows * columns * output.size,
        bias=biases * element.wide.size,
        sums=0 if output is element.wide else batch * rows * columns * element.wide.size,
    )


def tile_shape(product: HostProduct, budgets: Sequence[Budget]) -> Shape:
    """About the largest that every device can hold, of which each device gets a few."""
    shape, devices = product.c.shape, len(budgets)
    most_entries = max(_most_entries(budget.device, product.element) for budget in budgets)
    for tile in _ever_smaller(shape):
        depth = min(product.depth, _AMPLE_DEPTH, max(_LEAST_DEPTH, max(tile[-2:]) // 8))
        count = math.prod(map(ceil_div, shape, tile))
        # A last round that some devices sit out costs little only if there are many rounds.
        is_shared_evenly = count >= _TILES_FOR_EACH_DEVICE * devices and (
            count % devices == 0 or count >= 8 * devices
        )
        is_slight = math.prod(tile) * product.depth < _LEAST_TO_SHARE
        if (
            math.prod(tile) <= most_entries
            and all(_fits(product, tile, depth, budget, most_entries) for budget in budgets)
            and (devices == 1 or is_shared_evenly or is_slight)
        ):
            break
    return tile


def panel_depth(product: HostProduct, tile: Shape, budget: Budget) -> int:
    """The most terms that a step on this device may add."""
    most_entries = _most_entries(budget.device, product.element)
    ample = min(product.depth, max(_AMPLE_DEPTH, ceil_div(product.depth, _AMPLE_STEPS)))
    brief = _step_multiplications(budget.device, product.element) // math.prod(tile)
    depth = bisect.bisect(
        range(1, min(ample, brief) + 1),
        False,
        key=lambda depth: not _fits(product, tile, depth, budget, most_entries),
    )
    return max(1, depth if depth == product.depth else depth - depth % _alignment(depth))


def tiles_of(shape: Shape, tile: Shape) -> Iterator[Tile]:
    return itertools.product(*map(_cuts, shape, tile))


def corner_tiles(shape: Shape, tile: Shape) -> Iterator[Tile]:
    """Tiles among which every shape of tile occurs."""
    ends = (
        (_cut(0, part, length), _cut((length - 1) // part * part, part, length))
        for length, part in zip(shape, tile, strict=True)
    )
    return itertools.product(*(pair[:1] if pair[0] == pair[1] else pair for pair in ends))


def panels_of(terms: int, depth: int) -> list[slice]:
    """Nearly equal runs of at most `depth` terms."""
    return _cuts(terms, min(depth, _part(terms, ceil_div(terms, depth)))) if terms else []


def _fits(product: HostProduct, tile: Shape, depth: int, budget: Budget, most_entries: int) -> bool:
    sizes = block_sizes(product, tile, depth)
    return (
        sizes.total <= budget.size
        and max(sizes) <= budget.device.max_buffer_bytes
        and max(sizes.a, sizes.b) <= most_entries * product.element.size
    )


def _step_multiplications(device: Device, element: Element) -> int:
    each = _CPU_STEP if device.is_cpu else _GPU_STEP
    if element.is_double and not (device.is_cpu or device.profile.has_fast_float64):
        each //= _SLOW_FLOAT64
    if architecture := device.profile.architecture:
        each = each * architecture.lanes // _GPU_LANES
    return device.compute_units * each // element.parts**2


def _most_entries(device: Device, element: Element) -> int:
    """Those of a square tile on which a whole step adds a quarter of its side in terms."""
    return round(math.cbrt(4 * _step_multiplications(device, element))) ** 2


def _ever_smaller(shape: Shape) -> Iterator[Shape]:
    """Stacks are cut first, from their outermost axis on, and then a matrix's longer side."""
    tile, counts = list(shape), [1] * len(shape)
    yield shape
    while max(tile) > 1:
        stacked = (axis for axis, length in enumerate(tile[:-2]) if length > 1)
        axis = next(stacked, -1 if tile[-1] > tile[-2] else -2)
        counts[axis] += 1 + counts[axis] // 16
        tile[axis] = _part(shape[axis], counts[axis])
        yield tuple(tile)


def _part(length: int, count: int) -> int:
    """The length of `count` nearly equal parts, rounded up to what suits the kernels' tiles."""
    part = ceil_div(length, count)
    return min(length, round_up(part, _alignment(part)))


def _alignment(length: int) -> int:
    return min(256, 1 << max(0, length.bit_length() - 4))


def _cuts(length: int, part: int) -> list[slice]:
    return [_cut(start, part, length) for start in range(0, length, part)]


def _cut(start: int, part: int, length: int) -> slice:
    return slice(start, min(start + part, length))

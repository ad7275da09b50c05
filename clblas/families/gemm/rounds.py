"""Fits the tiles of a product to a GPU, which works through them in rounds, also called waves.

A round with few tiles takes nearly as long as a full one. The cures are smaller tiles, and split-K
for the tiles of the last round. A cost model chooses among them, in microseconds.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

from clblas.core.views import TRIANGLE, WINDOWS, View
from clblas.dispatch.family import ceil_div
from clblas.families.common.tensor_cores import is_aligned, line_alignment
from clblas.families.gemm.operands import distinct_members
from clblas.families.gemm.pieces import Piece, Shape, tiles_in
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import SHALLOWEST_SLICE, can_be_sliced, most_slices, slice_depth
from clblas.runtime.profiles import GemmCosts

# The tuner has measured its own tile, so another must promise this much more. The model was not
# fitted to long batches, and there it must promise more still.
_LEAD, _LEAD_IN_BATCHES = 1.03, 1.25
# A product of more rounds than this has little to gain in its last.
_MOST_ROUNDS = 16
# Adding a smaller slice takes no less time, since it waits for the cache all the same.
_LEAST_SLICE_BYTES = 4096


class Pace(NamedTuple):
    """How a compute unit works on tiles of one shape."""

    # How many tiles it works on at once.
    resident: int
    stages: int
    stage_terms: int


class Model:
    """The time that a product takes. Every new shape passes here, so it works on plain numbers."""

    def __init__(self, product: Product, costs: GemmCosts, units: int) -> None:
        self._product, self._costs, self._units = product, costs, units
        self._entry_bytes, self._output_bytes = product.b.element.size, product.c.element.size
        self._m, self._n, self._terms, self._batch = product.size
        self._triangle = product.c.flags & TRIANGLE
        self._slowness = [self._slowness_of(view) for view in (product.a, product.b)]
        self._store = costs.store + (0 if is_aligned(product.c) else costs.entry_store)
        self._copying = 0.0

    def quickest(self, paces: Mapping[Shape, Pace]) -> tuple[float, Piece]:
        """The quickest way with these tiles, of which the first is the tuned one, and its time."""
        duration, tile, slices, cut = min(self._ways(paces), key=itemgetter(0))
        return self._copying + self._costs.start + duration, Piece(self._product, tile, slices, cut)

    def align(
        self, paces: Mapping[Shape, Pace], needed: tuple[bool, bool] = (False, False)
    ) -> tuple[bool, bool]:
        """Choose which of A and B to read from aligned copies, and count on those from now on."""
        costs, given, product = self._costs, self._slowness, self._product
        options = [
            [True] if need else [False, True] if slowness > 1 and _can_copy(product, v) else [False]
            for need, slowness, v in zip(needed, given, (product.a, product.b), strict=True)
        ]
        choices = [(of_a, of_b) for of_a in options[0] for of_b in options[1]]
        tile, pace = next(iter(paces.items()))
        tiles = self._batch * tiles_in(self._m, self._n, tile, self._triangle)
        sizes = [distinct_members(view).size * view.element.size for view in (product.a, product.b)]
        ways = []
        for choice in choices:
            copied = sum(size for size, is_copied in zip(sizes, choice, strict=True) if is_copied)
            copying = copied and costs.launch + copied * costs.copy
            own = [1 if is_copied else each for each, is_copied in zip(given, choice, strict=True)]
            # Split-K will spread the tiles over all units.
            term = self._term(tile, pace, own, tiles / self._units, tiles / self._units, 0)
            ways.append((copying + term * self._terms, copying, choice, own))
        _, self._copying, choice, self._slowness = min(ways, key=itemgetter(0))
        return choice

    def _slowness_of(self, operand: View) -> float:
        alignment = line_alignment(operand)
        return next((slow for size, slow in self._costs.misaligned if alignment <= size), 1)

    def _ways(self, paces: Mapping[Shape, Pace]) -> Iterator[tuple[float, Shape, int, int]]:
        """Each way's time, its tile, its slices, and the tiles that the kernel cuts itself."""
        product, costs, terms, units = self._product, self._costs, self._terms, self._units
        most_joined = terms // SHALLOWEST_SLICE if can_be_sliced(product) else 1
        most_apart, sum_bytes, handicap = most_slices(product), product.element.wide.size, 1.0
        for tile, pace in paces.items():
            tiles = self._batch * tiles_in(self._m, self._n, tile, self._triangle)
            yield handicap * self._duration(tile, pace, tiles, terms), tile, 1, 0
            places = units * pace.resident
            whole = (tiles - 1) // places * places
            if most_joined > 1 and whole < (_MOST_ROUNDS * places if self._batch == 1 else 1):
                head, cut = self._duration(tile, pace, whole, terms), tiles - whole
                slice_bytes = max(_LEAST_SLICE_BYTES, tile[0] * tile[1] * sum_bytes)
                for slices in _slice_counts(cut, most_joined, pace.resident, units):
                    depth = slice_depth(product, slices)
                    slices = ceil_div(terms, depth)
                    sliced = head + self._duration(tile, pace, cut * slices, depth)
                    join = costs.join + slices * slice_bytes * ceil_div(cut, units) * costs.add
                    yield handicap * (sliced + join), tile, slices, cut
                    if not whole and slices <= most_apart:
                        yield handicap * (sliced + costs.launch), tile, slices, 0
            handicap = _LEAD if self._batch < units else _LEAD_IN_BATCHES

    def _duration(self, tile: Shape, pace: Pace, items: int, depth: int) -> float:
        costs, each = self._costs, -(-items // self._units)
        rounds, tile_bytes = -(-each // pace.resident), tile[0] * tile[1] * self._output_bytes
        term = self._term(tile, pace, self._slowness, each, items / self._units, rounds)
        multiplying = term * -(-depth // pace.stage_terms) * pace.stage_terms
        storing = (rounds * costs.lone_store + each * self._store) * tile_bytes
        return multiplying + storing + rounds * costs.round

    def _term(
        self, tile: Shape, pace: Pace, slowness: list[float], each: float, mean: float, rounds: int
    ) -> float:
        """The time for one term of the busiest unit's tiles, of which it has `each`."""
        costs, (height, width) = self._costs, tile
        entries = min(height, self._m) * slowness[0] + min(width, self._n) * slowness[1]
        multiplying = each * height * width * costs.multiply
        fetching = entries * self._entry_bytes * (each * costs.fetch + mean * costs.shared_fetch)
        waiting = rounds * costs.latency / ((pace.stages - 1) * pace.stage_terms)
        # These overlap, though not fully.
        return math.cbrt(multiplying**3 + fetching**3 + waiting**3)


def _can_copy(product: Product, operand: View) -> bool:
    return not (product.table or operand.flags & WINDOWS)


def _slice_counts(tiles: int, most: int, resident: int, units: int) -> list[int]:
    """As many slices as give half of the units a tile, all of them one, two, or some rounds."""
    loads = units // 4, units // 2, units, 2 * units, *(n * resident * units for n in (1, 2, 4))
    return sorted({min(most, load // tiles) for load in loads} - {0, 1})

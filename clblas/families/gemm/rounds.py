"""Fits the tiles of a product to a GPU, which works through them in rounds, also called waves.

A round with few tiles takes nearly as long as a full one. The cures are smaller tiles, and split-K
for the tiles of the last round. A cost model chooses among them, in microseconds.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from clblas.core.scalars import Scalar
from clblas.core.symbols import least, of_sizes
from clblas.core.views import TRIANGLE, WINDOWS, Memory, View
from clblas.dispatch.family import ceil_div, round_up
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
# A product of so few multiplications runs in less time than the host takes to launch it.
_LAUNCH_BOUND = 2**24
_VECTOR_BYTES, _PITCH = 16, 2**26

# Whether A, and B, are read from aligned copies.
Copied = tuple[bool, bool]
# How many times as long as from aligned lines it takes to fetch from A, and from B.
Slowness = tuple[float, float]


class Occupancy(NamedTuple):
    """How a compute unit works on tiles of one shape."""

    # How many tiles it works on at once.
    resident: int
    stages: int
    stage_terms: int


class Schedule(NamedTuple):
    """Which operands are copied first, and the fields of a `Piece`."""

    copied: Copied
    tile: Shape
    slices: int = 1
    cut: int = 0

    def piece_of(self, product: Product) -> Piece:
        """The schedule may have been chosen for a larger product, which has more tiles."""
        m, n, _, batch = product.size
        tiles = self.cut and batch * tiles_in(m, n, self.tile, product.c.flags & TRIANGLE)
        return Piece(product, self.tile, self.slices, least(self.cut, tiles))


def is_launch_bound(product: Product) -> bool:
    return math.prod(product.size) <= _LAUNCH_BOUND


def representative(product: Product) -> Product:
    """The product to schedule in the place of this one.

    The model takes longer than a small product runs. So small ones fall into a few classes, of
    rounded lengths and alignments, and each class is scheduled once.
    """
    views = product.a, product.b, product.c
    if not is_launch_bound(product) or product.table or product.geometry:
        return product
    alignments = [coarse_alignment(line_alignment(view), view.element.size) for view in views]
    if least(*alignments) == 1:
        return product
    m, n, k, batch = product.size
    m, n, k, batch = _rounded(m, 16), _rounded(n, 16), _rounded(k, 128), _rounded(batch, 1)
    a, b, c = (
        View(
            Memory(0, None),
            view.element,
            alignment % _VECTOR_BYTES // view.element.size,
            (batch, *shape),
            (
                _PITCH**2 if view.batch > 1 and view.strides[0] else 0,
                *(_PITCH, 1)[:: 1 if view.runs_along_rows else -1],
            ),
            view.flags,
        )
        for view, alignment, shape in zip(views, alignments, ((m, k), (k, n), (m, n)), strict=True)
    )
    return Product(Scalar(1, product.alpha.element), a, b, Scalar(0, product.alpha.element), c)


@of_sizes
def coarse_alignment(alignment: int, entry_bytes: int) -> int:
    """A small product makes do with whole vectors or words, so that it needs fewer kernels."""
    return _VECTOR_BYTES if alignment >= _VECTOR_BYTES else min(alignment, max(4, entry_bytes))


@of_sizes
def _rounded(length: int, shortest: int) -> int:
    """Up to a power of two, or from 128 on to a number of two leading bits."""
    if length <= 128:
        return 1 << (length - 1).bit_length() if length > shortest else shortest
    return round_up(length, 1 << length.bit_length() - 2)


class Model:
    """The time that a product takes. Every new shape passes here, so it works on plain numbers."""

    def __init__(self, product: Product, costs: GemmCosts, units: int) -> None:
        self._product, self._costs, self._units = product, costs, units
        self._entry_bytes, self._output_bytes = product.b.element.size, product.c.element.size
        self._m, self._n, self._terms, self._batch = product.size
        self._triangle = product.c.flags & TRIANGLE
        self._slowness = self._slowness_of(product.a), self._slowness_of(product.b)
        self._store = costs.store + (0 if is_aligned(product.c) else costs.entry_store)
        self._sizes = [
            distinct_members(view).size * view.element.size
            for view in (product.a, product.b, product.c)
        ]
        self._streaming = sum(self._sizes) * costs.stream

    def quickest(
        self,
        occupancies_with: Callable[[Copied], Mapping[Shape, Occupancy]],
        needed: Copied = (False, False),
    ) -> tuple[float, Schedule]:
        """`occupancies_with` gives the tiles that may serve, the tuned one first."""
        costs, shortest, best = self._costs, math.inf, Schedule(needed, (0, 0))
        for copied in self._possible_copies(needed):
            before = costs.start + self._copying(copied)
            if max(before + self._streaming, 2 * costs.enqueue * any(copied)) >= shortest:
                continue
            candidates = self._candidates(
                occupancies_with(copied), self._slowness_with(copied), shortest - before
            )
            for working, tile, slices, cut in candidates:
                more_launches = any(copied) + (slices > 1 and not cut)
                launching = (1 + more_launches) * costs.enqueue if more_launches else 0
                if (duration := max(before + working, launching)) < shortest:
                    shortest, best = duration, Schedule(copied, tile, slices, cut)
        return shortest, best

    def _possible_copies(self, needed: Copied) -> list[Copied]:
        """Those that are needed come first."""
        product = self._product
        of_a, of_b = (
            [True] if need else [False, True] if slowness > 1 and _can_copy(product, v) else [False]
            for need, slowness, v in zip(
                needed, self._slowness, (product.a, product.b), strict=True
            )
        )
        return list(itertools.product(of_a, of_b))

    def _copying(self, copied: Copied) -> float:
        size = sum(itertools.compress(self._sizes, copied))
        return size and self._costs.launch + size * self._costs.copy

    def _slowness_with(self, copied: Copied) -> Slowness:
        return 1 if copied[0] else self._slowness[0], 1 if copied[1] else self._slowness[1]

    def _slowness_of(self, operand: View) -> float:
        alignment = line_alignment(operand)
        return next((slow for size, slow in self._costs.misaligned if alignment <= size), 1)

    def _candidates(
        self, occupancies: Mapping[Shape, Occupancy], slowness: Slowness, best: float
    ) -> Iterator[tuple[float, Shape, int, int]]:
        """Each candidate's time, its tile, its slices, and the tiles that the kernel cuts itself.

        Tiles that cannot take less time than `best` are left out.
        """
        units, handicap = self._units, 1.0
        for tile, occupancy in occupancies.items():
            tiles = self._batch * tiles_in(self._m, self._n, tile, self._triangle)
            # No slicing does better than to spread the work evenly.
            even = self._terms * self._term(
                tile, occupancy, slowness, tiles / units, tiles / units, 0
            )
            if (even := _overlapped(even, self._streaming)) < best:
                whole = self._duration(tile, occupancy, slowness, tiles, self._terms)
                candidates = [(_overlapped(whole, self._streaming), 1, 0)]
                if even + self._costs.join < min(best, candidates[0][0]):
                    candidates += self._sliced_candidates(tile, occupancy, slowness, tiles)
                for duration, slices, cut in candidates:
                    best = min(best, handicap * duration)
                    yield handicap * duration, tile, slices, cut
            handicap = _LEAD if self._batch < units else _LEAD_IN_BATCHES

    def _sliced_candidates(
        self, tile: Shape, occupancy: Occupancy, slowness: Slowness, tiles: int
    ) -> Iterator[tuple[float, int, int]]:
        product, costs, terms, units = self._product, self._costs, self._terms, self._units
        places = units * occupancy.resident
        tile_bytes = tile[0] * tile[1] * product.element.wide.size
        whole = (tiles - 1) // places * places
        if not can_be_sliced(product) or whole >= (
            _MOST_ROUNDS * places if self._batch == 1 else 1
        ):
            return
        head, cut = self._duration(tile, occupancy, slowness, whole, terms), tiles - whole
        most_apart = 1 if whole else most_slices(product)
        for wanted in _slice_counts(cut, terms // SHALLOWEST_SLICE, occupancy.resident, units):
            depth = slice_depth(product, wanted)
            slices = ceil_div(terms, depth)
            working = head + self._duration(tile, occupancy, slowness, cut * slices, depth)
            spilling = cut * slices * tile_bytes * costs.spill
            sliced = _overlapped(working, self._streaming) + costs.join + spilling
            added = slices * max(_LEAST_SLICE_BYTES, tile_bytes) * ceil_div(cut, units)
            yield sliced + added * costs.add, slices, cut
            if slices <= most_apart:
                yield sliced + costs.launch, slices, 0

    def _duration(
        self, tile: Shape, occupancy: Occupancy, slowness: Slowness, items: int, depth: int
    ) -> float:
        costs, each = self._costs, -(-items // self._units)
        rounds, tile_bytes = -(-each // occupancy.resident), tile[0] * tile[1] * self._output_bytes
        term = self._term(tile, occupancy, slowness, each, items / self._units, rounds)
        multiplying = term * -(-depth // occupancy.stage_terms) * occupancy.stage_terms
        storing = (rounds * costs.lone_store + each * self._store) * tile_bytes
        return multiplying + storing + rounds * costs.round

    def _term(
        self,
        tile: Shape,
        occupancy: Occupancy,
        slowness: Slowness,
        each: float,
        mean: float,
        rounds: int,
    ) -> float:
        """The time for one term of the busiest unit's tiles, of which it has `each`."""
        costs, (height, width) = self._costs, tile
        entries = min(height, self._m) * slowness[0] + min(width, self._n) * slowness[1]
        multiplying = each * height * width * costs.multiply
        fetching = entries * self._entry_bytes * (each * costs.fetch + mean * costs.shared_fetch)
        waiting = rounds * costs.latency / ((occupancy.stages - 1) * occupancy.stage_terms)
        return _overlapped(multiplying, fetching, waiting)


def _overlapped(one: float, other: float, third: float = 0) -> float:
    """The time of what goes on at once. It overlaps, though not fully."""
    return math.cbrt(one**3 + other**3 + third**3)


def _can_copy(product: Product, operand: View) -> bool:
    return not (product.table or operand.flags & WINDOWS)


def _slice_counts(tiles: int, most: int, resident: int, units: int) -> list[int]:
    """As many slices as give half of the units a tile, all of them one, two, or some rounds."""
    loads = units // 4, units // 2, units, 2 * units, *(n * resident * units for n in (1, 2, 4))
    return sorted({min(most, load // tiles) for load in loads} - {0, 1})

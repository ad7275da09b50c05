"""Fits the tiles of a product to a GPU, which works through them in rounds, also called waves.

A round with few tiles takes nearly as long as a full one. There are three cures: smaller tiles,
split-K, or both kinds of launch: whole sums for the full rounds, and split-K for the last rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from clblas.core.views import TRIANGLE
from clblas.dispatch.family import ceil_div, round_up
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import most_slices, slice_depth
from clblas.runtime.profiles import Overheads

# The rows and columns of a tile.
Shape = tuple[int, int]


class Pace(NamedTuple):
    """How quickly a compute unit works on tiles of one shape."""

    # The time for one term of one tile.
    term: float
    # How many tiles it works on at once. Each such set also waits as long as `stall` tiles take.
    resident: int = 1
    stall: float = 0
    # Fewer tiles than this leave some of its schedulers idle, and take no less time.
    abreast: int = 1

    @property
    def steady_term(self) -> float:
        """The time for one term of one tile, while the unit has all the tiles it can take."""
        return self.term * (1 + self.stall / self.resident)


class Piece(NamedTuple):
    """Some rows of a product, with the shape of their tiles and the slices of their sums."""

    product: Product
    tile: Shape
    slices: int = 1

    @property
    def tiles(self) -> int:
        """The tiles in each product of the batch."""
        m, n, _, _ = self.product.size
        return ceil_div(m, self.tile[0]) * ceil_div(n, self.tile[1])

    @property
    def busy_tiles(self) -> int:
        """About how many tiles of the whole batch are not beyond C's triangle."""
        tiles, c = self.tiles, self.product.c
        if c.flags & TRIANGLE:
            tiles = (tiles + ceil_div(c.rows, min(self.tile))) // 2
        return c.batch * min(tiles, self.tiles)


def pieces_of(
    product: Product, paces: Mapping[Shape, Pace], units: int, overheads: Overheads
) -> list[Piece]:
    """The quickest way to compute `product`. The tuned shape is the first of `paces`."""

    def duration(pieces: list[Piece]) -> float:
        return sum(_duration(piece, paces[piece.tile], units, overheads) for piece in pieces)

    tiles = list(paces)[:1] if product.is_uneven else paces
    ways = (way for tile in tiles for way in _ways(Piece(product, tile), paces[tile], units))
    return min(ways, key=duration)


def _ways(whole: Piece, pace: Pace, units: int) -> Iterator[list[Piece]]:
    yield [whole]
    yield from ([piece] for piece in _sliced(whole, pace, units))

    product, height = whole.product, whole.tile[0]
    m, _, _, batch = product.size
    if batch == 1 and not (product.is_uneven or product.table or product.geometry):
        places = units * pace.resident
        across = whole.tiles // ceil_div(m, height)
        if rows := (whole.tiles - 1) // places * places // across * height:
            head = Piece(product.rows(0, rows), whole.tile)
            tail = Piece(product.rows(rows, m - rows), whole.tile)
            yield from ([head, piece] for piece in _sliced(tail, pace, units))


def _sliced(piece: Piece, pace: Pace, units: int) -> Iterator[Piece]:
    """With as many slices as give every unit one tile, two, and so on for two rounds."""
    most = most_slices(piece.product)
    for each in range(1, 2 * pace.resident + 1):
        if (slices := min(most, each * units // piece.busy_tiles)) > 1:
            yield piece._replace(slices=slices)


def _duration(piece: Piece, pace: Pace, units: int, overheads: Overheads) -> float:
    terms, groups, launches = piece.product.depth, piece.busy_tiles, 1
    if piece.slices > 1:
        depth = slice_depth(terms, piece.slices)
        terms, groups, launches = depth + overheads.slice_terms, groups * ceil_div(terms, depth), 2
    each = ceil_div(groups, units)
    load = round_up(each, pace.abreast) + ceil_div(each, pace.resident) * pace.stall
    return load * terms * pace.term + launches * overheads.launch

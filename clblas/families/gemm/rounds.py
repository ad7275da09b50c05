"""Fits the tiles of a product to a GPU, which works through them in rounds, also called waves.

A round with few tiles takes nearly as long as a full one. There are three cures: smaller tiles,
split-K, or both kinds of launch: whole sums for the full rounds, and split-K for the last rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from operator import itemgetter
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


def pieces_of(
    product: Product, paces: Mapping[Shape, Pace], units: int, overheads: Overheads
) -> list[Piece]:
    """The quickest way to compute `product`. The tuned shape is the first of `paces`."""
    _, tile, head_rows, slices = min(_ways(product, paces, units, overheads), key=itemgetter(0))
    if not head_rows:
        return [Piece(product, tile, slices)]
    tail = product.rows(head_rows, product.c.rows - head_rows)
    return [Piece(product.rows(0, head_rows), tile), Piece(tail, tile, slices)]


def _ways(
    product: Product, paces: Mapping[Shape, Pace], units: int, overheads: Overheads
) -> Iterator[tuple[float, Shape, int, int]]:
    """Each way's duration, its tile, the rows that get a launch of their own, and the slices.

    Every new shape of product passes through here, so it works on plain numbers.
    """
    m, n, terms, batch = product.size
    is_uneven, most = product.is_uneven, most_slices(product)
    can_be_parted = batch == 1 and not (is_uneven or product.table or product.geometry)
    for tile, pace in itertools.islice(paces.items(), 1 if is_uneven else None):
        height, width = tile
        across = ceil_div(n, width)
        tiles = ceil_div(m, height) * across
        if product.c.flags & TRIANGLE:
            # About this many are not beyond C's triangle.
            tiles = min(tiles, (tiles + ceil_div(m, min(tile))) // 2)
        for slices in 1, *_slice_counts(batch * tiles, most, pace, units):
            yield _duration(batch * tiles, terms, slices, pace, units, overheads), tile, 0, slices

        places = units * pace.resident
        if can_be_parted and (down := (tiles - 1) // places * places // across):
            rows, rest = down * height, tiles - down * across
            head = _duration(down * across, terms, 1, pace, units, overheads)
            for slices in _slice_counts(rest, most_slices(product, m - rows), pace, units):
                tail = _duration(rest, terms, slices, pace, units, overheads)
                yield head + tail, tile, rows, slices


def _slice_counts(tiles: int, most: int, pace: Pace, units: int) -> Iterator[int]:
    """As many slices as give every unit one tile, two, and so on for two rounds."""
    if most > 1:
        for each in range(1, 2 * pace.resident + 1):
            slices = each * units // tiles
            if slices >= most:
                yield most
                return
            if slices > 1:
                yield slices


def _duration(
    groups: int, terms: int, slices: int, pace: Pace, units: int, overheads: Overheads
) -> float:
    launches = 1
    if slices > 1:
        depth = slice_depth(terms, slices)
        terms, groups, launches = depth + overheads.slice_terms, groups * ceil_div(terms, depth), 2
    each = ceil_div(groups, units)
    load = round_up(each, pace.abreast) + ceil_div(each, pace.resident) * pace.stall
    return load * terms * pace.term + launches * overheads.launch

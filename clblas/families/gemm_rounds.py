"""Fits a product to work-groups that each take one large tile after another.

They work in rounds, and a last round with few tiles takes as long as a full one. There are two
cures: narrower tiles, or leaving the last rows to a launch whose work-groups share their sums.
"""

from __future__ import annotations

from typing import NamedTuple

from clblas.families.family import ceil_div, round_up
from clblas.families.product import Product

# Two more launches and their partial sums take about as long as this many terms of a tile.
_SECOND_PIECE_TERMS = 1300


class Piece(NamedTuple):
    """Some rows of a product, with the width of their tiles and their `split`."""

    product: Product
    tile_n: int
    split: int


def fetched_columns(product: Product, tile_n: int) -> int:
    """A B whose memory runs across the terms comes in blocks of 64 columns."""
    return tile_n if product.b.transposed().runs_along_rows else round_up(tile_n, 64)


def pieces_of(product: Product, tile_m: int, widest: int, places: int, split: int) -> list[Piece]:
    """The quickest way to compute `product` with `places` work-groups."""
    m, n, k, batch = product.size
    if product.is_uneven:
        return [Piece(product, widest, split)]
    down = ceil_div(m, tile_m)
    ways: list[tuple[float, list[Piece]]] = []
    for width in range(widest, widest // 2, -32):
        across = ceil_div(n, width)
        # Fetching sets a tile's pace. Between equals, less arithmetic decides.
        pace = tile_m + fetched_columns(product, width) + width / 8
        rounds = ceil_div(batch * down * across, places)
        ways.append((pace * rounds * k, [Piece(product, width, split)]))

        first = (rounds - 1) * places // across
        slices = places // ((down - first) * across) if batch == 1 and first else 0
        if slices > 1:
            rows = first * tile_m
            head, tail = product.rows(0, rows), product.rows(rows, m - rows)
            terms = (rounds - 1) * k + k / slices + _SECOND_PIECE_TERMS
            ways.append((pace * terms, [Piece(head, width, split), Piece(tail, width, 1)]))
    return min(ways, key=lambda way: way[0])[1]

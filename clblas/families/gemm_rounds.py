"""Fits the tiles of a product to a GPU, which works through them in rounds.

A last round with few tiles takes as long as a full one. There are two cures: smaller tiles, or
leaving the last rows to a launch whose work-groups share their sums.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from clblas.families.family import ceil_div
from clblas.families.gemm_slices import SHALLOWEST_SLICE
from clblas.families.product import Product

# The rows and columns of a tile.
Shape = tuple[int, int]


class Piece(NamedTuple):
    """Some rows of a product, with the shape of their tiles and their `split`."""

    product: Product
    tile: Shape
    split: int

    @property
    def tiles(self) -> int:
        """In each product of the batch."""
        m, n, _, _ = self.product.size
        return ceil_div(m, self.tile[0]) * ceil_div(n, self.tile[1])


def pieces_of(
    product: Product, paces: Mapping[Shape, float], places: int, split: int, cutting: float
) -> list[Piece]:
    """The quickest way to compute `product` if `places` tiles make a round.

    `paces` has the time for one term of each shape of tile, the tuned one first. `cutting` is the
    time that a second piece adds, with its launches and its partial sums.
    """
    m, _, k, batch = product.size
    if product.is_uneven:
        return [Piece(product, next(iter(paces)), split)]
    can_cut = batch == 1 and not (product.table or product.geometry)
    ways: list[tuple[float, list[Piece]]] = []
    for tile, pace in paces.items():
        whole = Piece(product, tile, split)
        rounds = ceil_div(batch * whole.tiles, places)
        ways.append((pace * rounds * k, [whole]))

        rows = (rounds - 1) * places // (whole.tiles // ceil_div(m, tile[0])) * tile[0]
        for tail_split in (1, 2) if can_cut and rows else ():
            tail = Piece(product.rows(rows, m - rows), tile, tail_split)
            slices = min(tail_split * places // tail.tiles, k // SHALLOWEST_SLICE)
            if slices > 1:
                length = rounds - 1 + ceil_div(slices * tail.tiles, places) / slices
                head = Piece(product.rows(0, rows), tile, split)
                # A third of the cost is the partial sums, which grow with the slices.
                ways.append((pace * length * k + cutting * (2 + tail_split) / 3, [head, tail]))
    return min(ways, key=lambda way: way[0])[1]

"""A product as the tensor-core kernels launch it: in tiles, of which some may be cut by split-K."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.symbols import of_sizes, packed
from clblas.core.views import LOWER, TRIANGLE
from clblas.dispatch.family import ceil_div
from clblas.families.gemm.product import Product
from clblas.families.gemm.slices import in_slices, slice_depth
from clblas.runtime.plan import Argument, Plan

# The rows and columns of a tile.
Shape = tuple[int, int]


class Piece(NamedTuple):
    """Some rows of a product, with the shape of their tiles and the slices of their sums."""

    product: Product
    tile: Shape
    slices: int = 1
    # The kernel cuts this many tiles, the last ones, and joins their slices itself. With none, all
    # tiles have slices, which a second launch adds up.
    cut: int = 0

    def rows(self, start: int, count: int) -> Piece:
        """These rows of a single product. They start at a tile, and no operand has a triangle."""
        below = tiles_in(self.product.c.rows - start - count, self.product.c.columns, self.tile)
        own = tiles_in(count, self.product.c.columns, self.tile)
        cut = min(own, max(0, self.cut - below))
        return Piece(self.product.rows(start, count), self.tile, self.slices if cut else 1, cut)


class Grid(NamedTuple):
    """What a piece's launch computes, in so many `items`: tiles, or slices of them."""

    product: Product
    items: int
    # The values of JOIN_ARGUMENTS in `gemm/join_slices.cl`, if it joins slices.
    join: list[Argument]


def tiles_in(rows: int, columns: int, tile: Shape, triangle: int = 0) -> int:
    """With a `triangle`, those beyond it do not count."""
    down, across = ceil_div(rows, tile[0]), ceil_div(columns, tile[1])
    return _tiles_in_triangle(down, across, tile, triangle) if triangle else down * across


@of_sizes
@functools.lru_cache(maxsize=1024)
def _tiles_in_triangle(down: int, across: int, tile: Shape, triangle: int) -> int:
    height, width = tile
    if triangle == LOWER:
        return sum(min(across, ceil_div((row + 1) * height, width)) for row in range(down))
    return sum(across - row * height // width for row in range(down))


@contextlib.contextmanager
def grid_of(plan: Plan, piece: Piece) -> Iterator[Grid]:
    """The launch must be made inside."""
    product, tile, slices, cut = piece
    m, n, k, batch = product.size
    if not cut:
        with in_slices(plan, product, slices) as part:
            yield Grid(part, part.c.batch * tiles_in(m, n, tile), [])
        return
    each, depth = tiles_in(m, n, tile, product.c.flags & TRIANGLE), slice_depth(product, slices)
    whole, slices = batch * each - cut, ceil_div(k, depth)
    partial = plan.scratch_bytes(cut * slices * tile[0] * tile[1] * product.element.wide.size)
    join = packed("5I", whole, cut, each, slices, depth)
    yield Grid(product, whole + cut * slices, [join, plan.counter(), partial])

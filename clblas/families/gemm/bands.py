"""Cuts a large product on host arrays into bands of rows, so that transfers overlap its launches.

A band keeps the tiles and the order of the sums, and so the bits of the result. The transfers
use other parts of a buffer while a kernel works on it, which NVIDIA's driver allows and the
specification does not promise. So only the families for that driver come here.
"""

from __future__ import annotations

from collections.abc import Iterator

from clblas.dispatch.family import ceil_div, round_up
from clblas.families.gemm.pieces import Piece
from clblas.runtime.plan import Plan

_MOST_BANDS = 8
# A smaller band of C would leave compute units idle for longer than its transfer takes.
LEAST_BAND_BYTES = 2**23


def in_bands(plan: Plan, piece: Piece) -> Iterator[Piece]:
    """The pieces to launch. Each must be launched before the next is asked for."""
    if not plan.transfers or piece.product.table or piece.product.geometry:
        yield piece
        return
    for band in _bands_of(piece):
        first = len(plan.steps)
        yield band
        plan.confine(first, band.product.a, band.product.b, band.product.c)


def _bands_of(piece: Piece) -> list[Piece]:
    product, c = piece.product, piece.product.c
    count = min(_MOST_BANDS, c.size * c.element.size // LEAST_BAND_BYTES)
    if count < 2 or (piece.slices > 1 and not piece.cut) or c.batch > 1 or product.is_uneven:
        return [piece]
    rows = round_up(ceil_div(c.rows, count), piece.tile[0])
    return [piece.rows(start, min(rows, c.rows - start)) for start in range(0, c.rows, rows)]

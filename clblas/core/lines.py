"""The view that level 2 works on: one form for full, triangular, banded and packed matrices."""

from __future__ import annotations

from typing import NamedTuple

from clblas.core import symbols
from clblas.core.elements import Element
from clblas.core.views import CONJUGATE, LOWER, MIRRORED, TRIANGLE, UNIT, UPPER, Memory, View


class Lines(NamedTuple):
    """A matrix as its rows or its columns, whichever memory runs along.

    Position p of line l is at `offset + l step + l (l + 1) / 2 curve + p stride`, and exists for
    p from `l - before` to `l + after`. Only packed storage has a curve.
    """

    memory: Memory
    element: Element
    offset: int
    step: int
    curve: int
    stride: int
    lines: int
    length: int
    before: int
    after: int
    flags: int
    are_rows: bool

    @classmethod
    def full(cls, a: View) -> Lines:
        """A matrix in full storage; with a triangle flag, that triangle."""
        below = 0 if a.flags & UPPER else a.rows
        above = 0 if a.flags & LOWER else a.columns
        return cls._diagonals(a, below, above, a.runs_along_rows)

    @classmethod
    def banded(cls, band: View, rows: int, below: int, above: int) -> Lines:
        """LAPACK's band storage, where entry (i, j) is `band[above + i - j, j]`."""
        down, across = band.strides
        skewed = band._replace(
            offset=band.offset + above * down,
            shape=(rows, band.columns),
            strides=(down, across - down),
        )
        return cls._diagonals(skewed, below, above, are_rows=False)

    @classmethod
    def packed(cls, ap: View, n: int) -> Lines:
        """The columns of a triangle, one after another."""
        (stride,) = ap.strides
        step, curve, before, after = (n, -1, 0, n) if ap.flags & LOWER else (0, 1, n, 0)
        where = ap.offset, step * stride, curve * stride, stride
        return cls(ap.memory, ap.element, *where, n, n, before, after, ap.flags & ~TRIANGLE, False)

    @classmethod
    def _diagonals(cls, a: View, below: int, above: int, are_rows: bool) -> Lines:
        if not are_rows:
            return cls._diagonals(a.transposed(), above, below, are_rows=True).transposed()
        where = a.offset, a.strides[0], 0, a.strides[1]
        sizes = a.rows, a.columns, below, above
        return cls(a.memory, a.element, *where, *sizes, a.flags & ~TRIANGLE, True)

    @property
    def shape(self) -> tuple[int, int]:
        return (self.lines, self.length) if self.are_rows else (self.length, self.lines)

    @property
    def longest_line(self) -> int:
        return symbols.most(0, symbols.least(self.length, self.before + self.after + 1))

    @property
    def are_whole(self) -> bool:
        """Whether every line has every position."""
        return (
            self.before >= self.lines - 1
            and self.after >= self.length - 1
            and not self.flags & UNIT
        )

    @property
    def is_lower(self) -> bool:
        """Of a triangular matrix."""
        return (self.after <= 0) == self.are_rows

    def transposed(self) -> Lines:
        return self._replace(are_rows=not self.are_rows)

    def operated(self, trans: int) -> Lines:
        """BLAS's op(A), as for a view."""
        flags = self.flags ^ CONJUGATE if trans == 2 and self.element.is_complex else self.flags
        return self.transposed()._replace(flags=flags) if trans else self

    def block(self, row: int, rows: int, column: int, columns: int) -> Lines:
        if not self.are_rows:
            return self.transposed().block(column, columns, row, rows).transposed()
        start = self.offset + row * self.step + row * (row + 1) // 2 * self.curve
        return self._replace(
            offset=start + column * self.stride,
            step=self.step + row * self.curve,
            lines=rows,
            length=columns,
            before=self.before - row + column,
            after=self.after + row - column,
            flags=self.flags if row == column else self.flags & CONJUGATE,
        )

    def without_special_diagonal(self) -> Lines:
        """Without a diagonal that is a unit one or is its own mirror image."""
        if not self.flags & (UNIT | MIRRORED):
            return self
        return self._replace(after=-1) if self.after == 0 else self._replace(before=-1)

    def are_aligned(self, width: int) -> bool:
        """Whether lines are dense, with every `width`th position at such a multiple in memory."""
        start = self.memory.start // self.element.size + self.offset
        return self.stride == 1 and symbols.gcd(start, self.step, self.curve) % width == 0

    def layout(self) -> bytes:
        """The kernels' `Lines` struct."""
        return symbols.packed("10q", *self[2:])

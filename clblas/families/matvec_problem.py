"""The problem that the matrix-vector families solve."""

from __future__ import annotations

from typing import NamedTuple

from clblas.elements import Element
from clblas.families import vectors
from clblas.families.family import (
    Size,
)
from clblas.lines import Lines
from clblas.runtime.plan import Argument
from clblas.scalars import Scalar
from clblas.views import MIRRORED, View

# How lines act, as the third length of a size: far enough apart to be tuned separately.
AS_ROWS, AS_COLUMNS, AS_BOTH = 1, 2, 4


class Matvec(NamedTuple):
    alpha: Scalar
    a: Lines
    x: View
    beta: Scalar
    y: View

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        action = AS_BOTH if self.a.flags & MIRRORED else AS_ROWS if self.a.are_rows else AS_COLUMNS
        return self.a.lines, self.a.longest_line, action

    def arguments(self) -> list[Argument]:
        """The values of MATVEC_ARGUMENTS in `level2/matvec.cl`."""
        return [
            *(self.a.memory, self.a.without_special_diagonal().layout(), self.alpha, self.beta),
            *vectors.strided_arguments(self.x),
            *vectors.strided_arguments(self.y),
        ]

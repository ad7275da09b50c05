"""The problem that the matrix-vector families solve."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.functions import Function
from clblas.core.lines import Lines
from clblas.core.scalars import Scalar
from clblas.core.views import MIRRORED, View
from clblas.dispatch.family import Size
from clblas.families.common import simd
from clblas.runtime.plan import Argument

# The third length of a size says how lines act. These are far enough apart to be tuned separately.
AS_ROWS, AS_COLUMNS, AS_BOTH = 1, 2, 4


class Matvec(NamedTuple):
    alpha: Scalar
    a: Lines
    x: View
    beta: Scalar
    y: View
    # These follow the product, and only with an alpha of one.
    bias: View | None = None
    activation: Function | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        action = AS_BOTH if self.a.flags & MIRRORED else AS_ROWS if self.a.are_rows else AS_COLUMNS
        return self.a.lines, self.a.longest_line, action

    @property
    def is_general(self) -> bool:
        """Whether A is dense, and has no structure."""
        return self.a.are_whole and not self.a.flags & MIRRORED

    def constants(self) -> dict[str, Hashable]:
        """The constants of `level2/matvec.cl`."""
        activation = self.activation.real if self.activation else None
        return {
            "operand": self.x.element,
            "output": self.y.element,
            "bias_element": self.bias and self.bias.element,
            "activation": activation,
        }

    def arguments(self) -> list[Argument]:
        """The values of MATVEC_ARGUMENTS in `level2/matvec.cl`."""
        return [
            *(self.a.memory, self.a.without_special_diagonal().layout(), self.alpha, self.beta),
            *simd.strided_arguments(self.x),
            *simd.strided_arguments(self.y),
            *(simd.strided_arguments(self.bias) if self.bias else ()),
        ]

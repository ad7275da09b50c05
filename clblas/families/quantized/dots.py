"""The problem of a few rows times quantised weights, which is bound by reading the weights."""

from __future__ import annotations

from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.formats import bits_of
from clblas.core.views import View
from clblas.dispatch.family import Size
from clblas.families.common.simd import strided_arguments
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Argument


class Dots(NamedTuple):
    """A product of two matrices, of which B is quantised and has dense columns."""

    product: Product
    # There is one for each column of B.
    zero_points: View | None = None

    @property
    def x(self) -> View:
        return self.product.a

    @property
    def weights(self) -> View:
        return self.product.b.transposed()

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return *self.product.size[:3], bits_of(self.weights.element)

    def arguments(self, x: View) -> list[Argument]:
        """The first arguments of the kernels, with `x` in place of A."""
        return [
            *(x.memory, x.layout(), self.weights.memory, self.weights.layout()),
            *strided_arguments(self.zero_points),
            *self.product.output_arguments(),
        ]

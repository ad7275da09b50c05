"""The problem of activations times quantised weights, for the kernels that are made for it."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from clblas.core.elements import INT8, Element
from clblas.core.formats import ROW_ALIGNMENT, Blocks, bits_of
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Family, Size
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.common.simd import strided_arguments
from clblas.families.common.tensor_cores import HALVES
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Argument, Plan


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

    @property
    def fits_tensor_cores(self) -> bool:
        weights = self.weights
        is_aligned = weights.element.is_in_blocks or weights.rows_are_aligned(ROW_ALIGNMENT)
        return self.x.element in HALVES and is_aligned

    def arguments(self, x: View) -> list[Argument]:
        """The first arguments of the kernels, with `x` in place of A."""
        return [
            *(x.memory, x.layout(), self.weights.memory, self.weights.layout()),
            *strided_arguments(self.zero_points),
            *self.product.output_arguments(),
        ]


def staged_pitch(codes: Element, terms: int) -> int:
    """An odd multiple of 16 bytes puts eight rows in different shared memory banks."""
    return (codes.row_bytes(terms) if isinstance(codes, Blocks) else terms) | 16


def dots_check(name: str, family: Family[Dots], element: Element) -> SelfCheck:
    return SelfCheck(name, functools.partial(_multiply, family, element))


def _multiply(family: Family[Dots], element: Element, plan: Plan) -> Expectation:
    # These lengths make several tiles and stages, and the last of each is not whole.
    x, weights = small_integers((75, 400), (200, 400))
    a, b = uploaded(plan, x, element), uploaded(plan, weights, INT8).transposed()
    c = uploaded(plan, np.full((75, 200), np.nan), element)
    product = Product(Scalar(1, element), a, b, Scalar(0, element), c)
    family.run(plan, Dots(product), family.defaults(plan.device, element))
    return Expectation(c, x @ weights.T)

"""The problem of activations times quantised weights."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32, INT8, Element
from clblas.core.formats import FLOAT8S, ROW_ALIGNMENT, Blocks, bits_of
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Family, Size
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.common.simd import strided_arguments
from clblas.families.common.tensor_cores import HALVES
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.quantized.factor import Factor, first_column
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan


class Dots(NamedTuple):
    """C = X W' for matrices, where W is quantised. X may be too."""

    x: Factor
    w: Factor
    c: View
    epilogue: Epilogue
    # That of a dense X, and of any factor that is decoded first.
    element: Element

    @property
    def size(self) -> Size:
        return *self.c.shape, self.x.codes.columns, bits_of(self.w.element)

    @property
    def product(self) -> Product:
        """That of the codes, with each row's scale in the epilogue."""
        epilogue = self.epilogue._replace(scales=(self.x.row_scales, self.w.row_scales))
        return Product(
            Scalar(1, FLOAT32),
            self.x.codes,
            self.w.codes.transposed(),
            Scalar(0, FLOAT32),
            self.c,
            epilogue=None if epilogue == Epilogue(along_rows=epilogue.along_rows) else epilogue,
        )

    def transposed(self) -> Dots:
        return Dots(self.w, self.x, self.c.transposed(), self.epilogue.transposed(), self.element)

    @property
    def has_scaled_rows(self) -> bool:
        return self.x.has_scaled_rows and self.w.has_scaled_rows

    @property
    def is_float8_pair(self) -> bool:
        return self.x.element in FLOAT8S and self.w.element in FLOAT8S and self.has_scaled_rows

    @property
    def has_dense_rows(self) -> bool:
        """Whether a kernel can stream each row of W past X, and scale the sums."""
        is_x_plain = self.is_float8_pair or not self.x.is_quantized
        return is_x_plain and self.has_scaled_rows and self.w.codes.strides[-1] == 1

    @property
    def fits_tensor_cores(self) -> bool:
        is_aligned = self.w.element.is_in_blocks or self.w.codes.rows_are_aligned(ROW_ALIGNMENT)
        return self.x.element in HALVES and self.has_dense_rows and is_aligned

    def has_tensor_cores(self, device: Device) -> bool:
        """Whether they would take its factors once those are decoded."""
        return self.element in HALVES and device.profile.tensor_cores is not None


def arguments(x: View, w: Factor, product: Product) -> list[Argument]:
    """The first arguments of the kernels. `product` has the output."""
    return [
        *(x.memory, x.layout(), w.codes.memory, w.codes.layout()),
        *strided_arguments(first_column(w.zero_points)),
        *product.output_arguments(),
    ]


def staged_pitch(codes: Element, terms: int) -> int:
    """An odd multiple of 16 bytes puts eight rows in different shared memory banks."""
    return (codes.row_bytes(terms) if isinstance(codes, Blocks) else terms) | 16


def dots_check(
    name: str, family: Family[Dots], element: Element, rows: int = 75, terms: int = 400
) -> SelfCheck:
    """These lengths make several tiles and stages, and the last of each is not whole."""
    return SelfCheck(name, functools.partial(_multiply, family, element, rows, terms))


def _multiply(
    family: Family[Dots], element: Element, rows: int, terms: int, plan: Plan
) -> Expectation:
    x, weights = small_integers((rows, terms), (200, terms))
    a, b = Factor(uploaded(plan, x, element)), Factor(uploaded(plan, weights, INT8))
    c = uploaded(plan, np.full((rows, 200), np.nan), element)
    family.run(plan, Dots(a, b, c, Epilogue(), element), family.defaults(plan.device, element))
    return Expectation(c, x @ weights.T)

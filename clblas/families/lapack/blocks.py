"""The steps on whole blocks that factorisations are written in. Every view has a batch axis."""

from __future__ import annotations

from clblas.core.elements import FLOAT32, Element
from clblas.core.formulas import Formula
from clblas.core.scalars import Scalar
from clblas.core.symbols import least
from clblas.core.views import View
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Plan

# Columns that start on cache lines are the quickest to fetch, but short ones are not worth padding.
_LINE_BYTES, _FEWEST_LINES = 128, 8


def store_product(plan: Plan, a: View, b: View, c: View) -> None:
    multiply(plan, Product(Scalar(1, c.element), a, b, Scalar(0, c.element), c))


def subtract_product(plan: Plan, a: View, b: View, c: View) -> None:
    multiply(plan, Product(Scalar(-1, c.element), a, b, Scalar(1, c.element), c))


def fill(plan: Plan, a: View, value: float) -> None:
    """For an array of any rank and element."""
    real = a.element if a.element.prefix else FLOAT32
    constant = Formula("x", (real,), real)
    apply_formula(plan, constant, (Scalar(value, real),), a._replace(flags=0))


def fill_with_identity(plan: Plan, a: View) -> None:
    fill(plan, a, 0)
    length, step = least(a.rows, a.columns), a.strides[-2] + a.strides[-1]
    fill(plan, a._replace(shape=(*a.shape[:-2], length), strides=(*a.strides[:-2], step)), 1)


def zero_words(plan: Plan, count: int) -> View:
    """Scratch memory of so many 32-bit words."""
    words = plan.scratch(FLOAT32, (count,))
    fill(plan, words, 0)
    return words


def columns_scratch(plan: Plan, element: Element, batch: int, rows: int, columns: int) -> View:
    """Scratch matrices that are stored by columns."""
    line = _LINE_BYTES // element.size
    multiple = line if rows >= _FEWEST_LINES * line else 1
    return plan.scratch(element, (batch, columns, rows), multiple).transposed()

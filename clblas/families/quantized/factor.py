"""An operand that may be quantised, and the way back to its numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes

from clblas.core.elements import FLOAT32, Element, Kind
from clblas.core.formats import FORMATS, ROW_ALIGNMENT
from clblas.core.formulas import Formula
from clblas.core.views import View
from clblas.families.arrays.apply_function import apply_formula, copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.runtime.plan import Plan


class Factor(NamedTuple):
    """An entry is (code - zero point) * scale. All three views have one shape.

    A dense operand has only codes, and so has a block format, whose scales are among them.
    """

    codes: View
    scales: View | None = None
    zero_points: View | None = None

    @property
    def element(self) -> Element:
        return self.codes.element

    @property
    def is_quantized(self) -> bool:
        return self.element in FORMATS.values()

    @property
    def views(self) -> list[View]:
        return [view for view in self if view]

    @property
    def has_scaled_rows(self) -> bool:
        """Whether a matrix's scale, if it has one beside its codes, is constant along each row."""
        return not (self.scales and self.scales.strides[-1])

    @property
    def can_be_cut_into_rows(self) -> bool:
        return not self.element.is_in_blocks or self.codes.strides[-1] == 1

    @property
    def row_scales(self) -> View | None:
        return first_column(self.scales)

    def changed(self, change: Callable[[View], View]) -> Factor:
        return Factor(change(self.codes), *(view and change(view) for view in self[1:]))

    def rows(self, start: int, count: int) -> Factor:
        return self.changed(lambda view: view.sliced(0, start, count))


def first_column(matrix: View | None) -> View | None:
    return matrix and matrix._replace(shape=matrix.shape[:1], strides=matrix.strides[:1])


def decode(plan: Plan, factor: Factor, target: View) -> None:
    """Write a quantised operand's numbers, each rounded once. In blocks it must be a matrix."""
    if factor.element.is_in_blocks:
        copy_matrix(plan, factor.codes, target)
    else:
        definition, inputs = _decoding(factor, target.element), factor.views
        apply_formula(plan, Formula(definition, (FLOAT32,) * len(inputs), FLOAT32), inputs, target)


def _decoding(factor: Factor, target: Element) -> str:
    """A finite number may round to a code beyond the target's range. That code gives its end."""
    code = "(x - z)" if factor.zero_points else "x"
    step = "K(1.0)"
    if factor.element.kind is Kind.REAL:
        info = ml_dtypes.finfo(factor.element.dtype)
        step = f"fmax(fabs(x) * K({float(info.eps)}), K({float(info.smallest_subnormal)}))"
    # It is a little over half a step, so that this formula's own rounding loses no tie.
    least = f"(fabs({code}) - K(0.501) * {step}) * y"
    end = f"K({float(ml_dtypes.finfo(target.dtype).max)})"
    return f"{least} <= {end} ? between({code} * y, -{end}, {end}) : {code} * y"


def copy_with_aligned_rows(plan: Plan, matrix: View) -> View:
    # Long rows that start on cache lines are the quickest to fetch.
    alignment = 128 if matrix.columns >= 1024 else ROW_ALIGNMENT
    copy = plan.scratch(matrix.element, matrix.shape, alignment // matrix.element.size)
    copy_array(plan, matrix, copy)
    return copy

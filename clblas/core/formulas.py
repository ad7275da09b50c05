"""What an element-wise kernel computes: one formula, or several that feed each other."""

from __future__ import annotations

from typing import NamedTuple

from clblas.core.elements import Element


class Formula(NamedTuple):
    # It is OpenCL C in x, y, z and w. See `core/functions.py`.
    definition: str
    # The element that each input is converted to first.
    operands: tuple[Element, ...]
    # The element of the definition's value.
    result: Element


class Step(NamedTuple):
    formula: Formula
    # What the formula's value is converted to.
    element: Element
    # The numbers of its operands. A calculation counts its inputs first, and then its steps.
    arguments: tuple[int, ...]


class Fold(NamedTuple):
    """An associative function of two values of one element, which has an identity."""

    formula: Formula
    # For integers, an infinity stands for the end of their range.
    identity: float

    @property
    def element(self) -> Element:
        return self.formula.operands[0]


class Calculation(NamedTuple):
    steps: tuple[Step, ...]
    # The number of the value that goes to each output.
    results: tuple[int, ...]

    @classmethod
    def of(cls, formula: Formula, element: Element) -> Calculation:
        count = len(formula.operands)
        return cls((Step(formula, element, tuple(range(count))),), (count,))


def conversion(element: Element) -> Formula:
    return Formula("x", (element,), element)

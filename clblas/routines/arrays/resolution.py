"""Which formula an element-wise function is, and of which dtype, for its operands' dtypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clblas.core.elements import (
    BITS,
    BOOLEAN,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INDEX,
    STORED_BY_DTYPE,
    Element,
    Kind,
)
from clblas.core.errors import ArgumentTypeError
from clblas.core.formulas import Formula
from clblas.core.functions import COMPARISONS, CONVERT, FUNCTIONS
from clblas.core.promotion import DEFAULTS, promoted

# `clip` is one of these, by the bounds that it has.
CLIPPING = {"clip": "clip", "clip_below": "maximum", "clip_above": "minimum"}


class Typed(NamedTuple):
    """What promotion knows of an operand."""

    element: Element
    # Whether it is one of Python's numbers, which take the arrays' dtype.
    is_weak: bool = False
    # Whether it is an integer that int64 is too small for.
    is_large: bool = False

    @classmethod
    def of_number(cls, value: Any) -> Typed:
        if element := DEFAULTS.get(type(value)):
            return cls(element, True, element is INDEX and value >= 2**63)
        return cls(STORED_BY_DTYPE[value.dtype])


class Resolution(NamedTuple):
    formula: Formula
    element: Element
    # Among these operands, a number that its integer type cannot hold counts as the nearest one.
    saturating: tuple[int, ...] = ()


def computable(element: Element, has_float64: bool) -> Element:
    """On a device with no float64, promotion stops at single precision."""
    if has_float64 or element.real is not FLOAT64:
        return element
    return COMPLEX64 if element.is_complex else FLOAT32


def common(operands: Sequence[Typed], has_float64: bool) -> Element:
    strong = [each.element for each in operands if not each.is_weak]
    weak = [each.element for each in operands if each.is_weak]
    return computable(promoted(strong, weak), has_float64)


def resolved(name: str, operands: Sequence[Typed], has_float64: bool) -> Resolution:
    """`name` is in `FUNCTIONS` or `CLIPPING`, or is "where" or "copy"."""
    if name == "where":
        element = common(operands[1:], has_float64)
        return Resolution(Formula("x ? y : z", (BOOLEAN, element, element), element), element)
    if name in COMPARISONS and all(each.element.kind is Kind.INTEGER for each in operands):
        return _comparison_of_integers(COMPARISONS[name], operands)
    element = common(operands, has_float64)
    function = CONVERT if name == "copy" else FUNCTIONS[CLIPPING.get(name, name)]
    element = computable(function.computed_in(element), has_float64)
    if (definition := function.definition(element)) is None:
        raise ArgumentTypeError(
            f"the operands are {element}, for which it is not defined; convert them with astype"
        )
    result = element.real if function.is_real_valued else element
    result = BOOLEAN if function.is_predicate else result
    # A definition for reals works on vectors, and so gives reals even for a predicate.
    value = element if element.kind is Kind.REAL else result
    formula = Formula(definition, (element,) * function.inputs, value)
    return Resolution(formula, result, (1, 2) if name in CLIPPING else ())


def _comparison_of_integers(symbol: str, operands: Sequence[Typed]) -> Resolution:
    """They are compared exactly, even where no one type holds both."""
    first, second = (each.element for each in operands)
    weak = tuple(place for place, each in enumerate(operands) if each.is_weak)
    saturating: tuple[int, ...] = ()
    if len(weak) == 1:
        own = operands[1 - weak[0]].element
        if own.size < INDEX.size:
            first = second = STORED_BY_DTYPE[np.dtype(f"i{2 * own.size}")]
        elif operands[weak[0]].is_large:
            first, second = (own, BITS[8]) if weak == (1,) else (BITS[8], own)
        # In a type that reaches past the array's, the nearest number compares as the given one.
        saturating = () if first is second is own else weak
    elif BITS[8] not in (first, second):
        first = second = common(operands, has_float64=True)
    definition = f"x {symbol} y"
    if first is not second:
        # Only one of the two can be negative.
        definition = f"x < 0 || y < 0 ? (x >= 0) {symbol} (y >= 0) : (ulong)x {symbol} (ulong)y"
    return Resolution(Formula(definition, (first, second), BOOLEAN), BOOLEAN, saturating)

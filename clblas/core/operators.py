"""The table of element-wise functions that take any elements, and numpy's promotion for them.

A definition is OpenCL C in x, y and z, which have the promoted type. The helpers are in
`kernels/common/arithmetic.cl`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clblas.core.elements import (
    BOOLEAN,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INDEX,
    STORED_BY_DTYPE,
    Element,
    Kind,
)


class Operator(NamedTuple):
    """It has a definition for each kind of element that it takes."""

    meaning: str
    boolean: str | None = None
    integer: str | None = None
    real: str | None = None
    complex: str | None = None
    # What booleans, or integers too, are converted to if they have no definition.
    fallback: Element | None = None

    def definition(self, element: Element) -> str | None:
        return (self.boolean, self.integer, self.real, self.complex)[_rank(element)]


_INT8 = STORED_BY_DTYPE[np.dtype(np.int8)]


def _ordered(meaning: str, definition: str) -> Operator:
    return Operator(meaning, definition, definition, definition)


def _bitwise(symbol: str, meaning: str) -> Operator:
    return Operator(meaning, f"x {symbol} y", f"x {symbol} y")


def _dividing(helper: str, meaning: str) -> Operator:
    return Operator(meaning, None, f"{helper}(x, y)", f"{helper}(x, y)", fallback=_INT8)


def _extreme(x: str, y: str, symbol: str) -> str:
    return f"(({x} {symbol} {y}) | ({x} != {x}) ? {x} : {y})"


OPERATORS = {
    "add": Operator("x1 + x2.", "x | y", "(wrapping)x + y", "x + y", "x + y"),
    "subtract": Operator("x1 - x2.", None, "(wrapping)x - y", "x - y", "x - y"),
    "multiply": Operator("x1 * x2.", "x & y", "(wrapping)x * y", "x * y", "times(x, y)"),
    "divide": Operator(
        "x1 / x2. Integers are divided as float64.",
        real="x / y",
        complex="complex_quotient(x, y)",
        fallback=FLOAT64,
    ),
    "pow": Operator(
        "x1 to the power x2. A negative power of an integer is rounded towards zero.",
        integer="power(x, y)",
        real="power(x, y)",
        complex="power(x, y)",
        fallback=_INT8,
    ),
    "maximum": _ordered("The greater of x1 and x2, or NaN if either is.", _extreme("x", "y", ">")),
    "minimum": _ordered("The lesser of x1 and x2, or NaN if either is.", _extreme("x", "y", "<")),
    "floor_divide": _dividing("floor_quotient", "x1 // x2."),
    "remainder": _dividing("floor_remainder", "x1 % x2."),
    "bitwise_and": _bitwise("&", "x1 & x2."),
    "bitwise_or": _bitwise("|", "x1 | x2."),
    "bitwise_xor": _bitwise("^", "x1 ^ x2."),
    "left_shift": Operator(
        "x1 << x2.", integer="(ulong)y < OPERAND_BITS ? (wrapping)x << y : 0", fallback=_INT8
    ),
    "right_shift": Operator(
        "x1 >> x2.", integer="(ulong)y < OPERAND_BITS ? x >> y : -(x < 0)", fallback=_INT8
    ),
    "negative": Operator("-x.", None, "-(wrapping)x", "-x", "-x"),
    "absolute": Operator("abs(x).", "x", "abs(x)", "fabs(x)", "hypot(x.x, x.y)"),
    "conjugate": Operator("The complex conjugate of x.", "x", "x", "x", "conjugate(x)"),
    "invert": Operator("~x.", "!x", "~x"),
    "clip": _ordered("", _extreme(_extreme("x", "y", ">"), "z", "<")),
}

COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}

# What a Python number is where no array decides.
DEFAULTS = {bool: BOOLEAN, int: INDEX, float: FLOAT64, complex: COMPLEX128}


def comparison(symbol: str, first: Element, second: Element) -> str | None:
    """The definition for inputs of these elements, which differ only if they are integers."""
    if first.is_complex:
        return {"==": "all(x == y)", "!=": "any(x != y)"}.get(symbol)
    if first.kind is Kind.REAL:
        return f"x {symbol} y ? K(1.0) : K(0.0)"
    if first is second:
        return f"x {symbol} y"
    # Only one of the two can be negative.
    return f"x < 0 || y < 0 ? (x >= 0) {symbol} (y >= 0) : (ulong)x {symbol} (ulong)y"


def promoted(strong: Iterable[Element], weak: Iterable[Element] = ()) -> Element:
    """The common element by numpy 2's rules. `weak` has the DEFAULTS of Python's numbers."""
    element = functools.reduce(_common, strong, BOOLEAN)
    for other in sorted(weak, key=_rank, reverse=True):
        if _rank(other) > _rank(element):
            is_single = element.kind is Kind.REAL and not element.is_double
            element = COMPLEX64 if is_single else other
    return element


def casts_within_kind(source: Element, target: Element) -> bool:
    """numpy's rule "same_kind", by which a result may go to an `out` of another dtype."""
    loses_sign = source.dtype.kind == "i" and target.dtype.kind == "u"
    return _rank(source) <= _rank(target) and not loses_sign


def _rank(element: Element) -> int:
    return element.kind.value - Kind.BOOLEAN.value


def _common(first: Element, second: Element) -> Element:
    if first is second:
        return first
    for narrow, other in (first, second), (second, first):
        # numpy itself does not know bfloat16 or float8.
        if narrow.is_narrow and narrow is not FLOAT16:
            holds_other = other.kind is not Kind.REAL and other.size == 1
            return narrow if holds_other else _common(FLOAT32, other)
    return STORED_BY_DTYPE[np.promote_types(first.dtype, second.dtype)]

"""numpy's rules for the element that operands have in common."""

from __future__ import annotations

import functools
from collections.abc import Iterable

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

# What a Python number is where no array decides.
DEFAULTS = {bool: BOOLEAN, int: INDEX, float: FLOAT64, complex: COMPLEX128}


def promoted(strong: Iterable[Element], weak: Iterable[Element] = ()) -> Element:
    """The common element by numpy 2's rules. `weak` has the DEFAULTS of Python's numbers."""
    element = functools.reduce(_common, strong, BOOLEAN)
    for other in sorted(weak, key=rank, reverse=True):
        if rank(other) > rank(element):
            is_single = element.kind is Kind.REAL and not element.is_double
            element = COMPLEX64 if is_single else other
    return element


def casts_within_kind(source: Element, target: Element) -> bool:
    """numpy's rule "same_kind", by which a result may go to an `out` of another dtype."""
    loses_sign = source.dtype.kind == "i" and target.dtype.kind == "u"
    return rank(source) <= rank(target) and not loses_sign


def rank(element: Element) -> int:
    """0 to 3, for booleans, integers, reals and complex numbers."""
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

"""The routines that make rotations. They take and give scalars, so they run on the host."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Concatenate

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import Number, number
from clblas.calls.forms import P, Routine
from clblas.calls.operands import element_of
from clblas.core.elements import BY_PREFIX, COMPLEX128, ELEMENTS, REALS, Element
from clblas.core.errors import Error
from clblas.runtime.driver_errors import explained

# The reference BLAS keeps rotmg's weights between 1 / _RANGE ** 2 and _RANGE ** 2.
_RANGE = 4096.0


def _rotg(element: Element, a: Number, b: Number) -> tuple[complex, complex]:
    """The (c, s) of the plane rotation that turns (a, b) into (r, 0)."""
    first, second = number("a", a, element), number("b", b, element)
    # A power of two changes no digit, and keeps the length from overflowing.
    _, exponent = math.frexp(max(map(abs, (first.real, first.imag, second.real, second.imag))))
    if second == 0:
        cosine, sine = complex(1), complex(0)
    else:
        x, y = _scaled(first, -exponent), _scaled(second, -exponent)
        length = math.hypot(abs(x), abs(y))
        if element.is_complex:
            cosine, sine = abs(x) / length, _direction(first) * y.conjugate() / length
        else:
            length = math.copysign(length, (x if abs(x) > abs(y) else y).real)
            cosine, sine = x.real / length, y.real / length
    rounded = np.array([cosine, sine] if element.is_complex else [cosine.real, sine.real])
    c, s = rounded.astype(element.dtype).tolist()
    return c, s


def _scaled(z: complex, exponent: int) -> complex:
    return complex(math.ldexp(z.real, exponent), math.ldexp(z.imag, exponent))


def _direction(z: complex) -> complex:
    z = _scaled(z, -math.frexp(max(abs(z.real), abs(z.imag)))[1])
    return z / abs(z) if z else 1


def _rotmg(element: Element, d1: Number, d2: Number, x1: Number, y1: Number) -> NDArray[Any]:
    """The `param` of the modified rotation that zeroes y1 in (sqrt(d1) x1, sqrt(d2) y1).

    It is (flag, h11, h21, h12, h22), for `rotm`.
    """
    given = {"d1": d1, "d2": d2, "x1": x1, "y1": y1}
    values = [np.float64(number(name, value, element).real) for name, value in given.items()]
    with np.errstate(all="ignore"):
        return np.array(_modified_rotation(*values)).astype(element.dtype)


def _modified_rotation(d1: float, d2: float, x: float, y: float) -> list[float]:
    if d2 * y == 0:
        return [-2, 0, 0, 0, 0]
    x_leads = abs(d1 * x * x) > abs(d2 * y * y)
    if x_leads:
        rows = [[1, d2 * y / (d1 * x)], [-y / x, 1]]
    else:
        rows = [[d1 * x / (d2 * y), 1], [-1, x / y]]
    determinant = rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0]
    if d1 < 0 or (determinant <= 0 if x_leads else d2 < 0):
        return [-1, 0, 0, 0, 0]

    weights = [d / determinant for d in ((d1, d2) if x_leads else (d2, d1))]
    scales = [_rescaling(weight) for weight in weights]
    (h11, h12), (h21, h22) = (
        [scale * h for h in row] for scale, row in zip(scales, rows, strict=True)
    )
    if scales != [1, 1]:
        return [-1, h11, h21, h12, h22]
    return [0, 0, h21, h12, 0] if x_leads else [1, h11, 0, 0, h22]


def _rescaling(weight: float) -> float:
    """The factor for a row of H that brings its weight into range."""
    scale = 1.0
    while 0 < abs(weight) <= _RANGE**-2:
        weight, scale = weight * _RANGE**2, scale / _RANGE
    while _RANGE**2 <= abs(weight) < math.inf:
        weight, scale = weight / _RANGE**2, scale * _RANGE
    return scale


class _HostRoutine(Routine[P]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            self._check_arguments(args, kwargs)
            element = _element([*args, *kwargs.values()], self._elements)
            return self._definition(element, *args, **kwargs)
        except Error as error:
            raise explained(self.__name__, error) from None


def _forms(
    definition: Callable[Concatenate[Element, P], Any],
    stem: str,
    prefixes: str,
    elements: Sequence[Element],
) -> tuple[_HostRoutine[P], ...]:
    prefixed = [_HostRoutine(definition, prefix + stem, [BY_PREFIX[prefix]]) for prefix in prefixes]
    return *prefixed, _HostRoutine(definition, stem, elements)


def _element(scalars: list[Any], allowed: Sequence[Element]) -> Element:
    if len(allowed) == 1:
        return allowed[0]
    arrays = {}
    for position, scalar in enumerate(scalars, start=1):
        name = f"argument {position}"
        number(name, scalar, COMPLEX128)
        arrays[name] = np.zeros(0, getattr(scalar, "dtype", type(scalar)))
    return element_of(arrays, allowed)


srotg, drotg, crotg, zrotg, hrotg, rotg = _forms(_rotg, "rotg", "sdczh", ELEMENTS)
srotmg, drotmg, hrotmg, rotmg = _forms(_rotmg, "rotmg", "sdh", REALS)

# fmt: off
__all__ = [
    "srotg", "drotg", "crotg", "zrotg", "hrotg", "rotg",
    "srotmg", "drotmg", "hrotmg", "rotmg",
]

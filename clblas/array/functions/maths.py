"""Element-wise functions that are no ufuncs in numpy, or that are made of several."""

from __future__ import annotations

import math
from typing import Any

from clblas.array.functions import folding, ufuncs, views
from clblas.array.functions.conversion import (
    device_array,
    device_arrays,
    returned,
    with_numbers,
)
from clblas.array.fusion import fuse
from clblas.array.indices import true_indices, unravelled
from clblas.calls.arguments import integer
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays import elementwise

# fmt: off
__all__ = [
    "allclose", "angle", "around", "array_equal", "clip", "divmod", "float_power", "isclose",
    "iscomplex", "isreal", "modf", "nan_to_num", "nonzero", "polyval", "round", "select", "sinc",
    "where",
]
# fmt: on


def nonzero(a: Any) -> tuple[Any, ...]:
    """For each axis, the indices of the entries other than zero. It waits for their count."""
    if not (a := device_array(a)).ndim:
        raise ArgumentValueError("nonzero: an array of no axes has no indices")
    return tuple(unravelled(true_indices(a.astype(bool, copy=False)), a.shape))


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    """x where the condition holds, and y elsewhere. With neither, it is `nonzero`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ArgumentValueError("where: give both x and y, or neither")
    return ufuncs.applied("where", elementwise.where, (condition, x, y))


@fuse
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """At each place, the choice whose condition is the first to hold."""
    if not 0 < len(condlist) == len(choicelist):
        raise ArgumentValueError("select: it needs a choice for each condition, and at least one")
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = where(condition, choice, default)
    return default


def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Any = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
) -> Any:
    """minimum(maximum(a, min), max). A bound of None is no bound."""
    low, high = a_min if min is None else min, a_max if max is None else max

    def routine(x: Any, *bounds: Any, out: Any = None) -> Any:
        limits = [None, *bounds] if low is None else [*bounds, None]
        return elementwise.clip(x, limits[0], limits[1] if bounds else None, out)

    bounds = [each for each in (low, high) if each is not None]
    return ufuncs.applied(elementwise.clipping(low, high), routine, (device_array(a), *bounds), out)


def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    """The nearest number with so many decimals, or at a tie the even one."""
    a, decimals = device_array(a), integer("decimals", decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return ufuncs.positive(a, out=out)
    return returned(_rounded(a, decimals), out) if decimals else ufuncs.rint(a, out=out)


@fuse
def _rounded(a: Any, decimals: int) -> Any:
    scale = 10.0 ** abs(decimals)
    rounded = ufuncs.rint(a * scale) / scale if decimals > 0 else ufuncs.rint(a / scale) * scale
    return rounded.astype(a.dtype)


around = round


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    """x, with NaN and the infinities replaced; by default with 0 and the largest numbers."""
    x = device_array(x)
    if any(map(views.ndim, (nan, posinf, neginf))):
        result = _filled(x, nan, posinf, neginf)
    else:
        result = elementwise.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    return returned(result, None if copy else x)


def _filled(x: Any, *values: Any) -> Any:
    """`nan_to_num` with arrays that broadcast, such as the mean of each column."""
    result = elementwise.nan_to_num(x)
    for own, filled in zip(_real_parts(x), _real_parts(result), strict=True):
        tests = ufuncs.isnan, ufuncs.isposinf, ufuncs.isneginf
        for test, value in zip(tests, values, strict=True):
            if value is not None:
                filled[...] = where(test(own), value, filled)
    return result


def _real_parts(x: Any) -> list[Any]:
    return [] if x.dtype.kind in "biu" else [x.real, x.imag] if x.dtype.kind == "c" else [x]


@fuse
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    """Whether abs(a - b) <= atol + rtol * abs(b), or they are equal infinities."""
    a, b = with_numbers(a, b)
    b = b * 1.0
    is_close = (abs(a - b) <= atol + rtol * abs(b)) & (abs(b) < math.inf) | (a == b)
    return is_close | (a != a) & (b != b) if equal_nan else is_close


@fuse
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere. It waits for the answer."""
    return bool(folding.reduce("logical_and", isclose(a, b, rtol, atol, equal_nan)))


@fuse
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and all the entries are equal. It waits for the answer."""
    a, b = device_arrays(a1, a2)
    if a.shape != b.shape:
        return False
    return bool(
        folding.reduce("logical_and", (a == b) | (a != a) & (b != b) if equal_nan else a == b)
    )


@fuse
def angle(z: Any, deg: bool = False) -> Any:
    """The argument of each complex number."""
    z = device_array(z)
    radians = ufuncs.atan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return ufuncs.rad2deg(radians) if deg else radians


def iscomplex(x: Any) -> Any:
    """Whether the imaginary part is other than zero."""
    return device_array(x).imag != 0


def isreal(x: Any) -> Any:
    """Whether the imaginary part is zero."""
    return device_array(x).imag == 0


@fuse
def divmod(x1: Any, x2: Any, /) -> tuple[Any, Any]:
    """x1 // x2 and x1 % x2."""
    return ufuncs.floor_divide(x1, x2), ufuncs.remainder(x1, x2)


@fuse
def modf(x: Any, /) -> tuple[Any, Any]:
    """The fractional and the whole part, each with the sign of x."""
    part = ufuncs.applied("frac", elementwise.frac, (x,))
    return part, ufuncs.trunc(x, dtype=part.dtype)


def float_power(x1: Any, x2: Any, /) -> Any:
    """The power in the widest floating-point dtype."""
    x1, x2 = device_arrays(x1, x2)
    return ufuncs.power(x1, x2, dtype=complex if "c" in x1.dtype.kind + x2.dtype.kind else float)


@fuse
def sinc(x: Any) -> Any:
    """sin(pi x) / (pi x), and 1 at 0."""
    y = math.pi * device_array(x)
    return where(y == 0, 1, ufuncs.sin(y) / y)


@fuse
def polyval(p: Any, x: Any) -> Any:
    """The polynomial with these coefficients, the highest first, by Horner's rule."""
    p, x = device_arrays(p, x)
    value = where(False, x, False)
    for index in range(len(p)):
        value = value * x + p[index, ...]
    return value

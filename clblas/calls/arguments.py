"""The types of routines' arguments, and the checks of those that are not arrays."""

from __future__ import annotations

import contextlib
import math
import numbers
import operator
import reprlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsComplex, SupportsFloat, TypeAlias, Union

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike

from clblas.calls.device_array import DeviceArray
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import BY_DTYPE, ELEMENTS, STORED_BY_DTYPE, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.functions import ACTIVATIONS, Function
from clblas.core.symbols import Symbol, concrete
from clblas.core.views import LOWER, UNIT, UPPER

if TYPE_CHECKING:
    import pyopencl.array

OnDevice: TypeAlias = Union[DeviceArray, "pyopencl.array.Array"]
Operand: TypeAlias = ArrayLike | OnDevice
Number: TypeAlias = complex | SupportsFloat | SupportsComplex | OnDevice
Queue: TypeAlias = cl.CommandQueue | None
Events: TypeAlias = Iterable[cl.Event] | None

PRECISIONS = ("strict", "tf32", "tf32x3", "int8")

_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def describe(value: Any) -> str:
    """A value for an error message, however large it is."""
    if isinstance(value, np.ndarray) or is_on_device(value):
        return f"an array of shape {value.shape} and dtype {value.dtype}"
    return reprlib.repr(value)


def integer(name: str, value: Any, default: int | None = None) -> int:
    """An integer argument. As in SciPy, None means the default, and 2.0 is 2."""
    if type(value) is int or type(value) is Symbol:
        return value  # type: ignore[return-value]
    if value is None and default is not None:
        return default
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    try:
        return operator.index(bool(value) if isinstance(value, np.bool_) else value)
    except TypeError:
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be an integer") from None


def count(name: str, value: Any, default: int | None = None) -> int:
    result = integer(name, value, default)
    if result < 0:
        raise ArgumentValueError(f"{name} is {result}, but must not be negative")
    return result


def choice(name: str, value: Any, meanings: Sequence[str]) -> int:
    """A flag whose values 0, 1, ... have these meanings."""
    value = concrete(value)
    if type(value) is int and 0 <= value < len(meanings):
        return value
    allowed = " or ".join(f"{number} ({meaning})" for number, meaning in enumerate(meanings))
    try:
        result = integer(name, value, 0)
    except ArgumentTypeError:
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be {allowed}") from None
    if not 0 <= result < len(meanings):
        raise ArgumentValueError(f"{name} is {result}, but must be {allowed}")
    return result


def transposition(name: str, value: Any, *, or_conjugated: bool = False) -> int:
    meanings = "as it is", "transposed", "conjugate-transposed", "conjugated"
    return choice(name, value, meanings if or_conjugated else meanings[:3])


def is_right_side(side: Any) -> bool:
    return bool(choice("side", side, ("a on the left", "a on the right")))


def precision_named(value: Any) -> str:
    if not isinstance(value, str) or value not in PRECISIONS:
        raise ArgumentValueError(f"precision is {describe(value)}, but must be one of {PRECISIONS}")
    return value


def checked_order(order: Any) -> str:
    if order not in ("C", "F"):
        raise ArgumentValueError(f"order is {order!r}, but must be 'C' or 'F'")
    return str(order)


def activation_named(value: Any) -> Function | None:
    if value is not None and (not isinstance(value, str) or value not in ACTIVATIONS):
        raise ArgumentValueError(
            f"activation is {describe(value)}, but must be None or one of {', '.join(ACTIVATIONS)}"
        )
    return None if value is None else ACTIVATIONS[value]


def element_for(dtype: Any, allowed: Sequence[Element] = ELEMENTS) -> Element:
    with contextlib.suppress(TypeError):
        element = None if dtype is None else STORED_BY_DTYPE.get(np.dtype(dtype))
        if element and element in allowed:
            return element
    names = ", ".join(map(str, allowed))
    raise ArgumentTypeError(f"dtype is {describe(dtype)}, but must be one of {names}")


def triangle(lower: Any, diag: Any = 0) -> int:
    """The view flags for the arguments `lower` and `diag`."""
    stored = LOWER if choice("lower", lower, ("upper triangle", "lower triangle")) else UPPER
    return stored | UNIT * choice("diag", diag, ("stored diagonal", "unit diagonal"))


def number(name: str, value: Any, element: Element) -> complex:
    """A scalar, rounded to the type that `element` is computed in."""
    value = concrete(value)
    if type(value) in (float, int) and abs(value) < _LARGEST_SINGLE:
        return complex(value if element.is_double else np.float32(value))
    if is_on_device(value) and value.size == 1:
        value = value.get()
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            value = np.ravel(value)[0] if math.prod(np.shape(value)) == 1 else value
    is_numpy_number = isinstance(value, np.generic) and value.dtype in BY_DTYPE
    if not (is_numpy_number or isinstance(value, numbers.Number | np.bool_)):
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be a number")
    try:
        result = complex(value)
    except OverflowError:
        raise ArgumentValueError(f"{name} is too large for a floating-point number") from None
    if result.imag != 0 and not element.is_complex:
        raise ArgumentTypeError(f"{name} is {result}, but must be real")
    with np.errstate(over="ignore"):
        return complex(element.wide.dtype.type(result if element.is_complex else result.real))


def events(wait_for: Any) -> list[cl.Event]:
    if wait_for is None:
        return []
    given = list(wait_for) if isinstance(wait_for, Iterable) else [wait_for]
    for event in given:
        if not isinstance(event, cl.Event):
            raise ArgumentTypeError(f"wait_for has {describe(event)}, but takes pyopencl events")
    return given

"""The scalar arguments of a call, such as alpha and beta."""

from __future__ import annotations

import reprlib
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32, Element, Kind
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View

_LARGE, _pack_single = 1e38, struct.Struct("f").pack


class Scalar(NamedTuple):
    """A number on its way to a kernel.

    Code that plans launches may ask whether it is zero or one and nothing else, so that a plan
    holds for every other value of the argument it came from.
    """

    value: complex
    element: Element
    argument: str | None = None
    # Whether the kernel gets the conjugate of `value`.
    is_conjugated: bool = False
    # Where it lies, as `element.wide`, if it is on the device. `value` is then NaN, and only the
    # kernel can tell whether it is zero.
    held: View | None = None

    @property
    def is_zero(self) -> bool:
        return self.value == 0

    @property
    def is_one(self) -> bool:
        return self.value == 1

    @property
    def packed(self) -> Callable[[Any], bytes]:
        """What turns a value for this argument into the bytes that the kernel takes."""
        wide, sign = self.element.wide, -1 if self.is_conjugated else 1
        pack = struct.Struct(wide.parts * ("d" if wide.is_double else "f")).pack
        if wide.is_complex:
            return lambda value: pack(value.real, sign * value.imag)
        return lambda value: pack(value.real)


class Literal(NamedTuple):
    """A number that a kernel takes exactly as an entry of `element` is stored.

    No plan depends on its value, which each run takes from the call's `argument`.
    """

    element: Element
    argument: str
    # The least and the greatest value, if any other counts as the nearer of those.
    bounds: tuple[int, int] | None = None

    def packed(self, value: Any) -> bytes:
        if type(value) is float and self.element is FLOAT32 and abs(value) < _LARGE:
            # This is the common case, and numpy takes five times as long over it.
            return _pack_single(value)
        if self.element.kind is Kind.INTEGER and isinstance(value, np.integer | np.floating):
            # Only Python's own numbers are refused if they do not fit.
            value = value.item()
        if self.bounds:
            value = min(max(value, self.bounds[0]), self.bounds[1])
        try:
            return np.array(value, self.element.dtype).tobytes()
        except (OverflowError, TypeError, ValueError):
            raise ArgumentValueError(
                f"{self.argument} is {reprlib.repr(value)}, which {self.element} cannot hold; "
                "use arrays of a dtype that can"
            ) from None

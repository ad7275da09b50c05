"""The scalar arguments of a call, such as alpha and beta."""

from __future__ import annotations

from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.views import View


class Scalar(NamedTuple):
    """A number on its way to a kernel.

    Code that plans launches may ask whether it is zero or one and nothing else, so that a plan
    holds for every other value of the argument it came from.
    """

    value: complex
    element: Element
    argument: str | None = None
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

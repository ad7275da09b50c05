"""The operators of `clblas.Array`, each of which is a call of a routine."""

from __future__ import annotations

import dis
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.array.functions.conversion import returned
from clblas.array.functions.maths import divmod
from clblas.array.functions.products import product
from clblas.array.graph import Deferred
from clblas.calls.deferral import active_fusion
from clblas.calls.device_array import DeviceArray
from clblas.calls.plain_arrays import is_on_device, plain_class
from clblas.core.errors import ArgumentTypeError
from clblas.routines.arrays import elementwise

_OPERANDS = (DeviceArray, float, int, np.ndarray, np.generic, list, tuple, numbers.Number)


def _binary(name: str, routine: Any = None) -> tuple[Callable[[Any, Any], Any], ...]:
    """An operator, its reflected form and its form in place. `routine` is one that never fuses."""
    # Python takes a longer way to an object's `__call__` than to a bound method.
    call = routine or getattr(elementwise, name).__call__
    fusing = (lambda: None) if routine else active_fusion.get

    def forward(self: Any, other: Any) -> Any:
        if not (isinstance(other, _OPERANDS) or is_on_device(other)):
            return NotImplemented
        if fusion := fusing():
            return fusion.apply(name, (self, other))
        return result if (result := call(self, other)).layout.shape else returned(result)

    def reflected(self: Any, other: Any) -> Any:
        if isinstance(other, plain_class()):
            _refuse_in_place()
        elif not isinstance(other, _OPERANDS):
            return NotImplemented
        if fusion := fusing():
            return fusion.apply(name, (other, self))
        return result if (result := call(other, self)).layout.shape else returned(result)

    def in_place(self: Any, other: Any) -> Any:
        if not (isinstance(other, _OPERANDS) or is_on_device(other)):
            return NotImplemented
        if not (fusion := fusing()):
            return call(self, other, self)
        is_scalar = isinstance(self, Deferred) and not self.shape
        return fusion.apply(name, (self, other), None if is_scalar else self)

    return forward, reflected, in_place


def _unary(name: str) -> Callable[[Any], Any]:
    call = getattr(elementwise, name).__call__

    def method(self: Any) -> Any:
        if fusion := active_fusion.get():
            return fusion.apply(name, (self,))
        return result if (result := call(self)).layout.shape else returned(result)

    return method


def _refuse_in_place() -> None:
    """pyopencl declines `plain += x`, so Python tries `plain = plain + x`, and the write to plain's
    memory would be lost. Only the caller's instruction tells the two apart."""
    frame: Any = sys._getframe(2)
    while frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    for instruction in dis.get_instructions(frame.f_code):
        is_operator = instruction.offset == frame.f_lasti and instruction.opname == "BINARY_OP"
        if is_operator and instruction.argrepr.endswith("="):
            raise ArgumentTypeError(
                f"a pyopencl array's {instruction.argrepr} takes no clblas.Array; share its memory "
                "first, with plain = clblas.asarray(plain)"
            )


class WithOperators(DeviceArray):
    __slots__ = ()
    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("subtract")
    __mul__, __rmul__, __imul__ = _binary("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floor_divide")
    __mod__, __rmod__, __imod__ = _binary("remainder")
    __pow__, __rpow__, __ipow__ = _binary("pow")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul", product)
    __and__, __rand__, __iand__ = _binary("bitwise_and")
    __or__, __ror__, __ior__ = _binary("bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary("right_shift")
    __eq__ = _binary("equal")[0]
    __ne__ = _binary("not_equal")[0]
    __lt__ = _binary("less")[0]
    __le__ = _binary("less_equal")[0]
    __gt__ = _binary("greater")[0]
    __ge__ = _binary("greater_equal")[0]
    __neg__, __pos__, __abs__, __invert__ = map(_unary, ("neg", "positive", "abs", "invert"))

    def __divmod__(self, other: Any) -> Any:
        return divmod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return divmod(other, self)

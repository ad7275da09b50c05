"""The operators of `clblas.Array`, each of which is a call of a routine."""

from __future__ import annotations

import dis
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.calls.arguments import Events, Queue
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import as_array
from clblas.calls.plain_arrays import is_on_device, plain_class
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.errors import ArgumentTypeError
from clblas.core.promotion import promoted
from clblas.routines.arrays import elementwise, reductions
from clblas.routines.arrays.matmul import matmul

_OPERANDS = (DeviceArray, float, int, np.ndarray, np.generic, list, tuple, numbers.Number)

# The routine for each of numpy's functions that an operator leads to.
ROUTINE_OF: dict[np.ufunc, Callable[..., Any]] = {}


def _binary(ufunc: np.ufunc, routine: Callable[..., Any]) -> tuple[Callable[[Any, Any], Any], ...]:
    """An operator, its reflected form and its form in place."""
    ROUTINE_OF[ufunc] = routine
    # Python takes a longer way to an object's `__call__` than to a bound method.
    call = routine.__call__  # type: ignore[operator]

    def forward(self: Any, other: Any) -> Any:
        is_operand = isinstance(other, _OPERANDS) or is_on_device(other)
        return call(self, other) if is_operand else NotImplemented

    def reflected(self: Any, other: Any) -> Any:
        if isinstance(other, plain_class()):
            _refuse_in_place()
        elif not isinstance(other, _OPERANDS):
            return NotImplemented
        return call(other, self)

    def in_place(self: Any, other: Any) -> Any:
        is_operand = isinstance(other, _OPERANDS) or is_on_device(other)
        return call(self, other, self) if is_operand else NotImplemented

    return forward, reflected, in_place


def _refuse_in_place() -> None:
    """pyopencl declines `plain += x`, so Python tries `plain = plain + x`, and the write to plain's
    memory would be lost. Only the caller's instruction tells the two apart."""
    frame = sys._getframe(2)
    for instruction in dis.get_instructions(frame.f_code):
        is_operator = instruction.offset == frame.f_lasti and instruction.opname == "BINARY_OP"
        if is_operator and instruction.argrepr.endswith("="):
            raise ArgumentTypeError(
                f"a pyopencl array's {instruction.argrepr} takes no clblas.Array; share its memory "
                "first, with plain = clblas.asarray(plain)"
            )


def _matmul(a: Any, b: Any, out: Any = None) -> Any:
    """`clblas.matmul`, after numpy's promotion."""
    if not (isinstance(a, DeviceArray) and isinstance(b, DeviceArray)):
        a, b = as_array("a", a), as_array("b", b)
    elif a.layout.element is b.layout.element:
        return matmul(a, b, out)
    if a.dtype != b.dtype and a.dtype in STORED_BY_DTYPE and b.dtype in STORED_BY_DTYPE:
        dtype = promoted(STORED_BY_DTYPE[each.dtype] for each in (a, b)).dtype
        a, b = (
            each.astype(dtype) if is_on_device(each) and each.dtype != dtype else each
            for each in (a, b)
        )
    return matmul(a, b, out)


class WithOperators(DeviceArray):
    __slots__ = ()
    __add__, __radd__, __iadd__ = _binary(np.add, elementwise.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract, elementwise.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply, elementwise.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide, elementwise.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide, elementwise.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder, elementwise.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power, elementwise.pow)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul, _matmul)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and, elementwise.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or, elementwise.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor, elementwise.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift, elementwise.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift, elementwise.right_shift)
    __eq__ = _binary(np.equal, elementwise.equal)[0]
    __ne__ = _binary(np.not_equal, elementwise.not_equal)[0]
    __lt__ = _binary(np.less, elementwise.less)[0]
    __le__ = _binary(np.less_equal, elementwise.less_equal)[0]
    __gt__ = _binary(np.greater, elementwise.greater)[0]
    __ge__ = _binary(np.greater_equal, elementwise.greater_equal)[0]

    def __neg__(self) -> Any:
        return elementwise.neg(self)

    def __abs__(self) -> Any:
        return elementwise.abs(self)

    def __invert__(self) -> Any:
        return elementwise.invert(self)

    def __pos__(self) -> Any:
        return elementwise.astype(self, self.dtype)

    def conj(self) -> Any:
        return elementwise.conjugate(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def any(
        self,
        axis: Any = None,
        *,
        keepdims: bool = False,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any:
        """Whether an entry is other than zero."""
        passed = elementwise.not_equal(self, False, queue=queue, wait_for=wait_for)
        return reductions.sum(passed, axis, keepdims=keepdims) > 0

    def all(
        self,
        axis: Any = None,
        *,
        keepdims: bool = False,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any:
        """Whether no entry is zero."""
        passed = elementwise.equal(self, False, queue=queue, wait_for=wait_for)
        return reductions.sum(passed, axis, keepdims=keepdims) == 0

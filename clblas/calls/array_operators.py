"""The operators of `clblas.Array`, each of which is a call of a routine."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from pyopencl.array import Array

from clblas.calls.arguments import Events, Queue
from clblas.calls.registry import ROUTINES
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.promotion import promoted

_OPERANDS = (Array, float, int, np.ndarray, np.generic, list, tuple, numbers.Number)

# The routine for each of numpy's functions that an operator leads to.
_ROUTINE_OF: dict[np.ufunc, str] = {}


def _binary(ufunc: np.ufunc, routine: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """An operator, its reflected form and its form in place."""
    _ROUTINE_OF[ufunc] = routine

    def forward(self: Any, other: Any) -> Any:
        return ROUTINES[routine](self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def reflected(self: Any, other: Any) -> Any:
        return ROUTINES[routine](other, self) if isinstance(other, _OPERANDS) else NotImplemented

    def in_place(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return ROUTINES[routine](self, other, self)

    return forward, reflected, in_place


def _unary(routine: str) -> Callable[[Any], Any]:
    return lambda self: ROUTINES[routine](self)


def _matmul(a: Any, b: Any, out: Any = None) -> Any:
    """`clblas.matmul`, after numpy's promotion."""
    a = a if isinstance(a, Array) else np.asarray(a)
    b = b if isinstance(b, Array) else np.asarray(b)
    if a.dtype != b.dtype and a.dtype in STORED_BY_DTYPE and b.dtype in STORED_BY_DTYPE:
        dtype = promoted(STORED_BY_DTYPE[each.dtype] for each in (a, b)).dtype
        a, b = (
            ROUTINES["Array.astype"](each, dtype)
            if isinstance(each, Array) and each.dtype != dtype
            else each
            for each in (a, b)
        )
    return ROUTINES["matmul"](a, b, out)


class WithOperators(Array):
    __add__, __radd__, __iadd__ = _binary(np.add, "elementwise.add")
    __sub__, __rsub__, __isub__ = _binary(np.subtract, "elementwise.subtract")
    __mul__, __rmul__, __imul__ = _binary(np.multiply, "elementwise.multiply")
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide, "elementwise.divide")  # type: ignore[assignment]
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(
        np.floor_divide, "elementwise.floor_divide"
    )
    __mod__, __rmod__, __imod__ = _binary(np.remainder, "elementwise.remainder")
    __pow__, __rpow__, __ipow__ = _binary(np.power, "elementwise.pow")
    __and__, __rand__, __iand__ = _binary(np.bitwise_and, "elementwise.bitwise_and")
    __or__, __ror__, __ior__ = _binary(np.bitwise_or, "elementwise.bitwise_or")
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor, "elementwise.bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift, "elementwise.left_shift")
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift, "elementwise.right_shift")
    __eq__ = _binary(np.equal, "elementwise.equal")[0]
    __ne__ = _binary(np.not_equal, "elementwise.not_equal")[0]
    __lt__ = _binary(np.less, "elementwise.less")[0]
    __le__ = _binary(np.less_equal, "elementwise.less_equal")[0]
    __gt__ = _binary(np.greater, "elementwise.greater")[0]
    __ge__ = _binary(np.greater_equal, "elementwise.greater_equal")[0]
    __neg__ = _unary("elementwise.neg")
    __abs__ = _unary("elementwise.abs")
    __invert__ = _unary("elementwise.invert")

    def __pos__(self) -> Any:
        return self.copy()

    def conj(self) -> Any:
        return ROUTINES["elementwise.conjugate"](self) if self.dtype.kind == "c" else self

    conjugate = conj

    def mul_add(self, selffac: Any, other: Any, otherfac: Any, queue: Queue = None) -> Any:
        """selffac * self + otherfac * other. As in pyopencl, the factors' dtypes do not count."""
        own, others = (f.item() if isinstance(f, np.generic) else f for f in (selffac, otherfac))
        multiply = ROUTINES["elementwise.multiply"]
        added = multiply(other, others, queue=queue) if isinstance(other, Array) else other * others
        return ROUTINES["elementwise.add"](multiply(self, own, queue=queue), added, queue=queue)

    def any(self, queue: Queue = None, wait_for: Events = None, **options: Any) -> Any:
        """Whether an entry is other than zero. It takes `axis=` and `keepdims=`."""
        if "out" in options:
            # The caller is `numpy.any`.
            return self.get().any(**options)
        return self._count("not_equal", queue, wait_for, options) > 0

    def all(self, queue: Queue = None, wait_for: Events = None, **options: Any) -> Any:
        """Like `any`."""
        if "out" in options:
            return self.get().all(**options)
        return self._count("equal", queue, wait_for, options) == 0

    def _count(self, test: str, queue: Queue, wait_for: Events, options: dict[str, Any]) -> Any:
        passed = ROUTINES[f"elementwise.{test}"](self, False, queue=queue, wait_for=wait_for)
        return ROUTINES["reductions.sum"](passed, **options)

    def __matmul__(self, other: Any) -> Any:
        return _matmul(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __rmatmul__(self, other: Any) -> Any:
        return _matmul(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    def __imatmul__(self, other: Any) -> Any:
        return _matmul(self, other, self) if isinstance(other, _OPERANDS) else NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """An operator with numpy's array or scalar on its left comes here, and runs on the device.

        Any other of numpy's functions gets copies on the host.
        """
        outputs = options.get("out", ())
        routine = _matmul if ufunc is np.matmul else ROUTINES.get(_ROUTINE_OF.get(ufunc, ""))
        if routine and method == "__call__" and options.keys() <= {"out"}:
            # numpy has turned a scalar that it compares into an array.
            operands = (x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs)
            result = routine(*operands, *outputs)
            return outputs[0] if outputs else result
        written = inputs[:1] if method == "at" else outputs
        if any(isinstance(each, Array) for each in written):
            return NotImplemented
        options = {name: _on_host(each) for name, each in options.items()}
        return getattr(ufunc, method)(*map(_on_host, inputs), **options)


def _on_host(value: Any) -> Any:
    return value.get() if isinstance(value, Array) else value

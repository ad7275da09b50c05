"""A linear system as a solver is given it: checked, in one dtype, and on one queue."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import empty
from clblas.array.sparse.matrix import dense_operand, square_side
from clblas.calls import arguments
from clblas.calls.arguments import Events, Queue, describe
from clblas.calls.operands import queue_for
from clblas.core.elements import FLOAT64, common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.families.sparse.krylov import padded_length
from clblas.routines.arrays.elementwise import subtract
from clblas.routines.blas.vector_reductions import nrm2
from clblas.runtime.recorder import refuse_in_recording
from clblas.solvers.operators import Operator, accepted, lies_on_device, operator_for


class System:
    """A x = b, with the preconditioner `m`. Its vectors are padded with zeros, for the steps."""

    def __init__(
        self,
        a: Any,
        b: Any,
        x0: Any,
        m: Any,
        rtol: float,
        atol: float,
        queue: Queue,
        wait_for: Events,
    ) -> None:
        refuse_in_recording("a solver")
        rtol, atol = _tolerance("rtol", rtol), _tolerance("atol", atol)
        a, m, b = accepted("A", a), None if m is None else accepted("M", m), dense_operand("b", b)
        starts_from_b = isinstance(x0, str) and x0 == "Mb"
        x0 = None if x0 is None or starts_from_b else dense_operand("x0", x0)
        self.n = n = square_side(tuple(getattr(a, "shape", b.shape[:1] * 2)), "A")
        for name, vector in ("b", b), ("x0", x0):
            if vector is not None and vector.shape not in ((n,), (n, 1)):
                raise ArgumentValueError(
                    f"{name} has shape {vector.shape}, but must be ({n},) or ({n}, 1), to match A"
                )
        if tuple(getattr(m, "shape", (n, n))) != (n, n):
            raise ArgumentValueError(f"M has shape {m.shape}, but must be {(n, n)}, like A")

        self.dtype = _common_dtype([a, b], [x0, m])
        given = {"b": b, "x0": x0, "A": a, "M": m}
        on_device = {name: each for name, each in given.items() if lies_on_device(each)}
        self._is_on_device, self.queue = bool(on_device), queue_for(queue, on_device)
        self.a = operator_for("A", a, self.dtype, self.queue)
        self.m = None if m is None else operator_for("M", m, self.dtype, self.queue)

        events = arguments.events(wait_for)
        self.b, self.x = self.vector(b, events), self.vector(0 if x0 is None else x0, events)
        if starts_from_b:
            self.x[...] = self.apply(self.m, self.b, self.x)
        self.b_norm = self.norm(self.b)
        self.tolerance = max(atol, rtol * self.b_norm)

    @property
    def can_be_recorded(self) -> bool:
        return all(each.can_be_recorded for each in (self.a, self.m) if each)

    def vector(self, values: Any = None, wait_for: Events = None) -> Array:
        """A new one, with these values if there are any."""
        vector = empty(padded_length(self.n), self.dtype, queue=self.queue)
        vector[self.n :].fill(0)
        if values is not None:
            values = values.reshape(self.n) if np.ndim(values) else values
            vector[: self.n].fill(values, self.queue, wait_for)
        return vector

    def apply(self, operator: Operator | None, x: Array, out: Array) -> Array:
        """The product, which is in `out`, or is x itself if there is no operator."""
        if operator is None:
            return x
        operator.apply(x[: self.n], out[: self.n])
        return out

    def norm(self, vector: Array) -> float:
        return float(nrm2(vector))

    def residual(self, out: Array) -> float:
        """Write b - A x to `out`, and return its norm."""
        subtract(self.b, self.apply(self.a, self.x, out), out)
        return self.norm(out)

    def solution(self) -> Any:
        """A copy of x, which is on the device if any operand is."""
        x = self.x[: self.n]
        return x.copy() if self._is_on_device else x.get()


def _tolerance(name: str, value: Any) -> float:
    tolerance = arguments.number(name, value, FLOAT64).real
    if tolerance < 0 or math.isnan(tolerance):
        raise ArgumentValueError(f"{name} is {describe(value)}, but must not be negative or NaN")
    return tolerance


def _common_dtype(deciding: list[Any], others: list[Any]) -> np.dtype[Any]:
    """As in SciPy, any real dtype but float32 counts as float64.

    The others may make a system complex, but do not change its precision.
    """

    def dtypes(operands: list[Any]) -> list[np.dtype[Any]]:
        given = [getattr(each, "dtype", None) for each in operands]
        try:
            return [np.dtype(each) for each in given if each is not None]
        except TypeError as error:
            raise ArgumentTypeError(f"an operand's dtype is not one of numpy's: {error}") from None

    is_complex = any(each.kind == "c" for each in dtypes(others))
    least = np.dtype(np.complex64 if is_complex else np.float32)
    floating = [
        each if each.kind == "c" or each.char == "f" else FLOAT64.dtype for each in dtypes(deciding)
    ]
    return common_element([*floating, least]).dtype

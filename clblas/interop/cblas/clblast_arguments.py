"""Reads and checks the arguments of a call through CLBlast's C interface."""

from __future__ import annotations

import ctypes
import enum
import math
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clblas.calls.plain_arrays import borrowed
from clblas.core.elements import Element
from clblas.core.layouts import Layout
from clblas.interop.cblas.clblast_table import FLAG_KINDS, Function, Passing
from clblas.interop.cblas.words import OPERAND_KINDS, Given, geometry, host_view, words_at
from clblas.routines.blas.standard import Argument, Diagonals, Kind


class Code(enum.IntEnum):
    """CLBlast's status codes, but for those about one operand."""

    SUCCESS = 0
    ALLOCATION_FAILURE = -4
    BUILD_FAILURE = -11
    INVALID_VALUE = -30
    INVALID_QUEUE = -36
    INVALID_DIMENSION = -1017
    UNKNOWN_ERROR = -2040
    NO_DOUBLE_PRECISION = -2044
    INVALID_BATCH_COUNT = -2049


# For an operand: it is no buffer, has a bad increment or leading dimension, or is too small.
_OPERAND_CODES = {
    "a": (-1022, -1016, -1011),
    "ap": (-1022, -1016, -1011),
    "b": (-1021, -1015, -1010),
    "c": (-1020, -1014, -1009),
    "x": (-1019, -1013, -1008),
    "y": (-1018, -1012, -1007),
    "z": (-2038, -2037, -2036),
    "result": (-2043, -2043, -2042),
    "param": (-2043, -2043, -2042),
}
# The values of each enumeration, in the order in which our routines number them.
_VALUES = {
    Kind.TRANSPOSE: (111, 112, 113),
    Kind.TRIANGLE: (121, 122),
    Kind.DIAGONAL: (131, 132),
    Kind.SIDE: (141, 142),
    "layout": (102, 101),
    "mode": (151, 152),
}
_MAY_BE_ZERO = "kl", "ku", "pad_h", "pad_w"


class StatusCodeError(Exception):
    """Its argument is the code that the caller gets."""


class ClblastArguments:
    def __init__(self, function: Function, address: int) -> None:
        self.form, self.given, words = function.form, Given(), words_at(address)
        element, kinds = self.form.element, dict(self.form.signature.arguments)
        for (name, passing), word in zip(function.parameters.items(), words, strict=False):
            if passing is Passing.ENUM:
                values = _VALUES[kinds[name] if kinds.get(name) in FLAG_KINDS else name]
                if word not in values:
                    raise StatusCodeError(Code.INVALID_VALUE)
                self.given[name] = values.index(word)
            elif passing in (Passing.SCALAR, Passing.REAL_SCALAR):
                own = element if passing is Passing.SCALAR else element.real
                self.given[name] = host_view(word, own, (), ()).item()
            else:
                self.given[name] = word if passing is Passing.POINTER else word % 2**64
                if passing is Passing.SIZE and not word and self._is_dimension(name):
                    is_batch = name == "batch" and "mode" not in self.given
                    raise StatusCodeError(
                        Code.INVALID_BATCH_COUNT if is_batch else Code.INVALID_DIMENSION
                    )
        queue_at, self.event_at = next(words), next(words)
        if not (queue_at and (handle := ctypes.c_void_p.from_address(queue_at).value)):
            raise StatusCodeError(Code.INVALID_QUEUE)
        self.queue = cl.CommandQueue.from_int_ptr(handle)
        self.by_rows = bool(self.given.get("layout"))
        # Every array of the call lists its launches here.
        self.events: list[cl.Event] = []

    def _is_dimension(self, name: str) -> bool:
        is_band = name == "k" and self.form.signature.level == 2
        return not (
            is_band or name in _MAY_BE_ZERO or name.endswith(("_offset", "_step", "_stride"))
        )

    def with_operands(self) -> Given:
        """The arguments of a routine in the table, with an array for each buffer."""
        given = dict(self.given)
        for argument in self.form.signature.arguments:
            if argument.kind in OPERAND_KINDS:
                name, (shape, steps) = argument.name, self.geometry(argument)
                if f"{name}_stride" in given:
                    shape, steps = (given["batch"], *shape), (given[f"{name}_stride"], *steps)
                given[name] = self.array(name, shape, steps)
        return given

    def geometry(self, argument: Argument) -> tuple[tuple[int, ...], tuple[int, ...]]:
        step = self.given.get(f"{argument.name}_step", 1)
        shape, steps = geometry(self.form, argument, self.given, step, by_rows=self.by_rows)
        # A band is dense down its columns in either layout.
        is_by_rows = self.by_rows and not isinstance(self.form.signature.work[0], Diagonals)
        if step < (shape[is_by_rows] if len(shape) == 2 else 1):
            raise StatusCodeError(_OPERAND_CODES[argument.name][1])
        return shape, steps

    def array(
        self,
        name: str,
        shape: Sequence[int],
        steps: Sequence[int] = (),
        element: Element | None = None,
        offset: int | None = None,
    ) -> Any:
        """By default it is dense in C order, and has the call's element and its own offset."""
        element, (invalid, _, too_small) = element or self.form.element, _OPERAND_CODES[name]
        offset = self.given[f"{name}_offset"] if offset is None else offset
        steps = steps or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        if not self.given[name]:
            raise StatusCodeError(invalid)
        try:
            buffer: Any = cl.Buffer.from_int_ptr(self.given[name])
        except cl.Error:
            raise StatusCodeError(invalid) from None
        last = offset + sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
        if (last + 1) * element.size > buffer.size:
            raise StatusCodeError(too_small)
        layout = Layout(element, tuple(shape), tuple(steps), offset)
        return borrowed(buffer, layout, self.queue, self.events)

    def each_member(self, name: str, element: Element) -> Any:
        """A copy of a batch's array of scalars or of offsets, which the caller may free."""
        if not self.given[name]:
            raise StatusCodeError(Code.INVALID_VALUE)
        return host_view(self.given[name], element, [self.given["batch"]], [1]).copy()

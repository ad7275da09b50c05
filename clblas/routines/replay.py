"""The short way for a repeated call on device arrays: its plan is kept, and run again.

A plan depends on the arrays' dtypes, shapes, strides and offsets, on which of them share a
buffer, on the flags, and on which scalars are zero or one. Those make the key.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clblas.routines import arguments, results
from clblas.routines.call import Call
from clblas.routines.operands import origin_of
from clblas.routines.results import Result

PLANS_KEPT_PER_QUEUE = 256

_FLAG_TYPES = frozenset((int, bool, str))
_SCALAR_TYPES = frozenset(
    (int, float, complex, np.float32, np.float64, np.complex64, np.complex128)
)
# Outside these limits, rounding to single precision may give zero, infinity or one.
_TINY, _HUGE, _CLOSE = 1e-37, 1e38, 1e-7


def signature_of(
    given: dict[str, Any], scalar_names: frozenset[str]
) -> tuple[cl.CommandQueue, Hashable] | None:
    """The queue and the key of a call, or None if it is not one to replay."""
    key: list[Hashable] = list(given)
    roots: list[object] = []
    queues: list[Any] = []
    for name, value in given.items():
        kind = type(value)
        if kind is Array:
            root, start = origin_of(value.base_data)
            roots.append(root)
            queues.append(value.queue)
            key += value.dtype, value.shape, value.strides, value.offset, start, roots.index(root)
        elif name in scalar_names and kind in _SCALAR_TYPES:
            if value == 0 or value == 1:
                key.append(value)
            elif _TINY < abs(value) < _HUGE and abs(value - 1) > _CLOSE:
                key.append("real" if value.imag == 0 else "complex")
            else:
                return None
        elif value is None or (kind in _FLAG_TYPES and name not in scalar_names):
            key.append(value)
        elif name not in ("queue", "wait_for"):
            return None
    if not queues:
        return None
    queue = given.get("queue") or queues[0]
    for other in queues:
        # Sharing the queue shows, at little cost, that the arrays share its context.
        if other is not queue and (other is None or other != queue):
            return None
    return queue, tuple(key)


class Replay:
    """A finished call's plan, without the buffers and scalars that it ran on."""

    def __init__(self, call: Call, outcome: Result | tuple[Result, ...], given: dict[str, Any]):
        self._plan = call.plan
        self._single = isinstance(outcome, Result)
        self._results = (outcome,) if isinstance(outcome, Result) else outcome
        self._names = list(call.device_arrays)
        self._operands = [(memory.slot, name) for name, memory in call.operand_memory().items()]
        self._new_views = call.new_views()
        self._scalars = [
            (slot, scalar.argument, scalar.is_conjugated, scalar.element.is_complex)
            for slot, scalar in call.plan.scalars.items()
            if scalar.argument in given and given[scalar.argument] is not None
        ]
        in_place = [result.argument for result in self._results if result.argument]
        self._marked = in_place if call.plan.stream.in_order else self._names
        self._values = call.plan.values
        for slot, _ in self._operands:
            self._values[slot] = None
        for view in self._new_views:
            self._values[view.memory.slot] = None

    @staticmethod
    def is_possible(call: Call, given: dict[str, Any]) -> bool:
        """False if the call read a device array's value as a scalar: that is not in the key."""
        return all(name in call.device_arrays for name in given if type(given[name]) is Array)

    def __call__(self, queue: cl.CommandQueue, given: dict[str, Any]) -> Any:
        values = self._values.copy()
        for slot, name in self._operands:
            values[slot] = given[name].base_data
        for slot, argument, is_conjugated, is_complex in self._scalars:
            value = given[argument] if is_complex else given[argument].real
            values[slot] = value.conjugate() if is_conjugated else value
        allocator = given[self._names[0]].allocator
        for view in self._new_views:
            values[view.memory.slot] = results.allocate(self._plan.stream, view, allocator)

        awaited = arguments.events(given.get("wait_for"))
        for name in self._names:
            awaited += given[name].events
        event = self._plan.submit(values, awaited)
        results.record_event([given[name] for name in self._marked], awaited, event)
        returned = [
            given[name]
            if name
            else results.device_array(queue, view, values[view.memory.slot], allocator, event)
            for view, name, _ in self._results
        ]
        return returned[0] if self._single else tuple(returned)

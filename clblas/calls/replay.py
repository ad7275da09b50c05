"""The short way for a repeated call on device arrays: its plan is kept, and run again.

A plan depends on the arrays' dtypes, shapes, strides and offsets, on which of them share a
buffer, on the flags, and on which scalars are zero or one. Those make the key. Every microsecond
here shows in a small call, so arguments go by their positions and few functions are called.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clblas.calls import arguments, results
from clblas.calls.call import Call
from clblas.calls.operands import origin_of
from clblas.calls.results import Result

PLANS_KEPT_PER_QUEUE = 256

_FLAG_TYPES = frozenset((int, bool, str, type(None)))
_SCALAR_TYPES = frozenset((float, complex, np.float32, np.float64, np.complex64, np.complex128))
# Outside these limits, rounding to single precision may give zero, infinity or one.
_TINY, _HUGE, _CLOSE = 1e-37, 1e38, 1e-7


def describe_call(given: Sequence[Any], key: list[Hashable]) -> cl.CommandQueue | None:
    """Add a call's arguments to `key`, and return its queue; None if it is not one to replay."""
    queue = None
    roots: list[object] = []
    for value in given:
        kind = type(value)
        if kind is Array:
            root, start = origin_of(value.base_data)
            if root is None:
                return None
            roots.append(root)
            key += value.dtype, value.shape, value.strides, value.offset, start, roots.index(root)
            value = value.queue
        elif kind in _FLAG_TYPES:
            key.append(value)
            continue
        elif kind in _SCALAR_TYPES:
            if value == 0 or value == 1:
                key.append("zero" if value == 0 else "one")
            elif _TINY < abs(value) < _HUGE and abs(value - 1) > _CLOSE:
                key.append("complex" if value.imag else "real")
            else:
                return None
            key.append(float)
            continue
        elif kind is list and all(isinstance(each, cl.Event) for each in value):
            key.append(())
            continue
        elif kind is cl.CommandQueue:
            key.append("queue")
        else:
            return None
        # Sharing one queue shows, at little cost, that the arrays share its context.
        if value is None or (queue is not None and value is not queue and value != queue):
            return None
        queue = value
    return queue if roots else None


class Replay:
    """A finished call's plan, without the buffers and scalars that it ran on."""

    def __init__(
        self, call: Call, outcome: Result | tuple[Result, ...], given: dict[str, Any]
    ) -> None:
        place = {name: position for position, name in enumerate(given)}
        wanted = (outcome,) if isinstance(outcome, Result) else outcome
        self._plan, self._single = call.plan, isinstance(outcome, Result)
        # For each result: the position of the argument that it is, or else a pattern and a slot.
        self._written = [place[result.argument] for result in wanted if result.argument]
        self._results = [
            place[name]
            if name
            else (results.blank_array(call.plan.workspace, view), view.memory.slot)
            for view, name, _ in wanted
        ]
        self._arrays = [place[name] for name in call.device_arrays]
        self._wait_for = place.get("wait_for")
        self._new_views = call.new_views()
        self._operands = [
            (memory.slot, place[name]) for name, memory in call.operand_memory().items()
        ]
        self._scalars = [
            (slot, place[name], scalar.is_conjugated, scalar.element.is_complex)
            for slot, scalar in call.plan.scalars.items()
            if (name := scalar.argument or "") in place
            and type(given[name]) in _SCALAR_TYPES
            and not (scalar.is_zero or scalar.is_one)
        ]
        for slot in [slot for slot, _ in self._operands] + [v.memory.slot for v in self._new_views]:
            call.plan.values[slot] = None

    @staticmethod
    def is_possible(call: Call, given: dict[str, Any], scalar_names: frozenset[str]) -> bool:
        """Whether the key holds all that the call's plan depends on."""
        return all(
            name in call.device_arrays
            if type(value) is Array
            else name in scalar_names
            if type(value) in _SCALAR_TYPES
            else type(value) is not list or name == "wait_for"
            for name, value in given.items()
        ) and all(name in call.device_arrays for name in call.operand_memory())

    def run(self, queue: cl.CommandQueue, given: Sequence[Any]) -> Any:
        plan = self._plan
        values = plan.values.copy()
        for slot, position in self._operands:
            values[slot] = given[position].base_data
        for slot, position, is_conjugated, is_complex in self._scalars:
            value = given[position].conjugate() if is_conjugated else given[position]
            # To numpy a float32 equals every Python number that rounds to it, and `submit` would
            # not set the other.
            values[slot] = complex(value) if is_complex else float(value.real)
        allocator = given[self._arrays[0]].allocator
        for view in self._new_views:
            values[view.memory.slot] = results.allocate(plan.workspace, view, allocator)
        awaited = [] if self._wait_for is None else arguments.events(given[self._wait_for])
        for position in self._arrays:
            awaited += given[position].events

        event = plan.submit(values, awaited)
        if plan.workspace.in_order:
            for position in self._written:
                given[position].events[:] = (event,)
        else:
            results.record_event([given[position] for position in self._arrays], awaited, event)
        if self._single and self._written:
            return given[self._written[0]]
        returned = [
            given[result]
            if isinstance(result, int)
            else results.filled(result[0], queue, values[result[1]], allocator, event)
            for result in self._results
        ]
        return returned[0] if self._single else tuple(returned)

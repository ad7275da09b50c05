"""A planned call, apart from the arrays and scalars that it was planned for.

Every call runs through here: at first, again from its kept plan, and into a recording.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from clblas.calls import results
from clblas.calls.array import Array, array_with
from clblas.calls.call import Call
from clblas.calls.host_run import HostRun
from clblas.calls.keys import SCALAR_TYPES
from clblas.calls.operands import is_plain_array
from clblas.calls.results import Outcome, Result
from clblas.calls.shortcuts import Outline, Shortcut, shortcut_for
from clblas.calls.tokens import token_for
from clblas.core.errors import RecordingError
from clblas.core.views import View
from clblas.runtime.memory import Lease
from clblas.runtime.recorder import Recorder, active_recorder
from clblas.runtime.timeline import ArrayEvents, Span, Timeline
from clblas.runtime.workspaces import Workspace


class Prepared:
    """Arguments go by their positions among those that the call was given."""

    def __init__(
        self,
        call: Call,
        outcome: Outcome,
        names: Sequence[str],
        given: Sequence[Any],
        has_key: bool,
    ) -> None:
        place = {name: position for position, name in enumerate(names)}
        plan = self._plan = call.plan
        self._workspace = plan.workspace
        self.size, self.was_used, self.repeats = plan.size, False, 0
        self._shortcut: Shortcut | None = None
        self.can_be_kept = has_key and _key_is_whole(call, names, given)
        slots = {name: view.memory.slot for name, view in call.device_views.items() if view.size}
        # An array that no launch uses goes to a slot that none reads.
        self._arrays = [
            (slots[name] if name in slots else plan.attach(None).slot, place[name])
            for name in call.device_arrays
        ]
        self._scalars = [
            (slot, place[name], scalar.is_conjugated, scalar.element.is_complex)
            for slot, scalar in plan.scalars.items()
            if self.can_be_kept
            and (name := scalar.argument or "") in place
            and type(given[place[name]]) in SCALAR_TYPES
            and not (scalar.is_zero or scalar.is_one)
        ]
        self._literals = [
            (slot, place[literal.argument], literal) for slot, literal in plan.literals.items()
        ]
        self._has_numbers = bool(self._scalars or self._literals)
        self._wait_for = place["wait_for"] if call.wait_for else None
        self._new = [
            (view.memory.slot, size, self._workspace.results.capacity_for(size))
            for view in call.device_results
            if (size := view.size * view.element.size)
        ]

        self._is_single = isinstance(outcome, Result)
        wanted = (outcome,) if isinstance(outcome, Result) else outcome
        self._written = [place[name] for _, name in wanted if name in call.device_arrays]
        self._host = HostRun(call, place, wanted) if call.host_arrays else None
        self._may_skip_events = plan.workspace.skips_events and not (self._host or call.wait_for)
        # For each result on the device: the position of the argument that it is, or its pattern.
        self._results: list[Any] = [
            place[name] if name else self._pattern(view) for view, name in wanted if self._arrays
        ]

    def run(self, queue: cl.CommandQueue, given: Sequence[Any]) -> Any:
        self.was_used = True
        workspace, values = self._workspace, self._plan.values.copy()
        owner: Timeline | None = workspace.timeline
        for slot, position in self._arrays:
            # Going through `__dict__` keeps an array's events private.
            attributes = given[position].__dict__
            values[slot] = attributes["base_data"]
            if getattr(attributes["events"], "timeline", None) is not owner:
                owner = None
        if self._has_numbers:
            self._put_numbers(given, values)
        if (recorder := active_recorder.get()) is not None:
            return self._record(recorder, queue, given, values)

        allocator = None
        if self._new:
            allocator = given[self._arrays[0][1]].allocator
            take = workspace.results.take
            for slot, size, capacity in self._new:
                values[slot] = take(capacity) if allocator is None else allocator(size)
        last: cl.Event | Span
        if owner and self._may_skip_events:
            self._plan.submit_without_events(values)
            last = owner.open_span or owner.span()
            for position in self._written:
                given[position].__dict__["events"].span = last
        elif self._host and not self._arrays:
            _, on_host = self._host.submit(given, values, self._awaited(given))
            made = self._host.results(given, on_host)
            return made[0] if self._is_single else made
        else:
            last = self._submit(given, values)

        if not self._is_single:
            making = values, queue, last, owner, workspace.results, allocator
            return self._device_results(given, *making)
        if self._written:
            return given[self._written[0]]
        pattern = self._results[0]
        return _new_array(pattern, values, queue, last, owner, workspace.results, allocator)

    def make_shortcut(self, given: Sequence[Any]) -> Shortcut | None:
        """A shortcut for calls like this one, which lives as long as the plan."""
        plan, workspace = self._plan, self._workspace
        is_plain = self._is_single and self._arrays and plan.steps and self._host is None
        if not (is_plain and workspace.in_order):
            return None
        values = plan.values.copy()
        self._put_numbers(given, values)
        with workspace.programs.lock:
            plan.bind(values, workspace.scratch)
        result = self._results[0]
        if not self._written:
            queue = given[self._arrays[0][1]].queue
            result = functools.partial(_pooled_array, result, queue, workspace)
        new = [(slot, capacity) for slot, _, capacity in self._new]
        self._shortcut = shortcut_for(Outline(plan, values, self._arrays, new, result), given)
        return self._shortcut

    def _put_numbers(self, given: Sequence[Any], values: list[Any]) -> None:
        for slot, position, is_conjugated, is_complex in self._scalars:
            value = given[position].conjugate() if is_conjugated else given[position]
            # To numpy a float32 equals every Python number that rounds to it, and `submit` would
            # not set the other.
            values[slot] = complex(value) if is_complex else float(value.real)
        for slot, position, literal in self._literals:
            values[slot] = literal.packed(given[position])

    def _wanted_events(self, given: Sequence[Any]) -> list[cl.Event]:
        return [] if self._wait_for is None else list(given[self._wait_for])

    def _awaited(self, given: Sequence[Any]) -> list[cl.Event]:
        timeline, awaited = self._workspace.timeline, self._wanted_events(given)
        for _, position in self._arrays:
            if getattr(given[position].__dict__["events"], "timeline", None) is not timeline:
                awaited += given[position].events
        if awaited and timeline.open_span:
            timeline.end_span()
        return awaited

    def _submit(self, given: Sequence[Any], values: list[Any]) -> cl.Event:
        awaited = self._awaited(given)
        if self._host is None:
            event = self._plan.submit(values, awaited)
        else:
            event, _ = self._host.submit(given, values, awaited)
        if self._workspace.in_order:
            for position in self._written:
                results.replace_events(given[position], event)
        else:
            # Out of order, whoever writes an input next must wait until it has been read.
            results.record_event([given[position] for _, position in self._arrays], awaited, event)
        return event

    def _record(
        self,
        recorder: Recorder,
        queue: cl.CommandQueue,
        given: Sequence[Any],
        values: list[Any],
    ) -> Any:
        if self._host:
            raise RecordingError(
                f"{self._host.first_name} is on the host, but a recording runs on device arrays "
                "alone; put it on the device before the recording"
            )
        pool = recorder.pool_for(self._workspace)
        for slot, _, capacity in self._new:
            values[slot] = pool.take(capacity)
        made = self._device_results(given, values, queue, None, None, pool, None)
        arrays = [*(given[position] for _, position in self._arrays), *made]
        recorder.add(self._plan, values, self._wanted_events(given), arrays)
        return made[0] if self._is_single else made

    def _device_results(self, given: Sequence[Any], *making: Any) -> tuple[Array, ...]:
        return tuple(
            given[result] if type(result) is int else _new_array(result, *making)
            for result in self._results
        )

    def _pattern(self, view: View) -> tuple[dict[str, Any], int | None]:
        attributes = results.attributes_of(self._workspace, view)
        capacity = self._workspace.results.capacity_for(attributes["nbytes"])
        attributes["_layout_token"] = token_for(attributes, capacity)
        return attributes, view.memory.slot if attributes["size"] else None


def _new_array(
    pattern: tuple[dict[str, Any], int | None],
    values: list[Any],
    queue: cl.CommandQueue,
    last: cl.Event | Span | None,
    owner: Timeline | None,
    pool: Any,
    allocator: Any,
) -> Array:
    """`last` stands for the launches that write it. With an `owner`, its events are private."""
    attributes, slot = pattern
    own = attributes.copy()
    own["queue"] = queue
    own["base_data"] = None if slot is None else values[slot]
    events: ArrayEvents
    if slot is None or allocator is not None:
        events, own["allocator"], own["_layout_token"] = ArrayEvents(), allocator, None
    else:
        events = lease = Lease()
        lease.buffer, lease.pool = values[slot], pool
    own["events"], events.timeline, events.span = events, owner, None
    if isinstance(last, Span):
        events.span = last
    elif last is not None:
        events.append(last)
    return array_with(own)


def _pooled_array(
    pattern: Any, queue: cl.CommandQueue, workspace: Workspace, values: list[Any], last: Any
) -> Array:
    return _new_array(pattern, values, queue, last, workspace.timeline, workspace.results, None)


def _key_is_whole(call: Call, names: Sequence[str], given: Sequence[Any]) -> bool:
    """Whether the key holds all that the plan depends on, and not the values of some array."""
    for name, value in zip(names, given, strict=True):
        if name in call.host_arrays:
            if not is_plain_array(value):
                return False
        elif isinstance(value, np.ndarray | pyopencl.array.Array):
            # One that is no operand has been read as a number.
            if name not in call.device_arrays:
                return False
        elif type(value) in SCALAR_TYPES and name not in call.scalar_names:
            return False
    return True

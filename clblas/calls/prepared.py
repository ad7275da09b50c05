"""A planned call, apart from the arrays, the scalars and the sizes that it was planned for.

Every call runs through here: at first, again from its kept plan, and into a recording.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clblas.calls.call import Call
from clblas.calls.deferral import before_writing
from clblas.calls.device_array import DeviceArray
from clblas.calls.host_run import HostRun
from clblas.calls.keys import SCALAR_TYPES
from clblas.calls.plain_arrays import allocated_like
from clblas.calls.results import Outcome, Result
from clblas.core.errors import ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.scalars import Scalar
from clblas.runtime.executor import events_to_await, note_use
from clblas.runtime.recorder import active_recorder
from clblas.runtime.storage import Storage


class Prepared:
    """Arguments go by their positions among those that the call was given.

    All that depends on sizes is in the plan's values, so other sizes need only other values.
    """

    def __init__(
        self,
        call: Call,
        outcome: Outcome,
        names: Sequence[str],
        given: Sequence[Any],
        is_cacheable: bool,
    ) -> None:
        place = {name: position for position, name in enumerate(names)}
        plan, workspace = call.plan, call.plan.workspace
        self.plan, self._names, self.is_cacheable = plan, names, is_cacheable
        slots = {name: view.memory.slot for name, view in call.device_views.items() if view.size}
        # An array that no launch uses goes to a slot that none reads.
        self._arrays = [
            (slots[name] if name in slots else plan.slot_for(None), place[name])
            for name in call.device_arrays
        ]
        self._numbers = [
            (slot, place[name], number.packed)
            for slot, number in plan.numbers.items()
            if (name := number.argument or "") in place
            and (
                type(number) is not Scalar
                or (
                    is_cacheable
                    and type(given[place[name]]) in SCALAR_TYPES
                    and not (number.is_zero or number.is_one)
                )
            )
        ]
        self._wait_for = place["wait_for"] if call.wait_for else None
        self._is_single = isinstance(outcome, Result)
        wanted = (outcome,) if isinstance(outcome, Result) else outcome
        self._written = [place[name] for _, name in wanted if name in call.device_arrays]
        self._host = HostRun(call, place, wanted) if call.host_arrays else None
        self._is_plain = not (self._host or call.wait_for)

        # For each new array, the slots of its buffer and its layout. The first holds its capacity.
        self._new: list[tuple[int, int]] = []
        # Each result on the device, as a position among the arguments and then the new arrays.
        self._results = []
        for view, argument in wanted if self._arrays else ():
            self._results.append(place[argument] if argument else len(given) + len(self._new))
            if not argument:
                layout = Layout(view.element, view.shape, view.strides)
                slot = view.memory.slot if view.size else plan.slot_for(None)
                plan.values[slot] = workspace.results.capacity_for(layout.nbytes)
                self._new.append((slot, plan.slot_for(layout)))

    def outline(self) -> list[Any]:
        """All that is not in the values. Plans with equal outlines can take each other's."""
        plan = self.plan
        steps = [(s.kernel, s.group_size, s.first, s.slots, s.record) for s in plan.steps]
        return [steps, plan.scratch_slots, self._arrays, self._new, self._results]

    def run(self, queue: cl.CommandQueue, given: Sequence[Any], values: list[Any]) -> Any:
        for position in self._written:
            if not given[position]._is_writeable:
                raise _read_only(self._names[position])
            before_writing(given[position].storage)
        plan, values = self.plan, values.copy()
        workspace = plan.workspace
        timeline, needs_no_events = workspace.private_timeline, self._is_plain
        for slot, position in self._arrays:
            storage = given[position].storage
            values[slot] = storage.buffer
            if storage.timeline is not timeline:
                needs_no_events = False
        for slot, position, pack in self._numbers:
            values[slot] = pack(given[position])

        recorder = active_recorder.get()
        pool = workspace.results if recorder is None else recorder.pool_for(workspace)
        arrays = [*given]
        for slot, layout in self._new:
            if (
                needs_no_events
                or not (first := self._storages(given)[0]).allocator
                or recorder
                or not values[slot]
            ):
                storage = pool.take(values[slot])
            else:
                storage = allocated_like(first, values[layout].nbytes)
            values[slot] = storage.buffer
            arrays.append(DeviceArray.public(values[layout], storage, queue))

        if recorder is not None:
            if self._host:
                self._host.fix_numbers(given, values)
            recorder.add(plan, values, self._events(given), self._storages(arrays))
        elif needs_no_events:
            plan.submit(values, (), False)
            for position in self._results:
                arrays[position].storage.span = workspace.timeline.span
        elif not self._arrays:
            assert self._host
            awaited = events_to_await(workspace, (), self._events(given))
            made = self._host.results(given, self._host.submit(given, values, awaited)[1])
            workspace.faults.check()
            return made[0] if self._is_single else made
        else:
            self._submit_with_events(arrays, values)
        if self._is_single:
            return arrays[self._results[0]]
        return tuple([arrays[position] for position in self._results])

    def _submit_with_events(self, arrays: Sequence[Any], values: list[Any]) -> None:
        workspace, storages = self.plan.workspace, self._storages(arrays)
        # A new array comes from this queue, and so has nothing to wait for.
        awaited = events_to_await(workspace, storages[: len(self._arrays)], self._events(arrays))
        if self._host is None:
            event = self.plan.submit(values, awaited)
        else:
            event, _ = self._host.submit(arrays, values, awaited)
        written = [arrays[position].storage for position in self._results]
        note_use(workspace, storages, written, awaited, event)

    def _events(self, given: Sequence[Any]) -> list[cl.Event]:
        return [] if self._wait_for is None else list(given[self._wait_for])

    def _storages(self, arrays: Sequence[Any]) -> list[Storage]:
        used = [arrays[position] for _, position in self._arrays]
        return [array.storage for array in (*used, *arrays[len(self._names) :])]


def _read_only(name: str) -> ArgumentValueError:
    return ArgumentValueError(
        f"{name} is read-only, but the result must be written to it. An entry such as x[0] is a "
        "copy, and x[0, ...] is a view"
    )

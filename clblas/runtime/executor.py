"""Enqueues launches: those of a first call, of a repeated one and of a recording alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyopencl as cl

from clblas.core.views import View
from clblas.runtime.direct_api import eventless_launch
from clblas.runtime.driver_errors import StatusError
from clblas.runtime.programs import Kernel
from clblas.runtime.storage import COMPLETE, Storage, flush
from clblas.runtime.trace import Launch
from clblas.runtime.workspaces import Workspace


class Step:
    """A kernel launch. Whatever may differ between its runs lies in slots of a list of values."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        kernel: Kernel,
        group_size: int,
        first: int,
        slots: list[int],
        buffers: list[tuple[int, int]],
        record: Launch,
    ) -> None:
        """The slot `first` has the number of work-items, and the next the problem's size.

        `slots` has one for each argument, and `buffers` the position and slot of each pointer.
        """
        self.kernel, self.group_size, self.record = kernel, group_size, record
        self.first, self.slots, self.buffers = first, slots, buffers
        # The parts of some buffers that it keeps to. It may use all of any other.
        self.views: tuple[View, ...] = ()
        pointers = {slot for _, slot in buffers}
        self.numbers_in = operator.itemgetter(first, *(s for s in slots if s not in pointers))
        self.arguments_in: Callable[[list[Any]], Any] = (
            operator.itemgetter(*slots)
            if len(slots) > 1
            else lambda values: [values[s] for s in slots]
        )
        self.items, self.enqueue = eventless_launch(queue, kernel.handle, group_size)

    def set_arguments(self, values: list[Any]) -> None:
        kernel = self.kernel
        # Setting them may fail halfway.
        kernel.last_slots = None
        self.items.value = values[self.first]
        kernel.handle.set_args(*self.arguments_in(values))
        kernel.last_slots, kernel.last_numbers = self.slots, self.numbers_in(values)


def launch(
    workspace: Workspace,
    steps: Sequence[Step],
    values: list[Any],
    wait_for: Sequence[cl.Event] = (),
    evented: Step | None = None,
) -> Any:
    """Enqueue steps, under the lock of their programs. It returns the event of `evented`."""
    event, in_order = None, workspace.in_order
    for step in steps:
        # A step that is recorded or repeated has no slots, since its kernel has all arguments.
        if slots := step.slots:
            kernel = step.kernel
            if kernel.last_slots is slots and kernel.last_numbers == step.numbers_in(values):
                # The kernel still has the rest. Setting one number costs more than all do.
                set_buffer = kernel.set_buffer
                for position, slot in step.buffers:
                    set_buffer(position, values[slot])
            else:
                step.set_arguments(values)
        if wait_for or step is evented or not in_order:
            sizes = (step.items.value,), (step.group_size,)
            event = cl.enqueue_nd_range_kernel(
                workspace.queue, step.kernel.handle, *sizes, None, wait_for
            )
            wait_for = () if in_order else (event,)
        elif status := step.enqueue():
            raise StatusError("clEnqueueNDRangeKernel", status)
    return event


def events_to_await(
    workspace: Workspace, storages: Iterable[Storage], wait_for: Iterable[cl.Event] = ()
) -> list[cl.Event]:
    """What the queue must wait for before it uses these storages. Its own order does the rest."""
    events, queue = [*wait_for], workspace.queue
    for storage in storages:
        if storage.timeline is not workspace.private_timeline:
            events += storage.shared_events()
            if storage.pool is not workspace.results:
                # Only the order of the pool's own queue makes reuse safe.
                storage.pool = None
    if workspace.in_order:
        events = [
            event
            for event in events
            if event is not workspace.last_event
            and event.command_execution_status != COMPLETE
            and event.command_queue != queue
        ]
        if events:
            # What is about to wait must not hold up the marker of earlier work.
            workspace.timeline.end_span()
            workspace.timeline.awaited = events
    for event in events:
        flush(event, unless_on=queue)
    return events


def note_use(
    workspace: Workspace,
    storages: Iterable[Storage],
    written: Iterable[Storage],
    awaited: list[cl.Event],
    event: cl.Event,
) -> None:
    """Note on storages that `event` comes last. It follows `awaited`, so those can go."""
    workspace.last_event = event
    # Out of order, whoever writes an input next must wait until it has been read.
    for storage in written if workspace.in_order else storages:
        if storage.timeline is workspace.private_timeline:
            storage.span = workspace.timeline.span
        else:
            events = storage.shared_events()
            others = () if workspace.in_order else [e for e in events if e not in awaited]
            events[:] = (*others, event)

"""The memory that the views of an array share, and what must be waited for before it is used.

An event costs NVIDIA's driver and card about as much as a small kernel does. A queue that runs in
order needs none among its own launches, and a marker can stand for them if somebody asks later.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from clblas.runtime.faults import Faults

if TYPE_CHECKING:
    from clblas.runtime.memory import BufferPool

# The status of a command that is yet to end is greater, and that of a failed one is less.
COMPLETE = cl.command_execution_status.COMPLETE


class Span:
    """The commands of a queue up to some point, with a marker there once one is needed."""

    marker: cl.Event | None = None


class Timeline:
    """What a queue has been given. Its arrays keep this alive when the caches are cleared."""

    def __init__(self, queue: Any) -> None:
        self._queue, self.faults = queue, Faults(queue)
        # It covers what has been enqueued so far, so read it after enqueueing and not before.
        self.span = Span()
        # The events of others that the queue was last told to wait for.
        self.awaited: list[cl.Event] = []

    @property
    def is_held_up(self) -> bool:
        self.awaited = [e for e in self.awaited if e.command_execution_status > COMPLETE]
        return bool(self.awaited)

    def end_span(self, span: Span | None = None) -> cl.Event:
        """The marker of a span, which by default is the present one."""
        span = span or self.span
        if span.marker is None:
            # It closes first, so that no other thread's launch joins it after the marker.
            if self.span is span:
                self.span = Span()
            span.marker = cl.enqueue_marker(self._queue)
        return span.marker


class Storage:
    # While it is private, this is of the one queue that has used it, and nobody has seen its
    # events. `span` then stands for its last write.
    timeline: Timeline | None = None
    span: Span | None = None
    # Once it is shared, its users wait for these.
    events: list[cl.Event] | None = None
    # Where the buffer goes back to, unless somebody whom we cannot follow may still use it.
    pool: BufferPool | None = None
    # Whether a pyopencl array shares it.
    is_pyopencls = False
    # These are only for memory that pyopencl has made: its allocator, how many bytes into `root`
    # it starts, and whether it is shared virtual memory.
    allocator: Callable[[int], Any] | None = None
    start = 0
    is_virtual = False

    def __init__(self, buffer: Any, size: int, root: Hashable, context: cl.Context) -> None:
        """Two storages can share bytes only if they have the same `root`."""
        self.buffer, self.size, self.root, self.context = buffer, size, root, context

    def __del__(self) -> None:
        if self.pool is not None:
            self.pool.give_back(self.buffer, self.size)

    def shared_events(self) -> list[cl.Event]:
        """Whoever gets the list may keep it, so from now on it is always up to date."""
        if self.events is None:
            self.events, self.timeline = self.pending_events(), None
        return self.events

    def pending_events(self) -> list[cl.Event]:
        timeline, span = self.timeline, self.span
        return [timeline.end_span(span)] if timeline and span else self.events or []


def own_handle(buffer: Any) -> Any:
    """A handle of the borrower's own, which it may keep, map or release as it likes."""
    if not isinstance(buffer, cl.MemoryObjectHolder):
        return buffer
    handle: Any = cl.Buffer.from_int_ptr(buffer.int_ptr)
    # The first handle keeps alive any host memory that the buffer wraps, or its place in a pool.
    handle.origin = buffer
    return handle


def flush(event: cl.Event, unless_on: cl.CommandQueue | None = None) -> None:
    """A driver may hold a command back until its queue is flushed, even while another waits."""
    is_held = event.command_execution_status == cl.command_execution_status.QUEUED
    if is_held and (queue := event.command_queue) and (unless_on is None or queue != unless_on):
        queue.flush()

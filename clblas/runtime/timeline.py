"""Events that are made only when somebody asks for them.

An event costs NVIDIA's driver and card about as much as a small kernel does. A queue that runs in
order needs none among its own launches, and a marker can stand for them later.
"""

from __future__ import annotations

import pyopencl as cl


class Timeline:
    """A queue's launches, in spans that each end with a marker once one is needed."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        self.open_span: Span | None = None

    def span(self) -> Span:
        """The span of what has been enqueued so far. Ask after enqueueing, and not before."""
        span = self.open_span
        if span is None:
            span = self.open_span = Span(self)
        return span

    def end_span(self) -> None:
        """What is about to wait for other events must not hold up the marker of earlier work."""
        if span := self.open_span:
            span.marker()


class Span:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._marker: cl.Event | None = None

    def marker(self) -> cl.Event:
        if self._marker is None:
            timeline = self._timeline
            # It closes first, so that no other thread's launch joins it after the marker.
            if timeline.open_span is self:
                timeline.open_span = None
            self._marker = cl.enqueue_marker(timeline.queue)
            timeline.queue.flush()
        return self._marker


class ArrayEvents(list[cl.Event]):
    """The `events` that all views of one of our arrays share.

    While it has a `timeline`, it is private: nobody outside has seen it, and only that queue has
    used the array. A span then takes the place of the last write's event.
    """

    __slots__ = ("__weakref__", "span", "timeline")
    span: Span | None
    timeline: Timeline | None

    def settle(self) -> None:
        if span := self.span:
            self[:], self.span = (span.marker(),), None

    def publish(self) -> None:
        """Whoever gets the list may keep it, so from now on it must always be up to date."""
        self.timeline = None
        self.settle()

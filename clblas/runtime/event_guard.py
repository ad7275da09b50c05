"""Stops pyopencl from using an array while the calls that use it are only being recorded.

Whatever pyopencl does to an array, from `get` to arithmetic, goes through its list of events. It
would happen at once and not at each run, so those lists refuse it.
"""

from __future__ import annotations

import weakref
from collections.abc import MutableSequence
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clblas.core.errors import RecordingError

ADVICE = (
    "only clblas's calls can be recorded; use get, set and pyopencl's own operations before or "
    "after the block"
)


class EventGuard:
    def __init__(self) -> None:
        self.is_on = True
        self._arrays: list[weakref.ref[Array]] = []
        self._lists: dict[int, list[Any]] = {}

    @staticmethod
    def unguarded(array: Array) -> list[cl.Event]:
        events: Any = array.events
        return events.original if isinstance(events, _GuardedEvents) else array.events

    def block(self, array: Array) -> None:
        """Views that are taken from it later are blocked too."""
        array.events = _GuardedEvents(self.unguarded(array), self)  # type: ignore[assignment]
        self._arrays.append(weakref.ref(array))

    def block_other_views(self, events: list[Any]) -> None:
        """Earlier views have the list itself. pyopencl refuses one that holds what is no event."""
        if id(events) not in self._lists:
            self._lists[id(events)] = events
            events.append(self)

    def lift(self) -> None:
        self.is_on = False
        for reference in self._arrays:
            if (array := reference()) is not None:
                array.events = self.unguarded(array)
        for events in self._lists.values():
            events[:] = [event for event in events if event is not self]
        self._arrays, self._lists = [], {}


class _GuardedEvents(MutableSequence[cl.Event]):
    """Once the guard is lifted it behaves as the original, for the views that still have it."""

    def __init__(self, original: list[cl.Event], guard: EventGuard) -> None:
        self.original, self._guard = original, guard

    @property
    def _events(self) -> list[cl.Event]:
        if self._guard.is_on:
            raise RecordingError(f"this array is used by calls that have not run yet: {ADVICE}")
        return self.original

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, index: Any) -> Any:
        return self._events[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._events[index] = value

    def __delitem__(self, index: Any) -> None:
        del self._events[index]

    def insert(self, index: int, value: cl.Event) -> None:
        self._events.insert(index, value)

    def __add__(self, other: Any) -> list[cl.Event]:
        return [*self, *other]

    def __radd__(self, other: Any) -> list[cl.Event]:
        return [*other, *self]

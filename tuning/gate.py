"""Keeps timings undisturbed, while workers otherwise build and check side by side."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class Gate:
    """A readers-writer lock for `parties` threads.

    Each turn alone idles all the others. So new work is let in until half of the parties wait for
    such a turn, and those then follow one another.
    """

    def __init__(self, parties: int) -> None:
        self._parties, self._changed = parties, threading.Condition()
        self._inside = self._waiting = 0
        self._is_closed = self._is_taken = False

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_closed)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._waiting += 1
            self._is_closed |= 2 * self._waiting >= self._parties
            self._changed.wait_for(lambda: not self._inside and not self._is_taken)
            self._is_closed = self._is_taken = True
        try:
            yield
        finally:
            with self._changed:
                self._waiting -= 1
                self._is_closed, self._is_taken = self._waiting > 0, False
                self._changed.notify_all()

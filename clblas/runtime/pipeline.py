"""Moves a plan's large transfers through several lanes, while its launches run.

Each launch waits only for the chunks that it uses, and each chunk starts back after the last
launch that uses it. So a plan in several parts computes on one while others travel.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.runtime.plan import Plan
from clblas.runtime.staging import LANES, STAGE_BYTES, Chunk, Lane
from clblas.runtime.tasks import Tasks
from clblas.runtime.transfers import HostArrays, Part


class Pipeline:
    """The calling thread drives the first lane, since a thread that sleeps is slow to wake."""

    def __init__(self, plan: Plan, values: list[Any], arrays: HostArrays) -> None:
        self._plan, self._values, self._arrays = plan, values, arrays
        # Each lane should get a few chunks, or one that starts late holds up the rest.
        is_large = sum(transfer.size for transfer in plan.transfers) >= 2 * LANES * STAGE_BYTES
        self._chunk_bytes = STAGE_BYTES if is_large else STAGE_BYTES // 2
        ups: list[tuple[int, Chunk]] = []
        downs: list[tuple[int, Chunk]] = []
        # Targets that are no views, each with the room where its entries arrive.
        self._scattered: list[tuple[Part, Any]] = []
        for slot, dtype, start, size, source, target, _ in plan.transfers:
            if source:
                whole = Chunk(source.of(arrays), dtype, values[slot], start)
                ups += ((users[0], chunk) for users, chunk in self._chunks(slot, whole))
            if target:
                if not target.is_view:
                    self._scattered.append((target, np.empty(size // dtype.itemsize, dtype)))
                room = target.of(arrays) if target.is_view else self._scattered[-1][1]
                whole = Chunk(room, dtype, values[slot], start)
                downs += ((users[-1], chunk) for users, chunk in self._chunks(slot, whole))
        # Each chunk comes after the index of the launch that waits for it, or that it waits for.
        self._ups, self._downs = (deque(sorted(way, key=lambda t: t[0])) for way in (ups, downs))
        self._missing = Counter(step for step, _ in ups)
        self._events: list[cl.Event] = []
        self._failure: BaseException | None = None
        self._news = threading.Condition(threading.Lock())

    def run(self, lanes: list[Lane], wait_for: Sequence[cl.Event]) -> cl.Event:
        self._lane, helpers = lanes[0], Tasks(self._plan.workspace.staging.threads)
        try:
            # Once the main thread has ended, executors refuse work. The first lane then does all.
            with contextlib.suppress(RuntimeError):
                for lane in lanes[1:]:
                    helpers.start(self._help, lane)
            # The first wait is the long one, so it must not hold the lock that launches take.
            self.before()
            event = self._plan.submit(self._values, wait_for, self)
            if not self._events:
                self.after(event)
            self._download_all(self._lane)
            helpers.finish()
        except BaseException as error:
            # No thread may go on using the caller's arrays.
            self._fail(error)
            helpers.finish()
        if self._failure:
            raise self._failure
        for target, room in self._scattered:
            target.assign(self._arrays, room)
        return event

    def before(self) -> None:
        step = len(self._events)
        while self._missing[step] and self._upload_next(self._lane):
            pass
        with self._news:
            self._news.wait_for(lambda: self._failure or not self._missing[step])
        if self._failure:
            raise self._failure

    def after(self, event: cl.Event) -> None:
        self._plan.workspace.queue.flush()
        with self._news:
            self._events.append(event)
            self._news.notify_all()

    def _help(self, lane: Lane) -> None:
        try:
            while self._upload_next(lane):
                pass
            self._download_all(lane)
        except BaseException as error:
            self._fail(error)

    def _upload_next(self, lane: Lane) -> bool:
        if (task := self._next(self._ups)) is None:
            return False
        step, chunk = task
        lane.upload(chunk)
        with self._news:
            self._missing[step] -= 1
            if not self._missing[step]:
                self._news.notify_all()
        return True

    def _download_all(self, lane: Lane) -> None:
        while task := self._next(self._downs):
            step, chunk = task
            with self._news:
                # An output may share its memory with an input that is still on its way.
                while (step >= len(self._events) or self._missing.total()) and not self._failure:
                    self._news.wait()
            if not self._failure:
                self._events[step].wait()
                lane.download(chunk)

    def _next(self, tasks: deque[tuple[int, Chunk]]) -> tuple[int, Chunk] | None:
        try:
            return None if self._failure else tasks.popleft()
        except IndexError:
            return None

    def _fail(self, error: BaseException) -> None:
        with self._news:
            self._failure = self._failure or error
            self._news.notify_all()

    def _chunks(self, slot: int, whole: Chunk) -> list[tuple[list[int], Chunk]]:
        """Each with the launches that use it. One that none uses goes with the first."""
        uses, placed = self._plan.uses_of(slot), []
        for chunk in whole.split(self._chunk_bytes):
            end = chunk.start + chunk.size
            users = [step for step, used in uses if chunk.start < used.stop and used.start < end]
            placed.append((users or [0], chunk))
        return placed

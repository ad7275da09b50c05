"""The threads that move large arrays between the host and a device, in chunks."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from queue import PriorityQueue
from typing import Any

import pyopencl as cl

from clblas.runtime.staging import LANES, STAGE_BYTES, Chunk, HostLane, Lane
from clblas.runtime.tasks import Tasks
from clblas.runtime.workspaces import Workspace

# The next launch waits for an upload, whereas a download has time.
UPLOAD, DOWNLOAD, _END = range(3)


class Move:
    """Whichever thread comes to it first makes it."""

    def __init__(self, way: int, chunk: Chunk, after: cl.Event | None) -> None:
        self._way, self._chunk, self._after = way, chunk, after
        self.is_made, self.turn = False, threading.Lock()

    def make(self, lane: Lane | HostLane) -> None:
        """The caller holds `turn`."""
        if not self.is_made:
            if self._after:
                self._after.wait()
            (lane.upload if self._way == UPLOAD else lane.download)(self._chunk)
            self.is_made = True


class Mover:
    """Lanes that work from the start of a `with` block to its end.

    The calling thread drives the first while it waits, since a thread that sleeps is slow to
    wake. Moves that have not begun when the block ends, or when `is_stopped`, are cancelled.
    """

    def __init__(
        self, workspace: Workspace, lanes: int, is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self._staging, self._device = workspace.staging, workspace.device
        self._wanted, self._is_stopped = lanes, is_stopped
        self._moves: PriorityQueue[tuple[int, int, Any]] = PriorityQueue()
        self._tickets = itertools.count()
        self._has_ended = False
        self._failure: BaseException | None = None

    def __enter__(self) -> Mover:
        device, wanted = self._device, self._wanted
        self._staged = [] if device.shares_host_memory else self._staging.take_lanes(wanted)
        on_host: list[Lane | HostLane] = [HostLane()]
        self._lanes = self._staged or on_host * min(wanted, LANES + 1, device.compute_units + 1)
        self._helpers = Tasks(self._staging.threads)
        try:
            # Once the main thread has ended, executors refuse work. The first lane then does all.
            with contextlib.suppress(RuntimeError):
                for lane in self._lanes[1:]:
                    self._helpers.start(self._serve, lane)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """No thread goes on using the caller's arrays."""
        self._has_ended = True
        for _lane in self._lanes:
            self._moves.put((_END, next(self._tickets), None))
        self._helpers.finish()
        if self._staged:
            self._staging.give_back_lanes(self._staged)

    def start(self, way: int, whole: Chunk, after: cl.Event | None = None) -> list[Move]:
        moves = [Move(way, chunk, after) for chunk in whole.split(STAGE_BYTES)]
        for move in moves if len(self._lanes) > 1 else ():
            self._moves.put((way, next(self._tickets), move))
        return moves

    def wait(self, moves: list[Move]) -> None:
        for move in moves:
            self._try(move, self._lanes[0])
        # The last to start is about the last to end, so this thread is seldom woken twice.
        for move in reversed(moves):
            with move.turn:
                if not move.is_made:
                    raise self._failure or CancelledError()

    def _serve(self, lane: Lane | HostLane) -> None:
        while move := self._moves.get()[2]:
            self._try(move, lane)

    def _try(self, move: Move, lane: Lane | HostLane) -> None:
        is_cancelled = self._has_ended or self._failure or self._is_stopped()
        if not is_cancelled and move.turn.acquire(blocking=False):
            try:
                move.make(lane)
            except Exception as error:
                self._failure = self._failure or error
            finally:
                move.turn.release()

"""The threads that move large arrays between the host and a device, in chunks."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError

import pyopencl as cl

from clblas.runtime.staging import LANES, STAGE_BYTES, Chunk, HostLane, Lane
from clblas.runtime.tasks import Tasks
from clblas.runtime.workspaces import Workspace

# The next launch waits for an upload, whereas a download has time.
UPLOAD, DOWNLOAD = range(2)


class Move:
    """Whichever thread comes to it first makes it."""

    def __init__(self, way: int, chunk: Chunk, after: cl.Event | None) -> None:
        self.way, self.chunk, self.after = way, chunk, after
        self.is_made, self.turn = False, threading.Lock()


class Mover:
    """Lanes that work from the start of a `with` block to its end.

    The calling thread drives the first while it waits, since a thread that sleeps is slow to
    wake. Moves that have not begun when the block ends, or when `is_stopped`, are cancelled. No
    other thread ever waits for the caller, so Ctrl-C cannot strand one.
    """

    def __init__(
        self, workspace: Workspace, lanes: int, is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self._staging, device = workspace.staging, workspace.device
        self._staged = [] if device.shares_host_memory else self._staging.take_lanes(lanes)
        on_host: list[Lane | HostLane] = [HostLane()] * min(
            lanes, LANES + 1, device.compute_units + 1
        )
        self._idle: list[Lane | HostLane] = [*self._staged] or on_host
        self._own = self._idle.pop()
        self._helpers, self._is_stopped = Tasks(self._staging.threads), is_stopped
        self._waiting: tuple[deque[Move], ...] = deque(), deque()
        self._is_alone, self._has_ended = not self._idle, False
        self._failure: BaseException | None = None

    def __enter__(self) -> Mover:
        return self

    def __exit__(self, *_: object) -> None:
        """No thread goes on using the caller's arrays."""
        self._has_ended = True
        self._helpers.finish()
        # The executor may hold on to this object for a moment, which must not hold the buffers.
        self._waiting = deque(), deque()
        if self._staged:
            self._staging.give_back_lanes(self._staged)

    def add(self, way: int, whole: Chunk, after: cl.Event | None = None) -> list[Move]:
        """The moves begin at the next `start` or `wait`."""
        moves = [Move(way, chunk, after) for chunk in whole.split(STAGE_BYTES)]
        self._waiting[way].extend(() if self._is_alone else moves)
        return moves

    def start(self) -> None:
        # Once the main thread has ended, executors refuse work. The first lane then does all.
        with contextlib.suppress(RuntimeError):
            for _ in range(min(len(self._idle), sum(map(len, self._waiting)))):
                self._helpers.start(self._serve, self._idle.pop())

    def wait(self, moves: list[Move]) -> None:
        self.start()
        for move in moves:
            self._try(move, self._own)
        # The last to start is about the last to end, so this thread is seldom woken twice.
        for move in reversed(moves):
            with move.turn:
                if not move.is_made:
                    raise self._failure or CancelledError()

    def _serve(self, lane: Lane | HostLane) -> None:
        uploads, downloads = self._waiting
        while uploads or downloads:
            # Another lane may have taken the last.
            with contextlib.suppress(IndexError):
                self._try((uploads or downloads).popleft(), lane)
        self._idle.append(lane)

    def _try(self, move: Move, lane: Lane | HostLane) -> None:
        is_cancelled = self._has_ended or self._failure or self._is_stopped()
        if not is_cancelled and move.turn.acquire(blocking=False):
            try:
                if not move.is_made:
                    if move.after:
                        move.after.wait()
                    (lane.upload if move.way == UPLOAD else lane.download)(move.chunk)
                    move.is_made = True
            except Exception as error:
                self._failure = self._failure or error
            finally:
                move.turn.release()

"""Device memory that holds one block of a host array after another, and the threads that move them.

A launch and a transfer never use one block at the same time, so this asks nothing of a driver
that the specification does not promise.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import PriorityQueue
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.allocation import check_fits, new_buffer
from clblas.runtime.staging import LANES, MOST_LANES, STAGE_BYTES, Chunk, Lane
from clblas.runtime.transfers import aligned_bytes
from clblas.runtime.workspaces import Workspace

# Integrated GPUs work on a copy of host memory that does not start on a page.
_PAGE_BYTES = 4096
# The next launch waits for an upload, whereas a download has the time of a whole tile.
_UPLOAD, _DOWNLOAD, _END = range(3)

Moves = list[Future[None]]


class Block:
    """A buffer on a device that has memory of its own."""

    def __init__(self, workspace: Workspace, size: int) -> None:
        self.memory: Any = new_buffer(
            workspace.context, size, workspace.staging.commit_queue, cl.Buffer
        )

    def for_launches(self) -> cl.Buffer:
        """Ask for this after each upload."""
        buffer: cl.Buffer = self.memory
        return buffer

    def after_writes(self, event: cl.Event) -> cl.Event:
        """The event from which on a download sees what was written up to `event`."""
        return event

    def release(self) -> None:
        """No launch uses it any more until `for_launches` is asked again."""


class HostBlock(Block):
    """Memory that the host copies to and from by itself, and that kernels use where it lies."""

    def __init__(self, workspace: Workspace, size: int) -> None:
        self.memory = aligned_bytes(max(size, 1), _PAGE_BYTES)
        self._workspace = workspace
        self._buffer: cl.Buffer | None = None

    def for_launches(self) -> cl.Buffer:
        if self._buffer is None:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
            self._buffer = cl.Buffer(self._workspace.context, flags, hostbuf=self.memory)
        return self._buffer

    def after_writes(self, event: cl.Event) -> cl.Event:
        # The driver may have worked on a copy. If it has not, this costs nothing.
        queue = self._workspace.queue
        return cl.enqueue_copy(queue, self.memory, self.for_launches(), is_blocking=False)

    def release(self) -> None:
        self._buffer = None


def new_block(workspace: Workspace, size: int) -> Block:
    check_fits(workspace.device, size)
    return (HostBlock if workspace.device.shares_host_memory else Block)(workspace, size)


class _HostLane:
    def upload(self, chunk: Chunk) -> None:
        self._place_of(chunk)[...] = chunk.entries

    def download(self, chunk: Chunk) -> None:
        chunk.entries[...] = self._place_of(chunk)

    def _place_of(self, chunk: Chunk) -> NDArray[Any]:
        memory: Any = chunk.buffer
        return np.ndarray(chunk.entries.shape, chunk.dtype, memory, chunk.start)


class Mover:
    """A thread for each lane, from the start of a `with` block to its end.

    Moves that have not begun when the block ends, or when `is_stopped` says so, are cancelled.
    """

    def __init__(self, workspace: Workspace, size: int, is_stopped: Callable[[], bool]) -> None:
        """`size` is about the bytes that will be on their way at once."""
        self._workspace, self._is_stopped = workspace, is_stopped
        self._count = min(MOST_LANES, 1 + size // STAGE_BYTES)
        self._tasks: PriorityQueue[tuple[Any, ...]] = PriorityQueue()
        self._tickets = itertools.count()
        self._has_ended = False
        self._pinned: list[Lane] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Mover:
        device = self._workspace.device
        if not device.shares_host_memory:
            self._pinned = self._workspace.staging.take_lanes(self._count)
        on_host = [_HostLane()] * min(self._count, LANES, device.compute_units)
        try:
            for lane in self._pinned or on_host:
                thread = threading.Thread(target=self._serve, args=[lane], name="clblas-transfer")
                thread.start()
                self._threads.append(thread)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        for _thread in self._threads:
            self._tasks.put((_END, next(self._tickets), None, None))
        for thread in self._threads:
            thread.join()
        if self._pinned:
            self._workspace.staging.give_back_lanes(self._pinned)

    def upload(self, entries: NDArray[Any], dtype: np.dtype[Any], block: Block) -> Moves:
        """Start to put the entries in a block, densely and as `dtype`."""
        return self._start(_UPLOAD, entries, dtype, block)

    def download(self, block: Block, entries: NDArray[Any]) -> Moves:
        return self._start(_DOWNLOAD, entries, entries.dtype, block)

    def _start(self, way: int, entries: NDArray[Any], dtype: np.dtype[Any], block: Block) -> Moves:
        block.release()
        moves: Moves = []
        if entries.size:
            for chunk in Chunk(entries, dtype, block.memory, 0).split(STAGE_BYTES):
                moves.append(Future())
                self._tasks.put((way, next(self._tickets), chunk, moves[-1]))
        return moves

    def _serve(self, lane: Lane | _HostLane) -> None:
        while (task := self._tasks.get())[0] != _END:
            way, _, chunk, move = task
            if self._has_ended or self._is_stopped():
                move.cancel()
                continue
            try:
                move.set_result(lane.upload(chunk) if way == _UPLOAD else lane.download(chunk))
            except BaseException as error:
                move.set_exception(error)


def wait_for_moves(moves: Moves) -> None:
    # The last to start is about the last to end, so this thread is seldom woken twice.
    for move in reversed(moves):
        move.result()

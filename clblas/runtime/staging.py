"""The pinned memory through which large host arrays reach a device that has memory of its own.

A driver moves pinned memory by DMA at the speed of the bus. Other memory it first copies, on one
thread. So large arrays go in chunks through several lanes, each with a thread and a pinned stage:
some lanes copy while others wait for the DMA engine, and they cast and pack entries on the way.
"""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.devices import Device
from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.memory import BufferPool, PooledBuffer
from clblas.runtime.transfers import address_of

STAGE_BYTES = 2**22
LANES = min(8, os.cpu_count() or 1)


class Chunk(NamedTuple):
    """Host entries, and the place in a buffer where they lie densely as `dtype`."""

    entries: NDArray[Any]
    dtype: np.dtype[Any]
    buffer: cl.Buffer
    start: int

    @property
    def size(self) -> int:
        return self.entries.size * self.dtype.itemsize

    def split(self, limit: int) -> Iterator[Chunk]:
        """The same entries, in chunks of at most `limit` bytes."""
        entries, dtype, buffer, start = self
        if self.size <= limit:
            yield self
            return
        if entries.flags.c_contiguous:
            entries = entries.reshape(-1)
        row_bytes = math.prod(entries.shape[1:]) * dtype.itemsize
        rows = limit // row_bytes
        for row in range(0, len(entries), max(1, rows)):
            part = entries[row : row + rows] if rows else entries[row]
            yield from Chunk(part, dtype, buffer, start + row * row_bytes).split(limit)


class Lane:
    """Its transfers are complete when they return."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, STAGE_BYTES)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapping: Any = cl.enqueue_map_buffer(
            queue, self._buffer, access, 0, (STAGE_BYTES,), np.dtype(np.uint8)
        )
        self._stage: NDArray[np.uint8] = mapping[0]

    def upload(self, chunk: Chunk) -> None:
        staged = np.ndarray(chunk.entries.shape, chunk.dtype, self._stage)
        np.copyto(staged, chunk.entries, casting="unsafe")
        write_buffer(self._queue, chunk.buffer, chunk.start, staged, blocks=True)

    def download(self, chunk: Chunk) -> None:
        staged = np.ndarray(chunk.entries.shape, chunk.dtype, self._stage)
        read_buffer(self._queue, chunk.buffer, chunk.start, address_of(staged), staged.nbytes)
        np.copyto(chunk.entries, staged)


class Staging:
    """The lanes and the device buffers that the transfers of one context share."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self._context, self._device = context, device
        self.buffers = BufferPool(context, device, None)
        # Buffers that go back to the pool once their event is complete.
        self._busy: deque[tuple[cl.Event, list[PooledBuffer]]] = deque()
        self._idle_lanes: list[Lane] = []
        self._lanes_made = 0
        self._lock = threading.Lock()

    @cached_property
    def side_queue(self) -> cl.CommandQueue:
        """Transfers here do not wait behind the work on a user's queue."""
        return cl.CommandQueue(self._context, self._device.handle)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(LANES, "clblas-transfer")

    def take_lanes(self, wanted: int) -> list[Lane]:
        """As many as other threads have left, which may be none."""
        with self._lock:
            while len(self._idle_lanes) < wanted and self._lanes_made < LANES:
                self._idle_lanes.append(Lane(cl.CommandQueue(self._context, self._device.handle)))
                self._lanes_made += 1
            lanes, self._idle_lanes = self._idle_lanes[:wanted], self._idle_lanes[wanted:]
        return lanes

    def give_back_lanes(self, lanes: list[Lane]) -> None:
        with self._lock:
            self._idle_lanes += lanes

    def give_back_after(self, event: cl.Event, buffers: list[PooledBuffer]) -> None:
        with self._lock:
            self._busy.append((event, buffers))
            while self._busy and _is_over(self._busy[0][0]):
                for buffer in self._busy.popleft()[1]:
                    self.buffers.give_back(buffer)


def _is_over(event: cl.Event) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)

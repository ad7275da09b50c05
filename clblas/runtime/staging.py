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

from clblas.runtime.allocation import free_on_demand
from clblas.runtime.devices import Device
from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.memory import BufferPool, PooledBuffer
from clblas.runtime.transfers import address_of

STAGE_BYTES = 2**22
LANES = min(8, os.cpu_count() or 1)
# A product in tiles keeps the link busy for seconds. Further lanes feed it while some wait for the
# new pages of the result.
MOST_LANES = max(LANES, min(14, (os.cpu_count() or 1) - 2))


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
    """A stage in host memory, and a queue whose transfers wait for no other work."""

    def __init__(self, context: cl.Context, device: Device, *, is_pinned: bool) -> None:
        self.queue, self.is_pinned = cl.CommandQueue(context, device.handle), is_pinned
        self.stage: NDArray[np.uint8]
        if is_pinned:
            self._buffer = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, STAGE_BYTES)
            access: Any = cl.map_flags.READ | cl.map_flags.WRITE
            mapping: Any = cl.enqueue_map_buffer(
                self.queue, self._buffer, access, 0, (STAGE_BYTES,), np.dtype(np.uint8)
            )
            self.stage = mapping[0]
        else:
            self.stage = np.empty(STAGE_BYTES, np.uint8)
        self._address = address_of(self.stage)

    def put(self, place: int, dtype: np.dtype[Any], entries: NDArray[Any]) -> None:
        np.ndarray(entries.shape, dtype, self.stage, place)[...] = entries

    def write(
        self,
        queue: cl.CommandQueue,
        place: int,
        buffer: cl.Buffer,
        start: int,
        size: int,
        blocks: bool,
    ) -> None:
        write_buffer(queue, buffer, start, self._address + place, size, blocks)

    def read(
        self, queue: cl.CommandQueue, place: int, buffer: cl.Buffer, start: int, size: int
    ) -> None:
        read_buffer(queue, buffer, start, self._address + place, size)

    def upload(self, chunk: Chunk) -> None:
        self.put(0, chunk.dtype, chunk.entries)
        self.write(self.queue, 0, chunk.buffer, chunk.start, chunk.size, blocks=True)

    def download(self, chunk: Chunk) -> None:
        self.read(self.queue, 0, chunk.buffer, chunk.start, chunk.size)
        chunk.entries[...] = np.ndarray(chunk.entries.shape, chunk.dtype, self.stage)


class Staging:
    """The lanes and the device buffers that the transfers of one context share."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self._context, self._device = context, device
        # New buffers are committed here, on a device that has memory of its own.
        self.commit_queue = (
            None if device.shares_host_memory else cl.CommandQueue(context, device.handle)
        )
        self.buffers = BufferPool(context, device, self.commit_queue)
        # Buffers that go back to the pool once their event is complete.
        self._busy: deque[tuple[cl.Event, list[PooledBuffer]]] = deque()
        self._idle_lanes: list[Lane] = []
        self._lanes_made = 0
        self._lock = threading.Lock()
        free_on_demand(self)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(LANES, "clblas-transfer")

    def take_lanes(self, wanted: int) -> list[Lane]:
        """At least one. If other threads have all the pinned ones, it is an ordinary one."""
        with self._lock:
            idle = self._idle_lanes
            while len(idle) < wanted and self._lanes_made < MOST_LANES:
                idle.append(Lane(self._context, self._device, is_pinned=True))
                self._lanes_made += 1
            lanes = idle[-wanted:]
            del idle[-wanted:]
        return lanes or [Lane(self._context, self._device, is_pinned=False)]

    def give_back_lanes(self, lanes: list[Lane]) -> None:
        if lanes[0].is_pinned:
            with self._lock:
                self._idle_lanes += lanes

    def give_back_after(self, event: cl.Event, buffers: list[PooledBuffer]) -> None:
        with self._lock:
            self._busy.append((event, buffers))
            while self._busy and _is_over(self._busy[0][0]):
                for buffer in self._busy.popleft()[1]:
                    self.buffers.give_back(buffer)

    def free_idle(self) -> None:
        """The driver keeps a buffer for as long as a launch still needs it."""
        with self._lock:
            self._busy.clear()


def _is_over(event: cl.Event) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)

"""The pinned memory through which large host arrays reach a device that has memory of its own.

A driver moves pinned memory by DMA at the speed of the bus. Other memory it first copies, on one
thread. So large arrays go in chunks through several lanes, each with a thread and a pinned stage:
some lanes copy while others wait for the DMA engine, and they cast and pack entries on the way.
"""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.allocation import free_on_demand
from clblas.runtime.devices import Device
from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.memory import BufferPool
from clblas.runtime.storage import COMPLETE, Storage, Timeline
from clblas.runtime.transfers import address_of

STAGE_BYTES, PINNED_CHUNK_BYTES = 2**22, 2**23
LANES = min(8, os.cpu_count() or 1)
# A product in tiles keeps the link busy for seconds. Further lanes feed it while some wait for the
# new pages of the result.
MOST_LANES = max(LANES, min(14, (os.cpu_count() or 1) - 2))


def lanes_for(chunks: Iterable[Chunk]) -> int:
    """With under 3 MiB to copy for each, waking a lane's thread takes longer than it saves."""
    copied = sum(chunk.size for chunk in chunks if not chunk.is_pinned)
    return max(1, min(LANES, copied // (3 * 2**20)))


def pinned_bytes(queue: cl.CommandQueue, size: int) -> NDArray[np.uint8]:
    """Host memory that the driver has locked in place. It is freed with the array."""
    buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, size)
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    mapping: Any = cl.enqueue_map_buffer(queue, buffer, access, 0, (size,), np.dtype(np.uint8))
    return np.asarray(mapping[0])


class Chunk(NamedTuple):
    """Host entries, and the place in a buffer where they lie densely as `dtype`."""

    entries: NDArray[Any]
    dtype: np.dtype[Any]
    buffer: Any
    start: int

    @property
    def size(self) -> int:
        return self.entries.size * self.dtype.itemsize

    @property
    def is_pinned(self) -> bool:
        """Whether the entries can travel as they lie, with no stage."""
        entries = self.entries
        is_mapped = isinstance(getattr(entries.base, "base", entries.base), cl.MemoryMap)
        return is_mapped and entries.flags.c_contiguous and entries.dtype == self.dtype

    def split(self, limit: int) -> Iterator[Chunk]:
        """The same entries, in chunks of at most `limit` bytes unless they need no stage."""
        entries, dtype, buffer, start = self
        if self.is_pinned:
            limit = PINNED_CHUNK_BYTES
        if self.size <= limit:
            yield from [self] * bool(self.size)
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
        self.stage = (
            pinned_bytes(self.queue, STAGE_BYTES) if is_pinned else np.empty(STAGE_BYTES, np.uint8)
        )
        self.address = address_of(self.stage)

    def put(self, place: int, dtype: np.dtype[Any], entries: NDArray[Any]) -> None:
        np.ndarray(entries.shape, dtype, self.stage, place)[...] = entries

    def upload(self, chunk: Chunk) -> None:
        address = address_of(chunk.entries)
        if not chunk.is_pinned:
            self.put(0, chunk.dtype, chunk.entries)
            address = self.address
        write_buffer(self.queue, chunk.buffer, chunk.start, address, chunk.size, blocks=True)

    def download(self, chunk: Chunk) -> None:
        address = address_of(chunk.entries) if chunk.is_pinned else self.address
        read_buffer(self.queue, chunk.buffer, chunk.start, address, chunk.size)
        if address == self.address:
            chunk.entries[...] = np.ndarray(chunk.entries.shape, chunk.dtype, self.stage)


class HostLane:
    """On a device that shares the host's memory, a chunk's buffer is an array of bytes."""

    def upload(self, chunk: Chunk) -> None:
        np.ndarray(chunk.entries.shape, chunk.dtype, chunk.buffer, chunk.start)[...] = chunk.entries

    def download(self, chunk: Chunk) -> None:
        chunk.entries[...] = np.ndarray(chunk.entries.shape, chunk.dtype, chunk.buffer, chunk.start)


class Staging:
    """The lanes and the device buffers that the transfers of one context share."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self._context, self._device = context, device
        # New buffers are committed here, on a device that has memory of its own.
        self.commit_queue = (
            None if device.shares_host_memory else cl.CommandQueue(context, device.handle)
        )
        # Nothing asks the storages of this pool for their events.
        self.buffers = BufferPool(context, device, self.commit_queue, Timeline(self.commit_queue))
        # Storages that are held until their event is complete.
        self._busy: deque[tuple[cl.Event, list[Storage]]] = deque()
        self._idle_lanes: list[Lane] = []
        # A lane that an interrupted call has dropped leaves room for another.
        self._lanes: weakref.WeakSet[Lane] = weakref.WeakSet()
        self._lock = threading.Lock()
        free_on_demand(self)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(MOST_LANES, "clblas-transfer")

    def take_lanes(self, wanted: int) -> list[Lane]:
        """At least one. If other threads have all the pinned ones, it is an ordinary one."""
        with self._lock:
            idle = self._idle_lanes
            while len(idle) < wanted and len(self._lanes) < MOST_LANES:
                idle.append(Lane(self._context, self._device, is_pinned=True))
                self._lanes.add(idle[-1])
            lanes = idle[-wanted:]
            del idle[-wanted:]
        return lanes or [Lane(self._context, self._device, is_pinned=False)]

    def give_back_lanes(self, lanes: list[Lane]) -> None:
        if lanes[0].is_pinned:
            with self._lock:
                self._idle_lanes += lanes

    def hold_until(self, event: cl.Event, storages: list[Storage]) -> None:
        with self._lock:
            self._busy.append((event, storages))
            while self._busy and self._busy[0][0].command_execution_status <= COMPLETE:
                self._busy.popleft()

    def free_idle(self) -> None:
        """The driver keeps a buffer for as long as a launch still needs it."""
        with self._lock:
            while self._busy:
                for storage in self._busy.pop()[1]:
                    storage.pool = None

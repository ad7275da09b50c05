"""Moves host arrays through pinned memory, for a device that has memory of its own.

A driver transfers pinned memory by DMA at the speed of the bus, and ordinary memory at a tenth of
that. So arrays go in chunks through a few pinned stages. Threads copy some chunks while the DMA
engine moves others, and they cast and pack the entries on the way.
"""

from __future__ import annotations

import contextlib
import math
import mmap
import os
import queue as queues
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
from clblas.runtime.memory import BufferPool, PooledBuffer

STAGE_BYTES = 2**21
STAGES = 16
_THREADS = 8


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

    def touch(self) -> None:
        """Fault in the pages of a new array, which takes longer than copying into them."""
        self.entries.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] = 0


class _Stage:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, STAGE_BYTES)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapping: Any = cl.enqueue_map_buffer(
            queue, self._buffer, access, 0, (STAGE_BYTES,), np.dtype(np.uint8)
        )
        self.memory: NDArray[np.uint8] = mapping[0]
        self.last_upload: cl.Event | None = None

    def holding(self, chunk: Chunk) -> tuple[NDArray[np.uint8], NDArray[Any]]:
        """As much of the memory as `chunk` needs: as bytes, and in its shape."""
        memory = self.memory[: chunk.size]
        return memory, np.ndarray(chunk.entries.shape, chunk.dtype, memory)


class Staging:
    """The stages, queues and device buffers that the transfers of one context share."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self._context, self._device = context, device
        self._buffers = BufferPool(context, device, None)
        self._busy: deque[tuple[cl.Event, list[PooledBuffer]]] = deque()
        self._stages: queues.SimpleQueue[_Stage] = queues.SimpleQueue()
        self._stages_made = 0
        self._lock = threading.Lock()

    @cached_property
    def upload_queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._context, self._device.handle)

    @cached_property
    def download_queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._context, self._device.handle)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1), "clblas-transfer")

    def take_buffer(self, size: int) -> PooledBuffer:
        """A buffer that no command is using."""
        if self._busy:
            with self._lock:
                while self._busy and _is_over(self._busy[0][0]):
                    self.give_back(self._busy.popleft()[1])
        return self._buffers.take(self._buffers.capacity_for(size))

    def give_back(self, buffers: list[PooledBuffer], after: cl.Event | None = None) -> None:
        if after is not None:
            self._busy.append((after, buffers))
            return
        for buffer in buffers:
            self._buffers.give_back(buffer)

    def upload(self, queue: cl.CommandQueue, chunk: Chunk) -> cl.Event:
        """Start a chunk on its way. The host's entries have been read when this returns."""
        with self._stage() as stage:
            memory, entries = stage.holding(chunk)
            np.copyto(entries, chunk.entries, casting="unsafe")
            stage.last_upload = event = cl.enqueue_copy(
                queue, chunk.buffer, memory, dst_offset=chunk.start, is_blocking=False
            )
            queue.flush()
        return event

    def download(self, queue: cl.CommandQueue, chunk: Chunk, wait_for: list[cl.Event]) -> None:
        with self._stage() as stage:
            memory, entries = stage.holding(chunk)
            cl.enqueue_copy(queue, memory, chunk.buffer, src_offset=chunk.start, wait_for=wait_for)
            np.copyto(chunk.entries, entries)

    @contextlib.contextmanager
    def _stage(self) -> Iterator[_Stage]:
        with self._lock:
            is_new = self._stages_made < STAGES
            if is_new:
                stage = _Stage(self.upload_queue)
                self._stages_made += 1
        if not is_new:
            stage = self._stages.get()
        try:
            upload, stage.last_upload = stage.last_upload, None
            if upload is not None:
                upload.wait()
            yield stage
        finally:
            self._stages.put(stage)


def _is_over(event: cl.Event) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)

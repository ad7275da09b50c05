"""Pools of device buffers.

Making a buffer, or on a CPU touching its new pages, takes longer than many kernels do.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from typing import Any

import pyopencl as cl

from clblas.runtime.allocation import check_fits, free_on_demand, new_buffer
from clblas.runtime.devices import Device
from clblas.runtime.timeline import ArrayEvents

# A pool's idle buffers may hold one part in this many of the device's memory.
_IDLE_SHARE = 16
# Sizes are rounded up to this many leading bits, so that similar ones share buffers.
_SIZE_BITS = 5


class PooledBuffer(cl.Buffer):
    """A buffer that notes when its user takes over its lifetime, which bars it from reuse."""

    capacity = 0
    has_escaped = False

    def get_sub_region(self, *args: Any, **kwargs: Any) -> cl.Buffer:
        self.has_escaped = True
        return super().get_sub_region(*args, **kwargs)

    def __getitem__(self, part: slice) -> cl.Buffer:
        self.has_escaped = True
        return super().__getitem__(part)

    def release(self) -> None:
        self.has_escaped = True
        super().release()


class BufferPool:
    """Buffers that are given back serve again. Their users must be ordered by other means."""

    def __init__(self, context: cl.Context, device: Device, queue: cl.CommandQueue | None) -> None:
        """New buffers are committed on `queue`, if there is one."""
        self._context, self._device = context, device
        self._queue = queue
        self._idle: dict[int, list[PooledBuffer]] = defaultdict(list)
        self._idle_bytes = 0
        self._idle_limit = device.memory_bytes // _IDLE_SHARE
        free_on_demand(self)

    def capacity_for(self, size: int) -> int:
        check_fits(self._device, size)
        if not self._idle_limit:
            return size
        step = 1 << max(0, size.bit_length() - _SIZE_BITS)
        return min(-(-size // step) * step, self._device.max_buffer_bytes)

    def take(self, capacity: int) -> PooledBuffer:
        """A buffer that nothing else refers to. `capacity` comes from `capacity_for`."""
        idle = self._idle.get(capacity)
        while idle:
            try:
                found = [idle.pop()]
            except IndexError:
                break
            self._idle_bytes -= capacity
            # Its last user may have kept the buffer itself, or a mapping of it.
            if _references(found) == _NO_OTHER_REFERENCE:
                buffer = found[0]
                if not (buffer.has_escaped or buffer.get_info(_MAP_COUNT)):
                    return buffer
        return self._new(capacity)

    def give_back(self, buffer: PooledBuffer) -> None:
        if self._idle_bytes + buffer.capacity > self._idle_limit:
            self.free_idle()
        if buffer.capacity <= self._idle_limit:
            self._idle[buffer.capacity].append(buffer)
            self._idle_bytes += buffer.capacity

    def free_idle(self) -> None:
        self._idle, self._idle_bytes = defaultdict(list), 0

    def close(self) -> None:
        """Keep no buffer from now on."""
        self._idle_limit = 0
        self.free_idle()

    def _new(self, capacity: int) -> PooledBuffer:
        buffer = new_buffer(self._context, capacity, self._queue, PooledBuffer)
        buffer.capacity = capacity
        return buffer


class Lease(ArrayEvents):
    """The `events` of an array from a pool. All views of the array share this list, so the
    buffer goes back when the last of them is dropped."""

    __slots__ = ("buffer", "pool")
    buffer: PooledBuffer
    pool: BufferPool

    def __del__(self) -> None:
        self.pool.give_back(self.buffer)


def _references(box: list[Any]) -> int:
    return sys.getrefcount(box[0])


_NO_OTHER_REFERENCE = _references([object()])
_MAP_COUNT = cl.mem_info.MAP_COUNT

"""Pools of device buffers.

Making a buffer, or on a CPU touching its new pages, takes longer than many kernels do.
"""

from __future__ import annotations

from collections import defaultdict

import pyopencl as cl

from clblas.core.symbols import of_sizes
from clblas.runtime.allocation import check_fits, free_on_demand, new_buffer
from clblas.runtime.devices import Device
from clblas.runtime.storage import Storage, Timeline

# A pool's idle buffers may hold one part in this many of the device's memory.
_IDLE_SHARE = 16
# Sizes are rounded up so that similar ones share buffers: small ones to a power of two, and the
# others to this many leading bits.
_LEAST_BYTES, _SMALL_BYTES, _SIZE_BITS = 2**9, 2**20, 5
_NONE: list[cl.Buffer] = []


@of_sizes
def _rounded(size: int, largest: int) -> int:
    if size <= _SMALL_BYTES:
        return min(1 << (size - 1).bit_length() if size > _LEAST_BYTES else _LEAST_BYTES, largest)
    step = 1 << size.bit_length() - _SIZE_BITS
    return min(-(-size // step) * step, largest)


class BufferPool:
    """The buffer of a storage that is dropped serves again. Its users must run in order."""

    def __init__(
        self,
        context: cl.Context,
        device: Device,
        commit_queue: cl.CommandQueue | None,
        timeline: Timeline,
    ) -> None:
        self._context, self._device = context, device
        self._commit_queue, self._timeline = commit_queue, timeline
        self._idle: dict[int, list[cl.Buffer]] = defaultdict(list)
        self._idle_bytes = 0
        self._idle_limit = device.memory_bytes // _IDLE_SHARE
        free_on_demand(self)

    def capacity_for(self, size: int) -> int:
        check_fits(self._device, size)
        return _rounded(size, self._device.max_buffer_bytes) if self._idle_limit and size else size

    def take(self, capacity: int) -> Storage:
        """`capacity` comes from `capacity_for`."""
        timeline = self._timeline
        if not capacity:
            storage = Storage(None, 0, None, self._context)
            storage.timeline = timeline
            return storage
        try:
            buffer = self._idle.get(capacity, _NONE).pop()
        except IndexError:
            buffer, span = new_buffer(self._context, capacity, self._commit_queue), None
        else:
            self._idle_bytes -= capacity
            # Another queue must not overtake the buffer's last user.
            span = timeline.span
        storage = Storage(buffer, capacity, buffer.int_ptr, self._context)
        storage.pool, storage.timeline, storage.span = self, timeline, span
        return storage

    def give_back(self, buffer: cl.Buffer, capacity: int) -> None:
        if self._idle_bytes + capacity > self._idle_limit:
            self.free_idle()
        if capacity <= self._idle_limit:
            self._idle[capacity].append(buffer)
            self._idle_bytes += capacity

    def free_idle(self) -> None:
        self._idle, self._idle_bytes = defaultdict(list), 0

    def close(self) -> None:
        """Keep no buffer from now on."""
        self._idle_limit = 0
        self.free_idle()

"""The tables of constants that a queue's plans share, within a limit on their memory."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.allocation import buffer_with, check_fits
from clblas.runtime.devices import Device

MOST_BYTES = 2**28


class Tables:
    """The one that has been unused for longest goes first. A plan keeps its own tables alive."""

    def __init__(self, context: cl.Context, device: Device) -> None:
        self._context, self._device = context, device
        self._limit = min(MOST_BYTES, device.memory_bytes // 16)
        self._buffers: OrderedDict[Hashable, cl.Buffer] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def get(self, make: Callable[..., NDArray[Any]], *arguments: Hashable) -> cl.Buffer:
        with self._lock:
            if (buffer := self._buffers.get(key := (make, *arguments))) is None:
                check_fits(self._device, (table := make(*arguments)).nbytes)
                buffer = self._buffers[key] = buffer_with(self._context, table)
                self.size += buffer.size
            self._buffers.move_to_end(key)
            while self.size > self._limit:
                self.size -= self._buffers.popitem(last=False)[1].size
        return buffer

    def free_idle(self) -> None:
        self._buffers, self.size = OrderedDict(), 0

"""A trial's own copy of each operand, on the host or on a device."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.array.array import Array
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.layouts import Layout
from clblas.runtime.allocation import check_fits
from clblas.runtime.transfers import raw_bytes
from clblas.runtime.workspaces import workspace_of

# A device operand has this many bytes of canaries on each side. They read as NaN in every dtype.
_MARGIN, _CANARY = 1024, 0xFF


class HostOperand:
    def __init__(self, original: NDArray[Any]) -> None:
        self._original, self.array = original, original.copy("K")

    def restore(self) -> None:
        self.array[...] = self._original

    def fetch(self) -> NDArray[Any]:
        return self.array

    def is_overrun(self) -> bool:
        """It has no canaries, so that it is allocated and aligned as a user's array is."""
        return False


class DeviceOperand:
    def __init__(self, original: NDArray[Any], queue: cl.CommandQueue) -> None:
        self._original, self._queue = original, queue
        workspace, size = workspace_of(queue), original.nbytes + 2 * _MARGIN
        check_fits(workspace.device, size)
        storage = workspace.results.take(size)
        self._buffer = storage.buffer
        self._margin_starts = (0, _MARGIN + original.nbytes) if _MARGIN else ()
        # But for its canaries, it is what `asarray` makes.
        element = STORED_BY_DTYPE[original.dtype]
        strides = tuple(stride // element.size for stride in original.strides)
        layout = Layout(element, original.shape, strides, _MARGIN // element.size)
        self.array = Array(layout, storage, queue)
        for start in self._margin_starts:
            self._write(start, np.full(_MARGIN, _CANARY, np.uint8))
        self.restore()

    def restore(self) -> None:
        self._write(_MARGIN, raw_bytes(self._original))

    def fetch(self) -> NDArray[Any]:
        like = self._original
        raw = self._read(_MARGIN, like.nbytes)
        return np.ndarray(like.shape, like.dtype, raw, strides=like.strides)

    def is_overrun(self) -> bool:
        return any((self._read(start, _MARGIN) != _CANARY).any() for start in self._margin_starts)

    def _write(self, start: int, raw: NDArray[np.uint8]) -> None:
        cl.enqueue_copy(self._queue, self._buffer, raw, dst_offset=start)

    def _read(self, start: int, count: int) -> NDArray[np.uint8]:
        raw = np.empty(count, np.uint8)
        cl.enqueue_copy(self._queue, raw, self._buffer, src_offset=start)
        return raw


Operand: TypeAlias = HostOperand | DeviceOperand

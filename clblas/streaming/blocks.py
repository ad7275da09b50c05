"""Device memory that holds one block of a host array after another.

A launch and a transfer never use one block at the same time, so this asks nothing of a driver
that the specification does not promise.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.allocation import check_fits, new_buffer
from clblas.runtime.staging import Chunk
from clblas.runtime.transfers import aligned_bytes
from clblas.runtime.workspaces import Workspace

# Integrated GPUs work on a copy of host memory that does not start on a page.
_PAGE_BYTES = 4096


class Block:
    """A buffer on a device that has memory of its own."""

    def __init__(self, workspace: Workspace, size: int) -> None:
        self.memory: Any = new_buffer(workspace.context, size, workspace.staging.commit_queue)

    def chunk(self, entries: NDArray[Any], dtype: np.dtype[Any]) -> Chunk:
        """The entries, as they lie here for a transfer: densely and as `dtype`."""
        return Chunk(entries, dtype, self.memory, 0)

    def for_launches(self) -> cl.Buffer:
        """Ask for this after each upload."""
        buffer: cl.Buffer = self.memory
        return buffer

    def after_writes(self, event: cl.Event) -> cl.Event:
        """The event from which on a download sees what was written up to `event`."""
        return event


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

    def chunk(self, entries: NDArray[Any], dtype: np.dtype[Any]) -> Chunk:
        # No launch uses the memory now, and the next must not see a driver's old copy of it.
        self._buffer = None
        return super().chunk(entries, dtype)


def new_block(workspace: Workspace, size: int) -> Block:
    check_fits(workspace.device, size)
    return (HostBlock if workspace.device.shares_host_memory else Block)(workspace, size)

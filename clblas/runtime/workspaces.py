"""What clblas keeps for each queue it has seen: built programs, plans and scratch memory."""

from __future__ import annotations

import itertools
import os
import sys
import threading
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl import tools

from clblas.core.errors import OutOfMemoryError
from clblas.runtime.defects import warn_of_defect
from clblas.runtime.devices import Device, describe
from clblas.runtime.forks import claim_opencl
from clblas.runtime.programs import Programs

# OpenCL does not say when its user drops a context or a queue, and what is cached here keeps
# them alive. So only the most recently used are kept.
CONTEXTS_KEPT_PER_DEVICE = 4
QUEUES_KEPT_PER_CONTEXT = 16

# Dropped results may hold one part in this many of the device's memory.
_IDLE_SHARE = 16

_clock = itertools.count()
_workspaces: dict[int, Workspace] = {}
_workspaces_lock = threading.Lock()
# A forked child keeps its parent's workspaces here, since releasing them would call the driver.
_inherited: list[Workspace] = []


class Workspace:
    """A queue, with the scratch memory that its calls take turns to use."""

    def __init__(self, queue: cl.CommandQueue, programs: Programs) -> None:
        self.queue = queue
        self.programs = programs
        self.context = programs.context
        self.device: Device = programs.device
        self.in_order = not (
            queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        )
        self.last_used = next(_clock)
        self.last_event: cl.Event | None = None
        self.last_scratch_user: cl.Event | None = None
        self.scratch: dict[int, cl.Buffer] = {}
        # Making a buffer, or on a CPU touching its new pages, takes longer than many kernels do.
        # Reuse is safe while one queue runs everything in order.
        self.results: tools.MemoryPool | None = None
        if self.in_order:
            self.results = tools.MemoryPool(tools.ImmediateAllocator(queue))
        self.replays: dict[Hashable, Any] = {}
        # Work-groups count on this, and the last to finish sets it back to zero.
        self.counter = self.upload(np.zeros(1, np.uint32))

    def allocate_result(self, size: int) -> Any:
        """A buffer for a result; if possible, that of one which has been dropped."""
        if self.results is None or size == 0:
            return self.allocate(size)
        self.check_fits(size)
        if (
            self.results.managed_bytes - self.results.active_bytes
            > self.device.memory_bytes // _IDLE_SHARE
        ):
            self.results.free_held()
        return self.results.allocate(size)

    def stop_reusing_results(self) -> None:
        if self.results is not None:
            self.results.stop_holding()
            self.results = None

    def allocate(self, size: int) -> cl.Buffer:
        self.check_fits(size)
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    def upload(self, array: np.ndarray) -> cl.Buffer:
        """A buffer with the bytes of a contiguous array."""
        if array.size == 0:
            return self.allocate(0)
        self.check_fits(array.nbytes)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=raw_bytes(array))

    def check_fits(self, size: int) -> None:
        if size > self.device.max_buffer_bytes:
            raise OutOfMemoryError(
                f"needs a buffer of {size:,} bytes, but the largest on {self.device.name} is "
                f"{self.device.max_buffer_bytes:,}; split the problem into blocks"
            )

    def scratch_buffer(self, level: int, size: int) -> cl.Buffer:
        """The scratch buffer at this depth of nesting, grown to `size` bytes if it is smaller."""
        buffer = self.scratch.get(level)
        if buffer is None or buffer.size < size:
            buffer = self.allocate(size)
            if not self.device.is_cpu:
                # GPU drivers allocate on first use. Fail now, before any output is written.
                cl.enqueue_migrate_mem_objects(
                    self.queue, [buffer], cl.mem_migration_flags.CONTENT_UNDEFINED
                )
            self.scratch[level] = buffer
        return buffer


def raw_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes of a contiguous array, in the order of memory."""
    return array.ravel("K").view(np.uint8)


def workspace_of(queue: cl.CommandQueue) -> Workspace:
    workspace = _workspaces.get(queue.int_ptr)
    if workspace is None:
        with _workspaces_lock:
            workspace = _workspaces.get(queue.int_ptr) or _admit(queue)
    workspace.last_used = next(_clock)
    return workspace


def forget_workspaces() -> None:
    with _workspaces_lock:
        forget_plans()
        for workspace in _workspaces.values():
            workspace.stop_reusing_results()
        _workspaces.clear()


def forget_plans() -> None:
    for workspace in list(_workspaces.values()):
        workspace.replays.clear()


def _after_fork() -> None:
    """Send the child's next call to `_admit`, which refuses it."""
    global _workspaces_lock
    _workspaces_lock = threading.Lock()
    _inherited.extend(_workspaces.values())
    _workspaces.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def _admit(queue: cl.CommandQueue) -> Workspace:
    claim_opencl()
    warn_of_defect(queue.device)
    device, context = describe(queue.device), queue.context
    newest_first = sorted(
        (
            workspace
            for workspace in _workspaces.values()
            if workspace.device.handle == device.handle
        ),
        key=lambda workspace: -workspace.last_used,
    )
    siblings = [workspace for workspace in newest_first if workspace.context == context]
    programs = siblings[0].programs if siblings else Programs(context, device)
    recent = list(dict.fromkeys([programs, *(workspace.programs for workspace in newest_first)]))
    dropped = [s for s in newest_first if s.programs in recent[CONTEXTS_KEPT_PER_DEVICE:]]
    for workspace in dropped + siblings[QUEUES_KEPT_PER_CONTEXT - 1 :]:
        # Its plans point back at it, which would leave its memory to the garbage collector.
        _workspaces.pop(workspace.queue.int_ptr).replays.clear()
    # A wrapper of our own: the caller's is finalised when its `with` block ends.
    workspace = Workspace(cl.CommandQueue.from_int_ptr(queue.int_ptr), programs)
    if siblings:
        for each in workspace, *siblings:
            each.stop_reusing_results()
    _workspaces[queue.int_ptr] = workspace
    return workspace

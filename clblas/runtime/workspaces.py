"""What clblas keeps for each queue it has seen: built programs, plans and scratch memory."""

from __future__ import annotations

import atexit
import itertools
import os
import sys
import threading
import weakref
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.runtime.allocation import buffer_with, check_fits, free_on_demand, new_buffer
from clblas.runtime.defects import warn_of_defect
from clblas.runtime.devices import Device, describe
from clblas.runtime.exits import await_busy_queues, finish_before_exit
from clblas.runtime.forks import claim_opencl
from clblas.runtime.kept_plans import KeptPlans
from clblas.runtime.memory import BufferPool
from clblas.runtime.programs import Programs
from clblas.runtime.staging import Staging
from clblas.runtime.storage import Timeline
from clblas.runtime.tables import Tables

# OpenCL does not say when its user drops a context or a queue, and what is cached here keeps
# them alive. So only the most recently used are kept.
CONTEXTS_KEPT_PER_DEVICE = 4
QUEUES_KEPT_PER_CONTEXT = 16
COUNTERS = 2**13

_clock = itertools.count()
_workspaces: dict[int, Workspace] = {}
_timelines: weakref.WeakValueDictionary[int, Timeline] = weakref.WeakValueDictionary()
_workspaces_lock = threading.Lock()
# A forked child keeps its parent's workspaces here, since releasing them would call the driver.
_inherited: list[Workspace] = []


class Scratch:
    """A buffer for each depth of nesting, which calls take turns to use."""

    def __init__(self, context: cl.Context, commit_queue: cl.CommandQueue | None) -> None:
        self._context, self._commit_queue = context, commit_queue
        self.buffers: dict[int, cl.Buffer] = {}
        # Asking a buffer for its size goes to the driver.
        self._sizes: dict[int, int] = {}
        # Work-groups count on these, and the last to finish sets them back to zero.
        self.counter = buffer_with(context, np.zeros(COUNTERS, np.uint32))

    def at_least(self, level: int, size: int) -> cl.Buffer:
        buffer = self.buffers.get(level)
        if buffer is None or self._sizes[level] < size:
            # The smaller one makes room first.
            del buffer
            self.buffers.pop(level, None)
            buffer = new_buffer(self._context, size, self._commit_queue)
            self.buffers[level], self._sizes[level] = buffer, size
        return buffer

    def free_idle(self) -> None:
        self.buffers = {}


class Workspace:
    """A queue, with the plans and the memory that its calls share."""

    def __init__(self, queue: cl.CommandQueue, programs: Programs, staging: Staging) -> None:
        self.queue = queue
        self.programs = programs
        self.staging = staging
        self.context = programs.context
        self.device: Device = programs.device
        self.in_order = not (
            queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        )
        self.timeline = _timelines.setdefault(queue.int_ptr, Timeline(queue))
        # Storages of this timeline need no events here. A profiler wants each call's own.
        self.private_timeline = False if queue.properties else self.timeline
        self.faults = self.timeline.faults
        self.last_used = next(_clock)
        self.last_event: cl.Event | None = None
        self.last_scratch_user: cl.Event | None = None
        self.scratch = Scratch(self.context, staging.commit_queue)
        self.plans = KeptPlans()
        self.tables = Tables(self.context, self.device)
        self.results = BufferPool(self.context, self.device, staging.commit_queue, self.timeline)
        if not self.in_order:
            self.results.close()

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        check_fits(self.device, array.nbytes)
        return buffer_with(self.context, array)

    def close(self) -> None:
        # Its plans point back at it, which would leave its memory to the garbage collector.
        self.plans.clear()
        self.results.close()
        finish_before_exit(self.queue, self.device)


def workspace_of(queue: cl.CommandQueue) -> Workspace:
    workspace = _workspaces.get(queue.int_ptr)
    if workspace is None:
        with _workspaces_lock:
            workspace = _workspaces.get(queue.int_ptr) or _admit(queue)
    workspace.last_used = next(_clock)
    return workspace


def forget_workspaces() -> None:
    with _workspaces_lock:
        for workspace in _workspaces.values():
            workspace.close()
        _workspaces.clear()


def forget_plans() -> None:
    for workspace in list(_workspaces.values()):
        workspace.plans.clear()


@atexit.register
def _at_exit() -> None:
    for workspace in list(_workspaces.values()):
        finish_before_exit(workspace.queue, workspace.device)
    await_busy_queues()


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
    staging = siblings[0].staging if siblings else Staging(context, device)
    recent = list(dict.fromkeys([programs, *(workspace.programs for workspace in newest_first)]))
    dropped = [s for s in newest_first if s.programs in recent[CONTEXTS_KEPT_PER_DEVICE:]]
    for workspace in dropped + siblings[QUEUES_KEPT_PER_CONTEXT - 1 :]:
        _workspaces.pop(workspace.queue.int_ptr).close()
    # A wrapper of our own: the caller's is finalised when its `with` block ends.
    workspace = Workspace(cl.CommandQueue.from_int_ptr(queue.int_ptr), programs, staging)
    # The scratch memory of a recording, or of a product in tiles, is never idle.
    free_on_demand(workspace.scratch)
    free_on_demand(workspace.tables)
    _workspaces[queue.int_ptr] = workspace
    return workspace

"""Gathers calls on device arrays in place of running them."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clblas.core.errors import ArgumentValueError
from clblas.runtime.bound_launches import BoundLaunches
from clblas.runtime.event_guard import EventGuard
from clblas.runtime.memory import BufferPool, Lease
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import Workspace

active_recorder: ContextVar[Recorder | None] = ContextVar("clblas_recorder", default=None)


class Recorder:
    """Results come from a pool of its own. It holds them weakly, so that one which is dropped
    leaves its memory to a later one, as it would outside a recording."""

    def __init__(self, *, blocks_arrays: bool = True) -> None:
        self.guard, self._blocks_arrays = EventGuard(), blocks_arrays
        self._workspace: Workspace | None = None
        self._calls: list[tuple[Plan, list[Any]]] = []
        self._wait_for: list[cl.Event] = []
        # By their ids, the `events` of the arrays that were there before.
        self._outside: dict[int, list[cl.Event]] = {}
        self._results: list[weakref.ref[Lease]] = []
        # By its handle, a second wrapper of each of the pool's buffers, which keeps it alive.
        self._buffers: dict[int, object] = {}

    def pool_for(self, workspace: Workspace) -> BufferPool:
        if self._workspace is None:
            self._workspace = workspace
            self._pool = BufferPool(
                workspace.context, workspace.device, workspace.staging.commit_queue
            )
        if workspace.queue != self._workspace.queue:
            raise ArgumentValueError(
                "it would run on another queue than the recording's first call; "
                "give all calls of a recording one queue"
            )
        return self._pool

    def add(
        self, plan: Plan, values: list[Any], wait_for: Sequence[cl.Event], arrays: Iterable[Array]
    ) -> None:
        """`arrays` are the call's operands and results."""
        for array in arrays:
            events = self.guard.unguarded(array)
            if isinstance(events, Lease) and events.pool is self._pool:
                self._results.append(weakref.ref(events))
                handle = events.buffer.int_ptr
                if handle not in self._buffers:
                    self._buffers[handle] = cl.Buffer.from_int_ptr(handle)
            else:
                self._outside[id(events)] = events
                if self._blocks_arrays:
                    self.guard.block_other_views(events)
            if self._blocks_arrays:
                self.guard.block(array)
        self._wait_for += wait_for
        self._calls.append((plan, [self._buffers.get(getattr(v, "int_ptr", 0), v) for v in values]))

    def finish(self) -> BoundLaunches | None:
        if self._workspace is None:
            return None
        self._pool.close()
        alive = {id(events): each for each in self._results if (events := each()) is not None}
        return BoundLaunches(
            self._workspace,
            self._calls,
            self._wait_for,
            list(self._outside.values()),
            list(alive.values()),
        )

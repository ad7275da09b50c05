"""Gathers calls on device arrays in place of running them, and joins their launches in one plan."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import pyopencl as cl

from clblas.core.errors import ArgumentValueError, RecordingError
from clblas.runtime.executor import Step, events_to_await, note_use
from clblas.runtime.memory import BufferPool
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Kernel
from clblas.runtime.storage import Storage
from clblas.runtime.workspaces import Scratch, Workspace, workspace_of

active_recorder: ContextVar[Recorder | None] = ContextVar("clblas_recorder", default=None)


def refuse_in_recording(action: str) -> None:
    if active_recorder.get():
        raise RecordingError(
            f"{action} needs the host, and the calls of a recording have not run yet; do it "
            "before or after the block"
        )


class Recorder:
    """Results come from a pool of its own. It holds them weakly, so that one which is dropped
    leaves its memory to a later one, as it would outside a recording."""

    def __init__(self) -> None:
        self._plan: Plan | None = None
        self._calls: list[tuple[Plan, list[Any]]] = []
        self._wait_for: list[cl.Event] = []
        self.operands: set[Storage] = set()
        # Those of the pyopencl arrays that the block has used, which may have been made in it.
        self.adopted: list[Storage] = []
        self._results: weakref.WeakSet[Storage] = weakref.WeakSet()

    def pool_for(self, workspace: Workspace) -> BufferPool:
        if self._plan is None:
            self._plan, commit_queue = Plan(workspace), workspace.staging.commit_queue
            self._pool = BufferPool(
                workspace.context, workspace.device, commit_queue, workspace.timeline
            )
        if workspace.queue != self._plan.workspace.queue:
            raise ArgumentValueError(
                "it would run on another queue than the recording's first call; "
                "give all calls of a recording one queue"
            )
        return self._pool

    def add(
        self, plan: Plan, values: list[Any], wait_for: Sequence[cl.Event], used: Iterable[Storage]
    ) -> None:
        for storage in used:
            (self._results if storage.pool is self._pool else self.operands).add(storage)
        self._wait_for += wait_for
        # A kernel does not keep its buffers alive, but these values do.
        self._calls.append((plan, values))

    def finish(self) -> None:
        """Give each launch a kernel of its own, whose arguments are set once."""
        if (whole := self._plan) is None:
            return
        self._pool.close()
        workspace, copies = whole.workspace, []
        scratch = Scratch(workspace.context, workspace.staging.commit_queue)
        needs = (
            (values[slot], level)
            for plan, values in self._calls
            for level, slot in enumerate(plan.scratch_slots)
        )
        for size, level in sorted(needs, reverse=True):
            scratch.at_least(level, size)
        for plan, values in self._calls:
            plan.bind(values, scratch)
            whole.reports_faults |= plan.reports_faults
            whole.tallied += plan.tallied
            own = {}
            for step in (step for step in plan.steps if step.slots):
                kernel, first = step.kernel.copy(), len(whole.values)
                kernel.handle.set_args(*step.arguments_in(values))
                whole.values += values[step.first : step.first + 2]
                bound = Step(workspace.queue, kernel, step.group_size, first, [], [], step.record)
                bound.items.value = whole.values[first]
                own[step.first] = bound
                copies.append((step.kernel, kernel))
            whole.steps += (own[step.first] for step in plan.steps)
        weakref.finalize(self, _give_back, copies)

    def run(self, wait_for: Iterable[cl.Event] = (), times: int = 1) -> None:
        if (plan := self._plan) is None:
            return
        # This is also where a forked child is refused.
        workspace = workspace_of(plan.workspace.queue)
        storages = [*self.operands, *self._results]
        awaited = events_to_await(workspace, storages, [*wait_for, *self._wait_for])
        self._wait_for, after = [], awaited
        for _ in range(times):
            event = plan.submit(plan.values, after)
            after = [] if workspace.in_order else [event]
        note_use(workspace, storages, storages, awaited, event)


def _give_back(copies: list[tuple[Kernel, Kernel]]) -> None:
    for original, copy in copies:
        original.spares.append(copy)

"""The launches of a recording, each with a kernel of its own whose arguments are set once."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clblas.runtime.driver_errors import StatusError
from clblas.runtime.memory import Lease
from clblas.runtime.plan import Plan, Step, kernel_types
from clblas.runtime.trace import active_traces, report
from clblas.runtime.workspaces import Scratch, Workspace, workspace_of


class BoundLaunches:
    def __init__(
        self,
        workspace: Workspace,
        calls: Sequence[tuple[Plan, list[Any]]],
        wait_for: list[cl.Event],
        operands: list[list[cl.Event]],
        results: list[weakref.ref[Lease]],
    ) -> None:
        """`operands` and `results` are the `events` of the arrays that the calls use."""
        self._users_queue, self._context = workspace.queue, workspace.context
        # With no events between them, only the queue keeps the launches in order.
        self._queue = workspace.queue
        if not workspace.in_order:
            self._queue = cl.CommandQueue(workspace.context, workspace.device.handle)
        self._wait_for, self._operands, self._results = wait_for, operands, results
        self._last_event: cl.Event | None = None
        self._lock = threading.Lock()

        scratch = Scratch(workspace.context, workspace.staging.commit_queue)
        needs = (
            (size, level) for plan, _ in calls for level, (_, size) in enumerate(plan.scratch_needs)
        )
        for size, level in sorted(needs, reverse=True):
            scratch.at_least(level, size)
        for plan, values in calls:
            plan.bind(values, scratch)
        # A kernel does not keep its buffers alive.
        self._values = [values for _, values in calls]
        spares = workspace.programs.spare_kernels
        steps = [(step, values) for plan, values in calls for step in plan.steps]
        homes = [spares.setdefault(id(step.kernel), []) for step, _ in steps]
        self._steps = [_bound(*each, home) for each, home in zip(steps, homes, strict=True)]
        weakref.finalize(self, _give_back, self._steps, homes)
        self._eventless = [step.eventless(self._queue) for step in self._steps]

    def enqueue(self, wait_for: list[cl.Event], times: int = 1) -> None:
        # This is where a forked child is refused.
        workspace = workspace_of(self._users_queue)
        lists = self._operands + [own for each in self._results if (own := each()) is not None]
        with self._lock:
            last = self._last_event
            awaited = [event for events in lists for event in events if event is not last]
            if awaited := [*awaited, *wait_for, *self._wait_for]:
                workspace.timeline.end_span()
            event = self._launch(awaited, times)
            if self._queue is not self._users_queue:
                self._queue.flush()
                event = cl.enqueue_marker(self._users_queue, wait_for=[event])
            self._last_event = workspace.last_event = event
            self._wait_for = []
            for events in lists:
                events[:] = (event,)
        if active_traces.get():
            report(step.record for step in self._steps * times)

    def _launch(self, wait_for: list[cl.Event], times: int) -> cl.Event:
        queue = self._queue
        if not self._steps:
            return cl.enqueue_marker(queue, wait_for=wait_for)
        if wait_for:
            cl.enqueue_barrier(queue, wait_for=wait_for)
        for launch in (self._eventless * times)[:-1]:
            if status := launch():
                raise StatusError("clEnqueueNDRangeKernel", status)
        last = self._steps[-1]
        return cl.enqueue_nd_range_kernel(queue, last.kernel, last.global_size, last.group_size)


def _give_back(steps: list[Step], homes: list[list[cl.Kernel]]) -> None:
    for step, home in zip(steps, homes, strict=True):
        home.append(step.kernel)


def _bound(step: Step, values: list[Any], spares: list[cl.Kernel]) -> Step:
    try:
        kernel = spares.pop()
    except IndexError:
        kernel = cl.Kernel(step.kernel.program, step.kernel.function_name)
        kernel.set_scalar_arg_dtypes(list(kernel_types(step.arguments)))
    kernel.set_args(*step.filled(values))
    return step._replace(kernel=kernel)

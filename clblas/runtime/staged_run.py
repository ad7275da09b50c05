"""Runs a plan with host operands on a device that has memory of its own.

Each launch waits only for the buffers that it uses, and each buffer starts back after the last
launch that uses it. So a plan in several parts computes on one while others travel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.runtime.plan import Plan
from clblas.runtime.staging import STAGE_BYTES, Chunk
from clblas.runtime.transfers import HostArrays, Transfer

# Up to this many bytes in all, waking threads takes longer than the copies that they would share.
MOST_FOR_ONE_THREAD = 2**22


def run_staged(
    plan: Plan,
    values: list[Any],
    arrays: HostArrays,
    wait_for: Sequence[cl.Event],
    *,
    waits: bool,
) -> cl.Event:
    """Submit the plan. Unless it `waits`, that only reads from the host."""
    staging, transfers = plan.workspace.staging, plan.transfers
    buffers = [staging.take_buffer(transfer.start + transfer.size) for transfer in transfers]
    for transfer, buffer in zip(transfers, buffers, strict=True):
        values[transfer.slot] = buffer
    if sum(transfer.size for transfer in transfers) > MOST_FOR_ONE_THREAD:
        event = _ThreadedRun(plan, values, arrays).run(wait_for)
    else:
        event = _run_alone(plan, values, arrays, wait_for, waits)
    if waits:
        # Not every driver fails a read because the kernel before it has failed.
        event.wait()
    staging.give_back(buffers, after=None if waits else event)
    return event


def _run_alone(
    plan: Plan, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event], waits: bool
) -> cl.Event:
    workspace, staging = plan.workspace, plan.workspace.staging
    # A stage must not sit behind the earlier work of a queue that the call will not wait for.
    queue = workspace.queue if waits else staging.upload_queue
    uploads = [
        staging.upload(queue, chunk)
        for transfer in plan.transfers
        if transfer.source
        for chunk in _whole(transfer, transfer.source.of(arrays), values).split(STAGE_BYTES)
    ]
    event = plan.submit(values, wait_for if waits and workspace.in_order else [*wait_for, *uploads])
    for transfer in plan.transfers:
        if target := transfer.target:
            entries = _destination(transfer, arrays)
            for chunk in _whole(transfer, entries, values).split(STAGE_BYTES):
                staging.download(queue, chunk, [event])
            if not target.is_view:
                target.assign(arrays, entries)
    return event


class _ThreadedRun:
    def __init__(self, plan: Plan, values: list[Any], arrays: HostArrays) -> None:
        self._plan, self._values, self._arrays = plan, values, arrays
        self._staging = plan.workspace.staging
        self._jobs: list[Future[Any]] = []
        self._users: dict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(plan.steps):
            for _, slot in step.buffers:
                self._users[slot].append(index)
        # By the index of the first launch that needs them.
        self._uploads: dict[int, list[Future[cl.Event]]] = defaultdict(list)
        self._events: list[cl.Event] = []

    def run(self, wait_for: Sequence[cl.Event]) -> cl.Event:
        try:
            return self._run(wait_for)
        except BaseException:
            # No thread may go on writing the caller's arrays.
            wait([job for job in self._jobs if not job.cancel()])
            raise

    def before(self, step: int) -> None:
        if uploads := self._uploads.pop(step, None):
            self._plan.workspace.queue.flush()
            cl.wait_for_events([upload.result() for upload in uploads])

    def after(self, event: cl.Event) -> None:
        self._events.append(event)

    def _run(self, wait_for: Sequence[cl.Event]) -> cl.Event:
        staging, arrays = self._staging, self._arrays
        for transfer in sorted(self._plan.transfers, key=self._first_user):
            if transfer.source:
                self._uploads[self._first_user(transfer)] += (
                    self._start(staging.upload, staging.upload_queue, chunk)
                    for chunk in self._chunks(transfer, transfer.source.of(arrays))
                )
        outputs = [
            (transfer, transfer.target, _destination(transfer, arrays))
            for transfer in sorted(self._plan.transfers, key=self._last_user)
            if transfer.target
        ]
        # While the device computes, the threads have nothing else to do.
        touches = {
            transfer.slot: [self._start(chunk.touch) for chunk in self._chunks(transfer, entries)]
            for transfer, _, entries in outputs
            if transfer.makes_result
        }
        # The first wait is the long one, so it must not hold the lock that launches take.
        self.before(0)
        event = self._plan.submit(self._values, wait_for, self)
        self._plan.workspace.queue.flush()
        for transfer, _, entries in outputs:
            wait(touches.get(transfer.slot, ()))
            (self._events[self._last_user(transfer)] if self._events else event).wait()
            for chunk in self._chunks(transfer, entries):
                self._start(staging.download, staging.download_queue, chunk, [])
        for job in self._jobs:
            job.result()
        for _, target, entries in outputs:
            if not target.is_view:
                target.assign(arrays, entries)
        return event

    def _first_user(self, transfer: Transfer) -> int:
        return min(self._users[transfer.slot], default=0)

    def _last_user(self, transfer: Transfer) -> int:
        return max(self._users[transfer.slot], default=0)

    def _chunks(self, transfer: Transfer, entries: Any) -> list[Chunk]:
        return list(_whole(transfer, entries, self._values).split(STAGE_BYTES))

    def _start(self, *job: Any) -> Future[Any]:
        self._jobs.append(self._staging.threads.submit(*job))
        return self._jobs[-1]


def _whole(transfer: Transfer, entries: Any, values: list[Any]) -> Chunk:
    return Chunk(entries, transfer.dtype, values[transfer.slot], transfer.start)


def _destination(transfer: Transfer, arrays: HostArrays) -> Any:
    """The target's entries, or room for them if they are not a view."""
    assert transfer.target
    if transfer.target.is_view:
        return transfer.target.of(arrays)
    return np.empty(transfer.size // transfer.dtype.itemsize, transfer.dtype)

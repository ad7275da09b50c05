"""Runs a plan with host operands on a device that has memory of its own.

Each launch waits only for the chunks that it uses, and each chunk starts back after the last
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
from clblas.runtime.transfers import HostArrays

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
    """Submit the plan. Unless it `waits`, it only reads from the host."""
    staging, transfers = plan.workspace.staging, plan.transfers
    buffers, total = [], 0
    # For each way, a transfer's slot and all of its entries.
    ups: list[tuple[int, Chunk]] = []
    downs: list[tuple[int, Chunk]] = []
    for transfer in transfers:
        slot, dtype, start, size, source, target, _ = transfer
        values[slot] = buffer = staging.take_buffer(start + size)
        buffers.append(buffer)
        total += size
        if source:
            ups.append((slot, Chunk(source.of(arrays), dtype, buffer, start)))
        if target:
            room = target.of(arrays) if target.is_view else np.empty(size // dtype.itemsize, dtype)
            downs.append((slot, Chunk(room, dtype, buffer, start)))
    if total > MOST_FOR_ONE_THREAD:
        event = _ThreadedRun(plan).run(values, ups, downs, wait_for)
    else:
        event = _run_alone(plan, values, ups, downs, wait_for, waits)
    if waits:
        # Not every driver fails a read because the kernel before it has failed.
        event.wait()
    staging.give_back(buffers, after=None if waits else event)
    targets = (transfer.target for transfer in transfers if transfer.target)
    for target, (_, whole) in zip(targets, downs, strict=True):
        if not target.is_view:
            target.assign(arrays, whole.entries)
    return event


def _run_alone(
    plan: Plan,
    values: list[Any],
    ups: list[tuple[int, Chunk]],
    downs: list[tuple[int, Chunk]],
    wait_for: Sequence[cl.Event],
    waits: bool,
) -> cl.Event:
    workspace, staging = plan.workspace, plan.workspace.staging
    # A stage must not sit behind the earlier work of a queue that the call will not wait for.
    queue = workspace.queue if waits else staging.upload_queue
    uploads = [staging.upload(queue, c) for _, whole in ups for c in whole.split(STAGE_BYTES)]
    event = plan.submit(values, wait_for if waits and workspace.in_order else [*wait_for, *uploads])
    for _, whole in downs:
        for chunk in whole.split(STAGE_BYTES):
            staging.download(queue, chunk, [event])
    return event


class _ThreadedRun:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._staging = plan, plan.workspace.staging
        self._jobs: list[Future[Any]] = []
        # By the index of the first launch that needs them.
        self._uploads: dict[int, list[Future[cl.Event]]] = defaultdict(list)
        self._events: list[cl.Event] = []

    def run(
        self,
        values: list[Any],
        ups: list[tuple[int, Chunk]],
        downs: list[tuple[int, Chunk]],
        wait_for: Sequence[cl.Event],
    ) -> cl.Event:
        staging, queue = self._staging, self._plan.workspace.queue
        new = {transfer.slot for transfer in self._plan.transfers if transfer.makes_result}
        try:
            for step, _, chunk in self._in_order_of_use(ups, 0):
                self._uploads[step].append(self._start(staging.upload, staging.upload_queue, chunk))
            # While the device computes, the threads have nothing else to do.
            downloads = [
                (step, chunk, self._start(chunk.touch) if slot in new else None)
                for step, slot, chunk in self._in_order_of_use(downs, -1)
            ]
            # The first wait is the long one, so it must not hold the lock that launches take.
            self.before(0)
            event = self._plan.submit(values, wait_for, self)
            queue.flush()
            for step, chunk, touch in downloads:
                (self._events[step] if self._events else event).wait()
                if touch and not touch.cancel():
                    touch.result()
                self._start(staging.download, staging.download_queue, chunk, [])
            for job in self._jobs:
                if not job.cancelled():
                    job.result()
        except BaseException:
            # No thread may go on writing the caller's arrays.
            wait([job for job in self._jobs if not job.cancel()])
            raise
        return event

    def before(self, step: int) -> None:
        if uploads := self._uploads.pop(step, None):
            self._plan.workspace.queue.flush()
            cl.wait_for_events([upload.result() for upload in uploads])

    def after(self, event: cl.Event) -> None:
        self._events.append(event)

    def _in_order_of_use(
        self, wholes: list[tuple[int, Chunk]], which: int
    ) -> list[tuple[int, int, Chunk]]:
        """Each chunk, after the index of its first (0) or last (-1) launch, and its slot."""
        placed = []
        for slot, whole in wholes:
            uses = self._plan.uses_of(slot)
            for chunk in whole.split(STAGE_BYTES):
                end = chunk.start + chunk.size
                users = [i for i, used in uses if chunk.start < used.stop and used.start < end]
                placed.append((users[which] if users else 0, slot, chunk))
        return sorted(placed, key=lambda each: each[0])

    def _start(self, *job: Any) -> Future[Any]:
        self._jobs.append(self._staging.threads.submit(*job))
        return self._jobs[-1]

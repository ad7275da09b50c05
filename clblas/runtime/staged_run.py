"""Runs a plan with host operands on a device that has memory of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clblas.core.errors import OutOfMemoryError
from clblas.runtime.pipeline import Pipeline
from clblas.runtime.plan import Plan
from clblas.runtime.staging import LANES, STAGE_BYTES, Lane
from clblas.runtime.transfers import HostArrays

# With less than this for each, waking a lane's thread takes longer than the copies that it saves.
_LEAST_BYTES_FOR_A_LANE = 3 * 2**20
# Each copy in a stage starts on a cache line.
_STAGE_ALIGNMENT = 64


class StagedRun:
    """Unless the call `waits`, its plan only reads from the host."""

    def __init__(self, plan: Plan, waits: bool) -> None:
        self._plan, self._waits, self._staging = plan, waits, plan.workspace.staging
        self._capacities = [
            (slot, self._staging.buffers.capacity_for(start + size))
            for slot, _, start, size, *_ in plan.transfers
        ]
        needed, device = sum(capacity for _, capacity in self._capacities), plan.device
        if needed > device.memory_bytes:
            raise OutOfMemoryError(
                f"needs {needed:,} bytes for its host arrays, but {device.name} has "
                f"{device.memory_bytes:,}; split the problem into blocks"
            )
        # If all the copies fit in one stage, these are the transfers with their places there.
        self._ups, self._downs, total = [], [], 0
        for transfer in plan.transfers:
            if transfer.source:
                self._ups.append((total, *transfer[:4], transfer.source))
            if transfer.target:
                self._downs.append((total, *transfer[:4], transfer.target))
            total += -(-transfer.size // _STAGE_ALIGNMENT) * _STAGE_ALIGNMENT
        self._lanes = 0 if total <= STAGE_BYTES else max(1, total // _LEAST_BYTES_FOR_A_LANE)

    def __call__(
        self, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
    ) -> cl.Event:
        staging, pool = self._staging, self._staging.buffers
        for slot, capacity in self._capacities:
            values[slot] = pool.take(capacity)
        lanes = staging.take_lanes(min(LANES, self._lanes or 1))
        try:
            if self._lanes:
                event = Pipeline(self._plan, values, arrays).run(lanes, wait_for)
            else:
                event = self._run_in_one_stage(lanes[0], values, arrays, wait_for)
        finally:
            staging.give_back_lanes(lanes)
        if self._waits:
            # Not every driver fails a read because the kernel before it has failed.
            if event.command_execution_status:
                event.wait()
            for slot, _ in self._capacities:
                pool.give_back(values[slot])
        else:
            staging.give_back_after(event, [values[slot] for slot, _ in self._capacities])
        return event

    def _run_in_one_stage(
        self, lane: Lane, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
    ) -> cl.Event:
        workspace = self._plan.workspace
        # Transfers need no events where they share the queue's order. But the stage must not sit
        # behind the earlier work of a queue that the call will not wait for.
        is_ordered = self._waits and workspace.in_order
        queue = workspace.queue if is_ordered else lane.queue
        try:
            for place, slot, dtype, start, size, source in self._ups:
                lane.put(place, dtype, source.of(arrays))
                lane.write(queue, place, values[slot], start, size, not is_ordered)
            event = self._plan.submit(values, wait_for)
            if self._waits and not (is_ordered and self._downs):
                event.wait()
            for place, slot, dtype, start, size, target in self._downs:
                lane.read(queue, place, values[slot], start, size)
                target.assign(arrays, lane.stage[place : place + size].view(dtype))
        except BaseException:
            # The driver may still be reading the stage.
            queue.finish()
            raise
        return event

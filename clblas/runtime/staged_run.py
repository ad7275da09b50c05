"""Runs a plan with host operands on a device that has memory of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.core.errors import OutOfMemoryError
from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.mover import DOWNLOAD, UPLOAD, Move, Mover
from clblas.runtime.plan import Plan
from clblas.runtime.staging import LANES, STAGE_BYTES, Chunk, lanes_for
from clblas.runtime.transfers import HostArrays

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
        self._ups, self._downs, self._total = [], [], 0
        for transfer in plan.transfers:
            if transfer.source:
                self._ups.append((self._total, *transfer[:4], transfer.source))
            if transfer.target:
                self._downs.append((self._total, *transfer[:4], transfer.target))
            self._total += -(-transfer.size // _STAGE_ALIGNMENT) * _STAGE_ALIGNMENT

    def __call__(self, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]) -> Any:
        staging, storages = self._staging, []
        for slot, capacity in self._capacities:
            storages.append(staging.buffers.take(capacity))
            values[slot] = storages[-1].buffer
        try:
            if self._total <= STAGE_BYTES:
                event = self._run_in_one_stage(values, arrays, wait_for)
            else:
                event = self._run_in_chunks(values, arrays, wait_for)
            if not self._waits:
                staging.hold_until(event, storages)
            elif event.command_execution_status:
                # Not every driver fails a read because the kernel before it has failed.
                event.wait()
        except BaseException:
            # Launches may still be using the buffers.
            for storage in storages:
                storage.pool = None
            raise
        return event

    def _run_in_one_stage(
        self, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
    ) -> Any:
        workspace, lanes = self._plan.workspace, self._staging.take_lanes(1)
        lane = lanes[0]
        # Transfers need no events where they share the queue's order. But the stage must not sit
        # behind the earlier work of a queue that the call will not wait for.
        is_ordered = self._waits and workspace.in_order
        queue = workspace.queue if is_ordered else lane.queue
        try:
            for place, slot, dtype, start, size, source in self._ups:
                lane.put(place, dtype, source.of(arrays))
                write_buffer(queue, values[slot], start, lane.address + place, size, not is_ordered)
            event = self._plan.submit(values, wait_for)
            if self._waits and not (is_ordered and self._downs):
                event.wait()
            for place, slot, dtype, start, size, target in self._downs:
                read_buffer(queue, values[slot], start, lane.address + place, size)
                target.assign(arrays, lane.stage[place : place + size].view(dtype))
        except BaseException:
            # The driver may still be reading the stage.
            queue.finish()
            raise
        finally:
            self._staging.give_back_lanes(lanes)
        return event

    def _run_in_chunks(
        self, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
    ) -> Any:
        """Each launch waits only for the chunks that it uses, and each chunk starts back after the
        last launch that uses it. So a plan in several parts computes on one while others travel."""
        ups: list[tuple[int, Chunk]] = []
        downs: list[tuple[int, Chunk]] = []
        workspace, scattered = self._plan.workspace, []
        for slot, dtype, start, size, source, target, _ in self._plan.transfers:
            if source:
                ups += self._chunks(slot, Chunk(source.of(arrays), dtype, values[slot], start), 0)
            if target:
                if not target.is_view:
                    scattered.append((target, np.empty(size // dtype.itemsize, dtype)))
                room = target.of(arrays) if target.is_view else scattered[-1][1]
                downs += self._chunks(slot, Chunk(room, dtype, values[slot], start), -1)
        uploads: dict[int, list[Move]] = defaultdict(list)
        events: list[cl.Event] = []

        def launched(event: cl.Event) -> None:
            workspace.queue.flush()
            events.append(event)
            if moves := uploads.get(len(events)):
                mover.wait(moves)

        with Mover(workspace, lanes_for(chunk for _, chunk in ups + downs)) as mover:
            for step, chunk in sorted(ups, key=lambda each: each[0]):
                uploads[step] += mover.add(UPLOAD, chunk)
            # The first wait is the long one, so it must not hold the lock that launches take.
            mover.wait(uploads.pop(0, []))
            event, moves = self._plan.submit(values, wait_for, launched=launched), []
            # All inputs have left by now, so an output may share its memory with one.
            for step, chunk in sorted(downs, key=lambda each: each[0]):
                moves += mover.add(DOWNLOAD, chunk, events[step] if events else event)
            mover.wait(moves)
        for target, room in scattered:
            target.assign(arrays, room)
        return event

    def _chunks(self, slot: int, whole: Chunk, which: int) -> Iterator[tuple[int, Chunk]]:
        """Each with the first or the last launch that uses it. If none does, that is the first."""
        uses = self._plan.uses_of(slot)
        for chunk in whole.split(_chunk_bytes(self._total)):
            end = chunk.start + chunk.size
            users = [step for step, used in uses if chunk.start < used.stop and used.start < end]
            yield (users or [0])[which], chunk


def _chunk_bytes(total: int) -> int:
    """Each lane should get a few chunks, or one that starts late holds up the rest."""
    return STAGE_BYTES if total >= 2 * LANES * STAGE_BYTES else STAGE_BYTES // 2

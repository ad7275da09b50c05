"""Runs a plan with host operands on a device that has memory of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.pipeline import Pipeline
from clblas.runtime.plan import Plan
from clblas.runtime.transfers import HostArrays, Part, Transfer, address_of

# With less than this for each, waking a lane's thread takes longer than the copies that it saves.
LEAST_BYTES_FOR_A_LANE = 2**22


def run_staged(
    plan: Plan, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event], waits: bool
) -> cl.Event:
    """Submit the plan. Unless it `waits`, it only reads from the host."""
    staging = plan.workspace.staging
    pool, buffers, total = staging.buffers, [], 0
    for slot, _, start, size, _, _, _ in plan.transfers:
        values[slot] = buffer = pool.take(pool.capacity_for(start + size))
        buffers.append(buffer)
        total += size
    wanted = total // LEAST_BYTES_FOR_A_LANE
    if wanted > 1 and (lanes := staging.take_lanes(wanted)):
        try:
            event = Pipeline(plan, values, arrays).run(lanes, wait_for)
        finally:
            staging.give_back_lanes(lanes)
    else:
        event = _run_directly(plan, values, arrays, wait_for, waits)
    if waits:
        # Not every driver fails a read because the kernel before it has failed.
        event.wait()
        for buffer in buffers:
            pool.give_back(buffer)
    else:
        staging.give_back_after(event, buffers)
    return event


def _run_directly(
    plan: Plan, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event], waits: bool
) -> cl.Event:
    """The driver copies small arrays as quickly as a lane would."""
    workspace = plan.workspace
    # Only where the call's own queue orders them, and the call waits for it, can writes go ahead.
    blocks = not (waits and workspace.in_order)
    queue, in_flight = workspace.staging.side_queue if blocks else workspace.queue, []
    try:
        for slot, dtype, start, _, source, _, _ in plan.transfers:
            if source:
                in_flight.append(np.asarray(source.of(arrays), dtype, order="C"))
                write_buffer(queue, values[slot], start, in_flight[-1], blocks=blocks)
        event = plan.submit(values, wait_for)
        if waits and (blocks or not plan.writes_host):
            event.wait()
        for transfer in plan.transfers:
            if transfer.target:
                _read(queue, values[transfer.slot], transfer, transfer.target, arrays)
    except BaseException:
        # The driver may still be reading the arrays in flight.
        queue.finish()
        raise
    return event


def _read(
    queue: cl.CommandQueue, buffer: cl.Buffer, transfer: Transfer, target: Part, arrays: HostArrays
) -> None:
    if target.is_view and (entries := target.of(arrays)).flags.c_contiguous:
        read_buffer(queue, buffer, transfer.start, address_of(entries), transfer.size)
    else:
        dense = np.empty(transfer.size // transfer.dtype.itemsize, transfer.dtype)
        read_buffer(queue, buffer, transfer.start, address_of(dense), transfer.size)
        target.assign(arrays, dense)

"""Runs a plan with host operands on a device that shares the host's memory.

Buffers wrap that memory with `USE_HOST_PTR`. The specification lets a driver work on a copy, so
what was written is read back onto itself, which costs nothing where the driver made none.
"""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.runtime.devices import Device
from clblas.runtime.direct_api import read_buffer
from clblas.runtime.plan import Plan
from clblas.runtime.transfers import HostArrays, Transfer, address_of, aligned_bytes, raw_bytes

_READ = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
_WRITE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_COPY = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR

# The size of OpenCL C's largest vector, at a multiple of which a driver's own buffers start.
# Intel's integrated GPUs work on a copy unless a buffer's size is such a multiple too.
BUFFER_ALIGNMENT = 128

# By the id of a run, the addresses that its buffers wrap. Two buffers over the same memory give
# undefined results, so runs that overlap take turns.
_wrapped: dict[int, list[range]] = {}
_turns = threading.Condition(threading.Lock())
# What the kernels of a run may still be using. It stays here if the wait for them is cut short.
_in_flight: dict[int, object] = {}


def window_alignment(device: Device) -> int:
    """A CPU's kernels take vectors from any address, and a GPU's rely on where a buffer starts."""
    return BUFFER_ALIGNMENT if device.shares_host_memory and not device.is_cpu else 1


def run_in_place(
    plan: Plan, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
) -> Any:
    """Run the plan, and wait for it."""
    context, queue = plan.workspace.context, plan.workspace.queue
    copies = [_dense_copy(transfer, arrays) for transfer in plan.transfers]
    spans = []
    for window in plan.windows:
        start = address_of(arrays[window.array]) - window.lead
        spans.append(range(start, start + window.size))
    run, written = id(values), []
    try:
        _await_turn(run, spans)
        for (slot, _, _, size, changed), span in zip(plan.windows, spans, strict=True):
            memory = _bytes_type(size).from_address(span.start)
            values[slot] = cl.Buffer(context, _WRITE if changed else _READ, 0, memory)
            written += [(slot, part.start, span.start + part.start, len(part)) for part in changed]
        for transfer, copy in zip(plan.transfers, copies, strict=True):
            size = -(-copy.nbytes // BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT
            memory = _bytes_type(size).from_address(address_of(copy))
            values[transfer.slot] = cl.Buffer(context, _WRITE, 0, memory)
            if transfer.target:
                written.append((transfer.slot, 0, address_of(copy), copy.nbytes))
        _in_flight[run] = values, arrays, copies
        try:
            event = plan.submit(values, wait_for)
            if not plan.workspace.in_order:
                event.wait()
            for slot, start, address, size in written:
                read_buffer(queue, values[slot], start, address, size)
            # Not every driver fails a read because the kernel before it has failed.
            event.wait()
        except BaseException:
            queue.finish()
            del _in_flight[run]
            raise
        del _in_flight[run]
    finally:
        for window in plan.windows:
            values[window.slot] = None
        with _turns:
            _wrapped.pop(run, None)
            _turns.notify_all()
    for transfer, copy in zip(plan.transfers, copies, strict=True):
        if transfer.target and not transfer.makes_result:
            transfer.target.assign(arrays, copy[transfer.start :].view(transfer.dtype))
    return event


def submit_with_copies(
    plan: Plan, values: list[Any], arrays: HostArrays, wait_for: Sequence[cl.Event]
) -> Any:
    """Submit a plan that only reads from the host. Its caller may change those arrays at once."""
    copy_to_buffers(plan, values, arrays)
    return plan.submit(values, wait_for)


def copy_to_buffers(plan: Plan, values: list[Any], arrays: HostArrays) -> None:
    for transfer in plan.transfers:
        assert transfer.source
        source = transfer.source.of(arrays)
        is_ready = not transfer.start and source.dtype == transfer.dtype
        copy = raw_bytes(source) if is_ready and source.flags.c_contiguous else None
        copy = _dense_copy(transfer, arrays) if copy is None else copy
        values[transfer.slot] = cl.Buffer(plan.workspace.context, _COPY, 0, copy)


def _dense_copy(transfer: Transfer, arrays: HostArrays) -> Any:
    if transfer.target and transfer.makes_result:
        memory = raw_bytes(arrays[transfer.target.array])
    else:
        memory = aligned_bytes(transfer.start + transfer.size, BUFFER_ALIGNMENT)
    if transfer.source:
        source = transfer.source.of(arrays)
        entries = memory[transfer.start :].view(transfer.dtype).reshape(source.shape)
        np.copyto(entries, source, casting="unsafe")
    return memory


def _await_turn(run: int, spans: list[range]) -> None:
    with _turns:
        while _wrapped and any(
            ours.start < theirs.stop and theirs.start < ours.stop
            for others in _wrapped.values()
            for theirs in others
            for ours in spans
        ):
            _turns.wait()
        _wrapped[run] = spans


@functools.lru_cache(maxsize=256)
def _bytes_type(size: int) -> Any:
    # ctypes takes far longer to make an array type than an instance of it.
    return ctypes.c_ubyte * size

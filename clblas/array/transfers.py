"""Copies of whole arrays between the host and a device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clblas.calls.arguments import Queue, checked_order, describe, element_for
from clblas.calls.operands import queue_for
from clblas.core import indexing
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentValueError
from clblas.runtime.allocation import check_fits
from clblas.runtime.direct_api import read_buffer, write_buffer
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.executor import events_to_await
from clblas.runtime.in_place import BUFFER_ALIGNMENT
from clblas.runtime.mover import DOWNLOAD, UPLOAD, Mover
from clblas.runtime.staging import STAGE_BYTES, Chunk, lanes_for, pinned_bytes
from clblas.runtime.transfers import address_of, aligned_bytes, raw_bytes
from clblas.runtime.workspaces import Workspace, workspace_of


def pinned_empty(
    shape: Any, dtype: DTypeLike, *, order: str = "C", queue: Queue = None
) -> NDArray[Any]:
    """A new numpy array that moves to and from the queue's device at the link's full rate.

    Its pages are locked in memory, and making it is slow, so keep it and use it again.
    """
    with errors_of("pinned_empty"):
        lengths, element = indexing.lengths(shape), element_for(dtype, STORED)
        workspace, layout = workspace_of(queue_for(queue, {})), checked_order(order)
        check_fits(workspace.device, size := math.prod(lengths) * element.size)
        if (own := workspace.staging.commit_queue) and size:
            memory = pinned_bytes(own, size)
        else:
            memory = aligned_bytes(size, BUFFER_ALIGNMENT)
    return memory.view(element.dtype).reshape(lengths, order=layout)  # type: ignore[call-overload, no-any-return]


def fetched(array: Any, queue: cl.CommandQueue, host: NDArray[Any] | None) -> NDArray[Any]:
    if host is not None and not (
        isinstance(host, np.ndarray)
        and (host.shape, host.dtype, host.flags.writeable) == (array.shape, array.dtype, True)
    ):
        raise ArgumentValueError(
            f"ary is {describe(host)}, but must be a writeable numpy array of shape {array.shape} "
            f"and dtype {array.dtype}"
        )
    source = array if _order_of(array) else array.copy(queue)
    order = _order_of(source)
    if host is None:
        host = np.empty(array.shape, array.dtype, order)
    workspace = workspace_of(queue)
    _move(DOWNLOAD, host if order == "C" else host.T, source, workspace)
    workspace.faults.check()
    if queue is not array.queue:
        workspace_of(array.queue).faults.check()
    return host


def can_send(host: Any, array: Any) -> bool:
    is_alike = type(host) is np.ndarray and (host.shape, host.dtype) == (array.shape, array.dtype)
    return is_alike and bool(_order_of(array))


def send(host: NDArray[Any], array: Any, queue: cl.CommandQueue) -> None:
    """The array is contiguous, and has the shape of `host`. It returns when that has arrived."""
    _move(UPLOAD, host if _order_of(array) == "C" else host.T, array, workspace_of(queue))
    if host.size:
        # Every earlier user has been waited for.
        array.storage.span = None


def _order_of(array: Any) -> Any:
    layout = array.layout
    return "C" if layout.is_dense("C") else "F" if layout.is_dense("F") else None


def _move(way: int, entries: NDArray[Any], array: Any, workspace: Workspace) -> None:
    """The entries are in the order of the array's memory."""
    if not entries.size:
        return
    queue, storage, (element, _, _, offset) = workspace.queue, array.storage, array.layout
    if awaited := events_to_await(workspace, [storage]):
        cl.wait_for_events(awaited)
    chunk = Chunk(entries, element.dtype, storage.buffer, offset * element.size)
    if chunk.size > STAGE_BYTES and not (workspace.device.shares_host_memory or storage.is_virtual):
        # The lanes have queues of their own.
        cl.enqueue_marker(queue).wait()
        with Mover(workspace, lanes_for([chunk])) as mover:
            mover.wait(mover.add(way, chunk))
        return
    dense = np.asarray(entries, element.dtype, "C")
    if storage.is_virtual:
        whole = cl.SVM(storage.buffer.buf[chunk.start : chunk.start + chunk.size])
        ends: Any = (whole, raw_bytes(dense)) if way == UPLOAD else (raw_bytes(dense), whole)
        cl.enqueue_copy(queue, *ends)
    elif way == UPLOAD:
        write_buffer(queue, chunk.buffer, chunk.start, address_of(dense), chunk.size, blocks=True)
    else:
        read_buffer(queue, chunk.buffer, chunk.start, address_of(dense), chunk.size)
    if way == DOWNLOAD and dense is not entries and dense.base is not entries:
        entries[...] = dense

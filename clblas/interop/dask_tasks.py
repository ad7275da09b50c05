"""What Dask's workers run for a product."""

from __future__ import annotations

import contextlib
import functools
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.calls.arguments import element_for
from clblas.calls.operands import as_host_array
from clblas.core.errors import Error
from clblas.interop.devices import default_queues
from clblas.routines.arrays.elementwise import add, astype
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.runtime.workspaces import workspace_of
from clblas.streaming.problem import HostArray, HostProduct, new_result
from clblas.streaming.team import multiply_in_tiles

PLUGIN_NAME = "clblas-device"

# A worker's threads take turns on its devices, so that the limit on memory holds for all together.
_turns: dict[Sequence[cl.CommandQueue], threading.Lock] = {}


def sum_of_products(
    a_chunks: list[Any],
    b_chunks: list[Any],
    *,
    dtype: np.dtype[Any],
    output: np.dtype[Any],
    limit: int | None,
    precision: str,
) -> HostArray:
    """The sum of the products of each chunk of A with its chunk of B, computed in `dtype`."""
    with _turn_on_devices() as queues:
        left = [as_host_array("a chunk of a", chunk) for chunk in a_chunks]
        right = [as_host_array("a chunk of b", chunk) for chunk in b_chunks]
        stack = np.broadcast_shapes(left[0].shape[:-2], right[0].shape[:-2])
        pairs = [
            (np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(b, stack + b.shape[-2:]))
            for a, b in zip(left, right, strict=True)
        ]
        c = new_result((*stack, left[0].shape[-2], right[0].shape[-1]), element_for(output))
        product = HostProduct(element_for(dtype), pairs, c, precision=precision)
        multiply_in_tiles(product, queues, limit)
        return c


def sum_of_shares(shares: list[HostArray], *, output: np.dtype[Any], limit: int | None) -> Any:
    """The sum of some tasks' results, which is then rounded to `output`."""
    with _turn_on_devices() as queues:
        queue, flat = queues[0], [share.reshape(-1) for share in shares]
        total = np.empty(flat[0].size, output)
        # Two terms and their sum are on the device at once, each in a buffer that is rounded up.
        run = min(limit or sys.maxsize, queue.device.max_mem_alloc_size) // (4 * flat[0].itemsize)
        for start in range(0, total.size, run):
            runs = (share[start : start + run] for share in flat)
            summed = functools.reduce(functools.partial(add, queue=queue), runs)
            is_wide = summed.dtype == output
            total[start : start + run] = summed if is_wide else astype(summed, output, queue=queue)
            # Buffers that are kept for reuse would count against the next product's limit.
            workspace_of(queue).staging.buffers.free_idle()
        return total.reshape(shares[0].shape)


@contextlib.contextmanager
def naming_worker(worker: Any) -> Iterator[None]:
    """Say in an error where it came from. Dask's local schedulers have no worker."""
    try:
        try:
            yield
        except DRIVER_ERRORS as error:
            # A driver's error cannot be pickled for its way to the client.
            raise explained("matmul", error) from None
    except Error as error:
        if worker is None:
            raise
        where = f"worker {worker.name} ({worker.address}) on {socket.gethostname()}"
        raise explained(where, error) from None


@contextlib.contextmanager
def _turn_on_devices() -> Iterator[Sequence[cl.CommandQueue]]:
    worker = _this_worker()
    with naming_worker(worker):
        plugin = worker.plugins.get(PLUGIN_NAME) if worker else None
        queues = (plugin.queue,) if plugin and plugin.queue else default_queues()
        with _turns.setdefault(queues, threading.Lock()):
            yield queues


def _this_worker() -> Any:
    if "distributed" in sys.modules:
        with contextlib.suppress(ValueError):
            return sys.modules["distributed"].get_worker()
    return None

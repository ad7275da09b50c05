"""How costs that should be flat, or linear in the size, grow at ten times the size."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyopencl as cl

from clblas.array.creation import zeros
from clblas.cli.terminal import duration, table
from clblas.database.entries import Entry, shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.operation import catalogue_of, set_catalogue
from clblas.routines.arrays.matmul import matmul
from clblas.routines.blas.batched import saxpy_batched
from clblas.routines.blas.matrix_products import sgemm
from clblas.routines.nn.convolution import col2im
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.trial import seconds_per_call


def growth_table(queue: cl.CommandQueue) -> str:
    def mebibytes(size: float) -> str:
        return f"{size / 2**20:.1f} MiB"

    rows = [["cost", "size", "there", "at ten times the size", "growth"]]
    costs: list[
        tuple[str, int, Callable[[cl.CommandQueue, int], float], Callable[[float], str]]
    ] = [
        ("memory of kept plans, after broadcast matmuls", 25, _kept_bytes, mebibytes),
        ("saxpy_batched, with interleaved members", 10_000, _interleaved_members, duration),
        ("a small sgemm of a new size, with tuned shapes", 300, _look_up, duration),
        ("col2im, with entries under a large kernel", 10**6, _col2im, duration),
    ]
    for name, size, measure, shown in costs:
        small, large = measure(queue, size), measure(queue, 10 * size)
        rows.append([name, f"{size:,}", shown(small), shown(large), f"{large / small:.1f}"])
    return table(rows)


def _least_seconds(queue: cl.CommandQueue, run: Callable[[], object], calls: int = 1) -> float:
    return min(seconds_per_call(run, queue.finish, calls) for _ in range(5))


def _kept_bytes(queue: cl.CommandQueue, calls: int) -> float:
    plans = workspace_of(queue).plans
    plans.clear()
    a, b = (
        zeros((200 + calls, 1, 1, 1), np.float32, queue=queue),
        zeros((500, 1, 1), np.float32, queue=queue),
    )
    for count in range(200, 200 + calls):
        matmul(a[:count], b).finish()
    return plans.size


def _interleaved_members(queue: cl.CommandQueue, members: int) -> float:
    x, y = (zeros(4 * members, np.float32, queue=queue) for _ in range(2))
    offsets = np.arange(members)
    return _least_seconds(
        queue, lambda: saxpy_batched(x, y, 4, 2.0, offsets, offsets, members, members)
    )


def _look_up(queue: cl.CommandQueue, shapes: int) -> float:
    device = workspace_of(queue).device
    sizes = itertools.product([2**power for power in range(15)], repeat=3)
    entries: Iterator[Entry] = (
        Entry(name, "float32", shape_class_of((*size, 1)), parameters)
        for size in itertools.islice(sizes, shapes)
        for name, parameters in (("gemm", {"family": "gemm_direct"}), ("gemm_direct", {}))
    )
    with tempfile.TemporaryDirectory() as empty:
        catalogue = Catalogue(device.identity, Path(empty))
    catalogue.prefer(entries)
    whole, before = zeros((64, 64), np.float32, queue=queue), catalogue_of(device)
    operands = iter([(whole[:m], whole[:, :n]) for m in range(33, 64) for n in range(33, 64)])
    set_catalogue(device, catalogue)
    try:
        return _least_seconds(queue, lambda: sgemm(1.0, *next(operands)), 150)
    finally:
        set_catalogue(device, before)


def _col2im(queue: cl.CommandQueue, entries: int) -> float:
    """The kernel grows with the image, and has sixteen windows in it."""
    kernel = math.isqrt(entries) // 4
    columns = zeros((kernel**2, 16), np.float32, queue=queue)
    return _least_seconds(queue, lambda: col2im(columns, kernel + 3, kernel))

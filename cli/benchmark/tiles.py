"""Times products in tiles: under a limit on memory, on several devices, and through Dask."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.stride_tricks import sliding_window_view

from clblas.array.creation import asarray, empty
from clblas.cli.terminal import duration
from clblas.core.elements import Element
from clblas.core.errors import DeviceError
from clblas.dispatch.family import ceil_div
from clblas.distributed import matmul as matmul_in_tiles
from clblas.routines.arrays.matmul import matmul
from clblas.runtime.mover import UPLOAD, Mover
from clblas.runtime.staging import MOST_LANES
from clblas.runtime.workspaces import workspace_of
from clblas.streaming.blocks import new_block
from clblas.streaming.problem import HostArray, HostProduct
from clblas.streaming.team import Team
from clblas.workloads.trial import SPIN_SECONDS, seconds_per_call, wait_awake

# A label and its figure. They are given as they come, since each may take many seconds.
Lines = Iterator[tuple[str, str]]

_ROWS_CHECKED = 32
_DASK_CHUNKS = 4


class Squares:
    """Two operands on the host. Their rows are windows of a random vector, so they come quickly."""

    def __init__(self, side: int, element: Element) -> None:
        self.side, self.element = side, element
        parts = np.random.default_rng(0).uniform(-1, 1, (2, 2, 2 * side - 1))
        values = parts[0] + 1j * parts[1] if element.is_complex else parts[0]
        self.vectors = values.astype(element.dtype)
        self.a, self.b = (_dense(sliding_window_view(each, side)) for each in self.vectors)

    def flops(self, side: int) -> float:
        return 2.0 * side**3 * self.element.parts**2

    def speed(self, seconds: float) -> str:
        return f"{duration(seconds)}, {_rate(self.flops(self.side) / seconds)}"

    def timed(self, ways: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
        """The median seconds of each way to get the product, which is checked every time."""
        times: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(rounds):
            for name, way in ways.items():
                start = time.perf_counter()
                c = way()
                times[name].append(time.perf_counter() - start)
                self._check(name, c)
                del c
                # The check multiplies with numpy, which leaves OpenBLAS's threads spinning.
                wait_awake(SPIN_SECONDS)
        return {name: statistics.median(each) for name, each in times.items()}

    def _check(self, name: str, c: HostArray) -> None:
        at, element = np.linspace(0, self.side - 1, _ROWS_CHECKED).astype(int), self.element
        # B is symmetric, and its rows are quicker to gather than its columns.
        expected = self.a[at].astype(complex) @ self.b[at].astype(complex).T
        error = np.abs(c[np.ix_(at, at)].astype(complex) - expected).max()
        rounding = element.epsilon + 4 * element.wide.epsilon * math.sqrt(self.side)
        if not error <= rounding * np.abs(expected).max():
            raise DeviceError(f"the product is wrong by {error:.3g} with {name}")


def under_a_limit(squares: Squares, queue: cl.CommandQueue, limit: int, rounds: int) -> Lines:
    """The product from host memory, beside one of device arrays and beside the link's model."""
    a, b, side, element = squares.a, squares.b, squares.side, squares.element
    resident_side, rate = _resident_rate(squares, queue, rounds)
    yield f"on device arrays, at {resident_side}", _rate(rate)
    # Making a team builds the kernels.
    team = Team(HostProduct(element, [(a, b)], np.empty_like(a)), [queue], limit)
    (rows, columns), (worker,) = team.tile, team.workers
    worker.free()
    yield "a tile, and the terms of a step", f"{rows}x{columns}, {worker.depth}"
    in_use = worker.sizes.total + worker.scratch_bytes
    yield "device memory in use", f"{in_use / 2**20:,.0f} MiB of {limit / 2**20:,.0f}"
    ways = {"tiles": lambda: matmul_in_tiles(a, b, None, [queue], limit)}
    seconds, computing = squares.timed(ways, rounds)["tiles"], squares.flops(side) / rate
    yield "in tiles, from host arrays", squares.speed(seconds)
    yield "speed over device arrays", f"{computing / seconds:.2f}"

    link = _link_rate(a[:rows], worker.depth, queue)
    moved = (ceil_div(side, rows) + ceil_div(side, columns) + 1) * a.nbytes
    yield "the link", f"{link / 1e9:.1f} GB/s"
    yield "model: computing; moving", f"{duration(computing)}; {duration(moved / link)}"
    balanced = element.size * rate / element.parts**2 / link
    yield "model: side of a tile that hides its panels", f"{balanced:.0f}"


def on_several_devices(
    squares: Squares, queues: Sequence[cl.CommandQueue], limit: int | None, rounds: int
) -> Lines:
    def on(some: Sequence[cl.CommandQueue]) -> Callable[[], Any]:
        return lambda: matmul_in_tiles(squares.a, squares.b, None, some, limit)

    ways = {"the first device": on(queues[:1]), f"all {len(queues)} devices": on(queues)}
    # This builds the kernels, which some drivers do only at a launch.
    squares.timed(ways, 1)
    times = squares.timed(ways, rounds)
    yield from ((name, squares.speed(seconds)) for name, seconds in times.items())
    one, several = times.values()
    yield "speed over the first", f"{one / several:.2f}"


def through_dask(squares: Squares, limit: int | None, rounds: int) -> Lines:
    """Both products run on Dask's threads, and end as one numpy array."""
    import dask.array as da

    chunk = ceil_div(squares.side, _DASK_CHUNKS)
    a, b = (da.from_array(each, chunk, name=False) for each in (squares.a, squares.b))
    ours = matmul_in_tiles(a, b, memory_limit=limit)
    ours.blocks[0, 0].compute()
    seconds = squares.timed({"clblas": ours.compute}, rounds)["clblas"]
    yield f"clblas, on chunks of {chunk}", squares.speed(seconds)
    # Dask's first product imports modules. Its large one is timed once, as it may take minutes.
    da.matmul(a[:8], b[:, :8]).compute()
    theirs = squares.timed({"Dask": da.matmul(a, b).compute}, 1)["Dask"]
    yield "dask.array.matmul", squares.speed(theirs)
    yield "speed over it", f"{theirs / seconds:.2f}"


def _resident_rate(squares: Squares, queue: cl.CommandQueue, rounds: int) -> tuple[int, float]:
    """The side and the speed of a product of device arrays. It is smaller if it has to be."""
    device, side, dtype = workspace_of(queue).device, squares.side, squares.element.dtype
    while side**2 * dtype.itemsize > min(device.max_buffer_bytes, device.memory_bytes // 4):
        side //= 2
    a, b, c = (empty((side, side), dtype, queue=queue) for _ in range(3))
    for matrix, vector in zip((a, b), squares.vectors, strict=True):
        matrix[...] = sliding_window_view(asarray(vector[: 2 * side - 1], queue=queue), side)
    times = [seconds_per_call(lambda: matmul(a, b, c), queue.finish, 1) for _ in range(1 + rounds)]
    return side, squares.flops(side) / statistics.median(times[1:])


def _link_rate(rows: HostArray, depth: int, queue: cl.CommandQueue) -> float:
    """The bytes a second at which panels of these rows reach an idle device."""
    workspace, size = workspace_of(queue), rows[:, :depth].nbytes
    block = new_block(workspace, size)
    queue.finish()
    with Mover(workspace, MOST_LANES) as mover:
        mover.wait(mover.add(UPLOAD, block.chunk(rows[:, :depth], rows.dtype)))
        start = time.perf_counter()
        for at in range(0, rows.shape[1], depth):
            mover.wait(mover.add(UPLOAD, block.chunk(rows[:, at : at + depth], rows.dtype)))
        return rows.nbytes / (time.perf_counter() - start)


def _dense(view: HostArray) -> HostArray:
    copy = np.empty(view.shape, view.dtype)
    with ThreadPoolExecutor() as threads:
        list(threads.map(np.copyto, np.array_split(copy, 64), np.array_split(view, 64)))
    return copy


def _rate(flops: float) -> str:
    return f"{flops / 1e12:.3g} TFLOP/s"

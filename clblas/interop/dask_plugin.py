"""Gives each of a host's Dask workers a device of its own."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
from distributed import WorkerPlugin
from filelock import BaseFileLock
from numpy.typing import DTypeLike

from clblas.calls.arguments import element_for
from clblas.interop.dask_tasks import PLUGIN_NAME, naming_worker
from clblas.interop.gpu_seats import take_seat
from clblas.runtime.selection import default_queue, new_queue, wanted_gpus
from clblas.streaming.problem import HostProduct
from clblas.streaming.team import multiply_in_tiles

# Products of this side take the kernels that large ones do.
_SIDE_ON_A_GPU, _SIDE_ON_A_CPU = 4096, 1024


class DevicePlugin(WorkerPlugin):
    """Gives each worker a GPU of its host that no other of its job has, if there are enough.

    Further workers share them evenly, and on a host with no GPU they use the default device. As
    it starts, each builds the kernels for products of `dtypes`.
    """

    name = PLUGIN_NAME

    def __init__(self, dtypes: Iterable[DTypeLike] = ("float32",)) -> None:
        listed: Any = [dtypes] if isinstance(dtypes, str | type | np.dtype) else dtypes
        self._dtypes = [element_for(dtype).dtype for dtype in listed]
        self._seat: BaseFileLock | None = None
        self.queue: cl.CommandQueue | None = None

    async def setup(self, worker: Any) -> None:
        # The worker must go on answering the scheduler while the compiler runs.
        with naming_worker(worker):
            await asyncio.to_thread(self._prepare, worker.scheduler.address)

    def teardown(self, worker: Any) -> None:
        if self._seat:
            self._seat.release()

    def _prepare(self, scheduler: str) -> None:
        if gpus := wanted_gpus():
            index, self._seat = take_seat(len(gpus), scheduler)
            self.queue = new_queue(gpus[index])
        else:
            self.queue = default_queue()
        side = _SIDE_ON_A_GPU if gpus else _SIDE_ON_A_CPU
        for dtype in self._dtypes:
            # Some drivers compile only at a launch.
            a, c = np.zeros((side, side), dtype), np.empty((side, side), dtype)
            multiply_in_tiles(HostProduct(element_for(dtype), [(a, a)] * 2, c), [self.queue])

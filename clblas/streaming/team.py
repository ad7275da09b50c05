"""Runs a product on some devices, each from a thread of its own, and survives those that fail."""

from __future__ import annotations

import contextvars
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass

import pyopencl as cl

from clblas.core.errors import DeviceError, OutOfMemoryError, RecordingError
from clblas.dispatch.family import ceil_div
from clblas.runtime.driver_errors import DRIVER_ERRORS
from clblas.runtime.recorder import active_recorder
from clblas.runtime.tasks import Tasks
from clblas.runtime.workspaces import Workspace, workspace_of
from clblas.streaming.dealer import Dealer
from clblas.streaming.problem import HostProduct
from clblas.streaming.tiling import Budget, Shape, tile_shape, tiles_of
from clblas.streaming.worker import Worker

logger = logging.getLogger("clblas")

_DEVICE_FAULTS = (DeviceError, *DRIVER_ERRORS)
# Unless it is given a limit, a product may take one part in this many of a device's memory.
_DEFAULT_SHARE = 2
# One part in this many of the limit is left for the driver, which rounds each buffer up.
_ROUNDING_SHARE = 64
# A device that has no room even for blocks of so many bytes is full.
_LEAST_BUDGET = 2**12
_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(eq=False)
class _Member:
    workspace: Workspace
    limit: int
    # The part of the limit that is for blocks. The rest is for the kernels' scratch memory.
    budget: int


class Team:
    """Making one builds all kernels and takes all memory, before anything is written."""

    def __init__(
        self, product: HostProduct, queues: Sequence[cl.CommandQueue], limit: int | None = None
    ) -> None:
        """C must not be empty. `limit` is the bytes that it may take on each device."""
        self._product, self._members = product, []
        for workspace in map(workspace_of, queues):
            memory = workspace.device.memory_bytes
            own = min(limit, memory) if limit else memory // _DEFAULT_SHARE
            own -= own // _ROUNDING_SHARE
            self._members.append(_Member(workspace, own, own))
        self.tile: Shape
        self.workers: list[Worker] = []
        while not self._try_to_prepare():
            for worker in self.workers:
                worker.free()

    def run(self, report: Callable[[float], object] | None = None) -> None:
        """`report` hears of the share that is done, in this thread."""
        shape = self._product.c.shape
        dealer = Dealer(tiles_of(shape, self.tile), math.prod(map(ceil_div, shape, self.tile)))
        with ThreadPoolExecutor(len(self.workers), "clblas-tiles") as threads:
            tasks = Tasks(threads)
            try:
                # The threads see this one's traces and overrides.
                running = {
                    tasks.start(contextvars.copy_context().run, worker.run, dealer): worker
                    for worker in self.workers
                }
                while running:
                    for ended in wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED).done:
                        worker = running.pop(ended)
                        if (error := ended.exception()) is not None:
                            dealer.resign(worker)
                            can_go_on = bool(running) or dealer.share_done() == 1
                            _survive(error, worker.device.name, can_go_on=can_go_on)
                    if report:
                        report(dealer.share_done())
            finally:
                # No thread may go on using the caller's arrays, even after Ctrl-C.
                dealer.stop()
                tasks.finish()

    def _try_to_prepare(self) -> bool:
        """If this fails, a member has a smaller budget, or has left."""
        budgets = [Budget(member.workspace.device, member.budget) for member in self._members]
        self.tile, self.workers = tile_shape(self._product, budgets), []
        for member in self._members:
            try:
                if not self._add_worker(member):
                    return False
            except _DEVICE_FAULTS as error:
                self._members.remove(member)
                _survive(error, member.workspace.device.name, can_go_on=bool(self._members))
                return False
        return True

    def _add_worker(self, member: _Member) -> bool:
        product, device, taken = self._product, member.workspace.device, member.budget
        if product.element.is_double and not device.has_float64:
            raise DeviceError(f"{device.name} cannot compute in {product.element}")
        try:
            worker = Worker(product, self.tile, member.workspace, member.budget)
            self.workers.append(worker)
            taken = min(taken, worker.sizes.total)
            excess = worker.sizes.total + worker.scratch_bytes - member.limit
            if excess <= 0:
                worker.allocate()
                return True
            member.budget = max(taken - excess, taken * 3 // 4)
            refusal = f"{member.limit:,} bytes of {device.name} are too few for even a small tile"
        except OutOfMemoryError as error:
            member.budget, refusal = taken // 2, str(error)
        if member.budget < _LEAST_BUDGET:
            raise OutOfMemoryError(refusal)
        return False


def multiply_in_tiles(
    product: HostProduct,
    queues: Sequence[cl.CommandQueue],
    limit: int | None = None,
    report: Callable[[float], object] | None = None,
) -> None:
    if active_recorder.get():
        raise RecordingError(
            "a is on the host, but a recording runs on device arrays alone; "
            "multiply arrays on the host outside the recording"
        )
    if product.c.size:
        Team(product, queues, limit).run(report)


def _survive(error: BaseException, device: str, *, can_go_on: bool) -> None:
    if not (can_go_on and isinstance(error, _DEVICE_FAULTS)):
        raise error
    logger.warning("%s has failed, so the other devices take its tiles: %s", device, error)

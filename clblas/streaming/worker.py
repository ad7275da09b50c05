"""One device's part of a product: it computes a step while the next one's panels arrive."""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clblas.runtime.mover import DOWNLOAD, UPLOAD, Move, Mover
from clblas.runtime.staging import MOST_LANES, STAGE_BYTES
from clblas.runtime.workspaces import Workspace
from clblas.streaming.blocks import Block, new_block
from clblas.streaming.dealer import Dealer, Job
from clblas.streaming.problem import HostArray, HostProduct
from clblas.streaming.steps import Step, Steps
from clblas.streaming.tiling import (
    BLOCKS_OF_A_KIND,
    Budget,
    Shape,
    block_sizes,
    corner_tiles,
    panel_depth,
)


@dataclass
class _Place:
    """The blocks that one tile has to itself, from its first step until it has been stored."""

    c: Block
    bias: Block
    # The job whose tile is on its way from here to the host.
    leaving: Job | None = None
    moves: list[Move] = field(default_factory=list)


class _Launched(NamedTuple):
    event: cl.Event
    job: Job
    place: _Place
    target: HostArray


class Worker:
    """Making one builds its kernels. It takes device memory from `allocate` to the end of `run`."""

    def __init__(self, product: HostProduct, tile: Shape, shared: Workspace, budget: int) -> None:
        self.device, self._product = shared.device, product
        # A queue and scratch memory of its own keep its steps in order and within their limit.
        queue = cl.CommandQueue(shared.context, self.device.handle)
        self._workspace = Workspace(queue, shared.programs, shared.staging)
        self._workspace.device = self.device
        self.depth = panel_depth(product, tile, Budget(self.device, budget))
        self.sizes = block_sizes(product, tile, self.depth)
        self._steps = Steps(product, self.depth, self._workspace)
        self._scratch_sizes: dict[int, int] = {}
        self._launched: deque[_Launched] = deque()
        self._tiles_at_once = 1 if tile == product.c.shape else BLOCKS_OF_A_KIND
        for corner in corner_tiles(product.c.shape, tile):
            for step in self._steps.of(corner):
                for level, size in enumerate(self._steps.plan_for(step).scratch_needs):
                    self._scratch_sizes[level] = max(size, self._scratch_sizes.get(level, 0))

    @property
    def scratch_bytes(self) -> int:
        return sum(self._scratch_sizes.values())

    def allocate(self) -> None:
        workspace, sizes = self._workspace, self.sizes
        self._panels = [
            (new_block(workspace, sizes.a), new_block(workspace, sizes.b))
            for _ in range(BLOCKS_OF_A_KIND)
        ]
        self._places = [
            _Place(new_block(workspace, sizes.c), new_block(workspace, sizes.bias))
            for _ in range(self._tiles_at_once)
        ]
        self._sums = [new_block(workspace, sizes.sums)]
        for level, size in self._scratch_sizes.items():
            workspace.scratch.at_least(level, size)
        # The lanes have other queues, which must not overtake the commitment of a buffer.
        workspace.queue.finish()

    def free(self) -> None:
        self._panels, self._places, self._sums = [], [], []
        self._launched.clear()
        self._workspace.scratch.free_idle()

    def run(self, dealer: Dealer) -> None:
        """Compute tiles until all are stored, or until the dealer is stopped."""
        self._dealer = dealer
        lanes = min(MOST_LANES, 2 + self.sizes.total // STAGE_BYTES)
        self._mover = Mover(self._workspace, lanes, lambda: dealer.is_stopped)
        try:
            with contextlib.suppress(CancelledError), self._mover:
                self._work()
        finally:
            # Kernels may still be using the blocks. A device that has failed may fail here too.
            with contextlib.suppress(cl.Error):
                self._workspace.queue.finish()
            self.free()
            # The dealer refers to its workers, and a cycle would keep the caller's arrays alive.
            del self._dealer, self._mover

    def _work(self) -> None:
        panels, places = itertools.cycle(self._panels), itertools.cycle(self._places)
        while job := self._next_job():
            place = next(places)
            for step in self._steps.of(job.tile):
                self._finish_steps(leaving=BLOCKS_OF_A_KIND - 1)
                if self._dealer.is_stopped or job.is_taken_over:
                    self._finish_steps(leaving=0)
                    break
                self._launch(step, job, place, *next(panels))

    def _next_job(self) -> Job | None:
        # A tile is left to the others until there is room for its first panels.
        self._finish_steps(leaving=BLOCKS_OF_A_KIND - 1)
        if job := self._dealer.take(self, len(self._steps)):
            return job
        self._finish_steps(leaving=0)
        for place in self._places:
            self._vacate(place)
        return self._dealer.wait_and_take(self, len(self._steps))

    def _launch(self, step: Step, job: Job, place: _Place, a: Block, b: Block) -> None:
        dtype = self._product.element.dtype
        moves = self._upload(step.a.entries, dtype, a) + self._upload(step.b.entries, dtype, b)
        if step.is_first:
            self._mover.start()
            self._vacate(place)
            moves += self._furnish(place, job, step)
        self._mover.wait(moves)
        plan, blocks = self._steps.plan_for(step), (a, b, place.c, place.bias, *self._sums)
        values = [block.for_launches() for block in blocks] + plan.values[len(blocks) :]
        event = plan.submit(values, ())
        event = place.c.after_writes(event) if step.is_last else event
        self._workspace.queue.flush()
        self._launched.append(_Launched(event, job, place, step.c.entries))

    def _upload(self, entries: HostArray, dtype: np.dtype[Any], block: Block) -> list[Move]:
        return self._mover.add(UPLOAD, block.chunk(entries, dtype))

    def _furnish(self, place: _Place, job: Job, step: Step) -> list[Move]:
        """Start to upload a tile's initial values and its bias."""
        product, moves = self._product, []
        if product.initial is not None:
            initial = product.initial[job.tile]
            initial = initial.swapaxes(-1, -2) if step.c.layout.is_by_columns else initial
            moves += self._upload(initial, product.output.dtype, place.c)
        if product.bias is not None:
            bias = product.bias[job.tile[-1 if product.bias_is_row else -2]]
            moves += self._upload(bias, product.element.wide.dtype, place.bias)
        return moves

    def _finish_steps(self, *, leaving: int) -> None:
        while len(self._launched) > leaving:
            event, job, place, target = self._launched.popleft()
            event.wait()
            if self._dealer.count_step(job):
                place.moves = self._mover.add(DOWNLOAD, place.c.chunk(target, target.dtype))
                place.leaving = job
                self._mover.start()

    def _vacate(self, place: _Place) -> None:
        if place.leaving:
            self._mover.wait(place.moves)
            self._dealer.count_stored(place.leaving)
            place.leaving = None

"""Times many cases on a GPU. Preparing one takes far longer than timing it, so that is shared.

In a round each process makes the operands of one case, builds its kernels and checks its results.
Then they time them one after another, while the others are idle.
"""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from unittest import mock

import pyopencl as cl

from clblas.cli.benchmark.program_times import programs_table
from clblas.cli.benchmark.programs import Run, Setting
from clblas.cli.benchmark.timing import Row, checked_case, find_peers, time_case
from clblas.cli.peers.peer import Peer
from clblas.runtime.devices import describe
from clblas.runtime.selection import all_devices, new_queue
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case

# A process's share of the device's memory.
_BYTES_EACH = 5 * 2**30

_waiting: list[Callable[[int], Row]] = []


class Team(contextlib.ExitStack):
    """A CPU's cores are the device, so there it has no processes, and works in this one."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        super().__init__()
        device, context = describe(queue.device), multiprocessing.get_context("spawn")
        count = 0 if device.is_cpu else min(os.cpu_count() or 1, device.memory_bytes // _BYTES_EACH)
        self._queue, self._index = queue, all_devices().index(device)
        self._members = [self.enter_context(ProcessPoolExecutor(1, context)) for _ in range(count)]
        # A process starts at its first task. Each has one core, so its BLAS must not want them all.
        with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"):
            for member in self._members:
                member.submit(int)

    def build(self, programs: Sequence[Callable[[Setting], Run]]) -> None:
        """Fill the driver's cache with their kernels. A failure shows when they are timed."""
        pairs = zip(self._members, programs, strict=False)
        wait([member.submit(_run, self._index, program) for member, program in pairs])

    def timed(self, cases: Sequence[Case], without: tuple[str, ...], rounds: int) -> list[Row]:
        """`without` names the peers to leave out."""
        rows: dict[Case, Row] = {}
        for first in range(0, len(cases) if self._members else 0, len(self._members) or 1):
            pairs = [*zip(self._members, cases[first:], strict=False)]
            prepared = [each.submit(_prepare, self._index, case, without) for each, case in pairs]
            wait(prepared)
            for (member, case), done in zip(pairs, prepared, strict=True):
                if not done.exception():
                    rows[case] = member.submit(_time, self._index, rounds).result()
        # Those that failed may have lacked only the memory that the others held.
        return [
            rows.get(case) or time_case(case, self._queue, _peers(self._queue, without), rounds)
            for case in cases
        ]


@functools.cache
def _queue_of(index: int) -> cl.CommandQueue:
    return new_queue(all_devices()[index])


@functools.cache
def _peers(queue: cl.CommandQueue, without: tuple[str, ...]) -> list[Peer]:
    return find_peers(queue, (), without=without)


def _run(index: int, program: Callable[[Setting], Run]) -> None:
    try:
        programs_table(_queue_of(index), 1, programs=[program])
    finally:
        _free_memory(index)


def _prepare(index: int, case: Case, without: tuple[str, ...]) -> None:
    queue = _queue_of(index)
    _free_memory(index)
    _waiting[:] = [checked_case(case, queue, _peers(queue, without))]


def _time(index: int, rounds: int) -> Row:
    row = _waiting.pop()(rounds)
    _free_memory(index)
    return row


def _free_memory(index: int) -> None:
    workspace_of(_queue_of(index)).results.free_idle()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()

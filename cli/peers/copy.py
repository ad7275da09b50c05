"""A plain copy of as many bytes: the yardstick for routines that only move memory."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from clblas.cli.peers.peer import Contestant
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case, Work
from clblas.workloads.recipes import RECIPES

_MEMORY_BOUND = (
    "elementwise",
    "along_axis",
    "scan",
    "normalize",
    "rotary",
    "unfold",
    "take",
    "filter_axis",
)


class PlainCopy:
    name = "a copy"

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if RECIPES[case.routine].operation not in _MEMORY_BOUND:
            return None
        size = int(work.traffic * case.element.size) // 2
        workspace = workspace_of(self._queue)
        source, target = (workspace.upload(np.full(size, 0x3C, np.uint8)) for _ in range(2))
        return Contestant(lambda: cl.enqueue_copy(self._queue, target, source), self._queue.finish)

"""ILU(0) and its triangular solves, a level of independent rows at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FLOAT32, FLOAT64, Element
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.sparse.product import places_of, shared_constants
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# A driver may end a kernel that runs for seconds, as a chain of a million levels would.
_LONGEST_CHAIN = 2**14
_LANE_ENTRIES = 4
# A work-item of either kernel needs fewer registers than this.
_REGISTERS = 64


class Factors(NamedTuple):
    """L and U as `sparse/levels.cl` describes them, and the work to do with them."""

    # The first task of each level, the row and the first entry of each task, and the columns.
    layout: Sequence[View]
    values: View
    # The number of tasks in each level to go through: L's, and for a solve U's too.
    level_sizes: NDArray[np.int32]
    # To factor, the task of each row of U. To solve, the right side and the solution.
    operands: tuple[View] | tuple[View, View]

    @property
    def element(self) -> Element:
        return self.values.element

    @property
    def size(self) -> Size:
        """The mean number of tasks in a level, and of entries in a task."""
        tasks, (_, rows, _, _) = int(self.level_sizes.sum()), self.layout
        return ceil_div(tasks, len(self.level_sizes)), ceil_div(self.values.size, rows.size)


class SparseLevels(Family[Factors]):
    """Neighbouring levels of at most `chained_entries` share a launch of one work-group."""

    name = "sparse_levels"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "chained_entries": powers_of_two(64, 2**18),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        # A chain has only one work-group, which should be as large as a compute unit can hold.
        threads = useful_group(device, device.profile.unit_registers // _REGISTERS or 256)
        # A launch takes about as long as four rounds of that group do.
        chained = 4 * threads * _LANE_ENTRIES if device.profile.has_warps else 2**14
        return Parameters(threads=threads, chained_entries=max(64, chained))

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 1024)}

    def run(self, plan: Plan, problem: Factors, p: Parameters) -> None:
        device, (_, mean) = plan.device, problem.size
        wanted = power_of_two_from(ceil_div(mean, _LANE_ENTRIES))
        lanes = min(wanted, p.threads, device.profile.warp_size)
        constants = shared_constants(device, problem.element)
        program = source("sparse/levels.cl", **constants, threads=p.threads, lanes=lanes)
        arguments: list[Argument] = places_of(*problem.layout, problem.values)
        if len(problem.operands) == 1:
            name, at_once = "factor", p.threads
            arguments += places_of(*problem.operands)
        else:
            name, at_once = "solve", p.threads // lanes
            arguments.append(problem.operands[0].size)
            for vector in problem.operands:
                arguments += vector.memory, vector.offset, *vector.strides
        sizes, narrow = problem.level_sizes, max(at_once, p.chained_entries // mean)
        for first, end in _launches(sizes > narrow):
            share = tasks = int(sizes[first:end].max())
            if tasks > narrow:
                share = (
                    at_once if device.profile.has_warps else ceil_div(tasks, device.compute_units)
                )
            groups = ceil_div(tasks, share)
            plan.launch(program, name, groups, p.threads, first, end, share, *arguments)


def _launches(is_wide: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The first level of each launch, and the one after its last."""
    wide, count = np.flatnonzero(is_wide), len(is_wide)
    cuts = np.concatenate([wide, wide + 1, np.arange(0, count, _LONGEST_CHAIN), [count]])
    return itertools.pairwise(np.unique(cuts).tolist())


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        rows = 1_000_000 if device.profile.is_large else 250_000
        for entries_in_a_row in 5, 7:
            yield Sample("ilu0_solve", (rows, entries_in_a_row), 0.1, ("stencil",))


SPARSE_LEVELS = Operation("sparse_levels", (SparseLevels(),), (0.5, 0.5), (4096, 4), _samples)

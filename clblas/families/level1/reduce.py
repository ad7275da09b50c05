"""Level 1's reductions: sums, dot products, norms and the indices of extremes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.grid_stride import LONGEST_CHAIN, GridStrideFamily, long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

INDEX_KINDS = ("amax", "amin", "max", "min")

_LARGEST_STATE = 24
# Up to this many runs, one work-group is done before a second launch could start.
_RUNS_FOR_ONE_GROUP = 4


class Reduction(NamedTuple):
    """`kind` is one that `level1/reductions.cl` defines. `result` is all of a buffer."""

    kind: str
    operands: tuple[View, ...]
    result: View

    @property
    def element(self) -> Element:
        return self.operands[0].element

    @property
    def size(self) -> Size:
        """Finding an index takes more work than a sum, and is tuned separately."""
        return self.operands[0].size, 1 + (self.kind in INDEX_KINDS)


class VectorReduce(GridStrideFamily[Reduction]):
    name = "vector_reduce"
    gpu_groups_per_unit = 8

    def run(self, plan: Plan, problem: Reduction, p: Parameters) -> None:
        device, element = plan.device, problem.element
        program = source(
            "level1/reduce.cl",
            **self.constants(device, element, p),
            sub_groups=simd.sub_group_back_end(device),
            kind=problem.kind,
        )
        start = simd.common_start(list(problem.operands), p.vector_width, device)
        if start and problem.kind in INDEX_KINDS:
            # Padding before the first entry would win a tie.
            start = 0 if device.profile.has_unaligned_vectors else None
        n, _ = problem.size
        groups, rounds = self.geometry(n - (start or 0), device, element, p)
        if rounds > LONGEST_CHAIN:
            groups, rounds = ceil_div(groups * rounds, LONGEST_CHAIN), LONGEST_CHAIN
        if groups * rounds <= _RUNS_FOR_ONE_GROUP:
            groups, rounds = 1, groups * rounds
        states = plan.scratch_bytes(groups * _LARGEST_STATE) if groups > 1 else None
        x, y = (*problem.operands, None)[:2]
        plan.launch(
            program,
            "reduce",
            groups,
            p.threads,
            *(n, start or 0, int(start is not None), rounds),
            *simd.strided_arguments(x),
            *simd.strided_arguments(y),
            *(states, problem.result.memory),
        )
        if states:
            plan.launch(program, "finish", 1, p.threads, groups, states, problem.result.memory)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    size, weight = (long_vector(device, element),), 2 if element is FLOAT32 else 0.6
    yield Sample("dot", size, weight)
    yield Sample("iamax", size, weight / 2)


VECTOR_REDUCE = Operation("vector_reduce", (VectorReduce(),), (0.25, 8), (2**26, 1), _samples)

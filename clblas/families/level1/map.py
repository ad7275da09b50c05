"""Level 1's updates: a formula applied to vectors, entry by entry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.scalars import Scalar
from clblas.core.views import Memory, View
from clblas.dispatch.family import Parameters, Size
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.grid_stride import GridStrideFamily, long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# The formulas of `level1/map.cl`: which of x, y and z each reads, and which it writes.
_FORMULAS = {
    "copy": ("x", "y"),
    "swap": ("xy", "xy"),
    "scale": ("x", "x"),
    "scale_by_real": ("x", "x"),
    "axpy": ("xy", "y"),
    "rotate": ("xy", "xy"),
    "rotate_modified": ("xy", "xy"),
    "hadamard": ("xyz", "z"),
}


class Batch(NamedTuple):
    """Its tables give each member what to add to the offsets of x and y, and a factor."""

    members: int
    offsets: Memory
    factors: Memory


class Map(NamedTuple):
    formula: str
    operands: tuple[View, ...]
    a: Scalar | None = None
    b: Scalar | None = None
    # The five parameters of a modified rotation.
    param: View | None = None
    batch: Batch | None = None

    @property
    def element(self) -> Element:
        return self.operands[0].element

    @property
    def size(self) -> Size:
        return (self.operands[0].size * (self.batch.members if self.batch else 1),)


class VectorMap(GridStrideFamily[Map]):
    name = "vector_map"

    def run(self, plan: Plan, problem: Map, p: Parameters) -> None:
        device, element, batch = plan.device, problem.element, problem.batch
        reads, writes = _FORMULAS[problem.formula]
        program = source(
            "level1/map.cl",
            **self.constants(device, element, p),
            formula=problem.formula,
            reads=reads,
            writes=writes,
        )
        start = simd.common_start(list(problem.operands), p.vector_width, device)
        n = problem.operands[0].size
        groups, rounds = self.geometry(n - (start or 0), device, element, p)
        zero = Scalar(0, element)
        x, y, z = (*problem.operands, None, None)[:3]
        plan.launch(
            program,
            "map",
            groups * (batch.members if batch else 1),
            p.threads,
            *(n, start or 0, int(start is not None), rounds, groups),
            *(problem.a or zero, problem.b or zero),
            *simd.strided_arguments(x),
            *simd.strided_arguments(y),
            *simd.strided_arguments(z),
            *simd.strided_arguments(problem.param),
            *((batch.offsets, batch.factors) if batch else (None, None)),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    yield Sample("axpy", (long_vector(device, element),), 2 if element is FLOAT32 else 0.6)


VECTOR_MAP = Operation("vector_map", (VectorMap(),), (0.25,), (2**26,), _samples)


def map_vectors(plan: Plan, problem: Map) -> None:
    if problem.size != (0,):
        VECTOR_MAP(plan, problem)

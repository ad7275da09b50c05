"""The steps of the Krylov methods: vector updates, fused with their dot products.

A run keeps its scalars and its progress in two arrays on the device. The members of these
enumerations are macros in `sparse/krylov.cl`.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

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
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.grid_stride import LONGEST_CHAIN
from clblas.families.sparse.product import shared_constants
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Scalars(enum.IntEnum):
    # The norm of the scaled residual at which to stop.
    TARGET = 0
    # Powers of two that bring the first residual's norm near 1, and a correction back to x's size.
    SCALE = 1
    UNSCALE = 2
    RESIDUAL = 3
    RHO = 4
    ALPHA = 5
    BETA = 6
    OMEGA = 7


class Progress(enum.IntEnum):
    STATUS = 0
    ITERATIONS = 1
    # The last vector of GMRES's basis, and how many it may have.
    COLUMN = 2
    RESTART = 3


class Status(enum.IntEnum):
    """Those that are negative are a solver's `info`. SciPy's `bicgstab` has the last two."""

    RUNNING = 0
    CONVERGED = 1
    NOT_FINITE = -1
    RHO_BREAKDOWN = -10
    BREAKDOWN = -11


class Step(NamedTuple):
    name: str
    operands: int
    sums: int = 0
    # Whether its last operand is a basis, with a sum for each vector, `sums` of them at a time.
    is_repeated: bool = False

    @property
    def concludes(self) -> bool:
        return self.sums > 0 or self.operands == 0

    @property
    def has_one_conclusion(self) -> bool:
        """Whether it has sums, and so few that one work-group should add them all up."""
        return self.sums > 0 and not self.is_repeated


_PROJECTIONS, _GMRES_ARRAYS = 4, 5

METHODS = {
    "cg": (
        Step("begin", 2),
        Step("weigh", 2, 1),
        Step("direct", 2),
        Step("direct_diagonal", 3),
        Step("curve", 2, 1),
        Step("advance", 4, 1),
        Step("advance_plain", 4, 1),
        Step("advance_diagonal", 5, 2),
    ),
    "bicgstab": (
        Step("begin", 4, 1),
        Step("direct", 3),
        Step("pivot", 2, 1),
        Step("halve", 2),
        Step("stabilize", 2, 3),
        Step("advance", 6, 2),
    ),
    "gmres": (
        Step("begin", 1, 1),
        Step("extend", 3),
        Step("project", 2, _PROJECTIONS, is_repeated=True),
        Step("subtract", 2),
        Step("orthogonalize", 2, 1),
        Step("substitute", 0),
        Step("advance", 2),
    ),
}

_MACROS = {each.name.lower(): each.value for kind in (Scalars, Progress, Status) for each in kind}


def scalar_count(restart: int) -> int:
    """The length of a run's array of scalars. Only GMRES has a `restart` other than zero."""
    return len(Scalars) + (_GMRES_ARRAYS + restart) * (restart + 1)


def padded_length(n: int) -> int:
    """An odd multiple of the widest vector, so that a basis does not fall in one set of a cache."""
    return (ceil_div(n, simd.WIDTHS[-1]) | 1) * simd.WIDTHS[-1]


class Sweep(NamedTuple):
    """Each array is all of a buffer, and the operands' last axis has a `padded_length`."""

    method: str
    step: Step
    scalars: View
    progress: View
    operands: tuple[View, ...]

    @property
    def element(self) -> Element:
        return self.scalars.element

    @property
    def size(self) -> Size:
        return (self.operands[0].size if self.operands else 1,)


class KrylovStep(Family[Sweep]):
    name = "krylov_step"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        "groups_per_unit": powers_of_two(1, 64),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            groups_per_unit=8 if device.profile.has_warps else 4,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
        }

    def run(self, plan: Plan, problem: Sweep, p: Parameters) -> None:
        device, element, step = plan.device, problem.element, problem.step
        # A launch takes longer than a small system's step does. Saving one needs PTX's fence.
        counts_groups = device.profile.has_ptx_shuffles
        counter = plan.counter() if counts_groups and step.has_one_conclusion else None
        program = source(
            "sparse/krylov.cl",
            **shared_constants(device, element, p.vector_width),
            **_MACROS,
            threads=p.threads,
            counts_groups=counts_groups,
            method=problem.method,
            steps=METHODS[problem.method],
            common_scalars=len(Scalars),
            gmres_arrays=_GMRES_ARRAYS,
            projections=_PROJECTIONS,
        )
        state, parts, groups = (problem.scalars.memory, problem.progress.memory), None, 0
        repeats = ceil_div(problem.operands[-1].rows, step.sums) if step.is_repeated else 1
        if problem.operands:
            length = problem.size[0] // p.vector_width
            least = device.profile.waking_bytes // (p.vector_width * element.size)
            rounds = ceil_div(length, p.threads * p.groups_per_unit * device.compute_units)
            share = p.threads * min(max(rounds, least // p.threads), LONGEST_CHAIN)
            groups = ceil_div(length, share)
            if step.sums:
                parts = plan.scratch(element, (repeats * step.sums, groups)).memory
            arguments = parts, counter, length, share, *(each.memory for each in problem.operands)
            plan.launch(program, f"sweep_{step.name}", groups, p.threads, *state, *arguments)
        if step.concludes and counter is None:
            plan.launch(program, f"conclude_{step.name}", repeats, p.threads, *state, parts, groups)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        yield Sample("cg", (2_000_000 if device.profile.is_large else 500_000, 5, 20), 0.2)


KRYLOV_STEP = Operation("krylov_step", (KrylovStep(),), (0.25,), (2**22,), _samples)

"""Factorisations of small matrices, and solutions with them: a whole stack in one launch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import most, of_sizes, packed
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
from clblas.families.common import simd
from clblas.families.lapack.common import lanes_of, program_for, tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.programs import RefusedKernelError

LARGEST_SIDE = 64
_LEAST_SIDE, _LEAST_CHUNK = 4, 4
# No warp is narrower, and a team's rows must not span several.
_MOST_ROW_THREADS = 32


class Stack(NamedTuple):
    """Every view has a batch axis. Whichever outputs are given are written."""

    # "cholesky" of the lower triangle, "lu" or "qr"; or "triangle" to solve with one.
    method: str
    a: View
    # If it has a triangle, the other becomes zero. It may have fewer rows than `a`.
    factors: View | None = None
    # The pivots or the taus. Like `info`, they are dense and start their buffer.
    extras: View | None = None
    info: View | None = None
    # Where `a` starts on the diagonal of a larger matrix, which `info` is about.
    corner: int = 0
    # `x` gets the solutions for `b`, or without that the inverse. For "qr" it gets columns of Q.
    b: View | None = None
    x: View | None = None
    alpha: Scalar | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return most(self.a.rows, self.a.columns), self.a.batch


class StackFactorisation(Family[Stack]):
    name = "factor_stack"
    space: ClassVar[Space] = {
        # Each lane has a matrix of its own.
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 512),
        # A work-item has so many rows of a matrix, and so many columns of one of side 32.
        "rows": (1, 2, 4),
        "columns": powers_of_two(4, 64),
        # The right-hand sides that are solved for at once.
        "chunk": powers_of_two(_LEAST_CHUNK, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=lanes_of(device, element),
            threads=useful_group(device, 64),
            rows=1,
            columns=32,
            chunk=16,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        lanes = lanes_of(device, element)
        space = {**self.space, "vector_width": powers_of_two(ceil_div(lanes, 2), lanes)}
        space["threads"] = groups_worth_trying(device, 32, 256)
        return space if device.profile.has_warps else {**space, "rows": (1,), "columns": (16,)}

    def run(self, plan: Plan, problem: Stack, p: Parameters) -> None:
        device, element, (longest, batch) = plan.device, problem.element, problem.size
        x, side = problem.x, side_for(longest)
        width = p.vector_width if batch >= p.vector_width else 1
        chunk = 0 if x is None else p.chunk
        if p.threads > 1:
            # What a matrix takes of local memory decides how many a compute unit works on.
            chunk = 0 if x is None else min(chunk, side_for(x.columns))
            threads_m = min(max(1, side // p.rows), _MOST_ROW_THREADS, p.threads)
            runs = max(1, side * side // (p.columns * _MOST_ROW_THREADS))
            threads_n = min(runs, side, useful_group(device, 256) // threads_m or 1)
        else:
            threads_m = threads_n = 1
            if _local_bytes(element, LARGEST_SIDE, chunk, width) <= device.local_bytes:
                side = LARGEST_SIDE
        team = threads_m * threads_n
        teams = max(1, p.threads // team)
        while _local_bytes(element, side, chunk, width, teams, team) > device.local_bytes:
            if teams > 1:
                teams //= 2
            elif width > 1:
                width //= 2
            elif chunk > _LEAST_CHUNK:
                chunk //= 2
            else:
                raise RefusedKernelError(f"a matrix of side {side} does not fit local memory")
        plan.report_fitted({"vector_width": width, "threads": teams * team})
        if chunk:
            plan.report_fitted({"chunk": chunk})
        program = program_for(
            "lapack/stack",
            device,
            element,
            width,
            teams * team,
            method=problem.method,
            side=side,
            threads_m=threads_m,
            threads_n=threads_n,
            **({"chunk": chunk} if chunk else {}),
        )
        plan.launch(
            program,
            "factor_stack",
            ceil_div(batch, teams * width),
            teams * team,
            *matrix_arguments(problem.a),
            *matrix_arguments(problem.factors),
            *(view and view.memory for view in (problem.extras, problem.info)),
            problem.corner,
            *matrix_arguments(problem.b),
            *matrix_arguments(x),
            batch,
            problem.alpha or Scalar(1, element),
        )


@of_sizes
def side_for(length: int) -> int:
    return max(_LEAST_SIDE, power_of_two_from(length))


def _local_bytes(
    element: Element, side: int, chunk: int, width: int, teams: int = 1, team: int = 1
) -> int:
    """Each work-item also has room to trade a pivot, which is two vectors."""
    return teams * ((side + chunk) * (side + 1) + 2 * team) * width * element.size


def matrix_arguments(view: View | None) -> tuple[Argument, Argument]:
    return (view.memory, view.layout()) if view else (None, packed("7q", *[0] * 7))


def largest_side(device: Device, element: Element) -> int:
    """That of the matrices that fit local memory, whatever the parameters."""
    side = LARGEST_SIDE
    while _local_bytes(element, side, _LEAST_CHUNK, 1, 1, side * side // 8) > device.local_bytes:
        side //= 2
    return side


def is_small(device: Device, a: View) -> bool:
    return most(a.rows, a.columns) <= largest_side(device, a.element)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    entries = 2**23 if device.profile.is_large else 2**19
    for side in (8, 16, 32, 64) if tuning_weight(element) else ():
        if side <= largest_side(device, element):
            size = side, entries // side**2
            yield Sample("getrf_stack", size, tuning_weight(element) / 2)


FACTOR_STACK = Operation("factor_stack", (StackFactorisation(),), (4, 0.1), (32, 8192), _samples)

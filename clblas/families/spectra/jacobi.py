"""Eigenvalues and singular values of small matrices: a whole stack in one launch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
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
from clblas.families.common.local_memory import largest_checked, require_local_memory
from clblas.families.lapack.common import lanes_of, program_for, tuning_weight
from clblas.families.lapack.stack import LARGEST_SIDE, matrix_arguments, side_for
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


class Rotations(NamedTuple):
    """A batch with no more columns than rows. `values` and `info` are dense."""

    a: View
    # Otherwise the lower triangle stands for a Hermitian matrix, whose eigenvectors go to `v`.
    is_singular: bool
    values: View
    info: View
    u: View | None = None
    v: View | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.rows, self.a.batch


class Jacobi(Family[Rotations]):
    name = "jacobi"
    space: ClassVar[Space] = {
        # Each lane has a matrix of its own.
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 256),
        # A work-item has so many rows of a pair of columns.
        "rows": powers_of_two(4, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = lanes_of(device, element)
        return Parameters(vector_width=width, threads=useful_group(device, 64), rows=16)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        lanes = lanes_of(device, element)
        space = {**self.space, "vector_width": powers_of_two(ceil_div(lanes, 2), lanes)}
        space["threads"] = groups_worth_trying(device, 32, 256)
        return space if device.profile.has_warps else {**space, "rows": (16,)}

    def run(self, plan: Plan, problem: Rotations, p: Parameters) -> None:
        (a, is_singular, values, info, u, v), device = problem, plan.device
        side, limit, most_threads = (
            side_for(a.rows),
            largest_checked(device),
            useful_group(device, 256),
        )
        width = p.vector_width if a.batch >= p.vector_width else 1
        threads_m = threads_n = 1
        if p.threads > 1:
            threads_m = min(max(1, side // p.rows), most_threads)
            threads_n = min(side // 2, most_threads // threads_m)
        team, padding = threads_m * threads_n, max(2, threads_m)
        teams = max(1, p.threads // team)

        def tile_bytes(side: int) -> int:
            return 2 * side * (side + padding) * width * a.element.size

        def local_bytes(side: int) -> int:
            """Each work-item also has room to trade three sums."""
            return teams * (tile_bytes(side) + 3 * team * width * a.element.size) + 64

        # A lone work-item loses nothing by a tile that is too large, so one kernel serves all.
        side = LARGEST_SIDE if team == 1 and local_bytes(LARGEST_SIDE) <= limit else side
        while local_bytes(side) > device.local_bytes and teams * width > 1:
            teams, width = (teams // 2, width) if teams > 1 else (1, width // 2)
        groups, is_local = ceil_div(a.batch, teams * width), local_bytes(side) <= limit
        if is_local:
            require_local_memory(device, local_bytes(side))
        plan.report_fitted({"vector_width": width, "threads": teams * team})
        program = program_for(
            "spectra/jacobi",
            device,
            a.element,
            width,
            teams * team,
            singular=is_singular,
            side=side,
            padding=padding,
            space="local" if is_local else "global",
            threads_m=threads_m,
            threads_n=threads_n,
        )
        plan.launch(
            program,
            "jacobi",
            groups,
            teams * team,
            *(*matrix_arguments(a), values.memory, *matrix_arguments(u), *matrix_arguments(v)),
            *(info.memory, a.batch),
            None if is_local else plan.scratch_bytes(groups * teams * tile_bytes(side)),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    entries = 2**21 if device.profile.is_large else 2**16
    for side in (8, 32, 64) if tuning_weight(element) else ():
        yield Sample("eigh_stack", (side, entries // side**2), tuning_weight(element) / 4)


JACOBI = Operation("jacobi", (Jacobi(),), (4, 0.1), (32, 2048), _samples)

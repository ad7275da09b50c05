"""Correlation with a symmetric or antisymmetric filter along one axis of a dense array."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.symbols import packed
from clblas.core.views import Memory, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# How an axis continues past its ends, by the names of `scipy.ndimage`.
MODES = ("reflect", "constant", "nearest", "mirror", "wrap")


class Filtering(NamedTuple):
    """`x` and `y` are dense arrays of shape (slabs, n, inner), and `y` has no offset."""

    x: View
    y: View
    # The sums are in its wide type. So are the weights, from the centre back, which are followed
    # by the value outside the array.
    element: Element
    weights: Memory
    radius: int
    is_symmetric: bool
    mode: str

    @property
    def size(self) -> Size:
        return (self.x.size,)

    @property
    def arguments(self) -> tuple[Argument, ...]:
        """Those that both kernels start with."""
        filter_struct = packed("5q", *self.x.shape, self.radius, MODES.index(self.mode))
        return self.x.memory, self.x.offset, self.y.memory, self.weights, filter_struct

    def constants(self, device: Device, width: int) -> dict[str, Hashable]:
        shared = simd.vector_constants(device, self.element, width)
        return {
            **shared,
            "pixel": self.x.element,
            "is_symmetric": self.is_symmetric,
            "modes": MODES,
        }


class FilterAxis(Family[Filtering]):
    """Tiles serve where local memory is fast and holds the halo, and else the direct kernel."""

    name = "filter_axis"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 512),
        # The direct kernel's, where vectors need no alignment.
        "vector_width": simd.WIDTHS,
        # The pixels that a work-item makes of a tile.
        "run": (5, 7, 9, 13),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = max(simd.WIDTHS) if device.profile.has_unaligned_vectors else 1
        p = Parameters(threads=useful_group(device, 256), vector_width=width, run=9)
        while _capacity(p) * element.wide.real.size > device.local_bytes:
            p = Parameters(p, threads=p.threads // 2)
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield fits_local_memory(_capacity(p) * element.wide.real.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            "threads": groups_worth_trying(device, 64, 512),
            "vector_width": (4, 8, 16) if device.profile.has_unaligned_vectors else (1,),
            "run": self.space["run"] if device.profile.has_fast_local_memory else (9,),
        }

    def run(self, plan: Plan, problem: Filtering, p: Parameters) -> None:
        tile = _tile_for(problem, p) if plan.device.profile.has_fast_local_memory else None
        if tile:
            _filter_tiles(plan, problem, p, *tile)
        else:
            _filter_directly(plan, problem, p)


def _capacity(p: Parameters) -> int:
    """The pixels in local memory. Half are for the halo."""
    return 2 * p.threads * p.run


def _tile_for(problem: Filtering, p: Parameters) -> tuple[int, int, int] | None:
    """The slabs, runs and columns of the widest tile that has room for its halo."""
    _, n, inner = problem.x.shape
    for widest in reversed(powers_of_two(1, min(32, p.threads))):
        columns = ceil_div(inner, ceil_div(inner, widest))
        runs = ceil_div(n, p.run * ceil_div(n, p.threads // columns * p.run))
        fitting = _capacity(p) // ((runs * p.run + 2 * problem.radius) * columns)
        if fitting:
            return min(fitting, p.threads // (runs * columns)), runs, columns
    return None


def _filter_tiles(
    plan: Plan, problem: Filtering, p: Parameters, slabs: int, runs: int, columns: int
) -> None:
    deep, along, across = map(ceil_div, problem.x.shape, (slabs, runs * p.run, columns))
    program = source(
        "arrays/filter_tiled.cl",
        **problem.constants(plan.device, 1),
        **p.without("vector_width"),
        capacity=_capacity(p),
    )
    arguments = *problem.arguments, slabs, runs, columns, along, across
    plan.launch(program, "filter", deep * along * across, p.threads, *arguments)


def _filter_directly(plan: Plan, problem: Filtering, p: Parameters) -> None:
    (slabs, n, inner), profile = problem.x.shape, plan.device.profile
    width = p.vector_width if profile.has_unaligned_vectors else 1
    in_slab = ceil_div(n * inner, width)
    rounds = max(1, profile.waking_multiplications // (width * (problem.radius + 1)))
    constants = problem.constants(plan.device, width)
    program = source("arrays/filter_direct.cl", **constants, threads=p.threads)
    groups = ceil_div(slabs * in_slab, rounds * p.threads)
    plan.launch(program, "filter", groups, p.threads, *problem.arguments, in_slab, rounds)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample(
            "gaussian_filter", (8192, 8192) if device.profile.is_large else (2048, 2048), 0.3
        )


FILTER_AXIS = Operation("filter_axis", (FilterAxis(),), (0.25,), (2**26,), _samples)

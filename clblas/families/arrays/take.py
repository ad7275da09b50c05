"""Gathers and scatters along an axis, at indices that lie on the device."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.symbols import gcd
from clblas.core.views import Memory, View, dense_strides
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
from clblas.families.arrays.axes import MAX_OUTER_AXES, Axis, fewest_axes, packed_axes
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A scatter numbers its indices in 32 bits.
MAX_PUT_INDICES = 2**32
_WIDEST_UNIT, _WRITER_BYTES = 16, 4


class Selection(NamedTuple):
    """`y` has the shape of `x`, with the axes of `indices` in the place of `axis`."""

    x: View
    axis: int
    indices: View
    y: View
    # Whether entries go from y to x.
    is_put: bool = False
    # Whether an index that is out of range is an error. Either way it reads zero or writes nothing.
    reports_faults: bool = False

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return (self.y.size,)


class _Walk(NamedTuple):
    """A launch's way through y, x, the indices and their order, with y and x counted in units."""

    axes: list[Axis]
    offsets: tuple[int, ...]
    unit_bytes: int = 1
    x_step: int = 0


class Take(Family[Selection]):
    name = "take"
    space: ClassVar[Space] = {"threads": powers_of_two(1, 1024), "unroll": (1, 2, 4, 8)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        unroll = 4 if device.profile.has_warps else 1
        return Parameters(threads=useful_group(device, 256), unroll=unroll)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 512)}

    def run(self, plan: Plan, problem: Selection, p: Parameters) -> None:
        indices, last_writers = problem.indices, None
        if problem.is_put and indices.size > 1:
            # Of equal indices only the last may write, or the result would depend on timing.
            last_writers = plan.scratch_bytes(_WRITER_BYTES * problem.x.shape[problem.axis])
            still, order = (0,) * len(indices.shape), dense_strides(indices.shape)
            axes = fewest_axes(indices.shape, still, still, indices.strides, order)
            walk = _Walk(axes, (0, 0, indices.offset, 0))
            for action in "clear", "claim":
                _launch(plan, problem, p, action, walk, last_writers)
        action = "put" if problem.is_put else "take"
        _launch(plan, problem, p, action, _walk_in_units(problem), last_writers)


def _walk_in_units(problem: Selection) -> _Walk:
    x, axis, indices, y, *_ = problem
    size, x_strides = x.element.size, x.byte_strides
    before, after = (0,) * axis, (0,) * (len(x.shape) - axis - 1)
    axes = fewest_axes(
        y.shape,
        y.byte_strides,
        (*x_strides[:axis], *[0] * len(indices.shape), *x_strides[axis + 1 :]),
        (*before, *indices.strides, *after),
        (*before, *dense_strides(indices.shape), *after),
    )
    # These many bytes are neighbours in both arrays.
    run = size * axes.pop().length if axes[-1].strides == (size, size, 0, 0) else size
    places = [n for view in (y, x) for n in (view.offset * size, view.memory.start)]
    steps = [stride for each in axes for stride in each.strides[:2]]
    unit = gcd(_WIDEST_UNIT, run, x_strides[axis], *places, *steps)
    axes = [Axis(n, (in_y // unit, in_x // unit, *rest)) for n, (in_y, in_x, *rest) in axes]
    if run > unit or not axes:
        axes.append(Axis(run // unit, (1, 1, 0, 0)))
    offsets = y.offset * size // unit, x.offset * size // unit, indices.offset, 0
    return _Walk(axes, offsets, unit, x_strides[axis] // unit)


def _launch(
    plan: Plan,
    problem: Selection,
    p: Parameters,
    action: str,
    walk: _Walk,
    last_writers: Memory | None,
) -> None:
    *outer, inner = walk.axes
    team = min(p.threads, power_of_two_from(ceil_div(inner.length, p.unroll)))
    # A narrower team would not fill the memory transactions of a warp.
    team = max(team, min(p.threads, plan.device.profile.warp_size, power_of_two_from(inner.length)))
    share = plan.device.profile.waking_bytes // walk.unit_bytes
    span = min(inner.length, max(team * p.unroll, share))
    in_row, rounds = ceil_div(inner.length, span), max(1, share // span)
    pieces = in_row * math.prod(axis.length for axis in outer)
    program = source(
        "arrays/take.cl",
        **p,
        element=problem.element,
        action=action,
        index=problem.indices.element,
        unit_bytes=walk.unit_bytes,
        arrays=len(walk.offsets),
        max_outer_axes=MAX_OUTER_AXES,
    )
    plan.launch(
        program,
        "move",
        ceil_div(pieces, rounds * p.threads // team),
        p.threads,
        *(problem.x.memory, problem.y.memory, problem.indices.memory, last_writers),
        plan.fault_flag() if problem.reports_faults and action in ("take", "put") else None,
        *(packed_axes(walk.offsets, outer, inner), problem.x.shape[problem.axis], walk.x_step),
        *(pieces, in_row, span, team.bit_length() - 1, rounds),
    )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("take", (50_000 if device.profile.is_large else 10_000, 768), 0.3)


TAKE = Operation("take", (Take(),), (0.25,), (2**25,), _samples)

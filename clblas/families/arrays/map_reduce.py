"""A calculation and the reduction of its results in one pass, along any axes and by any fold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.formulas import Calculation, Fold
from clblas.core.symbols import least, most
from clblas.core.views import View, merge_axes
from clblas.dispatch.family import (
    Constraints,
    Parameters,
    Size,
    ceil_div,
    fits_group,
    fits_local_memory,
    power_of_two_from,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample, is_forced
from clblas.families.arrays.along_axis import LineReduction
from clblas.families.arrays.apply_function import (
    FEW_ENTRIES,
    LONGEST_UNROLLED,
    Application,
    Input,
    Launch,
    add_launch,
    calculate,
    copy_array,
)
from clblas.families.arrays.lines import NEIGHBOURS
from clblas.families.arrays.map_layout import access_to
from clblas.families.common import simd
from clblas.families.common.grid_stride import LONGEST_CHAIN
from clblas.families.level2.line_blocks import large_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# What a work-item trades with its team at once.
_TRADED_BYTES = 16


class Reduction(NamedTuple):
    """The views' last `reduced` axes are reduced, and they have at least one other."""

    application: Application
    # For each output, how it is reduced. One with no fold gets every entry.
    folds: tuple[Fold | None, ...]
    reduced: int

    @property
    def element(self) -> Element:
        return self.application.element

    @property
    def size(self) -> Size:
        shape = self.application.views[0].shape
        return math.prod(shape[-self.reduced :]), math.prod(shape[: -self.reduced])

    def turned(self, view: View) -> View:
        """With the innermost of the other axes last."""
        *others, innermost = range(len(view.shape) - self.reduced)
        return view.permuted([*others, *range(innermost + 1, len(view.shape)), innermost])


class MapReduce(LineReduction[Reduction]):
    name = "map_reduce"

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            unroll=4 if device.profile.has_warps else 1,
            groups_per_unit=8,
            vectors_each=8,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        yield fits_local_memory(p.threads * _TRADED_BYTES, device)

    def run(self, plan: Plan, problem: Reduction, p: Parameters) -> None:
        (application, folds, reduced), device = problem, plan.device
        views, shape = list(application.views), application.views[0].shape
        is_plain = views[0].size <= FEW_ENTRIES and not is_forced(self.name, *self.space)
        width = 1 if is_plain else application.width_for(p)
        along_n = is_plain or _should_run_along_n(problem, width)
        axis = 0 if along_n else reduced
        width = min(width, power_of_two_from(shape[~axis] + 1) // 2)
        is_long = len(application.calculation.steps) > LONGEST_UNROLLED
        p = Parameters(p, vector_width=width, unroll=1 if is_plain or is_long else p.unroll)

        counts = list(shape[::-1])
        counts[axis] = ceil_div(counts[axis], width)
        steps, lines = math.prod(counts[:reduced]), math.prod(counts[reduced:])
        shares, slice_steps = _shares_and_slice(device, problem, p, along_n, steps, lines)
        slices, slice_stride, partial = ceil_div(steps, slice_steps), 0, []
        for number, fold in enumerate(folds if slices > 1 else ()):
            if fold:
                kept = slices, *shape[:-reduced]
                totals = plan.scratch(fold.element, kept, 1 if along_n else width)
                partial.append((fold, totals, views[number]))
                slice_stride, *strides = totals.strides
                views[number] = totals._replace(shape=shape, strides=(*strides, *[0] * reduced))

        rounds = 1
        if p.threads == 1:
            waking = ceil_div(_waking_steps(device, problem, width), slice_steps)
            wanted = p.groups_per_unit * device.compute_units
            rounds = least(lines * slices, most(waking, ceil_div(lines * slices, wanted)))
        launch = Launch(
            "map_reduce",
            ceil_div(lines * slices, p.threads // shares * rounds),
            [(access_to(v if along_n else problem.turned(v), width, device), False) for v in views],
            {axis: counts[axis]},
            (lines, steps, slices, slice_steps, slice_stride, shares, rounds),
            len(shape),
            is_plain,
        )
        add_launch(
            plan,
            application._replace(views=views),
            p,
            launch,
            folds=folds,
            reduced=reduced,
            along_n=along_n,
            sub_groups=simd.sub_group_back_end(device),
        )
        if partial:
            joins, totals_of, outs = zip(*partial, strict=True)
            targets = [o._replace(shape=(1, *shape[:-reduced])) for o in outs]
            targets = [o._replace(strides=(0, *o.strides[:-reduced])) for o in targets]
            map_reduce(plan, _copies(len(joins)), joins, totals_of, targets, totals.shape, [0])


def _should_run_along_n(problem: Reduction, width: int) -> bool:
    """Whether vectors are better laid along a reduced axis than along another."""
    views = problem.application.views
    n, others = views[0].shape[-1], views[0].shape[~problem.reduced]
    if min(n, others) < width:
        return n >= others
    along, across = (
        sum(view.strides[axis] not in (0, 1) for view in views) for axis in (-1, ~problem.reduced)
    )
    return along <= across


def _waking_steps(device: Device, problem: Reduction, width: int) -> int:
    weight = width * problem.element.size * (1 + len(problem.application.calculation.steps) // 4)
    return ceil_div(device.profile.waking_bytes, weight)


def _shares_and_slice(
    device: Device, problem: Reduction, p: Parameters, along_n: bool, steps: int, lines: int
) -> tuple[int, int]:
    """The work-items of a team, and the steps of a slice."""
    shares = 1
    if p.threads > 1:
        largest = p.threads // (1 if along_n else min(NEIGHBOURS, power_of_two_from(lines)))
        shares = max(1, min(largest, power_of_two_from(steps // p.vectors_each + 1) // 2))
    wanted = p.groups_per_unit * device.compute_units * (p.threads // shares) // lines
    # Slices of one step would leave as many totals as there are entries.
    shortest = max(_waking_steps(device, problem, p.vector_width), shares * p.vectors_each, 2)
    # Each row of a slice is then a stream of its own through memory.
    has_streams = p.threads == 1 and not along_n and lines * p.vector_width >= 256
    chain = (has_streams and device.profile.prefetch_streams) or LONGEST_CHAIN
    slices = most(least(wanted, steps // shortest), ceil_div(steps, shares * chain))
    return shares, ceil_div(steps, slices)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        side = large_side(device, element)
        for variant in "nt":
            yield Sample("squared_distances", (side, side), 0.4, (variant,))


MAP_REDUCE: Operation[Reduction] = Operation(
    "map_reduce", (MapReduce(),), (0.25, 0.25), (8192, 8192), _samples
)


def map_reduce(
    plan: Plan,
    calculation: Calculation,
    folds: Sequence[Fold | None],
    inputs: Sequence[Input],
    outs: Sequence[View],
    shape: tuple[int, ...],
    axes: Sequence[int],
) -> None:
    """The inputs broadcast to `shape`, which is not empty. The results must be of their folds'
    elements, and an output that has a fold has a length of 1 along `axes`."""
    arrays = [each.expanded(shape) for each in inputs if isinstance(each, View)]
    views = [*(out.expanded(shape) for out in outs), *arrays]
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    (outer, first), (inner, second) = (_merged(views, arrays, own) for own in (kept, axes))
    merged = [
        View(view.memory, view.element, view.offset, outer + inner, a + b)
        for view, a, b in zip(views, first, second, strict=True)
    ]
    application = Application(calculation, inputs, merged)
    if len(outer + inner) <= application.most_axes:
        MAP_REDUCE(plan, Reduction(application, tuple(folds), len(inner)))
        return
    # A dense copy has only two axes, unless those of an output do not merge.
    order = [*kept, *axes]
    back = [order.index(axis) for axis in range(len(shape))]

    def dense(element: Element, lengths: tuple[int, ...]) -> View:
        return plan.scratch(element, tuple(lengths[axis] for axis in order)).permuted(back)

    values = [dense(f.element, shape) if f else out for f, out in zip(folds, outs, strict=True)]
    calculate(plan, calculation, inputs, values)
    for fold, value, out in zip(folds, values, outs, strict=True):
        if fold:
            totals = dense(fold.element, out.shape)
            map_reduce(plan, _copies(1), [fold], [value], [totals], shape, axes)
            copy_array(plan, totals, out)


def _copies(count: int) -> Calculation:
    return Calculation((), tuple(range(count)))


def _merged(
    views: Sequence[View], arrays: Sequence[View], axes: Sequence[int]
) -> tuple[tuple[int, ...], list[tuple[int, ...]]]:
    """The lengths and strides of as few axes as stand for these, in the order of the inputs."""
    order = sorted(axes, key=lambda axis: -sum(abs(view.strides[axis]) for view in arrays))
    lengths, strides = merge_axes(
        tuple([views[0].shape[axis] for axis in order]),
        [tuple([view.strides[axis] for axis in order]) for view in views],
    )
    return lengths or (1,), [each or (0,) for each in strides]

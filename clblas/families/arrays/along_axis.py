"""Reductions and the softmax along the middle axis of (outer, n, inner) arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple, TypeVar

from clblas.core.elements import FLOAT32, INDEX, REALS, Element, Kind
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Problem,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    largest_group,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample, is_forced
from clblas.families.arrays.lines import Walk, compared_in, index_beside, size_of_lines, summed_in
from clblas.families.common import simd
from clblas.families.common.grid_stride import LONGEST_CHAIN
from clblas.families.level2.line_blocks import large_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

INDEX_KINDS = ("argmin", "argmax")
EXTREME_KINDS = ("min", "max", "finite_min", "finite_max", *INDEX_KINDS)


class AxisProblem(NamedTuple):
    """`y` is like `x` for a softmax, and has a middle axis of length 1 for a reduction."""

    kind: str
    x: View
    y: View
    # A variance's sum of squares is divided by the count of entries less this.
    correction: Scalar | None = None
    # If x has the first field of the states that slices left, these have the others.
    other_fields: tuple[View, ...] = ()
    # The length of the lines that those slices were cut from.
    original_length: int | None = None

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return size_of_lines(self.x)

    @property
    def work(self) -> Element:
        is_compared = self.kind in EXTREME_KINDS
        return compared_in(self.x.element) if is_compared else summed_in(self.y.element)

    def fields(self, index: Element) -> tuple[tuple[str, Element], ...]:
        """The names and elements of what the kernel keeps for each line."""
        if self.kind == "var":
            return tuple((name, self.work) for name in ("value", "count", "squares"))
        return (("value", self.work), ("index", index))[: 1 + (self.kind in INDEX_KINDS)]


P = TypeVar("P", bound=Problem)
# A GPU's work-item makes so many loads in the time that the launch to join slices would take.
# Where a work-group reads one sector of each row, it gets through fewer.
_LOADS_IN_A_LAUNCH, _SECTORS_IN_A_LAUNCH = 64, 12
# An array of this size is likely to be in a GPU's cache, where reading a sector wastes nothing.
_CACHED_BYTES = 2**25


class LineReduction(Family[P]):
    """The parameters of the families in which teams of work-items reduce lines."""

    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        "unroll": (1, 2, 4, 8),
        # A line is cut into slices until there are this many work-groups for each compute unit.
        "groups_per_unit": powers_of_two(1, 64),
        # The vectors of a line that each work-item aims to take.
        "vectors_each": powers_of_two(1, 64),
    }

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
            "vectors_each": self.space["vectors_each"] if device.profile.has_warps else (8,),
        }


class AlongAxis(LineReduction[AxisProblem]):
    name = "along_axis"

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            unroll=4,
            groups_per_unit=8,
            vectors_each=8,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        yield fits_local_memory(p.threads * (p.vector_width * element.wide.size + 4), device)

    def run(self, plan: Plan, problem: AxisProblem, p: Parameters) -> None:
        x, device = problem.x, plan.device
        traded = INDEX if problem.kind in INDEX_KINDS else problem.work
        walk = Walk.through(plan, x, p, traded)
        is_softmax = problem.kind in ("softmax", "log_softmax", "logsumexp")
        if not is_softmax and (threads := _group_for_whole_lines(walk, p, x)):
            p = Parameters(p, threads=threads)
            plan.report_fitted(p)
            walk = Walk.through(plan, x, p, traded)
            shares, slices = _spread_out(walk, p, x), 1
        else:
            shares = _team_size(walk, p)
            slices = _slices(walk, p, x, shares)
        lines, steps, teams = walk.lines, walk.steps, p.threads // shares
        if is_softmax:
            # Slices cost a launch, and a pass that whole lines would find in the cache.
            is_idle = ceil_div(lines, teams) < device.compute_units
            _softmax(plan, problem, p, walk, shares, slices if is_idle else 1)
            return
        # Each row of a slice is then a stream of its own through memory.
        has_streams = p.threads == 1 and not walk.along_n and x.shape[2] >= 256
        chain = (has_streams and device.profile.prefetch_streams) or LONGEST_CHAIN
        # A few streams too many cost less than the states of a few slices.
        chain *= 4 if has_streams and steps <= 4 * chain else 1
        _reduce(plan, problem, p, walk, shares, max(slices, ceil_div(steps, shares * chain)))


def _group_for_whole_lines(walk: Walk, p: Parameters, x: View) -> int | None:
    """A GPU's work-group that reduces whole lines in less time than a second launch would take."""
    device, lines = walk.device, walk.lines
    if not device.profile.has_warps or x.size * x.element.size > _CACHED_BYTES:
        return None
    threads, has_few_lines = p.threads, lines <= device.compute_units * _least_teams(walk, x)
    # Only NVIDIA's cards are known to do well with larger work-groups.
    may_grow = device.compute_capability and not is_forced(AlongAxis.name, "threads")
    if may_grow and has_few_lines and walk.steps > 8 * threads:
        threads = largest_group(device, 1024)
    loads = _LOADS_IN_A_LAUNCH if walk.along_n else _SECTORS_IN_A_LAUNCH
    return threads if walk.steps <= loads * threads else None


def _least_teams(walk: Walk, x: View) -> int:
    return 1 if walk.along_n else ceil_div(simd.SECTOR_BYTES, walk.width * x.element.size)


def _team_size(walk: Walk, p: Parameters) -> int:
    shares = min(walk.largest_team, 2 ** max(0, (walk.steps // p.vectors_each).bit_length() - 1))
    is_busy = walk.lines * shares >= 2 * walk.device.all_busy_threads
    # A team beyond a warp meets at barriers, so its work-items need more to do.
    if walk.along_n and shares > walk.device.profile.warp_size and is_busy:
        return shares // 2 if walk.steps < 2 * p.vectors_each * shares else shares
    return shares


def _spread_out(walk: Walk, p: Parameters, x: View) -> int:
    """Larger teams leave a work-group fewer columns, so that more compute units get one."""
    shares, lines = _team_size(walk, p), walk.lines
    while (
        2 * shares * _least_teams(walk, x) <= walk.threads
        and lines * shares < walk.device.compute_units * walk.threads
        and walk.steps >= p.vectors_each * shares
    ):
        shares *= 2
    return shares


def _slices(walk: Walk, p: Parameters, x: View, shares: int) -> int:
    device, lines = walk.device, walk.lines
    if device.profile.has_warps and walk.steps <= _LOADS_IN_A_LAUNCH * shares:
        return 1
    wanted = p.groups_per_unit * device.compute_units * (p.threads // shares) // lines
    waking = ceil_div(device.profile.waking_bytes, walk.width * x.element.size)
    # Slices of one vector could leave as many states as the line has entries.
    return max(1, min(wanted, walk.steps // max(waking, shares * p.vectors_each, 2)))


def _reduce(
    plan: Plan, problem: AxisProblem, p: Parameters, walk: Walk, shares: int, slices: int
) -> None:
    x, work, merges = problem.x, problem.work, problem.original_length is not None
    division = walk.divided(shares, ceil_div(walk.steps, slices), x.element)
    inputs, outputs = (x, *problem.other_fields), [problem.y]
    if division.slices > 1:
        outputs = [walk.for_slices(plan, own, division.slices) for _, own in problem.fields(INDEX)]
    program = source(
        "arrays/along_axis.cl",
        **walk.constants(work, x),
        kind=problem.kind,
        unroll=p.unroll,
        fields=problem.fields(INDEX if merges else index_beside(work)),
        inputs=tuple(view.element for view in inputs),
        outputs=tuple(view.element for view in outputs),
        # A slice's sum or extreme is an entry like any other, and needs no kernel of its own.
        merges=merges and len(inputs) > 1,
        sliced=division.slices > 1 and (len(outputs) > 1 or problem.kind == "mean"),
    )
    count = problem.original_length or x.shape[1]
    plan.launch(
        program,
        "along_axis",
        division.groups,
        p.threads,
        *(view.memory for view in inputs),
        walk.place(x),
        *(view.memory for view in outputs),
        *(walk.place(outputs[0]), division.layout, count),
        problem.correction or Scalar(0, work if work.kind is Kind.REAL else FLOAT32),
    )
    if division.slices > 1:
        first, *others = outputs
        ALONG_AXIS(
            plan, problem._replace(x=first, other_fields=tuple(others), original_length=count)
        )


def _softmax(
    plan: Plan, problem: AxisProblem, p: Parameters, walk: Walk, shares: int, slices: int
) -> None:
    x, y, work = problem.x, problem.y, problem.work
    division = walk.divided(shares, ceil_div(walk.steps, slices), x.element)
    is_sliced = division.slices > 1
    program = source(
        "arrays/softmax.cl",
        **walk.constants(work, x, *([] if problem.kind == "logsumexp" else [y])),
        kind=problem.kind,
        stored=x.element,
        unroll=p.unroll,
        sliced=is_sliced,
    )
    kept = [walk.for_slices(plan, work, division.slices) if is_sliced else None for _ in range(2)]
    for target in (None, y.memory) if is_sliced else (y.memory,):
        plan.launch(
            program,
            "softmax",
            division.groups,
            p.threads,
            *(x.memory, walk.place(x), target, walk.place(y)),
            *(view.memory if view else None for view in kept),
            *(walk.place(kept[0]), division.layout),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        side, weight = large_side(device, element), 1 if element is FLOAT32 else 0.4
        for size, variant in (
            ((side, side), "n"),
            ((side, side), "t"),
            ((side * side // 256, 256), "n"),
        ):
            yield Sample("sum_along", size, weight, (variant,))


ALONG_AXIS: Operation[AxisProblem] = Operation(
    "along_axis", (AlongAxis(),), (0.25, 4), (8192, 1), _samples
)

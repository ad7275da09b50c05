"""Discrete Fourier transforms along the last axis of an array of any strides."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import COMPLEX64, COMPLEX128, Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import concrete, least, most, packed
from clblas.core.views import Memory, View, dense_strides, merge_axes
from clblas.core.windows import divisor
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
from clblas.families.arrays.axes import MAX_OUTER_AXES, Axis, packed_axes
from clblas.families.common import simd
from clblas.families.common.local_memory import largest_checked, require_local_memory
from clblas.families.fft import lengths, tables
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# Kernels count positions in 31 bits, and Bluestein's method takes over twice the length.
MAX_LENGTH = 2**29
_MOST_LINES, _MOST_PASSES, _STRUCT_BYTES = 128, 16, 32
# A work-group of one holds about so many bytes of short lines, which stay in its first cache.
_LONE_BYTES = 2**14
# A CPU cuts a line of this length into many, if it has too few to fill its vectors.
_LONG_LINE = 2048
# So many complex numbers fill a sector, the least that a GPU moves.
_SECTOR_POINTS = 4


class Transform(NamedTuple):
    """y = scale times the transform of length n of x, which is cut or padded with zeros to fit.

    If y is real, x has the first half of Hermitian lines. y may be shorter than n, or be x itself.
    """

    x: View
    y: View
    n: int
    is_inverse: bool
    scale: float

    @property
    def element(self) -> Element:
        return self.x.element if self.x.element.is_complex else self.y.element

    @property
    def size(self) -> Size:
        return self.n, math.prod(self.y.shape[:-1])


class _End(NamedTuple):
    """How a launch reads or writes whole lines.

    `way` is "complex" or "real"; "pairs" for neighbouring reals as one number; "hermitian" for the
    first half of such a line; or for the step between a transform of reals and that of their pairs,
    "tangled" to read and "untangled" to write.
    """

    view: View
    way: str = "complex"
    is_conjugated: bool = False
    # The length of the line of reals, if there is one.
    whole: int = 0
    # Bluestein's factors for the entries that are read, or that are written; and their count.
    factors: tuple[Memory, int] | None = None

    def packed(self, step: int) -> bytes:
        """The kernel's `End`."""
        length = self.view.shape[-1]
        stride, sign = self.view.strides[-1] * self.view.element.parts, 1 - 2 * self.is_conjugated
        return packed("q4i", stride, step, length, self.whole, sign)


class _Stage(NamedTuple):
    """One launch: transforms of n points, which are `step` apart in the longer line."""

    n: int
    read_step: int = 1
    written_step: int = 1
    # The axes within a longer line, with their strides in the positions read and written.
    inner: tuple[tuple[int, int, int], ...] = ()
    has_twiddles: bool = False
    # For Bluestein's method in one launch.
    filter: Memory | None = None


class Fourier(Family[Transform]):
    name = "fft"
    space: ClassVar[Space] = {
        # The lines in the lanes of a vector.
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        # The points, in each lane, that local memory has room for.
        "capacity": powers_of_two(256, 16384),
        # The loads that a work-item has in flight.
        "unroll": (1, 2, 4, 8, 16),
        # Where lines run across memory, a work-group takes at least so many, for whole sectors.
        "neighbours": powers_of_two(1, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        has_warps, element = device.profile.has_warps, _complex(element)
        width = 1 if has_warps else simd.native_width(device, element.real)
        while width > 1 and _local_bytes(256, width, element) > device.local_bytes:
            width //= 2
        fitting = [
            c
            for c in self.space["capacity"]
            if _local_bytes(c, width, element) <= device.local_bytes
        ]
        return Parameters(
            vector_width=width,
            # Small work-groups leave registers for several, which then load and compute by turns.
            threads=useful_group(device, 128),
            capacity=max(c for c in fitting or [256] if c <= 4096),
            unroll=16 if has_warps else 1,
            neighbours=64 // element.size if has_warps else 1,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "one line in a vector, unless a work-item is alone", 1 in (p.threads, p.vector_width)
        yield "room for 16 points of each neighbour", p.capacity >= 16 * p.neighbours
        size, limit = (
            _local_bytes(p.capacity, p.vector_width, _complex(element)),
            largest_checked(device),
        )
        yield f"at most {limit} bytes of local memory", size <= limit

    def search_space(self, device: Device, element: Element) -> Space:
        threads = groups_worth_trying(device, 64, 1024)
        shared = {**self.space, "threads": threads}
        if device.profile.has_warps:
            return {**shared, "vector_width": (1,)}
        widths = simd.widths_worth_trying(device, element.real)
        return {**shared, "vector_width": widths, "unroll": (1,), "neighbours": (1,)}

    def run(self, plan: Plan, problem: Transform, p: Parameters) -> None:
        x, y, n, is_inverse, scale = problem
        n, element = concrete(n), problem.element
        reading, writing = _End(x, "complex", is_inverse), _End(y, "complex", is_inverse)
        # Reals go in pairs, at half the length, if one launch has all the points of a line.
        is_halved = n % 2 == 0 and len(_parts(problem, n // 2, p, plan.device) or ()) == 1
        if not y.element.is_complex:
            ways = ("tangled", "pairs") if is_halved else ("hermitian", "real")
            reading, writing = _End(x, ways[0], is_inverse, n), _End(y, ways[1])
        elif not x.element.is_complex:
            is_halved = is_halved and y.shape[-1] <= n // 2 + 1
            reading = _End(x, "pairs" if is_halved else "real")
            writing = _End(y, "untangled", is_inverse, n) if is_halved else writing
        n //= 1 + (reading.way in ("tangled", "pairs"))
        if parts := _parts(problem, n, p, plan.device):
            _in_stages(plan, p, element, parts, reading, writing, scale)
            return
        padded = lengths.smooth_length_from(2 * n - 1)
        parts, chirp = (
            _parts(problem, padded, p, plan.device),
            (plan.table(tables.chirp, n, element), n),
        )
        assert parts
        reading, writing = reading._replace(factors=chirp), writing._replace(factors=chirp)
        filter = plan.table(tables.chirp_filter, n, padded, element, len(parts) == 1)
        if len(parts) == 1:
            _launch(plan, p, element, _Stage(padded, filter=filter), reading, writing, scale)
            return
        spectrum = _scratch_like(plan, y, padded, element)
        _in_stages(plan, p, element, parts, reading, _End(spectrum), 1)
        filtered = _End(spectrum, is_conjugated=True, factors=(filter, padded))
        _in_stages(plan, p, element, parts, filtered, writing, scale, spectrum)


def _complex(element: Element) -> Element:
    return COMPLEX128 if element.is_double else COMPLEX64


def _local_bytes(capacity: int, width: int, element: Element) -> int:
    padded = capacity + capacity // 16 + capacity // 256
    return padded * width * element.size + (_MOST_LINES + _MOST_PASSES) * _STRUCT_BYTES


def _runs_across(view: View) -> bool:
    """Whether its lines are nearer to each other than their entries are."""
    *others, own = zip(view.shape, map(abs, view.strides), strict=True)
    return any(length > 1 and 0 < stride < own[1] for length, stride in others)


def _capacity(p: Parameters, width: int, element: Element, device: Device) -> int:
    """Narrower vectors leave room for longer lines."""
    if width == p.vector_width:
        return p.capacity
    wanted = range(4 * p.capacity, p.capacity - 1, -p.capacity // 4)
    return next(each for each in wanted if _local_bytes(each, width, element) <= device.local_bytes)


def _longest(p: Parameters, element: Element, device: Device) -> int:
    """The room for one line. A GPU may double its work-group for it, if two of those still fit."""
    is_roomy = 2 * _local_bytes(2 * p.capacity, 1, element) <= largest_checked(device)
    if 1 < p.threads <= device.max_group_size // 2 and is_roomy:
        return 2 * p.capacity
    return _capacity(p, max(1, p.vector_width // 2), element, device)


def _parts(problem: Transform, n: int, p: Parameters, device: Device) -> tuple[int, ...] | None:
    """The length of each launch's transforms, unless n needs Bluestein's method."""
    if lengths.radices_of(n) is None:
        return None
    narrow = p.capacity // p.neighbours
    if n >= _LONG_LINE and 4 * problem.size[1] <= p.vector_width:
        return lengths.parts_of(n, p.capacity, 2)
    room = _longest(p, problem.element, device)
    room //= p.neighbours if _runs_across(problem.x) or _runs_across(problem.y) else 1
    # Any radix must fit, however few its neighbours then are.
    return (
        (n,)
        if lengths.room_for(n) <= room
        else lengths.parts_of(n, narrow) or lengths.parts_of(n, p.capacity)
    )


def _scratch_like(plan: Plan, like: View, n: int, element: Element) -> View:
    """Lines of n points, with the axes in the order of another array's memory."""
    shape, axes = (*like.shape[:-1], n), range(len(like.shape))
    order = (
        sorted(axes, key=lambda axis: -abs(like.strides[axis])) if like.shape[-1] > 1 else [*axes]
    )
    flat = plan.scratch(element, (math.prod(shape),))
    strides = dict(zip(order, dense_strides(tuple(shape[axis] for axis in order)), strict=True))
    return flat._replace(shape=shape, strides=tuple(strides[axis] for axis in axes))


def _in_stages(
    plan: Plan,
    p: Parameters,
    element: Element,
    parts: tuple[int, ...],
    reading: _End,
    writing: _End,
    scale: float,
    scratch: View | None = None,
) -> None:
    """A line is an array with an axis for each part. The last launch reverses those axes."""
    n, done = math.prod(parts), list[tuple[int, int, int]]()
    for part in parts[:-1]:
        scratch = scratch or _scratch_like(plan, writing.view, n, element)
        before = math.prod(length for length, _, _ in done)
        rest = n // before // part
        inner = (before, part * rest, part * rest), (rest, 1, 1)
        _launch(plan, p, element, _Stage(part, rest, rest, inner, True), reading, _End(scratch), 1)
        reading = _End(scratch)
        done.append((part, rest, before))
    _launch(
        plan, p, element, _Stage(parts[-1], 1, n // parts[-1], (*done,)), reading, writing, scale
    )


def _line_axes(stage: _Stage, x: View, y: View) -> list[tuple[Axis, int, int]]:
    """The axes that count a launch's lines, the nearest last, with their gaps in x and in y."""
    x_parts, y_parts = x.element.parts, y.element.parts
    own = zip(y.shape[:-1], x.strides[:-1], y.strides[:-1], strict=True)
    axes = [(n, (a * x_parts, b * y_parts, 0, 0)) for n, a, b in own]
    axes += [(n, (0, 0, read, written)) for n, read, written in stage.inner]

    def gaps(strides: tuple[int, ...]) -> tuple[int, int]:
        a, b, read, written = strides
        return abs(a + read * x.strides[-1] * x_parts), abs(b + written * y.strides[-1] * y_parts)

    axes.sort(key=lambda axis: -min(gaps(axis[1])))
    shape, merged = merge_axes(
        tuple(n for n, _ in axes), [tuple(strides[k] for _, strides in axes) for k in range(4)]
    )
    found = [*map(Axis, shape, zip(*merged, strict=True))] or [Axis(1, (0,) * 4)]
    return [(axis, *gaps(axis.strides)) for axis in found]


def _has_own_kernel(n: int, p: Parameters) -> bool:
    """On a GPU, powers of two have a kernel without the other radices."""
    return n & (n - 1) == 0 and p.threads > 1


def _fitted(
    p: Parameters, device: Device, element: Element, n: int, all_lines: int, *, is_scattered: bool
) -> tuple[Parameters, int, int]:
    """The parameters for lines of n points, the points in local memory, and a group's lines."""
    room, width = lengths.room_for(n), p.vector_width
    together = p.neighbours if is_scattered else 1
    if p.threads > 1 and p.capacity < min(room * together, _longest(p, element, device)):
        p = Parameters(p, capacity=2 * p.capacity, threads=2 * p.threads)
    width = 1 if 4 * all_lines <= width else width // 2 if room > p.capacity else width
    capacity = _capacity(p, width, element, device)
    if _has_own_kernel(n, p) and 2 * max(room * (2 * together - 1), 16 * p.threads) <= capacity:
        # More and smaller work-groups take turns better.
        capacity //= 2
    require_local_memory(device, _local_bytes(capacity, width, element))
    points = capacity if p.threads > 1 else _LONE_BYTES // (width * element.size)
    lines = max(width, min(_MOST_LINES, points // room * width))
    if p.threads > 1:
        # A few lines are shared out among the compute units, and neighbours fill whole sectors.
        share = power_of_two_from(ceil_div(all_lines, device.compute_units))
        lines = min(lines, max(p.neighbours, share))
        lines -= lines % p.neighbours if lines > p.neighbours else 0
    shown = capacity if p.threads > 1 else p.capacity
    return Parameters(p, vector_width=width, capacity=shown), capacity, lines


def _launch(
    plan: Plan,
    p: Parameters,
    element: Element,
    stage: _Stage,
    reading: _End,
    writing: _End,
    scale: float,
) -> None:
    device, n, x, y = plan.device, stage.n, reading.view, writing.view
    *outer, (inner, *gaps) = _line_axes(stage, x, y)
    all_lines = inner.length * math.prod(axis.length for axis, _, _ in outer)
    is_power_of_two = _has_own_kernel(n, p)
    is_scattered = bool(stage.inner) or _runs_across(x) or _runs_across(y)
    p, capacity, lines = _fitted(p, device, element, n, all_lines, is_scattered=is_scattered)
    width = p.vector_width
    # Bluestein's method wants only the first of its results.
    results = least(y.shape[-1], n) if stage.written_step == 1 else n
    is_untangled = writing.way == "untangled"
    results = y.shape[-1] if is_untangled else results
    results = least(results, y.shape[-1] // 2) if writing.way == "pairs" else results
    radices, runs, fuses = lengths.radices_of(n) or (), [], []
    can_fuse = p.threads > 1 and not lengths.needs_any_radix(n)
    ends = (
        (x, stage.read_step, n, radices[:1], reading.way != "tangled"),
        # Bluestein's method ends with passes in time, whose results go through local memory.
        (y, stage.written_step, results, radices[-1:], not (is_untangled or stage.filter)),
    )
    for gap, (view, step, count, radix, is_pointwise) in zip(gaps, ends, strict=True):
        is_across = 0 < gap < abs(view.strides[-1]) * view.element.parts * step
        # A butterfly's points are this far apart, and neighbouring work-items take those between.
        apart = n // radix[0] if radix else 0
        fuses.append(can_fuse and is_pointwise and apart >= (1 if is_across else _SECTOR_POINTS))
        runs.append(1 if is_across else apart if fuses[-1] else count)
    groups, rounds = ceil_div(all_lines, lines), 1
    if p.threads == 1:
        waking = ceil_div(device.profile.waking_bytes, 4 * lines * n * element.size)
        rounds = most(waking, ceil_div(groups, 8 * device.compute_units))

    program = source(
        "fft/transform.cl",
        **simd.vector_constants(device, element, width),
        threads=p.threads,
        capacity=capacity,
        unroll=p.unroll,
        most_lines=_MOST_LINES,
        most_passes=_MOST_PASSES,
        radices=lengths.POWERS_OF_TWO if is_power_of_two else lengths.IN_REGISTERS,
        is_power_of_two=is_power_of_two,
        # Other strides are spread over a GPU's banks as they are.
        pads=is_power_of_two or n % 16 == 0 or not all(fuses),
        takes_any_radix=not (is_power_of_two or stage.filter or any(fuses)),
        fuses_read=fuses[0],
        fuses_write=fuses[1],
        reading=reading.way,
        writing=writing.way,
        scales_entries=bool(reading.factors),
        scales_results=bool(writing.factors),
        convolves=bool(stage.filter),
        twiddles=stage.has_twiddles,
        arrays=4,
        max_outer_axes=MAX_OUTER_AXES,
    )
    order = n * stage.written_step if stage.has_twiddles else 2 * n
    has_roots = stage.has_twiddles or reading.way == "tangled" or is_untangled
    has_lane_roots = stage.has_twiddles and width > 1
    offsets = x.offset * x.element.parts, y.offset * y.element.parts, 0, 0
    plan.report_fitted(p)
    plan.launch(
        program,
        "transform",
        ceil_div(groups, rounds),
        p.threads,
        *(x.memory, reading.packed(stage.read_step), y.memory, writing.packed(stage.written_step)),
        *(packed_axes(offsets, [axis for axis, _, _ in outer], inner), all_lines),
        *(packed("3I", *divisor(each)) for each in (lines, n, *runs)),
        results,
        *(plan.table(tables.passes, n), len(radices)),
        *(plan.table(tables.twiddles, n, element), stage.filter),
        *(end.factors[0] if end.factors else None for end in (reading, writing)),
        plan.table(tables.roots, order, element) if has_roots else None,
        plan.table(tables.lane_roots, order, n, width, element) if has_lane_roots else None,
        *(plan.table(tables.order, n), reading.factors[1] if reading.factors else 0),
        *(tables.roots_shift(order), rounds, Scalar(scale, element.real)),
    )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element.is_complex:
        entries, weight = 2**24 if device.profile.is_large else 2**21, 0.3 / element.size * 8
        for n, variant in (256, "n"), (2048, "n"), (1000, "n"), (256, "t"), (entries, "n"):
            yield Sample("fft", (entries // n, n), weight, (variant,))


FFT: Operation[Transform] = Operation("fft", (Fourier(),), (1, 0.25), (4096, 4096), _samples)

"""Sums, products, extremes and the softmax along the middle axis of (outer, n, inner) arrays."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, REALS, Element
from clblas.core.views import View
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
    power_of_two_from,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.streaming import LONGEST_CHAIN
from clblas.families.level2.line_blocks import large_side
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class AxisProblem(NamedTuple):
    """`y` is like `x` for a softmax, and has a middle axis of length 1 for a reduction."""

    kind: str
    x: View
    y: View

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def is_along_memory(self) -> bool:
        return self.x.shape[2] == 1 or abs(self.x.strides[1]) < abs(self.x.strides[2])

    @property
    def size(self) -> Size:
        return self.x.shape[1], 1 if self.is_along_memory else 2


class AlongAxis(Family[AxisProblem]):
    name = "along_axis"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        "unroll": (1, 2, 4, 8),
        # A line is cut into slices until there are this many work-groups for each compute unit.
        "groups_per_unit": powers_of_two(1, 64),
        # The vectors of a line that each work-item aims to take.
        "vectors_each": powers_of_two(1, 64),
    }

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

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
            "vectors_each": self.space["vectors_each"] if device.profile.has_warps else (8,),
        }

    def run(self, plan: Plan, problem: AxisProblem, p: Parameters) -> None:
        (kind, x, y), device, width = problem, plan.device, p.vector_width
        outer, n, inner = x.shape
        along_n = problem.is_along_memory
        steps, across = (ceil_div(n, width), inner) if along_n else (n, ceil_div(inner, width))
        # Across memory, a warp's worth of neighbours must stay together for coalesced reads.
        most = p.threads if along_n else max(1, p.threads // min(16, power_of_two_from(across)))
        shares = min(most, 2 ** max(0, (steps // p.vectors_each).bit_length() - 1))
        teams = p.threads // shares

        wanted = p.groups_per_unit * device.compute_units * teams // (outer * across)
        least = (
            ceil_div(device.profile.waking_bytes, width * x.element.size)
            if p.threads == 1
            else shares * p.vectors_each
        )
        # Each row of a slice is then a stream of its own through memory.
        has_streams = p.threads == 1 and not along_n and inner >= 256
        chain = (has_streams and device.profile.prefetch_streams) or LONGEST_CHAIN
        slices = max(min(wanted, steps // least), ceil_div(steps, shares * chain), 1)
        length = round_up(
            max(1, ceil_div(n, 1 if kind == "softmax" else slices)), width if along_n else 1
        )
        slices = max(1, ceil_div(n, length))
        target = y
        if slices > 1:
            shape = (outer, inner, slices) if along_n else (outer, slices, inner)
            target = plan.scratch(x.element.wide, shape, width)
            target = target.transposed() if along_n else target

        lines = outer * slices * across
        share = device.profile.waking_bytes // (length * (1 if along_n else width) * x.element.size)
        rounds = max(1, min(lines, share)) if p.threads == 1 else 1
        vectorised = (x, y) if kind == "softmax" else (x,)
        dense = all(
            simd.has_vector_rows(view.transposed() if along_n else view, width, device)
            for view in vectorised
        )
        program = source(
            "arrays/along_axis.cl",
            **simd.vector_constants(device, x.element, width),
            sub_groups=simd.sub_group_back_end(device),
            output=target.element,
            kind=kind,
            along_n=along_n,
            threads=p.threads,
            unroll=p.unroll,
        )
        plan.launch(
            program,
            "along_axis",
            ceil_div(lines, teams * rounds),
            p.threads,
            *(
                part
                for v in (x, target)
                for part in (v.memory, struct.pack("4q", v.offset, *v.strides))
            ),
            *(outer, n, inner, int(dense), shares, slices, length, rounds),
        )
        if slices > 1:
            ALONG_AXIS(plan, AxisProblem(kind, target, y))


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

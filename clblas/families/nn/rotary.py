"""Rotary position embedding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from clblas.core.elements import INDEX, REALS, Element
from clblas.core.symbols import packed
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
from clblas.families.common.grid_stride import long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Rotation(NamedTuple):
    """`x` and `y` have four axes, and `positions` has the first three of them.

    A row's position is `first`, plus `steps` times its indices, plus its entry of `positions`.
    """

    x: View
    y: View
    positions: View | None
    first: int
    steps: tuple[int, ...]
    # The radians of each pair for one position, or the base whose powers they are.
    frequencies: View | float
    is_interleaved: bool

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def size(self) -> Size:
        return (self.x.size,)


class Rotary(Family[Rotation]):
    name = "rotary"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        # A work-item uses its sines and cosines for at most this many rows, such as heads.
        "rows_each": powers_of_two(1, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 128),
            rows_each=4 if device.profile.has_warps else 8,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 512),
        }

    def run(self, plan: Plan, problem: Rotation, p: Parameters) -> None:
        x, y, positions, first, steps, frequencies, is_interleaved = problem
        device, pairs, width = plan.device, x.columns // 2, p.vector_width
        if pairs % width or not all(simd.has_vector_rows(view, width, device) for view in (x, y)):
            width = 1
            plan.report_fitted({"vector_width": 1})

        def rows_alike(axis: int) -> int:
            return 0 if steps[axis] or (positions and positions.strides[axis]) else x.shape[axis]

        repeated = max(range(3), key=rows_alike)
        others = sorted({0, 1, 2} - {repeated}, key=lambda axis: -abs(y.strides[axis]))
        order = [*others, repeated]
        lengths = [x.shape[axis] for axis in order]
        # Rows share their angles only as far as that leaves the device enough work-items.
        spare = x.size // (2 * width * device.all_busy_threads)
        repeats = max(1, min(p.rows_each, rows_alike(repeated), spare))
        items = lengths[0] * lengths[1] * ceil_div(lengths[2], repeats) * pairs // width
        each = 2 * width * repeats * x.element.size
        rounds = ceil_div(device.profile.waking_bytes, each) if p.threads == 1 else 1

        def rows_of(view: View | None) -> bytes:
            if view is None:
                return bytes(40)
            return packed("5q", view.offset, *view.permuted(order).strides, view.strides[-1])

        if isinstance(frequencies, View):
            radians, table = frequencies.element, simd.strided_arguments(frequencies)
        else:
            turns = frequencies ** (-np.arange(pairs) / pairs) / (2 * np.pi) % 1
            radians, table = None, (plan.upload((turns * 2.0**64).astype(np.uint64)), 0, 1)
        program = source(
            "nn/rotary.cl",
            **simd.vector_constants(device, x.element, width),
            threads=p.threads,
            interleaved=is_interleaved,
            positions=positions.element if positions else INDEX,
            radians=radians,
        )
        plan.launch(
            program,
            "rotary",
            ceil_div(items, p.threads * rounds),
            p.threads,
            *(x.memory, rows_of(x), y.memory, rows_of(y)),
            *(positions.memory if positions else None, rows_of(positions)),
            *table,
            packed("8q", *lengths, pairs, first, *(steps[axis] for axis in order)),
            *(repeats, rounds),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        yield Sample("rotary", (32, long_vector(device, element) // (32 * 128), 128), 0.2)


ROTARY: Operation[Rotation] = Operation("rotary", (Rotary(),), (0.25,), (2**26,), _samples)

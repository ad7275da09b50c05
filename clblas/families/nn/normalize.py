"""Layer and RMS normalisation of rows, in one launch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT16, FLOAT32, REALS, Element
from clblas.core.scalars import Scalar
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
    fits_local_memory,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.grid_stride import long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Normalization(NamedTuple):
    """`x` has the shape (outer, inner, n). `y` is as large, and densely fills its buffer."""

    x: View
    weight: View | None
    bias: View | None
    y: View
    eps: Scalar
    # Whether each row's mean is taken off.
    centers: bool

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def size(self) -> Size:
        return (self.x.columns,)


class Normalize(Family[Normalization]):
    name = "normalize"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        # A work-item keeps at most this many entries of its row in registers.
        "held_entries": (0, 16, 32, 64),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            # A CPU's first cache holds a row.
            held_entries=(16 if element.is_double else 32) if device.profile.has_warps else 0,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        yield fits_local_memory(p.threads * 2 * element.wide.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
            "held_entries": self.space["held_entries"][1:] if device.profile.has_warps else (0,),
        }

    def run(self, plan: Plan, problem: Normalization, p: Parameters) -> None:
        (x, weight, bias, y, eps, centers), device = problem, plan.device
        outer, inner, n = x.shape
        rows, width = outer * inner, p.vector_width
        operands = filter(None, (x, weight, bias, y))
        if n < width or not all(simd.has_vector_rows(view, width, device) for view in operands):
            width = 1
            plan.report_fitted({"vector_width": 1})
        vectors, most_held = n // width, p.held_entries // width
        # With few rows, each is shared among more work-items than its length alone asks for.
        idle = ceil_div(device.all_busy_threads, rows)
        wanted = max(ceil_div(vectors, max(1, most_held)), min(idle, vectors))
        shares = min(p.threads, power_of_two_from(wanted))
        rounds = ceil_div(device.profile.waking_bytes, n * x.element.size) if p.threads == 1 else 1
        rounds = min(rounds, rows)
        program = source(
            "nn/normalize.cl",
            **simd.vector_constants(device, x.element, width),
            sub_groups=simd.sub_group_back_end(device),
            threads=p.threads,
            held=min(most_held, power_of_two_from(ceil_div(vectors, shares))),
            all_held=n % width == 0 and vectors <= most_held * shares,
            centers=centers,
            weight_element=weight and weight.element,
            bias_element=bias and bias.element,
        )
        plan.launch(
            program,
            "normalize_rows",
            ceil_div(rows, p.threads // shares * rounds),
            p.threads,
            *(x.memory, packed("4q", x.offset, *x.strides)),
            *simd.strided_arguments(weight),
            *simd.strided_arguments(bias),
            *(y.memory, rows, inner, n, shares, rounds, eps),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        weight = 0.5 if element in (FLOAT32, FLOAT16) else 0.2
        for n in 768, 4096:
            yield Sample("layer_norm", (long_vector(device, element) // n, n), weight)


NORMALIZE: Operation[Normalization] = Operation(
    "normalize", (Normalize(),), (1,), (4096,), _samples
)

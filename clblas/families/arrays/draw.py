"""Random numbers from a counter that lies on the device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import ml_dtypes

from clblas.core.elements import FLOAT32, FLOAT64, Element, Kind
from clblas.core.scalars import Literal
from clblas.core.symbols import least, most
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
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source


class Draw(NamedTuple):
    """`kind` is uniform, normal or exponential, whose parameters are a shift and a scale; gamma,
    with a shape and a scale; or integers, with the least and their count, as uint64."""

    kind: str
    # The key and the count of draws so far, as two dense uint64.
    state: View
    # It is dense in C order.
    out: View
    # Each is a number, or a vector with an entry for each of `out`.
    parameters: tuple[View | Literal, ...]

    @property
    def element(self) -> Element:
        return self.out.element.tuned_as

    @property
    def size(self) -> Size:
        return (self.out.size,)


class Philox(Family[Draw]):
    name = "philox"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        # The most blocks, or vectors of them, for a work-item that is not alone in its group.
        "rounds": (1, 2, 4, 8),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = 1 if device.profile.has_warps else simd.native_width(device, FLOAT32)
        return Parameters(vector_width=width, threads=useful_group(device, 256), rounds=8)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        threads = groups_worth_trying(device, 64, 1024)
        if device.profile.has_warps:
            return {**self.space, "threads": threads, "vector_width": (1,)}
        widths = simd.widths_worth_trying(device, FLOAT32)
        return {"threads": threads, "vector_width": widths, "rounds": (8,)}

    def run(self, plan: Plan, problem: Draw, p: Parameters) -> None:
        (kind, state, out, parameters), device = problem, plan.device
        is_real = out.element.kind is Kind.REAL
        real = FLOAT64 if is_real and out.element.is_double else FLOAT32
        per = 1 if kind == "gamma" else 4 if is_real and real is FLOAT32 else 2
        width, rounds = p.vector_width, p.rounds
        vectors = ceil_div(out.size, per * width)
        if p.threads > 1:
            # A short array is spread over all compute units.
            rounds = least(rounds, ceil_div(vectors, 8 * p.threads * device.compute_units))
        else:
            waking = ceil_div(device.profile.waking_bytes, 64 * width)
            rounds = most(waking, ceil_div(vectors, 8 * device.compute_units))
        program = source(
            "arrays/draw.cl",
            **simd.vector_constants(device, real, width),
            threads=p.threads,
            kind=kind,
            per=per,
            stores_vectors=is_real and out.rows_are_aligned(width if width > 1 else per),
            output=out.element,
            digits=int(ml_dtypes.finfo(out.element.dtype).nmant) + 1 if is_real else 0,
            are_arrays=tuple(isinstance(each, View) for each in parameters),
        )
        given: list[Argument] = []
        for each in parameters:
            given += simd.strided_arguments(each) if isinstance(each, View) else [each]
        groups, place = ceil_div(vectors, p.threads * rounds), (state.memory, state.offset)
        target = out.memory, out.offset, out.size
        plan.launch(program, "draw", groups, p.threads, *place, *target, rounds, *given)
        plan.launch(program, "advance", 1, 1, *place)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        for routine in "uniform", "normal":
            yield Sample(routine, (long_vector(device, element),), 0.1)


DRAW: Operation[Draw] = Operation("philox", (Philox(),), (0.25,), (2**26,), _samples)

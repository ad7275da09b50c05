"""y = f(x), entry by entry, for arrays of any shape and strides."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, REALS, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT, Function
from clblas.core.scalars import Scalar
from clblas.core.views import View, with_fewest_axes
from clblas.dispatch.family import Parameters, Size, ceil_div
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.common.streaming import StreamingFamily, long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

MAX_AXES = 8


class Application(NamedTuple):
    function: Function
    x: View
    y: View
    given: tuple[Scalar, ...] = ()

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def size(self) -> Size:
        return (self.x.size,)


class ApplyFunction(StreamingFamily[Application]):
    name = "elementwise"

    def run(self, plan: Plan, problem: Application, p: Parameters) -> None:
        device, element, width = plan.device, problem.element, p.vector_width
        x, y = with_fewest_axes(problem.x, problem.y)
        if len(x.shape) > MAX_AXES:
            raise ArgumentValueError(
                f"an array has {len(x.shape)} axes that its strides keep apart, but the limit is "
                f"{MAX_AXES}; make it contiguous first"
            )
        program = source(
            "arrays/apply_function.cl",
            **self.constants(device, element, p),
            definition=problem.function.definition,
            output=y.element,
            max_axes=MAX_AXES,
        )
        if len(x.shape) == 1:
            start = simd.common_start([x, y], width, device)
        else:
            start = 0 if all(simd.has_vector_rows(v, width, device) for v in (x, y)) else None
        in_row = ceil_div(x.shape[-1] - (start or 0), width)
        count = in_row * math.prod(x.shape[:-1])
        groups, rounds = self.geometry(count * width, device, element, p)
        axes = [n for axis in zip(x.shape, x.strides, y.strides, strict=True) for n in axis[::-1]]
        padded = [len(x.shape), *axes[::-1], *[0] * (3 * MAX_AXES - len(axes))]
        plan.launch(
            program,
            "map",
            groups,
            p.threads,
            *(x.memory, x.offset, y.memory, y.offset, struct.pack(f"{len(padded)}q", *padded)),
            *(start or 0, int(start is not None), in_row, count, rounds),
            *(problem.given or [Scalar(0, element)] * 3),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        # A predicate moves the fewest bytes for each work-item, and so is the hardest to keep fast.
        yield Sample(
            "ispositive", (long_vector(device, element),), 1.5 if element is FLOAT32 else 0.6
        )


APPLY_FUNCTION = Operation("elementwise", (ApplyFunction(),), (0.25,), (2**26,), _samples)


def apply_function(plan: Plan, function: Function, x: View, y: View, *given: Scalar) -> None:
    if x.size:
        APPLY_FUNCTION(plan, Application(function, x, y, given))


def contiguous_copy(plan: Plan, x: View) -> View:
    """A real array of any rank, in C order in scratch memory."""
    copy = plan.scratch(x.element, x.shape)
    apply_function(plan, CONVERT, x, copy)
    return copy

"""The ranges that scales are fitted to: of one array, or of all that a `Calibrator` has seen."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from clblas.calls.arguments import Events, Number, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import FLOAT32, Element
from clblas.core.formulas import Formula
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.along_axis import ALONG_AXIS, AxisProblem
from clblas.families.arrays.apply_function import apply_formula, contiguous_copy
from clblas.families.arrays.lines import INT32, UINT64
from clblas.families.quantized.histogram import HISTOGRAM, Observation, histograms_shape
from clblas.routines.arrays.axes import along_lines, in_memory_order
from clblas.routines.quantized.operands import (
    DENSE,
    MODULE,
    dense_element,
    scale_shape,
)


def extremes_of(call: Call, x: View, axis: int | None) -> list[View]:
    """The least and the greatest finite entries, or zero if that lies further out."""
    shape = scale_shape(x.shape, axis)
    others = in_memory_order(x, [each for each in range(len(x.shape)) if each != axis])
    extremes = [call.plan.scratch(FLOAT32, shape) for _ in range(2)]
    for kind, extreme in zip(("finite_min", "finite_max"), extremes, strict=True):

        def run(x: View, y: View, kind: str = kind) -> None:
            ALONG_AXIS(call.plan, AxisProblem(kind, x, y))

        if extreme.size:
            along_lines(call, x, extreme.expanded(shape or (1,) * len(x.shape)), others, run)
    return extremes


def _observe(
    call: Call,
    x: Operand,
    axis: int | None,
    tail: Number | None,
    extremes: Operand | None = None,
    depths: Operand | None = None,
    histograms: Operand | None = None,
    percentiles: Operand | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Take a batch into the state that the last call returned. Min-max has no `tail`."""
    given = {"extremes": extremes, "depths": depths, "histograms": histograms}
    owned = {name: OwnType(array) for name, array in given.items()}
    call.begin(queue, wait_for, x=OwnType(x), percentiles=OwnType(percentiles), **owned)
    batch = call.array("x", dense_element(call, "x"))
    channels = 1 if axis is None else batch.shape[axis]

    def state(name: str, shape: tuple[int, ...], element: Element) -> Result:
        result = call.output_array(name, shape, element)
        if not call.has(name):
            apply_formula(call.plan, _formula("x", 1), [call.constant(0)], result.view)
        return result

    results = [state("extremes", (2, channels), FLOAT32)]
    kept = results[0].view
    for row, found in enumerate(extremes_of(call, batch, axis)):
        own = found._replace(memory=kept.memory, offset=kept.offset + row * channels)
        apply_formula(call.plan, _formula(("fmin(x, y)", "fmax(x, y)")[row], 2), [own, found], own)
    if tail is not None:
        results += (
            state("depths", (channels,), INT32),
            state("histograms", histograms_shape(channels), UINT64),
            call.output_array("percentiles", (3, channels), FLOAT32),
        )
        if merge_axes(batch.shape, [batch.strides])[1] != [(1,)]:
            batch = contiguous_copy(call.plan, batch)
        inner = 1 if axis is None else math.prod(batch.shape[axis + 1 :])
        shape = batch.size // (channels * inner), channels, inner
        batch = batch._replace(shape=shape, strides=dense_strides(shape))
        views = (result.view for result in results)
        HISTOGRAM(call.plan, Observation(batch, call.scalar("tail", tail), *views))
    return tuple(results)


def _formula(definition: str, inputs: int) -> Formula:
    return Formula(definition, (FLOAT32,) * inputs, FLOAT32)


OBSERVE: Callable[..., Any] = form(_observe, "observe", *DENSE, module=MODULE)

"""The ranges that scales are fitted to: of one array, or of all that a `Calibrator` has seen."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from clblas.calls.arguments import Events, Number, Operand, Queue, integer
from clblas.calls.array import Array, refuse_in_recording
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import FLOAT32, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.along_axis import ALONG_AXIS, AxisProblem
from clblas.families.arrays.apply_function import Formula, apply_formula, contiguous_copy
from clblas.families.arrays.lines import INT32, UINT64
from clblas.families.quantized.histogram import HISTOGRAM, Observation, histograms_shape
from clblas.routines.arrays.axes import along_lines, in_memory_order, one_axis
from clblas.routines.quantized.operands import (
    DENSE,
    MODULE,
    dense_element,
    errors_of,
    on_device,
    scale_shape,
)

_METHODS = "minmax", "percentile"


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


_OBSERVE: Callable[..., tuple[Array, ...]] = form(_observe, "observe", *DENSE, module=MODULE)


class Calibrator:
    """Finds the range to quantise to, from any number of batches and in constant memory.

    With "minmax" the range holds every finite entry. With "percentile" it ends at that percentile
    of their magnitudes; for uint8, at that percentile of the entries and at 100 less it. With an
    `axis`, each place along it has a range of its own.
    """

    def __init__(
        self, method: str = "minmax", *, percentile: float = 99.99, axis: int | None = None
    ) -> None:
        if not isinstance(method, str) or method not in _METHODS:
            raise ArgumentValueError(
                f"Calibrator: method is {method!r}, but must be 'minmax' or 'percentile'"
            )
        if not isinstance(percentile, int | float | np.number) or not 50 < percentile <= 100:
            raise ArgumentValueError(
                f"Calibrator: percentile is {percentile!r}, but must be above 50 and at most 100"
            )
        self.method, self.percentile = method, float(percentile)
        self.axis = None if axis is None else integer("axis", axis)
        # These are the results of `_observe`.
        self._state: tuple[Array, ...] = ()

    def observe(self, batch: Operand, *, queue: Queue = None, wait_for: Events = None) -> None:
        """Take in the entries of an array. NaN and infinities are left out."""
        with errors_of("observe"):
            x = on_device("batch", batch, queue or (self._state[0].queue if self._state else None))
            axis = self._axis_of("batch", x.shape)
            if not self._state:
                refuse_in_recording("the first batch")
        if x.size:
            tail = 1 - self.percentile / 100 if self.method == "percentile" else None
            self._state = _OBSERVE(x, axis, tail, *self._state, queue=queue, wait_for=wait_for)

    def _axis_of(self, name: str, shape: tuple[int, ...]) -> int | None:
        if self.axis is None:
            return None
        axis = one_axis(self.axis, shape, name)
        if self._state and shape[axis] != (channels := self._state[0].shape[1]):
            raise ArgumentValueError(
                f"{name} has shape {shape}, but the calibrator has seen a length of {channels} "
                f"along axis {self.axis}"
            )
        return axis

    def _range_for(
        self, shape: tuple[int, ...], axis: int | None, *, is_symmetric: bool
    ) -> tuple[int | None, Array, Array]:
        """The axis, and the low and high ends of the ranges, for quantising such an array."""
        if not self._state:
            raise ArgumentValueError("the calibrator has seen no entries; call its `observe` first")
        own = self._axis_of("x", shape)
        if axis not in (None, own):
            raise ArgumentValueError(f"axis is {axis}, but the calibrator's is {self.axis}")
        ends = self._state[-1]
        return own, ends[0], ends[-1 if is_symmetric else 1]

    def __repr__(self) -> str:
        percentile = f", percentile={self.percentile}" if self.method == "percentile" else ""
        return f"Calibrator({self.method!r}{percentile}, axis={self.axis})"

"""`Calibrator`, which finds the range to quantise to from many batches."""

from __future__ import annotations

import numpy as np

from clblas.array.array import Array
from clblas.array.quantized.array import on_device
from clblas.calls.arguments import Events, Operand, Queue, integer
from clblas.core.errors import ArgumentValueError
from clblas.routines.arrays.axes import one_axis
from clblas.routines.quantized.calibration import OBSERVE
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.recorder import refuse_in_recording

_METHODS = "minmax", "percentile"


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
            self._state = OBSERVE(x, axis, tail, *self._state, queue=queue, wait_for=wait_for)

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

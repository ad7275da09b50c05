"""A case's operands on a device, ready to be run, checked and timed."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from clblas.calls.forms import ROUTINES
from clblas.runtime.workspaces import raw_bytes, workspace_of
from clblas.workloads.case import Case, Expected
from clblas.workloads.recipes import work_for

# Bytes of canaries on each side of an operand. They read as NaN in every element.
_MARGIN, _CANARY = 1024, 0xFF
# How much less exact than float32 a product may be in each precision.
_LOOSENESS = {"tf32": 2**13, "tf32x3": 4}


class Trial:
    def __init__(self, case: Case, queue: cl.CommandQueue) -> None:
        self.case, self.queue = case, queue
        self.work = work_for(case)
        self._originals = {
            name: value
            for name, value in self.work.arguments.items()
            if isinstance(value, np.ndarray)
        }
        self._arrays = {name: self._allocate(value) for name, value in self._originals.items()}
        self._is_used = False
        routine = ROUTINES[self.work.function or case.routine]
        self._call = functools.partial(routine, **(self.work.arguments | self._arrays))

    def run(self) -> Any:
        """Enqueue the call once."""
        self._is_used = True
        return self._call()

    def fault(self) -> str | None:
        """Run the call on fresh operands, and say what is wrong with the outcome, if anything."""
        if self._is_used:
            for name in self._originals if self.case.thorough else self.work.outputs:
                self._fill(self._arrays[name], self._originals[name])
        returned = self.run()
        self.queue.finish()
        for name, array in self._arrays.items():
            if not (self._margins(array) == _CANARY).all():
                return f"it wrote outside {name}"
            is_input = self.case.thorough and name not in self.work.outputs
            if is_input and self._fetch(array).tobytes() != self._originals[name].tobytes():
                return f"it changed its input {name}"
        if self.work.outputs:
            return self.mismatch(self._fetch(self._arrays[self.work.outputs[0]]))
        return self.mismatch(returned.get())

    def mismatch(self, output: NDArray[Any]) -> str | None:
        """How an output differs from the right one by more than rounding can explain."""
        values, terms, where = self._expected
        element, got = self.case.element, np.asarray(output)[where]
        if got.dtype.kind in "ib":
            return None if np.array_equal(got, values) else f"it gave {got}, and not {values}"
        # Rounding errors add up like a random walk, on sums that are as large as one.
        scale = max(float(np.max(np.abs(values), initial=0)), math.sqrt(terms) / 4)
        summing = element.wide.epsilon * 4 * (1 + math.sqrt(terms))
        looseness = _LOOSENESS.get(self.work.arguments.get("precision", ""), 0) * element.epsilon
        allowed = scale * (2 * element.epsilon + summing + looseness)
        error = float(np.max(np.abs(got.astype(np.result_type(values)) - values), initial=0))
        return (
            None
            if error <= allowed
            else f"its error is {error:.3g}, where {allowed:.3g} is allowed"
        )

    @functools.cached_property
    def _expected(self) -> Expected:
        return self.work.expected()

    def _allocate(self, original: NDArray[Any]) -> Array:
        buffer = workspace_of(self.queue).allocate(original.nbytes + 2 * _MARGIN)
        array = Array(
            self.queue,
            original.shape,
            original.dtype,
            data=buffer,
            offset=_MARGIN,
            strides=original.strides,
        )
        for start in 0, _MARGIN + original.nbytes:
            cl.enqueue_copy(
                self.queue, buffer, np.full(_MARGIN, _CANARY, np.uint8), dst_offset=start
            )
        self._fill(array, original)
        return array

    def _fill(self, array: Any, original: NDArray[Any]) -> None:
        cl.enqueue_copy(self.queue, array.base_data, raw_bytes(original), dst_offset=_MARGIN)

    def _bytes(self, array: Any, start: int, count: int) -> NDArray[np.uint8]:
        raw = np.empty(count, np.uint8)
        cl.enqueue_copy(self.queue, raw, array.base_data, src_offset=start)
        return raw

    def _fetch(self, array: Array) -> NDArray[Any]:
        raw = self._bytes(array, _MARGIN, array.nbytes)
        return np.ndarray(array.shape, array.dtype, raw, strides=array.strides)

    def _margins(self, array: Array) -> NDArray[np.uint8]:
        return np.concatenate(
            [self._bytes(array, at, _MARGIN) for at in (0, _MARGIN + array.nbytes)]
        )


def seconds_per_call(run: Callable[[], object], finish: Callable[[], object], calls: int) -> float:
    """By the wall clock: some drivers' event timings cannot be trusted."""
    finish()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    finish()
    return (time.perf_counter() - start) / calls


def calls_to_fill(seconds: float, seconds_each: float) -> int:
    return max(1, min(1000, round(seconds / max(seconds_each, 1e-6))))

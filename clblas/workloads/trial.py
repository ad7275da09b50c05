"""A case's call, ready to be run, checked and timed."""

from __future__ import annotations

import functools
import inspect
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clblas.array.array import Array
from clblas.calls.registry import ROUTINES
from clblas.workloads.case import Case, Expected, Work
from clblas.workloads.operands import DeviceOperand, HostOperand, Operand
from clblas.workloads.recipes import work_for

# How much less exact than float32 a product may be in each precision.
_LOOSENESS = {"tf32": 2**13, "tf32x3": 4}
# LAPACK's own testers allow 30, but none of the recipes' matrices is hard.
_RESIDUAL_THRESHOLD = 5
# OpenBLAS's threads spin for this long after a call, and would slow down the other side.
SPIN_SECONDS = 0.15


class Trial:
    """With `on_host`, the operands are numpy arrays, and each call includes their transfers."""

    def __init__(
        self, case: Case, queue: cl.CommandQueue, *, on_host: bool = False, work: Work | None = None
    ) -> None:
        """`work` takes the place of what the case's recipe would make."""
        self.case, self.queue = case, queue
        self.work = work or work_for(case)
        self._operands: dict[str, Operand] = {
            name: HostOperand(value) if on_host else DeviceOperand(value, queue)
            for name, value in self.work.arguments.items()
            if isinstance(value, np.ndarray)
        }
        self._is_used = False
        arguments = self.work.arguments | {name: o.array for name, o in self._operands.items()}
        if on_host:
            arguments["queue"] = queue
        routine = ROUTINES[self.work.function or case.routine]
        # The peers, too, get their arguments by position.
        bound = inspect.signature(routine).bind(**arguments)
        self._call = functools.partial(routine, *bound.args, **bound.kwargs)

    def run(self) -> Any:
        """Enqueue the call once."""
        self._is_used = True
        return self._call()

    def fault(self) -> str | None:
        """Run the call on fresh operands, and say what is wrong with the outcome, if anything."""
        if self._is_used:
            for name in self._operands if self.case.thorough else self.work.outputs:
                self._operands[name].restore()
        returned = self.run()
        self.queue.finish()
        for name, operand in self._operands.items():
            if operand.is_overrun():
                return f"it wrote outside {name}"
            is_input = self.case.thorough and name not in self.work.outputs
            if is_input and operand.fetch().tobytes() != self.work.arguments[name].tobytes():
                return f"it changed its input {name}"
        if self.work.residual_ratio:
            ratio = self.work.residual_ratio(*_fetched(returned).values())
            is_small = ratio <= _RESIDUAL_THRESHOLD
            return None if is_small else f"its residual is {ratio:.3g} times that of rounding"
        outputs = {name: self._operands[name].fetch() for name in self.work.outputs}
        for (name, output), expected in zip(
            (outputs or _fetched(returned)).items(), self._expected, strict=True
        ):
            if mismatch := self.mismatch(output, expected):
                return mismatch if len(self._expected) == 1 else f"in {name}, {mismatch}"
        return None

    def peer_mismatch(self, output: NDArray[Any]) -> str | None:
        """What is wrong with another library's first output. It may round after every step."""
        expected = self._expected[0]
        size = max(expected.intermediate_size, 2 * _largest(expected.values))
        return self.mismatch(output, expected._replace(intermediate_size=size))

    def mismatch(self, output: NDArray[Any], expected: Expected) -> str | None:
        """How an output differs from the right one by more than rounding can explain."""
        values, got = expected.values, np.asarray(output)[expected.where]
        if got.dtype.kind in "iub":
            return None if np.array_equal(got, values) else f"it gave {got}, and not {values}"
        error, allowed = np.broadcast_arrays(
            np.abs(got.astype(np.result_type(values)) - values), self._allowed_error(expected)
        )
        if (error <= allowed).all():
            return None
        worst = np.argmax(error - allowed)
        return f"its error is {error.flat[worst]:.3g}, where {allowed.flat[worst]:.3g} is allowed"

    def _allowed_error(self, expected: Expected) -> Any:
        element, root = self.case.element, math.sqrt(expected.terms)
        # A sum of random terms grows like a random walk, and so do its rounding errors.
        scale = max(_largest(expected.values), expected.term_size * root / 4)
        roundings = 6 + 4 * root + _LOOSENESS.get(self.work.arguments.get("precision", ""), 0)
        summing = scale * (roundings * element.wide.epsilon + self.work.truncation)
        if not element.is_narrow:
            return summing
        rounded = np.maximum(np.abs(expected.values), element.tiny) + expected.intermediate_size
        return summing + rounded * element.epsilon

    @functools.cached_property
    def _expected(self) -> list[Expected]:
        return self.work.expected()


def _largest(values: Any) -> float:
    return float(np.max(np.abs(values), initial=0))


def _fetched(returned: Any) -> dict[str, Any]:
    results = returned if isinstance(returned, tuple) else (returned,)
    return {
        f"result {number}": result.get() if isinstance(result, Array) else result
        for number, result in enumerate(results, start=1)
    }


def seconds_per_call(run: Callable[[], object], finish: Callable[[], object], calls: int) -> float:
    """It uses the wall clock, because some drivers' event profiling is unreliable."""
    finish()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    finish()
    return (time.perf_counter() - start) / calls


def calls_to_fill(seconds: float, seconds_each: float) -> int:
    return max(1, min(1000, round(seconds / max(seconds_each, 1e-6))))


def wait_awake(seconds: float) -> None:
    """After a sleep the processor is slower for a while, whichever library is timed next."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass

"""The state of a Krylov method on the device, and the loop that enqueues its iterations."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import empty
from clblas.calls.recording import repeatable
from clblas.families.sparse.krylov import Progress, Scalars, Status, scalar_count
from clblas.routines.sparse.krylov import krylov_step
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.solvers.scaling import power_of_two_near
from clblas.solvers.system import System

# A run that ends within this many iterations would not win back the cost of a recording.
_ITERATIONS_BEFORE_RECORDING = 3
# The host enqueues about this much work between convergence checks. One then costs a percent or
# so, and little runs past the end. No result depends on where the checks fall.
_SECONDS_BETWEEN_CHECKS = 0.002


class Run:
    """`iteration` enqueues one iteration, by calls of `step` and of the system's operators.

    It is given the run, because a closure over it would be a cycle that keeps the vectors alive.
    What the iterations solve for, times `factor`, is x.
    """

    def __init__(
        self,
        method: str,
        system: System,
        iteration: Callable[[Run], None],
        factor: float,
        restart: int = 0,
    ) -> None:
        self._method, self._system, self._restart = method, system, restart
        self._iteration, self._factor = iteration, factor
        self._repeat: Callable[[int], None] | None = None
        self._batch = 1
        self._scalars = empty(scalar_count(restart), system.dtype, queue=system.queue)
        self._progress = empty(len(Progress), np.int64, queue=system.queue)
        self._unscale = 1.0
        self.status, self.iterations, self.columns = Status.RUNNING, 0, 0

    def step(self, name: str, *operands: Array) -> None:
        krylov_step(self._method, name, self._scalars, self._progress, *operands)

    def start(self, norm: float, target: float) -> None:
        """Begin afresh from a residual of this norm, to stop when it has fallen to `target`.

        The residual is scaled to a norm near 1, so that no square overflows or underflows.
        """
        limits = np.finfo(self._system.dtype)
        self._unscale = power_of_two_near(norm, limits.dtype)
        scalars = np.ones(len(Scalars), self._system.dtype)
        scalars[Scalars.SCALE] = 1 / self._unscale
        # If this overflows then so does x, which `info` reports.
        with np.errstate(over="ignore"):
            scalars[Scalars.UNSCALE] = self._unscale * self._factor
        # Far below the rounding errors, a recurrence only heads for underflow.
        scalars[Scalars.TARGET] = (
            max(min(target, norm), norm * float(limits.eps) ** 2) / self._unscale
        )
        self._scalars[: len(Scalars)].set(scalars)
        self.resume(0)
        self.status = Status.RUNNING

    def resume(self, columns: int) -> None:
        """Let steps take effect again after the iterations, on so many of the basis's vectors."""
        progress = np.zeros(len(Progress), np.int64)
        progress[Progress.ITERATIONS], progress[Progress.RESTART] = self.iterations, self._restart
        progress[Progress.COLUMN] = columns
        self._progress.set(progress)

    def residual(self) -> float:
        """The norm that the last iteration's recurrence gave."""
        scalars = self._scalars[: len(Scalars)].get()
        return float(scalars[Scalars.RESIDUAL].real) * self._unscale

    def iterate(self, limit: int, after_each: Callable[[], object] | None) -> None:
        """Run until the iterations stop themselves, or number `limit`."""
        is_watched = after_each is not None or not self._system.can_be_recorded
        while self.status is Status.RUNNING and self.iterations < limit:
            before, start = self.iterations, time.perf_counter()
            count = 1 if is_watched else min(self._batch, limit - before)
            self._enqueue(count)
            progress = self._progress.get()
            self.status = Status(int(progress[Progress.STATUS]))
            self.iterations = int(progress[Progress.ITERATIONS])
            self.columns = int(progress[Progress.COLUMN])
            fitting = count * _SECONDS_BETWEEN_CHECKS / (time.perf_counter() - start)
            self._batch = min(2 * self._batch, math.ceil(fitting))
            if after_each and self.iterations > before:
                after_each()

    def _enqueue(self, count: int) -> None:
        if self.iterations < _ITERATIONS_BEFORE_RECORDING or not self._system.can_be_recorded:
            for _ in range(count):
                self._iteration(self)
            return
        try:
            self._repeat = self._repeat or repeatable(lambda: self._iteration(self))
            self._repeat(count)
        except DRIVER_ERRORS as error:
            raise explained(self._method, error) from error

"""The solution that GMRES carries from one cycle to the next.

Where A is singular or nearly so, the last vectors of a basis may get huge weights, whose rounding
errors ruin x for all later cycles. No threshold on the pivots tells that from a matrix that is
only badly scaled. So the sign is that x has grown, and that its residual is not the one that the
recurrence gave.
"""

from __future__ import annotations

import math

import numpy as np

from clblas.array.array import Array
from clblas.solvers.run import Run
from clblas.solvers.system import System

# The rounding errors of a residual are estimated from one sample, which may be this much too low.
_ERROR_MARGIN = 4
# Rounding errors alone do not make a residual look this much smaller.
_CLEAR_GAIN = 100


class Restarts:
    """It moves x at the end of each cycle, and leaves b - A x in `r` and M times that in `w`.

    `norm` is that of r. `weighted` is that of w, which no cycle raises in exact arithmetic, and
    `best` is the x for which it was least.
    """

    def __init__(self, system: System, basis: Array, r: Array, w: Array, norm: float) -> None:
        self._system, self._basis, self._r, self._w = system, basis, r, w
        self._weigh(norm)
        self._start = system.vector()
        self.best, self._to_beat = system.x.copy(), self.weighted
        self.may_diverge = False

    def advance(self, run: Run) -> None:
        """Add the cycle's correction to x."""
        system = self._system
        slack = self.weighted * math.sqrt(np.finfo(system.dtype).eps)
        self._start[...] = system.x
        self._move(run, run.columns)
        error = self.weighted - run.residual()
        if self.norm > system.tolerance and error > slack and not self.may_diverge:
            size = system.norm(system.x)
            if 2 * system.norm(self._start) < size < math.inf:
                self._shorten(run, error / size)
        if self.weighted < self._to_beat:
            self.best[...], self._to_beat = system.x, self.weighted

    def _shorten(self, run: Run, error_per_size: float) -> None:
        """Use only as many of the basis's vectors as give the least residual."""

        def cost(count: int) -> float:
            # Rounding errors can also make a residual look small, so x is charged for its size.
            self._system.x[...] = self._start
            self._move(run, count)
            size = self._system.norm(self._system.x)
            return self.weighted + _ERROR_MARGIN * error_per_size * size

        count = min(range(run.columns + 1), key=cost)
        if count == 0:
            # The next cycle would repeat this one. A badly scaled system may yet recover from all
            # of it, and a singular one cannot lose `best`.
            count, self.may_diverge = run.columns, True
            self._to_beat /= _CLEAR_GAIN
        cost(count)

    def _move(self, run: Run, count: int) -> None:
        run.resume(count)
        run.step("substitute")
        run.step("advance", self._system.x, self._basis)
        self._weigh(self._system.residual(self._r))

    def _weigh(self, norm: float) -> None:
        system, self.norm = self._system, norm
        self.weighted = system.norm(system.apply(system.m, self._r, self._w)) if system.m else norm

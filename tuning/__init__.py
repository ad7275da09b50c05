"""Finds the fastest parameters for a device."""

from clblas.tuning.results import Measurement, Outcome, Results
from clblas.tuning.run import Progress, tune

__all__ = ["Measurement", "Outcome", "Progress", "Results", "tune"]

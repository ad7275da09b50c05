"""Reductions and scans along the axes of an array, with numpy's rules, and the softmax."""

from clblas.routines.arrays.reductions import (
    argmax,
    argmin,
    cumulative_prod,
    cumulative_sum,
    log_softmax,
    logsumexp,
    max,
    mean,
    min,
    prod,
    softmax,
    sum,
    var,
)

__all__ = [
    "sum",
    "prod",
    "min",
    "max",
    "mean",
    "var",
    "argmin",
    "argmax",
    "cumulative_sum",
    "cumulative_prod",
    "softmax",
    "log_softmax",
    "logsumexp",
]

"""Reductions of a real array along an axis, with numpy's rules, and the softmax."""

from clblas.routines.arrays.reductions import max, min, prod, softmax, sum

__all__ = ["sum", "prod", "min", "max", "softmax"]

"""Copies of operands, for GEMM kernels that cannot read them as they lie."""

from __future__ import annotations

from clblas.families.copy_matrix import copy_matrix
from clblas.runtime.plan import Plan
from clblas.views import View

# Rows that start on cache lines are the quickest to fetch.
_ROW_BYTES = 128


def distinct_members(operand: View) -> View:
    """One matrix, if it serves the whole batch."""
    is_shared = len(operand.shape) == 3 and operand.strides[0] == 0
    return operand.sliced(0, 0, 1) if is_shared else operand


def filled_in(plan: Plan, operand: View, *, along_rows: bool | None = None) -> View:
    """A copy with every entry stored and aligned rows, or columns; by default as `operand` runs."""
    if not (operand.runs_along_rows if along_rows is None else along_rows):
        return filled_in(plan, operand.transposed(), along_rows=True).transposed()
    members = distinct_members(operand)
    row_bytes = _ROW_BYTES if operand.columns * operand.element.size >= 8 * _ROW_BYTES else 16
    copy = plan.scratch(operand.element, members.shape, row_bytes // operand.element.size)
    copy_matrix(plan, members, copy)
    # Its triangle still tells the kernel which terms it can skip.
    return copy.broadcast(operand.shape[:-2]).structured(operand.zero_triangle)

"""Copies of operands, for GEMM kernels that cannot read them as they lie."""

from __future__ import annotations

from clblas.core.views import View
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.runtime.plan import Plan

# Rows that start on cache lines are the quickest to fetch.
_ROW_BYTES = 128


def distinct_members(operand: View) -> View:
    """One matrix, if it serves the whole batch."""
    is_shared = len(operand.shape) == 3 and operand.strides[0] == 0
    return operand.sliced(0, 0, 1) if is_shared else operand


def filled_in(plan: Plan, operand: View, *, along_rows: bool | None = None) -> View:
    """A copy with every entry stored and aligned rows, or columns; by default as `operand` runs."""
    along_rows = operand.runs_along_rows if along_rows is None else along_rows
    size, length = operand.element.size, operand.columns if along_rows else operand.rows
    multiple = (_ROW_BYTES if length * size >= 8 * _ROW_BYTES else 16) // size
    copy = dense_copy(plan, distinct_members(operand), along_rows=along_rows, row_multiple=multiple)
    # Its triangle still tells the kernel which terms it can skip.
    return copy.broadcast(operand.shape[:-2]).structured(operand.zero_triangle)

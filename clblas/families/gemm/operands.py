"""Copies of operands, for GEMM kernels that cannot read them as they lie."""

from __future__ import annotations

from clblas.core.elements import FLOAT32
from clblas.core.symbols import packed
from clblas.core.views import View
from clblas.dispatch.family import ceil_div
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.common import simd
from clblas.families.common.tensor_cores import line_alignment
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# Rows that start on cache lines are the quickest to fetch.
_ROW_BYTES = 128
_THREADS, _CHUNKS = 256, 4
# `align_lines.cl` counts its chunks in 32 bits.
_MOST_BYTES = 2**33


def distinct_members(operand: View) -> View:
    """One matrix, if it serves the whole batch."""
    is_shared = len(operand.shape) == 3 and operand.strides[0] == 0
    return operand.sliced(0, 0, 1) if is_shared else operand


def filled_in(plan: Plan, operand: View, *, along_rows: bool | None = None) -> View:
    """A copy with every entry stored and aligned rows, or columns; by default as `operand` runs."""
    along_rows = operand.runs_along_rows if along_rows is None else along_rows
    multiple = _row_multiple(operand if along_rows else operand.transposed())
    copy = dense_copy(plan, distinct_members(operand), along_rows=along_rows, row_multiple=multiple)
    # Its triangle still tells the kernel which terms it can skip.
    return copy.broadcast(operand.shape[:-2]).structured(operand.zero_triangle)


def aligned(plan: Plan, product: Product, wanted: tuple[bool, bool]) -> Product:
    """The product on copies of A, of B, or of both, which take one launch on an NVIDIA GPU."""
    operands, groups = [product.a, product.b], 0
    arguments: list[Argument] = []
    for index, operand in enumerate(operands):
        if not wanted[index]:
            continue
        lines = distinct_members(operand if operand.runs_along_rows else operand.transposed())
        if line_alignment(operand) == 1 or lines.size * lines.element.size >= _MOST_BYTES:
            operands[index] = filled_in(plan, operand)
            continue
        copy = plan.scratch(lines.element, lines.shape, _row_multiple(lines))
        units, pitch = lines.element.size // 2, copy.strides[-2] * lines.element.size // 16
        chunks = lines.batch * lines.rows * pitch
        own_groups = ceil_div(chunks, _CHUNKS * _THREADS)
        places = lines.offset, lines.strides[0], lines.strides[-2], lines.columns
        counts = lines.rows, pitch, chunks, own_groups
        fields = packed("4q4I", *(place * units for place in places), *counts)
        arguments += lines.memory, fields, copy.memory
        groups += own_groups
        copy = copy if operand.runs_along_rows else copy.transposed()
        operands[index] = copy.broadcast(operand.shape[:-2])._replace(flags=operand.flags)
    if arguments:
        constants = simd.vector_constants(plan.device, FLOAT32, 1)
        program = source("gemm/align_lines.cl", **constants, threads=_THREADS, chunks=_CHUNKS)
        # With one operand, no group takes the second.
        plan.launch(program, "align_lines", groups, _THREADS, *arguments[:3], *arguments[-3:])
    return product._replace(a=operands[0], b=operands[1])


def _row_multiple(rows: View) -> int:
    size = rows.element.size
    return (_ROW_BYTES if rows.columns * size >= 2 * _ROW_BYTES else 16) // size

"""The matrix arguments of level 2, in full, banded and packed storage."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import count
from clblas.calls.call import Call
from clblas.calls.vector_argument import VectorArgument
from clblas.core.errors import ArgumentValueError
from clblas.core.lines import Lines
from clblas.core.views import LOWER, View


def square(call: Call, structure: int) -> View:
    """The operand `a`, of which one triangle counts."""
    a = call.matrix("a")
    if a.rows != a.columns:
        raise ArgumentValueError(f"a has shape {a.shape}, but must be square")
    return a.structured(structure)


def band(call: Call, diagonals: int) -> View:
    """The rows of the operand `a` that hold diagonals."""
    a = call.matrix("a")
    if a.rows < diagonals:
        raise ArgumentValueError(
            f"a has shape {a.shape}, but needs a row for each of {diagonals} diagonals"
        )
    return a.sliced(0, 0, diagonals)


def half_band(call: Call, k: Any, structure: int) -> View:
    return band(call, count("k", k) + 1).structured(structure)


def half_band_lines(a: View) -> Lines:
    k = a.rows - 1
    return Lines.banded(a, a.columns, *((k, 0) if a.flags & LOWER else (0, k)))


def packed_size(call: Call, n: int) -> int:
    size, length = n * (n + 1) // 2, VectorArgument(call, "ap").length
    if length < size:
        raise ArgumentValueError(f"ap has {length} entries, but n = {n} needs {size}")
    return size


def packed_lines(call: Call, n: int, structure: int) -> Lines:
    """The input `ap`. Ask for the outputs first."""
    ap = VectorArgument(call, "ap").read(packed_size(call, n))
    return Lines.packed(ap.structured(structure), n)

"""Stacks of matrices with any leading axes, as the batches that families take."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.calls.call import Call
from clblas.calls.forms import Definition, DeviceRoutine, P, form
from clblas.calls.operands import as_matrix
from clblas.calls.results import Result
from clblas.core.elements import BOOLEAN, FULL_ELEMENTS, INT32, INTEGERS
from clblas.core.errors import ArgumentIndexError, ArgumentValueError
from clblas.core.formulas import Formula
from clblas.core.symbols import concrete, most
from clblas.core.views import View, broadcast_shapes, merge_axes
from clblas.dispatch.family import ceil_div, round_up
from clblas.families.arrays.apply_function import (
    apply_formula,
    contiguous_copy,
    copy_array,
)
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import MAX_LENGTH
from clblas.families.lapack.blocks import columns_scratch
from clblas.routines.arrays.axes import unflattened
from clblas.runtime.plan import Plan

MODULE = "clblas.lapack"
_STRIPS, _LEAST_STRIP = 4, 256


def forms(
    definition: Definition[P], stem: str, complex_stem: str = ""
) -> tuple[DeviceRoutine[P], ...]:
    """The forms for s, d, c and z, and then the one that takes its type from the operands."""
    names = [e.prefix + ((e.is_complex and complex_stem) or stem) for e in FULL_ELEMENTS]
    own = [
        form(definition, *each, module=MODULE) for each in zip(names, FULL_ELEMENTS, strict=True)
    ]
    return *own, form(definition, stem, *FULL_ELEMENTS, module=MODULE)


def as_matrices(name: str, view: View) -> View:
    """As in SciPy, a vector counts as one column."""
    view = view if len(view.shape) >= 2 else as_matrix(name, view)
    if most(view.rows, view.columns) > MAX_LENGTH:
        raise ArgumentValueError(
            f"{name} has shape {view.shape}; no side may exceed {MAX_LENGTH:,}"
        )
    return view


def square(name: str, view: View) -> View:
    view = as_matrices(name, view)
    if view.rows != view.columns:
        raise ArgumentValueError(f"{name} has shape {view.shape}, but must be square")
    return view


def order_for(shape: tuple[int, ...]) -> str:
    """One matrix is stored by columns, as in LAPACK, and a stack as in numpy."""
    return "F" if len(shape) <= 2 else "C"


def overwritten(call: Call, name: str, overwrite: Any) -> tuple[View, View, Result]:
    """An operand as it comes, where its result goes, and that result. The two views may be one."""
    is_in_place = call.is_in_place(name, overwrite)
    result = call.output(name, overwrite, keep=is_in_place, order=order_for(call.shape(name)))
    source = result.view if is_in_place else call.array(name)
    return as_matrices(name, source), as_matrices(name, result.view), result


def right_hand_sides(call: Call, a: View, overwrite: Any) -> tuple[View, Result]:
    """The values of `b`, where their solutions go. Its stack and that of `a` broadcast."""
    own = call.shape("b")
    # As in SciPy, a number counts as a matrix of one entry.
    shape = own if not own and a.shape == (1, 1) else shape_of_solutions(a.shape, own)
    if shape == own:
        result = call.output("b", overwrite, order=order_for(own))
    else:
        result = Result(call.new(shape, "C"))
        copy_array(call.plan, call.array("b"), result.view)
    return result.view.as_column() if len(own) == 1 else as_matrices("b", result.view), result


def shape_of_solutions(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    stack = broadcast_shapes(a[:-2], b[:-2])
    if stack is None or b[-2:][:1] != a[-2:-1]:
        raise ArgumentValueError(
            f"b has shape {b}, but for matrices of shape {a} it must be a vector of length "
            f"{a[-2]}, or matrices of {a[-2]} rows whose leading axes broadcast with {a[:-2]}"
        )
    return *stack, *b[-2:]


def new_info(call: Call, a: View) -> Result:
    return Result(call.new(a.shape[:-2], "C", INT32))


def given_pivots(call: Call, rows: int, used: Any = ...) -> View:
    """The operand `piv`, as int32. On the host, its `used` entries are checked before each run."""

    def check(pivots: NDArray[Any]) -> None:
        own = np.asarray(pivots)[used]
        if (wrong := own[(own < 0) | (own >= rows)]).size:
            raise ArgumentIndexError(f"piv has {wrong[0]}, but must have rows from 0 to {rows - 1}")

    if 0 in call.shape("piv"):
        # numpy makes floats of an empty list.
        return call.plan.scratch(INT32, call.shape("piv"))
    element = call.own_element("piv", INTEGERS)
    if "piv" in call.host_arrays:
        call.checks["piv"] = check
        return call.apart(call.array("piv", INT32))
    pivots = call.array("piv", element)
    if element is INT32:
        return call.apart(pivots)
    # Saturation keeps a pivot that is out of range so.
    copy, saturated = call.plan.scratch(INT32, pivots.shape), "(ulong)x >> 31 ? -1 : (int)x"
    apply_formula(call.plan, Formula(saturated, (element,), INT32), (pivots,), copy)
    return copy


def batch_of(plan: Plan, view: View, rank: int = 2) -> View:
    """An input of matrices, or of vectors, with one leading axis. It is a copy if it must be."""
    if (merged := _merged(view, rank)) is None:
        merged = _merged(contiguous_copy(plan, view), rank)
    assert merged
    return merged._replace(flags=view.flags)


@contextlib.contextmanager
def updated(plan: Plan, view: View) -> Iterator[View]:
    """As `batch_of`, for matrices that are written."""
    batch = batch_of(plan, view)
    yield batch
    if batch.memory != view.memory:
        copy_array(plan, unflattened(batch, view.shape), view)


@contextlib.contextmanager
def read_and_written(plan: Plan, source: View, target: View) -> Iterator[tuple[View, View]]:
    """The batches of an input and of its result. If those are one view, so are these."""
    with updated(plan, target) as batch:
        yield batch if source == target else batch_of(plan, source), batch


@contextlib.contextmanager
def laid_out(plan: Plan, a: View, target: View | None, *, by_rows: bool) -> Iterator[View]:
    """The values of a batch, stored in the order that suits a factorisation. They end in `target`.

    Without one they stay in scratch memory.
    """
    seen = View.transposed if by_rows else lambda view: view
    a, target = seen(a), target and seen(target)
    is_flipped = target is not None and target.strides[-2] != 1 and a.rows == a.columns
    if target and (target.transposed() if is_flipped else target).strides[-2] == 1:
        work = target.transposed() if is_flipped else target
    else:
        work, is_flipped = columns_scratch(plan, a.element, *a.shape), False
    if is_flipped and a == target:
        _transpose(plan, a)
    elif work != a:
        copy_matrix(plan, a, work)
    yield seen(work)
    if is_flipped:
        _transpose(plan, work)
    elif target and work != target:
        copy_matrix(plan, work, target)


def _transpose(plan: Plan, a: View) -> None:
    """Square matrices, in place. Only one strip of rows at a time takes scratch memory."""
    n = concrete(a.rows)
    height = round_up(ceil_div(n, _STRIPS), _LEAST_STRIP)
    scratch = columns_scratch(plan, a.element, a.batch, n, min(n, height))
    for first in range(0, n, height):
        strip, rest = (first, min(height, n - first)), (first, n - first)
        beyond = first + strip[1], n - first - strip[1]
        kept = scratch.block(0, rest[1], 0, strip[1])
        copy_matrix(plan, a.block(*strip, *rest).transposed(), kept)
        copy_matrix(plan, a.block(*beyond, *strip).transposed(), a.block(*strip, *beyond))
        copy_matrix(plan, kept, a.block(*rest, *strip))


@contextlib.contextmanager
def systems_of(plan: Plan, stack: tuple[int, ...], x: View) -> Iterator[View]:
    """A batch with the right-hand sides for each matrix of a stack, to be solved in place.

    All those that share a matrix by broadcasting become further columns.
    """
    rank = len(x.shape) - 2
    lengths = (*[1] * rank, *stack)[len(stack) :]
    own = [axis for axis in range(rank) if lengths[axis] != 1]
    shared = [axis for axis in range(rank) if lengths[axis] == 1]
    moved = x.permuted([*own, rank, *shared, rank + 1])
    held = moved
    if (batch := _with_merged_columns(held, len(own))) is None:
        batch = _with_merged_columns(held := contiguous_copy(plan, moved), len(own))
    assert batch
    yield batch
    if held is not moved:
        copy_array(plan, held, moved)


@contextlib.contextmanager
def unless_failed(plan: Plan, info: View, target: View) -> Iterator[View]:
    """Scratch memory, whose matrices go to the target only where `info` is 0, as in LAPACK."""
    is_by_rows = len(target.shape) > 2 or target.runs_along_rows
    scratch = plan.scratch(target.element, target.shape if is_by_rows else target.shape[::-1])
    scratch = scratch if is_by_rows else scratch.transposed()
    yield scratch
    element, failed = target.element, info.as_column().as_column()
    choice = Formula("x ? y : z", (BOOLEAN, element, element), element)
    apply_formula(plan, choice, (failed, target, scratch), target)


def _merged(view: View, rank: int) -> View | None:
    stack = view.shape[:-rank]
    lengths, (steps,) = merge_axes(stack, [view.strides[:-rank]])
    if len(lengths) > 1 and view.size:
        return None
    shape, strides = view.shape[-rank:], view.strides[-rank:]
    return view._replace(shape=(math.prod(stack), *shape), strides=((*steps, 0)[0], *strides))


def _with_merged_columns(view: View, row_axis: int) -> View | None:
    cut = row_axis + 1
    lengths, (steps,) = merge_axes(view.shape[cut:], [view.strides[cut:]])
    if len(lengths) > 1:
        return None
    shape, strides = (*view.shape[:cut], (*lengths, 1)[0]), (*view.strides[:cut], (*steps, 0)[0])
    return _merged(view._replace(shape=shape, strides=strides), 2)

"""The definitions of `take` and `put`."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType, check_output
from clblas.calls.results import Result
from clblas.core.elements import INDEX, INTEGERS, STORED
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.apply_function import apply_function
from clblas.families.arrays.take import MAX_PUT_INDICES, TAKE, Selection

MODULE = "clblas.arrays"


def _take(
    call: Call,
    x: Operand,
    indices: Operand,
    axis: int | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The entries of x at `indices` along `axis`, or of the flattened x for None.

    Negative indices count from the end. An index that is out of range gives zeros.
    """
    call.begin(queue, wait_for, x=OwnType(x), indices=OwnType(indices))
    source, positions = call.array("x", call.own_element("x", STORED)), _indices(call)
    source, along = along_axis(call, source, axis)
    y = call.new(_selected_shape(source, along, positions), "C", source.element)
    if y.size:
        TAKE(call.plan, Selection(source, along, positions, y))
    return Result(y)


def _put(
    call: Call,
    x: Operand,
    indices: Operand,
    values: Operand,
    axis: int | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Write `values` into x, in place, where `take(x, indices, axis)` reads. It returns x.

    `values` is broadcast. An index that is out of range writes nothing, and of equal indices the
    last one wins.
    """
    call.begin(queue, wait_for, x=OwnType(x), indices=OwnType(indices), values=OwnType(values))
    element = call.element = call.own_element("x", STORED)
    if "x" in call.host_arrays:
        check_output("x", x, call.host_arrays["x"], element)
    call.own_element("values", STORED if "values" in call.host_arrays else (element,))
    result = call.output("x", True, order="C")
    positions = _indices(call)
    if positions.size > MAX_PUT_INDICES:
        raise ArgumentValueError(
            f"there are {positions.size:,} indices, but the limit is {MAX_PUT_INDICES:,}"
        )
    target, along = along_axis(call, result.view, axis)
    y = _broadcast(call.apart(call.array("values")), _selected_shape(target, along, positions))
    if y.size and target.size:
        TAKE(call.plan, Selection(target, along, call.apart(positions), y, is_put=True))
        if target.memory != result.view.memory:
            apply_function(call.plan, CONVERT, _unflattened(target, result.view.shape), result.view)
    return result


def axis_index(axis: Any, shape: tuple[int, ...], name: str = "x") -> int:
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise ArgumentValueError(f"axis is {index}, but {name} has shape {shape}")
    return index % len(shape)


def along_axis(call: Call, x: View, axis: Any) -> tuple[View, int]:
    """An array and one of its axes. For None it is flattened, in a copy if its strides need one."""
    if axis is not None:
        return x, axis_index(axis, x.shape)
    lengths, (strides,) = merge_axes(x.shape, [x.strides])
    if len(lengths) <= 1 or x.size == 0:
        return x._replace(shape=(x.size,), strides=strides[:1] or (1,)), 0
    flat = call.plan.scratch(x.element, (x.size,))
    apply_function(call.plan, CONVERT, x, _unflattened(flat, x.shape))
    return flat, 0


def _unflattened(flat: View, shape: tuple[int, ...]) -> View:
    return flat._replace(shape=shape, strides=dense_strides(shape))


def _indices(call: Call) -> View:
    # To numpy, an empty list is of float64.
    is_empty = "indices" in call.host_arrays and 0 in call.shape("indices")
    return call.array("indices", INDEX if is_empty else call.own_element("indices", INTEGERS))


def _selected_shape(x: View, axis: int, indices: View) -> tuple[int, ...]:
    return *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]


def _broadcast(values: View, shape: tuple[int, ...]) -> View:
    added = len(shape) - len(values.shape)
    if added < 0 or any(n not in (1, shape[added + a]) for a, n in enumerate(values.shape)):
        raise ArgumentValueError(f"values has shape {values.shape}, but must broadcast to {shape}")
    own = (s if n > 1 else 0 for n, s in zip(values.shape, values.strides, strict=True))
    return values._replace(shape=shape, strides=(*[0] * added, *own))


take = form(_take, "take", *STORED, module=MODULE)
put = form(_put, "put", *STORED, module=MODULE)

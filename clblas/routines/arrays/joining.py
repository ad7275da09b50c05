"""The definitions of `copy` and `concat`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.registry import ROUTINES
from clblas.calls.results import Result
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.promotion import promoted
from clblas.families.arrays.apply_function import copy_array
from clblas.routines.arrays.axes import one_axis, unflattened
from clblas.routines.arrays.indexing import MODULE


def _copy(
    call: Call,
    x: Operand,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """A copy of x in C order, or in `out`, which has its shape and dtype and may overlap it."""
    call.begin(queue, wait_for, x=OwnType(x), out=OwnType(out))
    element = call.own_element("x", STORED)
    result = call.output_array("out", call.shape("x"), element)
    copy_array(call.plan, call.apart(call.array("x", element)), result.view)
    return result


def concat(
    arrays: Sequence[Operand],
    axis: int | None = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The arrays one after another along `axis`, or flattened for None, in their common dtype."""
    if not isinstance(arrays, list | tuple):
        raise ArgumentTypeError(
            f"concat: arrays is {describe(arrays)}, but must be a list or tuple"
        )
    # A plan is kept only if each array is an argument of its own.
    named = {f"arrays[{number}]": array for number, array in enumerate(arrays)}
    return _concat_routine(axis, queue, wait_for, **named)


def _concat(call: Call, axis: Any, queue: Queue, wait_for: Events, /, **arrays: Operand) -> Outcome:
    if not arrays:
        raise ArgumentValueError("arrays is empty, but must have at least one array")
    call.begin(queue, wait_for, **{name: OwnType(array) for name, array in arrays.items()})
    parts = [call.array(name, call.own_element(name, STORED)) for name in arrays]
    element = call.supported(promoted(part.element for part in parts))
    if axis is None:
        y, start = call.new((sum(part.size for part in parts),), "C", element), 0
        for part in parts:
            place = unflattened(y.sliced(0, start, part.size), part.shape)
            copy_array(call.plan, part, place)
            start += part.size
        return Result(y)

    first = parts[0].shape
    along = one_axis(axis, first, "arrays[0]")
    for name, part in zip(arrays, parts, strict=True):
        if len(part.shape) != len(first) or part.sliced(along, 0, first[along]).shape != first:
            raise ArgumentValueError(
                f"{name} has shape {part.shape}, but may differ from {first} only in axis {along}"
            )
    length = sum(part.shape[along] for part in parts)
    y, start = call.new(parts[0].sliced(along, 0, length).shape, "C", element), 0
    for part in parts:
        copy_array(call.plan, part, y.sliced(along, start, part.shape[along]))
        start += part.shape[along]
    return Result(y)


copy = form(_copy, "copy", *STORED, module=MODULE)
_concat_routine = form(_concat, "concat", *STORED, module=MODULE)
ROUTINES["arrays.concat"] = concat

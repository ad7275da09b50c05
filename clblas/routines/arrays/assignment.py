"""The routines behind an array's copies and assignment."""

from __future__ import annotations

from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Operand, Queue, checked_order, element_for
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentValueError
from clblas.core.overlap import same_elements
from clblas.core.views import View
from clblas.families.arrays.apply_function import (
    Formula,
    apply_formula,
    contiguous_copy,
    copy_array,
)
from clblas.routines.arrays.broadcasting import (
    Operands,
    broadcasting,
    broadcasts_to,
    order_of,
    stored_element,
)


def _astype(
    call: Call, x: Operand, dtype: DTypeLike, order: str | None = None, queue: Queue = None
) -> Outcome:
    """A copy of x as `dtype`, in this order or in its own."""
    call.begin(queue, None, x=OwnType(x))
    source, target = call.array("x", stored_element(call, "x")), element_for(dtype, STORED)
    order = order_of([source]) if order is None else checked_order(order)
    copy = call.new(source.shape, order, call.supported(target))
    copy_array(call.plan, source, copy)
    return Result(copy)


def _assign(
    call: Call, value: Operand, out: Operand, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    """out[...] = value, which is broadcast and converted."""
    operands = Operands(call, queue, wait_for, out, value=value)
    element, shape = stored_element(call, "out"), call.shape("out")
    call.convert_lists("value", element)
    source = operands.input("value", element)
    result = call.output_array("out", shape, element)
    if not isinstance(source, View):
        apply_formula(call.plan, Formula("x", (element,), element), [source], result.view)
        return result
    # numpy lets a value have more axes than its target, if they are of length 1.
    padded = (1,) * (len(source.shape) - len(shape)) + shape
    if not broadcasts_to(source.shape, padded):
        raise ArgumentValueError(f"value has shape {source.shape}, but must broadcast to {shape}")
    # This is the assignment that ends `x[index] += y`.
    if source.element is element and same_elements(source, result.view):
        return result
    source = contiguous_copy(call.plan, source) if call.is_written(source) else source
    copy_array(call.plan, source, result.view.expanded(padded))
    return result


astype = form(_astype, "astype", *STORED, module="clblas.Array")
assign = broadcasting(_assign, "assign", "clblas.Array")

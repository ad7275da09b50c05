"""The routine behind assignment to an array."""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.core.errors import ArgumentValueError
from clblas.core.formulas import Formula
from clblas.core.overlap import same_elements
from clblas.core.views import View
from clblas.families.arrays.apply_function import (
    apply_formula,
    contiguous_copy,
    copy_array,
)
from clblas.routines.arrays.broadcasting import (
    Operands,
    broadcasting,
    broadcasts_to,
    stored_element,
)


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


assign = broadcasting(_assign, "assign", "clblas.Array")

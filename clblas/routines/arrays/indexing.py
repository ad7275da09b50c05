"""The definitions of `take` and `put`."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType, check_output
from clblas.calls.results import Result
from clblas.core.elements import INDEX, INTEGERS, STORED
from clblas.core.errors import ArgumentIndexError, ArgumentValueError
from clblas.core.views import View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.take import MAX_PUT_INDICES, TAKE, Selection
from clblas.routines.arrays.axes import along_axis, unflattened
from clblas.routines.arrays.broadcasting import broadcast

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

    Negative indices count from the end. One that is out of range raises IndexError: at once
    if it is on the host, and otherwise at the queue's next fetch or wait.
    """
    return _taken(call, x, indices, axis, queue, wait_for, is_checked=True)


def _take_or_zero(call: Call, x: Operand, indices: Operand) -> Outcome:
    """Like `take` of a vector, but an index that is out of range gives zero."""
    return _taken(call, x, indices, None, None, None, is_checked=False)


def _taken(
    call: Call,
    x: Operand,
    indices: Operand,
    axis: int | None,
    queue: Queue,
    wait_for: Events,
    *,
    is_checked: bool,
) -> Result:
    call.begin(queue, wait_for, x=OwnType(x), indices=OwnType(indices))
    source, positions = call.array("x", call.own_element("x", STORED)), _indices(call)
    source, along = along_axis(call, source, axis)
    y = call.new(_selected_shape(source, along, positions), "C", source.element)
    reports_faults = is_checked and _check_range(call, source.shape[along])
    if y.size:
        TAKE(call.plan, Selection(source, along, positions, y, reports_faults=reports_faults))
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

    `values` is broadcast. Of equal indices the last one wins. One that is out of range raises, as
    in `take`.
    """
    call.begin(queue, wait_for, x=OwnType(x), indices=OwnType(indices), values=OwnType(values))
    element = call.element = call.own_element("x", STORED)
    if "x" in call.host_arrays:
        check_output("x", x, call.host_arrays["x"], element)
    call.own_element("values", STORED if "values" in call.host_arrays else (element,))
    call.convert_lists("values", element)
    result = call.output("x", True, order="C")
    positions = _indices(call)
    if positions.size > MAX_PUT_INDICES:
        raise ArgumentValueError(
            f"there are {positions.size:,} indices, but the limit is {MAX_PUT_INDICES:,}"
        )
    target, along = along_axis(call, result.view, axis)
    y = broadcast(
        "values", call.apart(call.array("values")), _selected_shape(target, along, positions)
    )
    reports_faults = _check_range(call, target.shape[along])
    if y.size and target.size:
        TAKE(call.plan, Selection(target, along, call.apart(positions), y, True, reports_faults))
        if target.memory != result.view.memory:
            copy_array(call.plan, unflattened(target, result.view.shape), result.view)
    return result


def _check_range(call: Call, length: int) -> bool:
    """Have each run check indices that are on the host. True leaves the check to the kernel."""

    def check(indices: NDArray[Any]) -> None:
        for extreme in (int(indices.min()), int(indices.max())) if indices.size else ():
            if not -length <= extreme < length:
                raise ArgumentIndexError(f"index {extreme} is outside a length of {length}")

    if "indices" in call.host_arrays:
        call.checks["indices"] = check
        return False
    if length == 0 and 0 not in call.shape("indices"):
        raise ArgumentIndexError("every index is outside a length of 0")
    return True


def _indices(call: Call) -> View:
    # To numpy, an empty list is of float64.
    is_empty = "indices" in call.host_arrays and 0 in call.shape("indices")
    return call.array("indices", INDEX if is_empty else call.own_element("indices", INTEGERS))


def _selected_shape(x: View, axis: int, indices: View) -> tuple[int, ...]:
    return *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]


take = form(_take, "take", *STORED, module=MODULE)
take_or_zero = form(_take_or_zero, "take_or_zero", *STORED, module=MODULE)
put = form(_put, "put", *STORED, module=MODULE)

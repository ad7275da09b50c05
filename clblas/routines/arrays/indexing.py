"""The definitions of `take` and `put`, and of their kin for several arrays of indices."""

from __future__ import annotations

from typing import Any, cast

from numpy.typing import NDArray

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import DeviceRoutine, Outcome, form
from clblas.calls.operands import OwnType, check_output
from clblas.calls.results import Result
from clblas.core.elements import INDEX, INTEGERS, STORED
from clblas.core.errors import ArgumentIndexError, ArgumentValueError
from clblas.core.formulas import Formula
from clblas.core.functions import FUNCTIONS, IDENTITIES
from clblas.core.symbols import gcd
from clblas.core.views import View, broadcast_shapes, merge_axes
from clblas.families.arrays.apply_function import Input, apply_formula, contiguous_copy, copy_array
from clblas.families.arrays.fold_at import FOLD_AT, Updates
from clblas.families.arrays.sort_problem import MAX_LENGTH
from clblas.families.arrays.take import MAX_PUT_INDICES, TAKE, Selection
from clblas.routines.arrays.axes import along_axis, unflattened
from clblas.routines.arrays.broadcasting import broadcast
from clblas.routines.arrays.resolution import Typed, resolved

MODULE = "clblas.arrays"
# numpy's arrays have at most this many axes.
_SEVERAL = [f"index {number}" for number in range(64)]
# Adds the place along an axis of length y and stride z. One that is out of range spoils the sum.
_ONE_MORE_AXIS = Formula(
    "x < -y || x >= y || w == LONG_MAX ? LONG_MAX : w + (x < 0 ? x + y : x) * z",
    (INDEX,) * 4,
    INDEX,
)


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
    positions = _few_enough(_indices(call), MAX_PUT_INDICES)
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


class _SelectingRoutine(DeviceRoutine[...]):
    _names = ["x", "axis", "values", "function", *_SEVERAL]  # noqa: RUF012


def _select(
    call: Call,
    x: Operand,
    axis: int,
    values: Operand | None,
    function: str,
    /,
    *indices: Operand,
    queue: Queue = None,
) -> Outcome:
    """x[..., i, j, ...], where the indices broadcast and stand for the axes from `axis` on.

    `function` is "take", "put", or an element-wise one that updates those entries with `values`.
    """
    named = dict(zip(_SEVERAL, map(OwnType, indices), strict=False))
    call.begin(queue, None, x=OwnType(x), values=OwnType(values), **named)
    element = call.element = call.own_element("x", STORED)
    result = None if function == "take" else call.output("x", True, order="C")
    target, positions, reports_faults = _as_one_axis(call, call.array("x"), axis, [*named])
    shape = _selected_shape(target, axis, positions)
    if result is None:
        y = call.new(shape, "C", element)
        if y.size:
            TAKE(call.plan, Selection(target, axis, positions, y, reports_faults=reports_faults))
        return Result(y)
    y = broadcast("values", call.apart(call.array("values")), shape)
    if y.size and function == "put":
        positions = _few_enough(positions, MAX_PUT_INDICES)
        TAKE(call.plan, Selection(target, axis, positions, y, True, reports_faults))
    elif y.size:
        operands = [Typed(element)] * FUNCTIONS[function].inputs
        formula = resolved(function, operands, call.plan.device.has_float64).formula
        keys, _ = along_axis(call, _few_enough(positions, MAX_LENGTH), None)
        rows = _as_rows(call, target, axis, 1), _as_rows(call, y, axis, len(positions.shape))
        is_associative = function in IDENTITIES
        FOLD_AT(call.plan, Updates(formula, is_associative, rows[0], keys, rows[1], reports_faults))
    return result


def _as_one_axis(call: Call, x: View, axis: int, names: list[str]) -> tuple[View, View, bool]:
    """x with one axis that passes through all the entries of several, and the indices along it.

    The third value says whether a kernel must check those.
    """
    arrays, end = [_indices(call, name) for name in names], axis + len(names)
    lengths, strides = x.shape[axis:end], x.strides[axis:end]
    if (shape := broadcast_shapes(*(each.shape for each in arrays))) is None:
        shapes = ", ".join(str(each.shape) for each in arrays)
        raise ArgumentIndexError(f"the indices have shapes {shapes}, which do not broadcast")
    checked = zip(lengths, names, strict=True) if 0 not in shape else ()
    reports_faults = any([_check_range(call, *each) for each in checked])  # noqa: C419
    if len(arrays) == 1:
        return x, call.apart(arrays[0]), reports_faults
    unit = gcd(0, *strides) or 1
    steps = [stride // unit for stride in strides]
    before = sum(-step * (n - 1) for n, step in zip(lengths, steps, strict=True) if step < 0)
    span = 1 + sum(abs(step) * (n - 1) for n, step in zip(lengths, steps, strict=True))
    positions, so_far = call.plan.scratch(INDEX, shape), cast(Input, before)
    for each in zip(arrays, lengths, steps, strict=True):
        apply_formula(call.plan, _ONE_MORE_AXIS, (*each, so_far), positions)
        so_far = positions
    merged = x._replace(
        offset=x.offset - before * unit,
        shape=(*x.shape[:axis], span, *x.shape[end:]),
        strides=(*x.strides[:axis], unit, *x.strides[end:]),
    )
    return merged, positions, reports_faults


def _as_rows(call: Call, view: View, axis: int, count: int) -> View:
    """With `count` axes, from `axis` on, as its first one. It is a copy if they do not merge."""
    own = range(axis, axis + count)
    view = view.permuted([*own, *(other for other in range(len(view.shape)) if other not in own)])
    lengths, (steps,) = merge_axes(view.shape[:count], [view.strides[:count]])
    if len(lengths) > 1:
        return _as_rows(call, contiguous_copy(call.plan, view), 0, count)
    shape, strides = (*(lengths or (1,)), *view.shape[count:]), view.strides[count:]
    return view._replace(shape=shape, strides=(*(steps or (0,)), *strides))


def _few_enough(indices: View, limit: int) -> View:
    if indices.size > limit:
        raise ArgumentValueError(f"there are {indices.size:,} indices, but the limit is {limit:,}")
    return indices


def _check_range(call: Call, length: int, name: str = "indices") -> bool:
    """Have each run check indices that are on the host. True leaves the check to the kernel."""

    def check(indices: NDArray[Any]) -> None:
        for extreme in (int(indices.min()), int(indices.max())) if indices.size else ():
            if not -length <= extreme < length:
                raise ArgumentIndexError(f"index {extreme} is outside a length of {length}")

    if name in call.host_arrays:
        call.checks[name] = check
        return False
    if length == 0 and 0 not in call.shape(name):
        raise ArgumentIndexError("every index is outside a length of 0")
    return True


def _indices(call: Call, name: str = "indices") -> View:
    # To numpy, an empty list is of float64.
    is_empty = name in call.host_arrays and 0 in call.shape(name)
    return call.array(name, INDEX if is_empty else call.own_element(name, INTEGERS))


def _selected_shape(x: View, axis: int, indices: View) -> tuple[int, ...]:
    return *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]


take = form(_take, "take", *STORED, module=MODULE)
take_or_zero = form(_take_or_zero, "take_or_zero", *STORED, module=MODULE)
put = form(_put, "put", *STORED, module=MODULE)
select = _SelectingRoutine(_select, "index", STORED, "clblas.Array")

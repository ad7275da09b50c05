"""The routines that run several element-wise steps, and perhaps a reduction, as one kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

from clblas.calls.arguments import Operand
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.operands import OwnType
from clblas.core.elements import INDEX, STORED, Element
from clblas.core.formulas import Calculation, Fold, Step
from clblas.core.scalars import Literal
from clblas.core.views import View, broadcast_shapes
from clblas.families.arrays.apply_function import Input, calculate
from clblas.families.arrays.map_layout import NO_MEMORY
from clblas.families.arrays.map_reduce import map_reduce
from clblas.routines.arrays.broadcasting import (
    BroadcastingRoutine,
    apart,
    broadcasting,
    literal,
    stored_element,
)
from clblas.routines.arrays.resolution import Typed, resolved

_MODULE = "clblas.numpy"
# No kernel has room for more arguments than this.
_OPERANDS = [f"operand {number + 1}" for number in range(128)]


class Output(NamedTuple):
    element: Element
    order: str
    fold: Fold | None


class Task(NamedTuple):
    calculation: Calculation
    # For each input that is a number, the element that it becomes and whether it saturates.
    numbers: tuple[tuple[Element, bool] | None, ...]
    outputs: tuple[Output, ...]
    # The outputs that have a fold are reduced along these, and keep them with a length of 1.
    axes: tuple[int, ...] = ()


class _TaskRoutine(BroadcastingRoutine[...]):
    _flags = BroadcastingRoutine._flags | {Task}
    _names = ["task", "out", *_OPERANDS]  # noqa: RUF012


def _run_task(call: Call, task: Task, out: Operand | None, /, *operands: Any) -> Outcome:
    """The results of a task, for operands on the device. `out` may take a single one."""
    kinds = dict(zip(_OPERANDS, task.numbers, strict=False))
    arrays = {n: OwnType(each) for n, each in zip(kinds, operands, strict=True) if not kinds[n]}
    call.begin(None, None, out=OwnType(out), **arrays)
    call.scalar_names.update(kinds)
    inputs: list[Input] = [
        literal(name, *kind) if kind else call.array(name, call.own_element(name, STORED))
        for name, kind in kinds.items()
    ]
    shape = broadcast_shapes(*map(call.shape, arrays)) if out is None else call.shape("out")
    assert shape is not None
    kept = tuple(1 if axis in task.axes else length for axis, length in enumerate(shape))
    results = tuple(
        call.output_array("out", kept if fold else shape, call.supported(element), order)
        for element, order, fold in task.outputs
    )
    outs, folds = [each.view for each in results], [each.fold for each in task.outputs]
    if any(folds):
        map_reduce(call.plan, task.calculation, folds, inputs, outs, shape, task.axes)
    else:
        calculate(call.plan, task.calculation, apart(call, inputs, shape), outs)
    return results


def _fill_evenly(call: Call, out: Operand, start: Operand, step: Operand) -> Outcome:
    """out[i] = start + i * step, which is computed in the widest dtype of the vector's kind."""
    call.begin(None, None, out=OwnType(out))
    call.scalar_names.update(("start", "step"))
    element, has_float64 = call.supported(stored_element(call, "out")), call.plan.device.has_float64
    operands = Typed(element), Typed(element if element.dtype.kind in "iu" else INDEX)
    product, total = (resolved(name, operands, has_float64) for name in ("multiply", "add"))
    result, wide = call.output_array("out", call.shape("out"), element), total.element
    positions = View(NO_MEMORY, INDEX, 0, result.view.shape, (1,))
    steps = Step(product.formula, wide, (0, 2)), Step(total.formula, wide, (1, 3))
    inputs = positions, Literal(wide, "start"), Literal(wide, "step")
    calculate(call.plan, Calculation(steps, (4,)), inputs, [result.view])
    return result


run_task = _TaskRoutine(_run_task, "fuse", STORED)
fill_evenly = broadcasting(_fill_evenly, "arange", _MODULE)

"""The definitions of the ILU(0) factorisation and of the solve with its factors."""

from __future__ import annotations

from typing import Any

import pyopencl as cl

from clblas.calls.arguments import Operand
from clblas.calls.call import Call
from clblas.calls.forms import DeviceRoutine, Outcome, P
from clblas.calls.keys import describe_argument
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.views import View
from clblas.families.arrays.take import TAKE, Selection
from clblas.families.sparse.levels import SPARSE_LEVELS, Factors
from clblas.routines.sparse.product import INT32, MODULE, SPARSE_ELEMENTS
from clblas.routines.sparse.schedule import Levels


def _describe_levels_by_number(value: Any) -> object:
    return (Levels, value.serial_number) if type(value) is Levels else describe_argument(value)


class _ScheduledRoutine(DeviceRoutine[P]):
    _describe = staticmethod(_describe_levels_by_number)


def _factor(
    call: Call,
    values: Operand,
    levels: Levels,
    level_starts: Operand,
    rows: Operand,
    starts: Operand,
    columns: Operand,
    upper_tasks: Operand,
    sources: Operand,
    queue: cl.CommandQueue | None = None,
) -> Outcome:
    """The values of the factors of a matrix. The arguments after its own are a `Schedule`."""
    layout = {"level_starts": level_starts, "rows": rows, "starts": starts, "columns": columns}
    indices = layout | {"upper_tasks": upper_tasks, "sources": sources}
    *views, uppers, places = _begin(call, queue, indices, values=values)
    factors = call.new(places.shape)
    if factors.size:
        TAKE(call.plan, Selection(call.array("values"), 0, places, factors))
        sizes = levels.sizes[: levels.lower_count]
        SPARSE_LEVELS(call.plan, Factors(views, factors, sizes, (uppers,)))
    return Result(factors)


def _solve(
    call: Call,
    b: Operand,
    values: Operand,
    levels: Levels,
    level_starts: Operand,
    rows: Operand,
    starts: Operand,
    columns: Operand,
    out: Operand | None = None,
    queue: cl.CommandQueue | None = None,
) -> Outcome:
    """The solution of L U x = b, for the values that `ilu0_factor` gave."""
    layout = {"level_starts": level_starts, "rows": rows, "starts": starts, "columns": columns}
    views = _begin(call, queue, layout, b=b, values=values, out=out)
    result = call.output_array("out", call.shape("b"))
    if result.view.size:
        vectors = call.apart(call.array("b")), result.view
        SPARSE_LEVELS(call.plan, Factors(views, call.array("values"), levels.sizes, vectors))
    return result


def _begin(call: Call, queue: Any, indices: dict[str, Operand], **operands: Any) -> list[View]:
    call.begin(queue, None, **operands, **{name: OwnType(each) for name, each in indices.items()})
    return [call.array(name, INT32) for name in indices]


ilu0_factor = _ScheduledRoutine(_factor, "ilu0_factor", SPARSE_ELEMENTS, MODULE)
ilu0_solve = _ScheduledRoutine(_solve, "ilu0_solve", SPARSE_ELEMENTS, MODULE)

"""Rotary position embedding."""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, describe, integer
from clblas.calls.call import Call
from clblas.calls.forms import DeviceRoutine, Outcome, P
from clblas.calls.operands import OwnType
from clblas.core.elements import FLOAT32, FLOAT64, INTEGERS, REALS
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.families.nn.rotary import ROTARY, Rotation
from clblas.routines.arrays.broadcasting import broadcasts_to

_BASE = 10000


def _rotary(
    call: Call,
    x: Operand,
    positions: Operand = 0,
    out: Operand | None = None,
    *,
    base: float = _BASE,
    frequencies: Operand | None = None,
    interleaved: bool = False,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Turns pair j of each row of x through the angle position * base ** (-2 j / width).

    x has the shape (..., length, width), with up to four axes. `positions` holds integers, and
    broadcasts to the axes before the last; a scalar is the first of `length` consecutive positions.
    An array does not broadcast along the length.
    Pair j is the entries j and j + width / 2, or with `interleaved` the entries 2 j and 2 j + 1.
    `frequencies` has each pair's angle for one position, in radians, in the place of the powers.
    """
    is_number = isinstance(positions, numbers.Integral)
    given = None if is_number else positions
    others = {"positions": given, "out": out, "frequencies": frequencies}
    call.begin(queue, wait_for, x=x, **{name: OwnType(each) for name, each in others.items()})
    shape = call.shape("x")
    if not 2 <= len(shape) <= 4 or shape[-1] % 2:
        raise ArgumentValueError(
            f"x has shape {shape}, but must be (..., length, width), with at most four axes and "
            "an even width"
        )
    if not (isinstance(base, numbers.Real) and 0 < base < math.inf):
        raise ArgumentValueError(f"base is {describe(base)}, but must be a positive number")
    first = integer("positions", positions) if is_number else 0
    if not -(2**63) <= first < 2**63:
        raise ArgumentValueError(f"positions is {first}, but must fit in int64")
    is_interleaved = bool(integer("interleaved", interleaved))
    result = call.output_array("out", shape)
    where = None if is_number else _positions(call, shape[:-1])
    rates = float(base) if frequencies is None else _frequencies(call, shape[-1] // 2, base)
    source = call.array("x")
    if call.is_written(source, unless_in_place=True):
        source = call.apart(source)
    if source.size:
        steps = 0, 0, int(is_number or not call.shape("positions"))
        views = _with_axes(source, 4), _with_axes(result.view, 4)
        ROTARY(call.plan, Rotation(*views, where, first, steps, rates, is_interleaved))
    return result


def _positions(call: Call, rows: tuple[int, ...]) -> View:
    view = call.array("positions", call.own_element("positions", INTEGERS))
    # With axes left out, (batch, length) would silently be taken for (heads, length).
    if len(view.shape) not in (0, 1, len(rows)) or not broadcasts_to(view.shape, rows):
        raise ArgumentValueError(
            f"positions has shape {view.shape}, but must be a scalar, have the shape {rows[-1:]}, "
            f"or have {len(rows)} axes and broadcast to {rows}"
        )
    # The length is the last of the rows' axes, or comes before the heads.
    if view.shape and all(map(operator.ne, view.shape[:-3:-1], rows[::-1])):
        raise ArgumentValueError(
            f"positions has shape {view.shape}, which gives all {rows[-1]} rows of a sequence one "
            "position; pass a position for each row, or a scalar to count on from it"
        )
    return _with_axes(view, 3)


def _frequencies(call: Call, pairs: int, base: float) -> View:
    if base != _BASE:
        raise ArgumentValueError("base and frequencies are both given; leave one out")
    if (shape := call.shape("frequencies")) != (pairs,):
        raise ArgumentValueError(
            f"frequencies has shape {shape}, but must be {(pairs,)}, with one for each pair"
        )
    if "frequencies" in call.host_arrays and call.dtype("frequencies").kind != "c":
        element = FLOAT64 if call.plan.device.has_float64 else FLOAT32
    else:
        element = call.own_element("frequencies", (FLOAT32, FLOAT64))
    return call.apart(call.array("frequencies", element))


def _with_axes(view: View, count: int) -> View:
    """Axes of length 1 are added in front, and all such axes get the stride 0."""
    return view.expanded((1,) * (count - len(view.shape)) + view.shape)


class _RotaryRoutine(DeviceRoutine[P]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        # The plan holds a table made from the base, and only an int's value is in a plan's key.
        if isinstance(base := kwargs.get("base"), float) and base.is_integer():
            kwargs["base"] = int(base)
        return super().__call__(*args, **kwargs)


rotary = _RotaryRoutine(_rotary, "rotary", REALS, "clblas.nn")

"""The definition of `adjust_brightness`."""

from __future__ import annotations

from clblas.calls.arguments import Events, Number, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.formulas import Formula
from clblas.families.arrays.apply_function import apply_formula
from clblas.routines.arrays.filters import MODULE, PIXELS


def _adjust_brightness(
    call: Call, x: Operand, factor: Number, *, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    """x times `factor`, in the dtype of x. For uint8 it is clipped to 0 to 255, and truncated."""
    call.begin(queue, wait_for, x=OwnType(x))
    pixel = call.own_element("x", PIXELS)
    wide = call.element = pixel.wide
    inputs = call.array("x", pixel), call.scalar("factor", factor)
    y = call.new(call.shape("x"), "C", pixel)
    apply_formula(call.plan, Formula("x * y", (wide, wide), wide), inputs, y)
    return Result(y)


adjust_brightness = form(_adjust_brightness, "adjust_brightness", *PIXELS, module=MODULE)

"""The definitions of `clblas.reductions`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Concatenate

from clblas.calls.arguments import Events, Operand, Queue, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, P, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import REALS
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT
from clblas.core.views import View, merge_axes
from clblas.families.arrays.along_axis import ALONG_AXIS, AxisProblem
from clblas.families.arrays.apply_function import apply_function, contiguous_copy

_MODULE = "clblas.reductions"


def _reduce(
    kind: str,
    call: Call,
    x: Operand,
    axis: int | None = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    return _along(call, kind, axis, bool(integer("keepdims", keepdims)))


def _form_for(
    kind: str, definition: Callable[Concatenate[str, Call, P], Outcome], meaning: str
) -> Callable[P, Any]:
    of_kind = functools.partial(definition, kind)
    of_kind.__doc__ = meaning
    return form(of_kind, kind, *REALS, module=_MODULE)


def _softmax(
    call: Call,
    x: Operand,
    axis: int | None = -1,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """exp(x) over its sum along `axis`, or over all of x for None. It never overflows."""
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    return _along(call, "softmax", axis, keepdims=True)


def _along(call: Call, kind: str, axis: Any, keepdims: bool) -> Result:
    x = call.array("x")
    reduced = _axes(axis, x.shape)
    if kind in ("min", "max") and any(x.shape[each] == 0 for each in reduced):
        raise ArgumentValueError(f"x has shape {x.shape}, but an empty axis has no {kind}imum")
    kept = [each for each in range(len(x.shape)) if each not in reduced]
    full = tuple(n if each in kept or kind == "softmax" else 1 for each, n in enumerate(x.shape))
    result = call.output_array("out", full if keepdims else tuple(x.shape[each] for each in kept))
    y = result.view
    if y.size == 0:
        return result
    if not keepdims:
        strides = dict(zip(kept, y.strides, strict=True))
        y = y._replace(shape=full, strides=tuple(strides.get(each, 0) for each in range(len(full))))

    order = sorted(kept, key=lambda each: -abs(x.strides[each]))
    order += sorted(reduced, key=lambda each: -abs(x.strides[each]))
    x, y = x.permuted(order), y.permuted(order)
    views = None if call.is_written(x) else _as_three_axes(x, y, len(kept))
    if views:
        ALONG_AXIS(call.plan, AxisProblem(kind, *views))
        return result
    dense = call.plan.scratch(y.element, y.shape)
    views = _as_three_axes(contiguous_copy(call.plan, x), dense, len(kept))
    assert views
    ALONG_AXIS(call.plan, AxisProblem(kind, *views))
    apply_function(call.plan, CONVERT, dense, y)
    return result


def _axes(axis: Any, shape: tuple[int, ...]) -> list[int]:
    if axis is None:
        return list(range(len(shape)))
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise ArgumentValueError(f"axis is {index}, but x has shape {shape}")
    return [index % len(shape)]


def _as_three_axes(x: View, y: View, kept: int) -> tuple[View, View] | None:
    """Arrays whose first `kept` axes are kept, as (outer, n, inner); None if strides forbid it."""
    lengths, kept_strides = merge_axes(x.shape[:kept], [x.strides[:kept], y.strides[:kept]])
    moving = [view.strides[kept:] for view in (x, y) if view.shape == x.shape]
    merged, line_strides = merge_axes(x.shape[kept:], moving)
    if len(lengths) > 2 or (len(merged) > 1 and x.size):
        return None
    outer, inner = (1, 1, *lengths)[-2:]

    def reshaped(view: View, which: int) -> View:
        outer_stride, inner_stride = (0, 0, *kept_strides[which])[-2:]
        stride = (*line_strides[which], 1)[0] if which < len(line_strides) else 0
        shape = outer, math.prod(view.shape[kept:]), inner
        return view._replace(shape=shape, strides=(outer_stride, stride, inner_stride))

    return reshaped(x, 0), reshaped(y, 1)


sum = _form_for("sum", _reduce, "The sum along `axis`, or over all of x.")
prod = _form_for("prod", _reduce, "The product along `axis`, or over all of x.")
min = _form_for("min", _reduce, "The least entry along `axis`, or over all of x. A NaN wins.")
max = _form_for("max", _reduce, "The greatest entry along `axis`, or over all of x. A NaN wins.")
softmax = form(_softmax, "softmax", *REALS, module=_MODULE)

"""How the routines that work along axes see their arrays: as lines, of shape (outer, n, inner)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from clblas.calls.arguments import integer
from clblas.calls.call import Call
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT
from clblas.core.views import View, merge_axes
from clblas.families.arrays.apply_function import apply_function, contiguous_copy


def one_axis(axis: Any, shape: tuple[int, ...]) -> int:
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise ArgumentValueError(f"axis is {index}, but x has shape {shape}")
    return index % len(shape)


def some_axes(axis: Any, shape: tuple[int, ...]) -> list[int]:
    if axis is None:
        return list(range(len(shape)))
    axes = [one_axis(each, shape) for each in (axis if isinstance(axis, tuple) else (axis,))]
    if len(set(axes)) < len(axes):
        raise ArgumentValueError(f"axis is {axis}, but must not name an axis twice")
    return axes


def in_memory_order(x: View, axes: list[int]) -> list[int]:
    return sorted(axes, key=lambda axis: -abs(x.strides[axis]))


def along_lines(
    call: Call, x: View, y: View, axes: list[int], run: Callable[[View, View], None]
) -> None:
    """Give `run` both arrays as lines that go through `axes`, the last of them fastest.

    Only along those axes may y's shape differ from x's. Copies stand in where strides require it.
    """
    kept = in_memory_order(x, [axis for axis in range(len(x.shape)) if axis not in axes])
    x, y = x.permuted(kept + axes), y.permuted(kept + axes)
    if not call.is_written(x) and (views := _as_lines(x, y, len(kept))):
        run(*views)
        return
    x = contiguous_copy(call.plan, x)
    if views := _as_lines(x, y, len(kept)):
        run(*views)
        return
    dense = call.plan.scratch(y.element, y.shape)
    views = _as_lines(x, dense, len(kept))
    assert views
    run(*views)
    apply_function(call.plan, CONVERT, dense, y)


def _as_lines(x: View, y: View, kept: int) -> tuple[View, View] | None:
    """Arrays whose first `kept` axes are kept, as (outer, n, inner); None if strides forbid it."""
    lengths, kept_strides = merge_axes(x.shape[:kept], [x.strides[:kept], y.strides[:kept]])
    if len(lengths) > 2:
        return None
    outer, inner = (1, 1, *lengths)[-2:]
    views = []
    for view, strides in zip((x, y), kept_strides, strict=True):
        merged, (steps,) = merge_axes(view.shape[kept:], [view.strides[kept:]])
        if len(merged) > 1 and view.size:
            return None
        outer_stride, inner_stride = (0, 0, *strides)[-2:]
        views.append(
            view._replace(
                shape=(outer, math.prod(merged), inner),
                strides=(outer_stride, (*steps, 1)[0], inner_stride),
            )
        )
    return views[0], views[1]

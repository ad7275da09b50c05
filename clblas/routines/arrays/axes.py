"""The `axis` argument, and arrays seen as lines along it, of shape (outer, n, inner)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from clblas.calls.arguments import integer
from clblas.calls.call import Call
from clblas.core.errors import ArgumentAxisError, ArgumentValueError
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.apply_function import contiguous_copy, copy_array


def one_axis(axis: Any, shape: tuple[int, ...], name: str = "x") -> int:
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise ArgumentAxisError(f"axis is {index}, but {name} has shape {shape}")
    return index % len(shape)


def some_axes(axis: Any, shape: tuple[int, ...]) -> list[int]:
    if axis is None:
        return list(range(len(shape)))
    axes = [one_axis(each, shape) for each in (axis if isinstance(axis, tuple) else (axis,))]
    if len(set(axes)) < len(axes):
        raise ArgumentValueError(f"axis is {axis}, but must not name an axis twice")
    return axes


def along_axis(call: Call, x: View, axis: Any) -> tuple[View, int]:
    """An array and one of its axes. For None it is flattened, in a copy if its strides need one."""
    if axis is not None:
        return x, one_axis(axis, x.shape)
    lengths, (strides,) = merge_axes(x.shape, [x.strides])
    if len(lengths) <= 1 or x.size == 0:
        return x._replace(shape=(x.size,), strides=strides[:1] or (1,)), 0
    return contiguous_copy(call.plan, x)._replace(shape=(x.size,), strides=(1,)), 0


def unflattened(flat: View, shape: tuple[int, ...]) -> View:
    return flat._replace(shape=shape, strides=dense_strides(shape))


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
    copy_array(call.plan, dense, y)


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

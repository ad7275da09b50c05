"""numpy's rules for the views that indexing, reshaping and transposing give."""

from __future__ import annotations

import functools
import math
import operator
import reprlib
from typing import Any, TypeAlias

import numpy as np

from clblas.core.elements import Element
from clblas.core.errors import ArgumentIndexError, ArgumentTypeError, ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.views import dense_strides, merge_axes

Lengths: TypeAlias = tuple[int, ...]


def indexed(layout: Layout, index: tuple[Any, ...]) -> Layout | None:
    """The layout of a view; or None if the index is not a basic one."""
    element, shape, strides, offset = layout
    lengths, steps, axis = [], [], 0
    for entry in index:
        if entry is None:
            lengths.append(1)
            steps.append(0)
            continue
        if (entry is Ellipsis or axis == len(shape)) and not all(map(is_basic, index)):
            # A mask may stand for any number of axes, even for none.
            return None
        if entry is Ellipsis:
            end = axis + axes_left_out(shape, index)
            lengths += shape[axis:end]
            steps += strides[axis:end]
            axis = end
            continue
        if axis == len(shape):
            raise _too_many(shape)
        length, stride = shape[axis], strides[axis]
        if type(entry) is slice:
            try:
                start, stop, step = entry.indices(length)
            except (TypeError, ValueError) as error:
                raise ArgumentIndexError(f"axis {axis} has the index {entry}: {error}") from None
            count = len(range(start, stop, step))
            lengths.append(count)
            steps.append(stride * step if count > 1 else stride)
            offset += start * stride if count else 0
        elif type(entry) is int or is_integer(entry):
            if not -length <= entry < length:
                raise ArgumentIndexError(f"index {entry} is outside axis {axis} of shape {shape}")
            offset += int(entry) % length * stride
        else:
            return None
        axis += 1
    # This takes half the time of the class's own constructor.
    fields = element, (*lengths, *shape[axis:]), (*steps, *strides[axis:]), offset
    return tuple.__new__(Layout, fields)


def permuted(layout: Layout, axes: Lengths) -> Layout:
    element, shape, strides, offset = layout
    if sorted([axis + len(shape) if axis < 0 else axis for axis in axes]) != [*range(len(shape))]:
        raise ArgumentValueError(f"axes is {axes}, but must name each of {len(shape)} axes once")
    return Layout(
        element, tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]), offset
    )


def reinterpreted(layout: Layout, element: Element) -> Layout:
    """The same bytes as entries of `element`."""
    old, new, rank = layout.element.size, element.size, len(layout.shape)
    if old == new:
        return layout._replace(element=element)
    for axis in (rank - 1, 0)[: rank if layout.is_dense("F") else 1]:
        shape = list(layout.shape)
        steps = [s * old if n > 1 else 0 for n, s in zip(shape, layout.strides, strict=True)]
        is_dense = steps[axis] == old or (axis == rank - 1 and shape[axis] <= 1)
        steps[axis] = new
        if is_dense and math.gcd(shape[axis] * old, layout.offset * old, *steps) == new:
            shape[axis] = shape[axis] * old // new
            strides = tuple([step // new for step in steps])
            return Layout(element, tuple(shape), strides, layout.offset * old // new)
    raise ArgumentValueError(
        f"an array of {layout.element} and shape {layout.shape} has no contiguous last axis that "
        f"divides into aligned entries of {element}"
    )


def is_basic(entry: object) -> bool:
    return entry is None or entry is Ellipsis or type(entry) is slice or is_integer(entry)


def is_integer(entry: object) -> bool:
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


def is_single(given: object) -> bool:
    """Whether it is an integer or an array of no axes, such as `labels.max() + 1`."""
    return is_integer(given) or getattr(given, "shape", None) == ()


def axes_left_out(shape: Lengths, index: tuple[Any, ...]) -> int:
    """How many axes an ellipsis in this index stands for."""
    count, ellipses = len(shape), 0
    for entry in index:
        if entry is Ellipsis:
            ellipses += 1
        elif entry is not None:
            count -= 1
    if ellipses > 1:
        raise ArgumentIndexError(f"the index has {ellipses} ellipses, but may have only one")
    if count < 0:
        raise _too_many(shape)
    return count


def _too_many(shape: Lengths) -> ArgumentIndexError:
    return ArgumentIndexError(f"the index has too many entries for an array of shape {shape}")


def integers(name: str, given: Any) -> Lengths:
    """A shape or some axes, from one integer or a sequence of them."""
    try:
        if type(given) is not tuple and is_single(given):
            return (operator.index(given),)
        return tuple(map(operator.index, given))
    except TypeError:
        raise ArgumentTypeError(f"{name} is {reprlib.repr(given)}, but must be integers") from None


def lengths(shape: Any) -> Lengths:
    if min(found := integers("shape", shape), default=0) < 0:
        raise ArgumentValueError(f"shape is {found}, but no length may be negative")
    return found


@functools.lru_cache(maxsize=1024)
def reshaped(
    shape: Lengths, strides: Lengths, wanted: Lengths, order: str
) -> tuple[Lengths, Lengths | None]:
    """`wanted` with its -1 filled in, and its strides if a view can have it."""
    size, known = math.prod(shape), math.prod(length for length in wanted if length != -1)
    new = wanted
    if wanted.count(-1) == 1 and known:
        new = tuple(size // known if length == -1 else length for length in wanted)
    if math.prod(new) != size or min(new, default=0) < 0:
        raise ArgumentValueError(f"an array of shape {shape} cannot take the shape {wanted}")
    if size == 0:
        return new, dense_strides(new, order)
    way = -1 if order == "F" else 1
    lengths, (steps,) = merge_axes(shape[::way], [strides[::way]])
    # Each new axis must lie within one run of evenly spaced entries.
    runs, found, left, stride = list(zip(lengths, steps, strict=True)), [], 1, 1
    for length in new[::-way]:
        if left == 1 and length > 1:
            left, stride = runs.pop()
        if left % length:
            return new, None
        found.append(stride)
        left, stride = left // length, stride * length
    return new, tuple(found[::-way])

"""numpy's rules for the views that indexing, reshaping and transposing give."""

from __future__ import annotations

import functools
import math
import operator
import reprlib
from typing import Any, TypeAlias

import numpy as np

from clblas.core.errors import ArgumentIndexError, ArgumentTypeError, ArgumentValueError
from clblas.core.views import dense_strides, merge_axes

Lengths: TypeAlias = tuple[int, ...]


def indexed(
    shape: Lengths, strides: Lengths, index: tuple[Any, ...]
) -> tuple[Lengths, Lengths, int] | None:
    """The shape, strides and added offset of a view; or None if the index is not a basic one."""
    lengths, steps, offset, axis = [], [], 0, 0
    for entry in index:
        if entry is None:
            lengths.append(1)
            steps.append(0)
            continue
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
    return (*lengths, *shape[axis:]), (*steps, *strides[axis:]), offset


def is_integer(entry: object) -> bool:
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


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
        return (int(given),) if is_integer(given) else tuple(map(operator.index, given))
    except TypeError:
        raise ArgumentTypeError(f"{name} is {reprlib.repr(given)}, but must be integers") from None


@functools.lru_cache(maxsize=1024)
def reshaped(
    shape: Lengths, strides: Lengths, item_size: int, wanted: Lengths, order: str
) -> tuple[Lengths, Lengths | None]:
    """`wanted` with its -1 filled in, and its strides if a view can have it."""
    size, known = math.prod(shape), math.prod(length for length in wanted if length != -1)
    new = wanted
    if wanted.count(-1) == 1 and known:
        new = tuple(size // known if length == -1 else length for length in wanted)
    if math.prod(new) != size or min(new, default=0) < 0:
        raise ArgumentValueError(f"an array of shape {shape} cannot take the shape {wanted}")
    if size == 0:
        return new, tuple(stride * item_size for stride in dense_strides(new, order))
    way = -1 if order == "F" else 1
    lengths, (steps,) = merge_axes(shape[::way], [strides[::way]])
    # Each new axis must lie within one run of evenly spaced entries.
    runs, found, left, stride = list(zip(lengths, steps, strict=True)), [], 1, item_size
    for length in new[::-way]:
        if left == 1 and length > 1:
            left, stride = runs.pop()
        if left % length:
            return new, None
        found.append(stride)
        left, stride = left // length, stride * length
    return new, tuple(found[::-way])

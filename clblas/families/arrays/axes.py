"""The axes that a kernel counts through to find its place in several arrays at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import packed
from clblas.core.views import merge_axes

MAX_OUTER_AXES = 8


class Axis(NamedTuple):
    length: int
    # One for each array.
    strides: tuple[int, ...]


def fewest_axes(shape: tuple[int, ...], *strides: tuple[int, ...]) -> list[Axis]:
    """The axes of arrays of one shape, in the order of the first array's memory. One stays."""
    order = sorted(range(len(shape)), key=lambda axis: -abs(strides[0][axis]))
    lengths, merged = merge_axes(
        tuple(shape[axis] for axis in order),
        [tuple(each[axis] for axis in order) for each in strides],
    )
    axes = list(map(Axis, lengths, zip(*merged, strict=True)))
    return axes or [Axis(1, (0,) * len(strides))]


def packed_axes(offsets: Sequence[int], outer: Sequence[Axis], inner: Axis) -> bytes:
    """The `Axes` struct of `arrays/axes.cl`."""
    if len(outer) > MAX_OUTER_AXES:
        raise ArgumentValueError(
            f"the arrays have {len(outer) + 1} axes that their strides keep apart, but the limit "
            f"is {MAX_OUTER_AXES + 1}; make them contiguous first"
        )
    numbers = [len(outer), *offsets]
    numbers += (n for axis in (inner, *outer[::-1]) for n in (axis.length, *axis.strides))
    numbers += [0] * (MAX_OUTER_AXES - len(outer)) * (1 + len(offsets))
    return packed(f"{len(numbers)}q", *numbers)

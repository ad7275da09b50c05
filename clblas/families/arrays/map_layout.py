"""How the element-wise kernels go through their operands' memory."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import least, packed
from clblas.core.views import Memory, View, merge_axes
from clblas.core.windows import divisor
from clblas.families.common import simd
from clblas.runtime.devices import Device

# Below this, kernels divide an index by multiplying it.
QUICK_INDICES = 2**31
# The memory of a view that has `Access.POSITIONS`.
NO_MEMORY = Memory(-1, None)
# OpenCL guarantees a kernel this many bytes of arguments.
_ARGUMENT_BYTES = 1024
_MOST_AXES = 8


class Access(enum.Enum):
    """How a kernel gets neighbouring entries of an input."""

    VECTORS = enum.auto()
    ENTRIES = enum.auto()
    # One entry serves all along the axis.
    REPEATED = enum.auto()
    # It is a number, which is passed by value.
    ARGUMENT = enum.auto()
    # It lies in no memory, and each entry is its own offset.
    POSITIONS = enum.auto()


class Reading(NamedTuple):
    """An input or an output, as `arrays/map_operands.cl` needs to know it."""

    name: str
    stored: Element
    access: Access
    # Whether `access` is along the second axis from the inside, and not the innermost.
    is_transposed: bool = False


def in_memory_order(views: Sequence[View]) -> list[View]:
    """The same entries with the fewest axes, but at least one, in the order of the first view."""
    strides = views[0].strides
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    shape, merged = merge_axes(
        tuple([views[0].shape[axis] for axis in order]),
        [tuple([view.strides[axis] for axis in order]) for view in views],
    )
    return [
        View(view.memory, view.element, view.offset, shape or (1,), steps or (1,))
        for view, steps in zip(views, merged, strict=True)
    ]


def runs_across(view: View, axis: int) -> bool:
    """Whether neighbours in memory lie along this axis, and not along the innermost."""
    return view.strides[axis] == 1 and abs(view.strides[-1]) > 1


def axis_to_transpose(views: Sequence[View], width: int) -> int | None:
    """An outer axis that some view runs along, if whole squares fit."""
    *outer, innermost = views[0].shape
    for axis, length in enumerate(outer):
        if min(length, innermost) >= width and any(runs_across(view, axis) for view in views):
            return axis
    return None


def access_to(view: View, width: int, device: Device, start: int = 0) -> Access:
    """The access along the innermost axis, for vectors that are counted from the entry `start`."""
    if view.memory is NO_MEMORY:
        return Access.POSITIONS
    if view.strides[-1] == 0:
        return Access.REPEATED
    if len(view.shape) > 1:
        has_vectors = simd.has_vector_rows(view, width, device)
    else:
        own = simd.common_start([view], width, device)
        has_vectors = own == start or (own is not None and device.profile.has_unaligned_vectors)
    return Access.VECTORS if has_vectors else Access.ENTRIES


def most_axes(arrays: int, numbers: int) -> int:
    """How many axes fit among the arguments of one launch. A complex number counts twice."""
    left = _ARGUMENT_BYTES - 16 * arrays - 8 * numbers - 96
    return min(_MOST_AXES, left // (32 + 8 * arrays))


def axes_struct(views: Sequence[View], counts: Mapping[int, int], rank: int) -> bytes:
    """The kernels' `Axes`. `counts` has the steps along some, which count from the innermost."""
    shape, fields = views[0].shape, list[int]()
    for place in range(rank):
        is_real = place < len(shape)
        length = shape[~place] if is_real else 1
        count = counts.get(place, length)
        fields += length, count, *divisor(least(count, QUICK_INDICES))
        fields += (view.strides[~place] if is_real else 0 for view in views)
    return packed(f"2q3I4x{len(views)}q" * rank, *fields)

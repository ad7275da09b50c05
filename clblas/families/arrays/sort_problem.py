"""A stable sort along the last axis, and how its kernels are told about it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

import ml_dtypes
import numpy as np

from clblas.core.elements import INDEX, STORED_BY_DTYPE, Element, Kind
from clblas.core.symbols import packed
from clblas.core.views import Memory, View
from clblas.dispatch.family import Size
from clblas.families.arrays.axes import MAX_OUTER_AXES, Axis, fewest_axes, packed_axes
from clblas.runtime.plan import Plan

# Positions in a line are counted in 32 bits.
MAX_LENGTH = 2**31
_POSITION = STORED_BY_DTYPE[np.dtype(np.uint32)]


class Entries(NamedTuple):
    """Values and the indices that they came from, with the same strides. One may be left out."""

    values: View | None
    indices: View | None = None

    @property
    def layout(self) -> View:
        view = self.values or self.indices
        assert view
        return view


class Sorting(NamedTuple):
    """The lines of `result` may be shorter than those of `x`, and then get their first entries."""

    x: View
    result: Entries
    descending: bool

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return (self.x.shape[-1],)

    @property
    def lines(self) -> int:
        return math.prod(self.x.shape[:-1])

    @property
    def keep(self) -> int:
        return self.result.layout.shape[-1]

    @property
    def constants(self) -> dict[str, Hashable]:
        """Those of `arrays/sort_keys.cl`."""
        return {
            "element": self.element,
            "key_bytes": self.x.element.size,
            "is_real": self.x.element.kind is Kind.REAL,
            "arrays": 2,
            "max_outer_axes": MAX_OUTER_AXES,
        }

    @property
    def order(self) -> bytes:
        """The kernels' `Order` struct."""
        element, largest_number = self.x.element, 0
        sign = 1 << (8 * element.size - 1)
        if element.kind is Kind.REAL:
            # A format without infinity turns it into NaN.
            extremes = np.array([np.inf, ml_dtypes.finfo(element.dtype).max]).astype(element.dtype)
            largest = extremes[1:] if np.isnan(extremes[0]) else extremes[:1]
            largest_number = int(largest.view(f"u{element.size}")[0])
        flip = sign * (element.dtype.kind == "i") ^ (2 * sign - 1) * self.descending
        return packed("2Q", flip, largest_number)

    def scratch(self, plan: Plan, n: int) -> Entries:
        """Room for lines of `n` entries on their way to the result."""
        shape = *self.x.shape[:-1], n
        indices = plan.scratch(_POSITION, shape) if self.result.indices else None
        return Entries(plan.scratch(self.x.element, shape), indices)


class Move(NamedTuple):
    """The lines that a launch reads and writes. They lie in rows, along the longest other axis."""

    source: Entries
    target: Entries
    outer: list[Axis]
    inner: Axis

    @classmethod
    def between(cls, source: Entries, target: Entries) -> Move:
        a, b = source.layout, target.layout
        axes = fewest_axes(a.shape[:-1], a.strides[:-1], b.strides[:-1])
        inner = max(reversed(axes), key=lambda axis: axis.length)
        axes.remove(inner)
        return cls(source, target, axes, inner)

    @property
    def n(self) -> int:
        return self.source.layout.shape[-1]

    @property
    def rows(self) -> int:
        return math.prod(axis.length for axis in self.outer)

    @property
    def steps(self) -> tuple[int, int]:
        return self.source.layout.strides[-1], self.target.layout.strides[-1]

    @property
    def buffers(self) -> list[Memory | None]:
        """The kernels' `BUFFERS`."""
        values, indices = self.target
        last = (None, indices) if indices and indices.element is INDEX else (indices, None)
        return [view.memory if view else None for view in (*self.source, values, *last)]

    @property
    def lines(self) -> bytes:
        """The kernels' `Lines` struct."""
        offsets = self.source.layout.offset, self.target.layout.offset
        return packed_axes(offsets, self.outer, self.inner) + packed("3q", self.n, *self.steps)

"""What reductions, scans and the softmax share: the lines of (outer, n, inner) arrays."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32, INDEX, STORED_BY_DTYPE, Element, Kind
from clblas.core.symbols import packed
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div, power_of_two_from
from clblas.families.common import simd
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

INT32, UINT32, UINT64 = (STORED_BY_DTYPE[np.dtype(name)] for name in ("int32", "uint32", "uint64"))

# Across memory, this many neighbouring work-items stay together, so that their reads coalesce.
NEIGHBOURS = 16


def is_along_memory(x: View) -> bool:
    return x.shape[2] == 1 or abs(x.strides[1]) < abs(x.strides[2])


def size_of_lines(x: View) -> Size:
    return x.shape[1], 1 if is_along_memory(x) else 2


def summed_in(result: Element) -> Element:
    """The element for sums and products. Unsigned integers wrap round as numpy's signed ones do."""
    if result.kind is Kind.REAL:
        return result.wide
    return UINT64 if result.size == UINT64.size else UINT32


def compared_in(stored: Element) -> Element:
    if stored.kind is Kind.REAL:
        return stored.wide
    return stored if stored.size >= INT32.size else INT32


def index_beside(work: Element) -> Element:
    """An index as wide as the values, so that one mask selects both."""
    return INDEX if work.size == INDEX.size else INT32


class Walk(NamedTuple):
    """How the kernels that include `arrays/lines.cl` go through an array."""

    device: Device
    shape: tuple[int, ...]
    along_n: bool
    width: int
    threads: int

    @classmethod
    def through(cls, plan: Plan, x: View, p: Parameters, traded: Element) -> Walk:
        """`traded` is the widest element that a team's work-items exchange."""
        along_n, width = is_along_memory(x), p.vector_width
        while (
            not along_n and width > 1 and p.threads * width * traded.size > plan.device.local_bytes
        ):
            width //= 2
        plan.report_fitted({"vector_width": width})
        return cls(plan.device, x.shape, along_n, width, p.threads)

    @property
    def span(self) -> int:
        """How many places along n a vector covers."""
        return self.width if self.along_n else 1

    @property
    def lines_in_vector(self) -> int:
        return self.width // self.span

    @property
    def steps(self) -> int:
        """The vectors of a line."""
        return ceil_div(self.shape[1], self.span)

    @property
    def across(self) -> int:
        """The vectors that cover the inner axis."""
        return ceil_div(self.shape[2], self.lines_in_vector)

    @property
    def lines(self) -> int:
        """Those that share a vector count as one."""
        return self.shape[0] * self.across

    @property
    def largest_team(self) -> int:
        neighbours = 1 if self.along_n else min(NEIGHBOURS, power_of_two_from(self.across))
        return max(1, self.threads // neighbours)

    def is_dense(self, view: View) -> bool:
        rows = view.transposed() if self.along_n else view
        return simd.has_vector_rows(rows, self.width, self.device)

    def constants(self, work: Element, *streamed: View) -> dict[str, Hashable]:
        """`streamed` are the arrays that have the walk's shape."""
        # Code for partial vectors takes registers, and so occupancy, even where it never runs.
        is_divisible = self.shape[1 if self.along_n else 2] % self.width == 0
        are_whole = self.threads > 1 and is_divisible and all(map(self.is_dense, streamed))
        # Scalar arguments are of `element`, which must not bring float64 into work on integers.
        element = work if work.kind is Kind.REAL else FLOAT32
        return {
            **simd.vector_constants(self.device, element, self.width),
            "sub_groups": simd.sub_group_back_end(self.device),
            "work": work,
            "whole_vectors": are_whole,
            "along_n": self.along_n,
            "threads": self.threads,
        }

    def place(self, view: View | None) -> bytes:
        """The kernels' `Place` struct."""
        if view is None:
            return bytes(40)
        return packed("5q", view.offset, *view.strides, self.is_dense(view))

    def for_slices(self, plan: Plan, element: Element, slices: int) -> View:
        """Scratch memory with an entry for each slice of each line, laid out like the array."""
        outer, _, inner = self.shape
        if self.along_n:
            return plan.scratch(element, (outer, inner, slices), self.width).transposed()
        return plan.scratch(element, (outer, slices, inner), self.width)

    def divided(self, shares: int, steps: int, element: Element, columns: int = 1) -> Division:
        """Teams of `shares` take slices of this many vectors, and `columns` of them at once."""
        outer, n, inner = self.shape
        length, lines_each = max(1, steps) * self.span, columns * self.lines_in_vector
        slices = max(1, ceil_div(n, length))
        parts, rounds = outer * slices * ceil_div(inner, lines_each), 1
        if self.threads == 1:
            part_bytes = length * lines_each * element.size
            rounds = max(1, min(parts, self.device.profile.waking_bytes // part_bytes))
        layout = packed("8q", *self.shape, shares, slices, length, lines_each, rounds)
        return Division(slices, ceil_div(parts, self.threads // shares * rounds), layout)


class Division(NamedTuple):
    slices: int
    groups: int
    # The kernels' `Division` struct.
    layout: bytes

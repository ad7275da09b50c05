"""Finds entries: by binary search in a sorted vector, and the true ones of a mask."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, INDEX, Element
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.scan import SCAN, ScanProblem
from clblas.families.common.plain_groups import PlainGroups
from clblas.families.common.simd import strided_arguments
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# The searches of one work-item go in step, so that their loads are in flight together.
_SEARCHES_IN_STEP = 8
# The entries for a work-item that is alone in its group; and of a mask, for one that is not.
_LONE_PIECE, _MASK_PIECE = 8192, 16


class Search(NamedTuple):
    """All are vectors. `places` is dense, and the other two are of one element."""

    ordered: View
    values: View
    places: View
    # Whether a value goes after the entries that equal it.
    is_right: bool

    @property
    def element(self) -> Element:
        return self.values.element.tuned_as

    @property
    def size(self) -> Size:
        return (self.values.size,)


class BinarySearch(PlainGroups[Search]):
    name = "binary_search"

    def run(self, plan: Plan, problem: Search, p: Parameters) -> None:
        ordered, values, places, is_right = problem
        each, rounds = (_SEARCHES_IN_STEP, _LONE_PIECE // _SEARCHES_IN_STEP)
        each, rounds = (each, rounds) if p.threads == 1 else (1, 1)
        program = source(
            "arrays/binary_search.cl", **p, element=values.element, loose_vectors=False, each=each
        )
        plan.launch(
            program,
            "search",
            ceil_div(values.size, p.threads * each * rounds),
            p.threads,
            *(*strided_arguments(ordered), ordered.size, *strided_arguments(values), values.size),
            *(places.memory, places.offset, int(is_right), rounds),
        )


class Mask(NamedTuple):
    """`places` is dense, and gets the indices of the first true entries of the vector `mask`."""

    mask: View
    places: View

    @property
    def element(self) -> Element:
        return FLOAT32

    @property
    def size(self) -> Size:
        return (self.mask.size,)


class Compact(PlainGroups[Mask]):
    name = "compact"

    def run(self, plan: Plan, problem: Mask, p: Parameters) -> None:
        (mask, places), piece = problem, _LONE_PIECE if p.threads == 1 else _MASK_PIECE
        pieces = ceil_div(mask.size, piece)
        ends = plan.scratch(INDEX, (1, pieces, 1))
        program = source("arrays/compact.cl", **p, piece=piece, is_dense=mask.strides == (1,))
        grid = ceil_div(pieces, p.threads), p.threads
        shared = *strided_arguments(mask), mask.size, ends.memory
        plan.launch(program, "count", *grid, *shared)
        SCAN(plan, ScanProblem("sum", ends, ends))
        plan.launch(program, "place", *grid, *shared, places.memory, places.offset, places.size)


def _search_samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("searchsorted", (2**16, 2**22), 0.05)


def _mask_samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("flatnonzero", (2**24,), 0.05)


BINARY_SEARCH: Operation[Search] = Operation(
    "binary_search", (BinarySearch(),), (0.25,), (2**22,), _search_samples
)
COMPACT: Operation[Mask] = Operation("compact", (Compact(),), (0.25,), (2**24,), _mask_samples)

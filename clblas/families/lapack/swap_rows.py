"""The row interchanges of LU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import packed
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.lapack.common import tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Swaps(NamedTuple):
    """Row `first_row + i` of `a` changes places with row `pivots[i]`, for each i in turn."""

    a: View
    # A vector of int32, or one for each matrix of a batch.
    pivots: View
    first_row: int = 0
    backwards: bool = False
    # The first of some columns that are left out, and their count.
    gap: tuple[int, int] = 0, 0
    # Whether a pivot that is out of range is reported, as a caller's must be.
    is_checked: bool = False

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.pivots.shape[-1], self.a.batch * self.a.columns


class SwapRows(Family[Swaps]):
    name = "swap_rows"
    space: ClassVar[Space] = {"threads": powers_of_two(1, 512), "columns": powers_of_two(1, 32)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(threads=useful_group(device, 128), columns=16 if element.size <= 8 else 8)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 512)}

    def run(self, plan: Plan, problem: Swaps, p: Parameters) -> None:
        a, pivots, first_row, backwards, gap, is_checked = problem
        groups = ceil_div(a.columns - gap[1], p.columns)
        places = pivots.offset, *(0, *pivots.strides)[-2:], first_row, pivots.shape[-1]
        by_rows = p.threads > 1 and a.runs_along_rows
        plan.launch(
            source("lapack/swap_rows.cl", element=a.element, by_rows=by_rows, **p),
            "swap_rows",
            a.batch * groups,
            p.threads,
            *(a.memory, a.layout(), pivots.memory, packed("8q", *places, backwards, *gap)),
            *(groups, plan.fault_flag() if is_checked else None),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if weight := tuning_weight(element):
        side = 8192 if device.profile.is_large else 2000
        yield Sample("laswp", (side, side, 256), weight / 3)


SWAP_ROWS = Operation("swap_rows", (SwapRows(),), (0.25, 0.25), (256, 8192), _samples)


def swap_rows(plan: Plan, swaps: Swaps) -> None:
    if swaps.a.size and swaps.pivots.size and swaps.a.columns > swaps.gap[1]:
        SWAP_ROWS(plan, swaps)

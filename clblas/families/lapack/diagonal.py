"""What the diagonal of a triangular factor tells: whether it is singular, and its determinant."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import least, of_sizes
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
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.lapack.common import program_for, tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


class Diagonals(NamedTuple):
    """All but `a` are dense and start their buffers. Whichever outputs are given are written."""

    a: View
    # Each interchange changes the sign.
    pivots: View | None = None
    # One more than the index of the first zero, or else 0.
    info: View | None = None
    # The determinants; or their signs, if there are logarithms of their magnitudes.
    values: View | None = None
    logarithms: View | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.rows or 1, self.a.batch


class ReadDiagonals(Family[Diagonals]):
    name = "read_diagonals"
    space: ClassVar[Space] = {"threads": powers_of_two(1, 256), "entries": powers_of_two(1, 32)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(threads=useful_group(device, 128), entries=4)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 32, 256)}

    def run(self, plan: Plan, problem: Diagonals, p: Parameters) -> None:
        a, *others = problem
        pivots, *outputs = (view and view.memory for view in others)
        shares = least(p.threads, _power_of_two_from(ceil_div(problem.size[0], p.entries)))
        plan.launch(
            program_for("lapack/diagonal", plan.device, a.element, 1, p.threads),
            "read_diagonals",
            ceil_div(a.batch * shares, p.threads),
            p.threads,
            *(a.memory, a.layout(), pivots, a.batch, shares, *outputs),
        )


_power_of_two_from = of_sizes(power_of_two_from)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if device.profile.has_warps and (weight := tuning_weight(element)):
        yield Sample("det", (8, 2**17), weight / 10)


READ_DIAGONALS = Operation("read_diagonals", (ReadDiagonals(),), (0.5, 0.25), (8, 2**17), _samples)

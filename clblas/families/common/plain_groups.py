"""What the families have in common whose only parameter is the size of a work-group."""

from __future__ import annotations

from typing import ClassVar, TypeVar

from clblas.core.elements import Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Problem,
    Space,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.runtime.devices import Device

P = TypeVar("P", bound=Problem)


class PlainGroups(Family[P]):
    space: ClassVar[Space] = {"threads": powers_of_two(1, 1024)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(threads=useful_group(device, 256))

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {"threads": groups_worth_trying(device, 64, 512)}

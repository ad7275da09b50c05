"""What the families that pass once through long vectors, in a grid-stride loop, have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, TypeVar

from clblas.core.elements import Element
from clblas.core.symbols import least, most
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Problem,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.families.common import simd
from clblas.runtime.devices import Device

P = TypeVar("P", bound=Problem)

# A longer chain of additions would lose digits that a tree of them keeps.
LONGEST_CHAIN = 1024


class GridStrideFamily(Family[P]):
    """Work-groups take runs of threads x unroll vectors: one each, or as many as it takes to have
    only `groups_per_unit` groups for each compute unit."""

    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        "unroll": (1, 2, 4, 8),
        "groups_per_unit": (0, 1, 2, 4, 8, 16, 32, 64),
    }
    gpu_groups_per_unit: ClassVar[int] = 0

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            # Without warps, only unrolling keeps several loads in flight.
            unroll=2 if device.profile.has_warps else 4,
            groups_per_unit=self.gpu_groups_per_unit if device.profile.has_warps else 4,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        shares = self.space["groups_per_unit"]
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
            # A work-group for each run is too little work for a group of one work-item.
            "groups_per_unit": shares if device.profile.has_warps else shares[1:],
        }

    @staticmethod
    def constants(device: Device, element: Element, p: Parameters) -> dict[str, Hashable]:
        shared = simd.vector_constants(device, element, p.vector_width)
        return {**shared, "threads": p.threads, "unroll": p.unroll}

    @staticmethod
    def geometry(length: int, device: Device, element: Element, p: Parameters) -> tuple[int, int]:
        """How many work-groups cover `length` entries, and how many runs each takes."""
        run = p.threads * p.unroll * p.vector_width
        runs = most(1, ceil_div(length, run))
        rounds = ceil_div(runs, p.groups_per_unit * device.compute_units or runs)
        if p.threads == 1:
            rounds = most(rounds, least(runs, device.profile.waking_bytes // (run * element.size)))
        return ceil_div(runs, rounds), rounds


def long_vector(device: Device, element: Element) -> int:
    """A length for tuning at which a vector is far larger than the caches."""
    return (2**28 if device.profile.is_large else 2**26) // element.size

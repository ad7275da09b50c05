"""What the families that stream once through long vectors have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, TypeVar

from clblas.core.elements import Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Problem,
    Space,
    ceil_div,
    fits_group,
    largest_group,
    powers_of_two,
)
from clblas.families.common import simd
from clblas.runtime.devices import Device

P = TypeVar("P", bound=Problem)

# Below this many bytes, waking another of a CPU's cores costs more than it saves.
SMALLEST_CPU_SHARE = 2**17
# A longer chain of additions would lose digits that a tree of them keeps.
LONGEST_CHAIN = 1024


class StreamingFamily(Family[P]):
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
            threads=1 if device.is_cpu else largest_group(device, 256),
            unroll=4 if device.is_cpu else 2,
            groups_per_unit=4 if device.is_cpu else self.gpu_groups_per_unit,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        widths = simd.widths_worth_trying(device, element)
        if device.is_cpu:
            shares = self.space["groups_per_unit"][1:]
            return {
                **self.space,
                "vector_width": widths,
                "threads": (1,),
                "groups_per_unit": shares,
            }
        return {**self.space, "vector_width": widths, "threads": powers_of_two(64, 1024)}

    @staticmethod
    def constants(device: Device, element: Element, p: Parameters) -> dict[str, Hashable]:
        shared = simd.vector_constants(device, element, p.vector_width)
        return {**shared, "threads": p.threads, "unroll": p.unroll}

    @staticmethod
    def geometry(length: int, device: Device, element: Element, p: Parameters) -> tuple[int, int]:
        """How many work-groups cover `length` entries, and how many runs each takes."""
        run = p.threads * p.unroll * p.vector_width
        runs = max(1, ceil_div(length, run))
        rounds = ceil_div(runs, p.groups_per_unit * device.compute_units or runs)
        if device.is_cpu and p.threads == 1:
            rounds = max(rounds, min(runs, SMALLEST_CPU_SHARE // (run * element.size)))
        return ceil_div(runs, rounds), rounds


def long_vector(device: Device, element: Element) -> int:
    """A length for tuning at which a vector is far larger than the caches."""
    return (2**26 if device.is_cpu else 2**28) // element.size

"""What the families that stream through a matrix's lines have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, NamedTuple, TypeVar

from clblas.core.elements import Element
from clblas.core.lines import Lines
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
    round_up,
    useful_group,
)
from clblas.families.common import simd
from clblas.runtime.devices import Device

P = TypeVar("P", bound=Problem)


class Blocks(NamedTuple):
    """Bands of `height` lines, whose `window` of positions is cut into `spans` of `span`."""

    bands: int
    height: int
    span: int
    spans: int
    window: int

    @classmethod
    def of(cls, a: Lines, height: int, span: int, chunk: int) -> Blocks:
        # A window starts at the boundary of a chunk, up to one before its first position.
        window = round_up(min(a.length, height + a.longest_line + chunk), chunk)
        return cls(ceil_div(a.lines, height), height, span, ceil_div(window, span), window)


class LineBlockFamily(Family[P]):
    """A work-item takes one vector from each of `lines` lines, `chunks` times over."""

    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 512),
        "lines": (1, 2, 4, 8, 16),
        "chunks": powers_of_two(1, 4096),
        "groups_per_unit": powers_of_two(1, 1024),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        # Narrow entries take twice the registers once they are decoded.
        held = element.wide if device.profile.has_few_registers else element
        return Parameters(
            vector_width=simd.native_width(device, held),
            threads=useful_group(device, 128),
            lines=4,
            chunks=4 if device.profile.has_warps else 1024,
            groups_per_unit=32 if device.profile.has_warps else 8,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        has_warps = device.profile.has_warps
        return {
            **self.space,
            "vector_width": (simd.native_width(device, element),),
            "threads": groups_worth_trying(device, 32, 512),
            "chunks": powers_of_two(1, 64) if has_warps else powers_of_two(128, 4096),
            "groups_per_unit": powers_of_two(2, 1024) if has_warps else powers_of_two(1, 32),
        }

    @staticmethod
    def constants(a: Lines, device: Device, p: Parameters) -> dict[str, Hashable]:
        return {
            **simd.vector_constants(device, a.element, p.vector_width),
            "threads": p.threads,
            "lines": p.lines,
            "dense": a.are_aligned(simd.vector_alignment(p.vector_width, device)),
        }

    @staticmethod
    def blocks(a: Lines, device: Device, p: Parameters, least_height: int = 1) -> Blocks:
        chunk, longest = p.threads * p.vector_width, a.longest_line
        span = chunk * p.chunks
        groups = p.groups_per_unit * device.compute_units
        height = max(least_height, ceil_div(a.lines * ceil_div(longest, span), groups))
        if p.threads == 1:
            line_bytes = max(1, min(longest, span) * a.element.size)
            height = max(height, device.profile.waking_bytes // line_bytes)
        height = round_up(min(height, a.lines), p.lines)
        return Blocks.of(a, height, span, chunk)


def large_side(device: Device, element: Element) -> int:
    """A side for tuning at which a square matrix is far larger than the caches."""
    side = 12288 if device.profile.is_large else 6000
    return side * 2 // 3 if element.size >= 8 else side

"""im2col and col2im."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import packed
from clblas.core.views import View
from clblas.core.windows import Windows
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    largest_group,
    powers_of_two,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common import simd
from clblas.families.gemm.multiply import MAX_LENGTH
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Unfolding(NamedTuple):
    """im2col from `images` to `columns`, or col2im if it `folds`. The output is dense."""

    images: View
    columns: View
    windows: Windows
    folds: bool

    @property
    def element(self) -> Element:
        return self.images.element

    @property
    def size(self) -> Size:
        return ((self.images if self.folds else self.columns).size,)


class Unfold(Family[Unfolding]):
    name = "unfold"
    space: ClassVar[Space] = {"threads": powers_of_two(1, 512), "rounds": powers_of_two(1, 16384)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        if not device.profile.has_warps:
            return Parameters(threads=1, rounds=16384)
        return Parameters(threads=largest_group(device, 128), rounds=8)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        if not device.profile.has_warps:
            return {"threads": (1,), "rounds": powers_of_two(1024, 16384)}
        return {"threads": powers_of_two(32, 512), "rounds": powers_of_two(1, 32)}

    def run(self, plan: Plan, problem: Unfolding, p: Parameters) -> None:
        images, columns, windows, folds = problem
        if max(columns.shape[1:]) > MAX_LENGTH:
            raise ArgumentValueError(
                f"the columns are {columns.shape}; no side may exceed {MAX_LENGTH:,}"
            )
        constants = simd.vector_constants(plan.device, images.element, 1)
        (size,) = problem.size
        plan.launch(
            source("nn/unfold.cl", **constants, threads=p.threads, folds=folds),
            "unfold",
            ceil_div(size, p.threads * p.rounds),
            p.threads,
            *(images.memory, images.offset, columns.memory, columns.offset),
            *columns.strides,
            windows.geometry(images.strides, images.shape[1], by_channel=True),
            *map(_lattice, windows.stride, windows.dilation),
            *(size, p.rounds),
        )


def _lattice(stride: int, dilation: int) -> bytes:
    """The kernel's `Lattice` struct for one axis."""
    gcd = math.gcd(stride, dilation)
    stride, dilation = stride // gcd, dilation // gcd
    return packed("4I", gcd, stride, dilation, pow(dilation, -1, stride))


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("im2col", (32 if device.profile.is_large else 4, 64, 56, 3), 0.2)


UNFOLD = Operation("unfold", (Unfold(),), (0.25,), (2**26,), _samples)

"""Percentiles of any number of entries, from histograms with logarithmic bins."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.core.scalars import Scalar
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
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A finite float32 has one of this many exponents.
_OCTAVES = 255


def mantissa_bits(channels: int) -> int:
    """An octave has two to this many bins: fewer where each channel needs its own."""
    return 7 if channels == 1 else 5


def histograms_shape(channels: int) -> tuple[int, ...]:
    """The counts for each channel, sign and bin."""
    return channels, 2, _OCTAVES << mantissa_bits(channels)


class Observation(NamedTuple):
    """`x` has the shape (outer, channels, inner). All are dense; the state has no offsets."""

    x: View
    # The share of the entries that lie beyond a percentile.
    tail: Scalar
    # The least and the greatest entry so far of each channel, those of x included.
    extremes: View
    # What `quantized/histogram.cl` keeps from one batch to the next. They start as zeros.
    depths: View
    histograms: View
    percentiles: View

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def size(self) -> Size:
        return (self.x.size,)


class Histogram(Family[Observation]):
    name = "histogram"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 256),
        "groups_per_unit": powers_of_two(1, 64),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(threads=useful_group(device, 128), groups_per_unit=8)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 32, 256)}

    def run(self, plan: Plan, problem: Observation, p: Parameters) -> None:
        x, tail, extremes, depths, histograms, percentiles = problem
        (_, channels, inner), threads = x.shape, p.threads
        program = source(
            "quantized/histogram.cl",
            element=x.element,
            loose_vectors=False,
            threads=threads,
            mantissa_bits=mantissa_bits(channels),
            bins=histograms.shape[2],
        )
        state = depths.memory, histograms.memory
        rounds = ceil_div(x.size, p.groups_per_unit * plan.device.compute_units * threads)
        plan.launch(
            program,
            "count",
            ceil_div(x.size, rounds * threads),
            threads,
            *(x.memory, x.offset, x.size, channels, inner, rounds, *state),
        )
        plan.launch(
            program,
            "find_percentiles",
            ceil_div(3 * channels, threads),
            threads,
            *(extremes.memory, *state, channels, tail, percentiles.memory, percentiles.offset),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("percentiles", (1024, 1024), 0.05)


HISTOGRAM: Operation[Observation] = Operation(
    "histogram", (Histogram(),), (0.25,), (2**20,), _samples
)

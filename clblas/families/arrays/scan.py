"""Running sums, products and extremes along the middle axis of (outer, n, inner) arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, REALS, Element
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.lines import (
    Walk,
    compared_in,
    is_along_memory,
    size_of_lines,
    summed_in,
)
from clblas.families.common import simd
from clblas.families.common.grid_stride import long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# Up to this many tiles, one team is done with a line before two more launches could be.
_TILES_FOR_ONE_TEAM = 8
# Across memory, a work-group of one keeps carries for this many vectors, in its first cache.
_MOST_COLUMNS = 128
# Integers are summed in up to this many bytes.
_WIDEST_SUM = 8


class ScanProblem(NamedTuple):
    """`kind` is sum, prod, min or max. `y` is like `x`, or has the identity before each line."""

    kind: str
    x: View
    y: View

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return size_of_lines(self.x)


class Scan(Family[ScanProblem]):
    name = "scan"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "threads": powers_of_two(1, 1024),
        "unroll": (1, 2, 4, 8),
        # Lines that leave the device idle are cut into this many slices for each compute unit.
        "groups_per_unit": powers_of_two(1, 128),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element),
            threads=useful_group(device, 256),
            unroll=4,
            groups_per_unit=32 if device.profile.has_warps else 4,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        yield fits_local_memory(p.threads * p.unroll * _WIDEST_SUM, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 64, 1024),
        }

    def run(self, plan: Plan, problem: ScanProblem, p: Parameters) -> None:
        (kind, x, y), device = problem, plan.device
        work = (summed_in if kind in ("sum", "prod") else compared_in)(y.element)
        has_initial = y.shape[1] - x.shape[1]
        y = y.sliced(1, has_initial, x.shape[1])
        if not is_along_memory(x):
            # Lanes past the inner axis would leave every vector to be read entry by entry.
            p = Parameters(p, vector_width=min(p.vector_width, power_of_two_from(x.shape[2])))
        walk = Walk.through(plan, x, p, work)
        busy = device.all_busy_threads
        has_columns = p.threads == 1 and not walk.along_n
        columns = min(_MOST_COLUMNS, walk.across) if has_columns else 1
        lines = x.shape[0] * ceil_div(walk.across, columns)
        shares = min(walk.largest_team, power_of_two_from(ceil_div(walk.steps or 1, p.unroll)))
        if not walk.along_n:
            shares = min(shares, power_of_two_from(ceil_div(2 * busy, lines)))

        tile = shares * p.unroll
        tiles = ceil_div(walk.steps, tile)
        # Slices cost a second reading of the array, so they are only for a device half idle.
        if 2 * lines * shares <= busy and tiles > _TILES_FOR_ONE_TEAM:
            wanted = p.groups_per_unit * device.compute_units * (p.threads // shares)
            tile_bytes = tile * columns * walk.width * x.element.size
            # Slices of one entry would leave as many totals as the line has entries.
            least = max(ceil_div(device.profile.waking_bytes, tile_bytes), ceil_div(2, tile))
            tiles = min(tiles, max(ceil_div(tiles * lines, wanted), least))
        division = walk.divided(shares, tiles * tile, x.element, columns)
        program = source(
            "arrays/scan.cl",
            **walk.constants(work, x, y),
            kind=kind,
            stored=x.element,
            output=y.element,
            unroll=p.unroll,
            columns=_MOST_COLUMNS if has_columns else 1,
        )
        totals, read = None, (x.memory, walk.place(x))
        if division.slices > 1:
            totals = walk.for_slices(plan, work, division.slices)
            kept = totals.memory, walk.place(totals)
            plan.launch(
                program, "add_up", division.groups, p.threads, *read, *kept, division.layout
            )
            SCAN(plan, ScanProblem(kind, totals, totals))
        plan.launch(
            program,
            "scan",
            division.groups,
            p.threads,
            *(*read, y.memory, walk.place(y)),
            *(totals.memory if totals else None, walk.place(totals)),
            *(division.layout, has_initial),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        size, weight = long_vector(device, element), 0.5 if element is FLOAT32 else 0.15
        yield Sample("cumulative_sum", (1, size), weight, ("n",))
        for variant in "nt":
            yield Sample("cumulative_sum", (size // 4096, 4096), weight, (variant,))


SCAN: Operation[ScanProblem] = Operation("scan", (Scan(),), (0.25, 4), (2**26, 1), _samples)

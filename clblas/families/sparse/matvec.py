"""A sparse matrix times a vector. The lengths of its rows decide which family serves it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from clblas.core.elements import FLOAT32, FLOAT64, Element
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
    largest_group,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.sparse.matmul import PIECE_STEPS, walk
from clblas.families.sparse.product import (
    MARK_STEPS,
    SparseProduct,
    launch_along_path,
    shared_constants,
)
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A CPU prefetches x where the longest row is more than this many times the mean.
_MOST_IMBALANCE = 4
# Longer rows than this have work for more than a warp each.
_LONGEST_MEAN = 1024
_BANK_BYTES, _LISTED_ROW_BYTES = 128, 12
# With the defaults, a work-item of `sparse_tiled` takes less local memory than this.
_THREAD_BYTES = 96


class _ForWarps(Family[SparseProduct]):
    """`evict_first` is a cache hint of PTX, on the loads of the matrix."""

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "PTX for evict_first", device.profile.has_ptx_shuffles or not p.evict_first

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 512)}


class SparseRows(_ForWarps):
    """A team for each row, so large that a work-item has about `lane_entries` of a mean row."""

    name = "sparse_rows"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "lane_entries": (1, 2, 4, 8, 16),
        "unroll": (1, 2, 4, 8),
        "evict_first": (0, 1),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            threads=useful_group(device, 256), lane_entries=4, unroll=4, evict_first=0
        )

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        _, mean, imbalance, _ = size
        # Uneven rows tend to have scattered columns too. Those gathers evict from the cache the
        # parts of a row that its team has yet to read.
        return imbalance == 1 and mean <= _LONGEST_MEAN

    def run(self, plan: Plan, problem: SparseProduct, p: Parameters) -> None:
        wanted = power_of_two_from(ceil_div(problem.mean_row, p.lane_entries))
        lanes = min(wanted, p.threads, plan.device.profile.warp_size)
        program = source(
            "sparse/rows.cl",
            **shared_constants(plan.device, problem.element),
            **p.without("lane_entries"),
            lanes=lanes,
        )
        groups = ceil_div(problem.y.rows * lanes, p.threads)
        plan.launch(program, "multiply", groups, p.threads, *problem.arguments())


class SparseTiled(_ForWarps):
    """Every work-group has the same share of the entries and the rows, whatever their lengths."""

    name = "sparse_tiled"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "unroll": (2, 4, 6, 8, 12, 16),
        "short_row": (8, 16, 32, 64),
        "lanes": (1, 4, 8, 16, 32),
        "evict_first": (0, 1),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        fitting = power_of_two_from(device.local_bytes // _THREAD_BYTES + 1) // 2
        threads = largest_group(device, min(256, fitting))
        return Parameters(
            threads=threads,
            unroll=16 if threads < 8 else 4 if element.size > FLOAT64.size else 8,
            short_row=32,
            lanes=16 if threads >= 16 else 1,
            evict_first=int(device.profile.has_ptx_shuffles and element is not FLOAT32),
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield from super().constraints(p, device, element)
        tile = p.threads * p.unroll
        yield f"a tile that is a multiple of {MARK_STEPS}", tile % MARK_STEPS == 0
        yield "no more lanes than threads", p.lanes <= p.threads
        numbers = tile + tile * element.size // _BANK_BYTES + p.threads + 1
        listed = (tile // p.short_row + 1) * _LISTED_ROW_BYTES
        yield fits_local_memory(numbers * element.size + listed, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": powers_of_two(32, 512)}

    def run(self, plan: Plan, problem: SparseProduct, p: Parameters) -> None:
        constants = shared_constants(plan.device, problem.element)
        launch_along_path(
            plan,
            problem,
            source("sparse/tiled.cl", **constants, **p, mark_steps=MARK_STEPS),
            threads=p.threads,
            piece_steps=p.threads * p.unroll,
            threads_per_piece=p.threads,
            whole_row=0,
        )


class SparseSerial(Family[SparseProduct]):
    """A core takes pieces of the merge path, so it too is balanced.

    Where rows are uneven, it mispredicts their ends and so cannot run ahead to the next cache
    misses. There it prefetches x for the entry that is `ahead` places on.
    """

    name = "sparse_serial"
    space: ClassVar[Space] = {
        "ahead": (0, 16, 32, 64),
        "unroll": (1, 2, 4, 8),
        "piece_steps": PIECE_STEPS,
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(ahead=32, unroll=4, piece_steps=2**15)

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return not device.profile.has_warps

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "piece_steps": PIECE_STEPS[6:]}

    def run(self, plan: Plan, problem: SparseProduct, p: Parameters) -> None:
        _, _, imbalance, _ = problem.size
        ahead = p.ahead if imbalance > _MOST_IMBALANCE else 0
        plan.report_fitted({"ahead": ahead})
        walk(plan, problem, Parameters(p, threads=1, vector_width=1, block=1, ahead=ahead))


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        entries = 2**24 if device.profile.is_large else 2**22
        for pattern, mean in ("stencil", 7), ("mesh", 64), ("powerlaw", 16), ("random", 16):
            yield Sample("csrmv", (entries // mean, mean), 0.3, (pattern,))


SPARSE_MATVEC = Operation(
    "sparse_matvec",
    (SparseRows(), SparseTiled(), SparseSerial()),
    (0.25, 1, 1, 0),
    (2**22, 8, 1, 1),
    _samples,
)

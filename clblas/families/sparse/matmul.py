"""A sparse matrix times a dense one, with a piece of the merge path for each work-item."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from clblas.core.elements import FLOAT32, FLOAT64, Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.common import simd
from clblas.families.sparse.product import (
    MARK_STEPS,
    SparseProduct,
    launch_along_path,
    shared_constants,
)
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

PIECE_STEPS = powers_of_two(MARK_STEPS, 2**16)
# A work-item with more vectors of x in flight would spill them.
_MOST_IN_FLIGHT = 16


class SparseMatmul(Family[SparseProduct]):
    name = "sparse_matmul"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 1024),
        "vector_width": simd.WIDTHS,
        "block": (1, 2, 4, 8),
        "unroll": (1, 2, 4, 8),
        "piece_steps": PIECE_STEPS,
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        has_warps = device.profile.has_warps
        return Parameters(
            threads=useful_group(device, 128),
            vector_width=simd.native_width(device, element),
            block=1 if has_warps else 8,
            unroll=4 if has_warps else 1,
            piece_steps=128 if has_warps else 4096,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            **self.space,
            "threads": groups_worth_trying(device, 64, 512),
            "vector_width": simd.widths_worth_trying(device, element),
            "piece_steps": PIECE_STEPS[:4] if device.profile.has_warps else PIECE_STEPS[4:],
        }

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return p.block * p.unroll <= _MOST_IN_FLIGHT

    def run(self, plan: Plan, problem: SparseProduct, p: Parameters) -> None:
        x = problem.x
        width = min(p.vector_width, power_of_two_from(x.columns))
        block = min(p.block, power_of_two_from(ceil_div(x.columns, width)))
        fitted = Parameters(p, vector_width=width, block=block)
        if x.columns % width or not simd.has_vector_rows(x, width, plan.device):
            problem = problem._replace(x=dense_copy(plan, x, along_rows=True, row_multiple=width))
        plan.report_fitted(fitted)
        walk(plan, problem, Parameters(fitted, ahead=0))


def walk(plan: Plan, problem: SparseProduct, p: Parameters) -> None:
    """Launch `sparse/serial.cl`, with the parameters of `sparse_matmul`, and `ahead`."""
    device, y = plan.device, problem.y
    program = source(
        "sparse/serial.cl",
        **shared_constants(device, problem.element, p.vector_width),
        **p.without("vector_width", "piece_steps"),
        mark_steps=MARK_STEPS,
        evict_first=0,
        is_vector=y.columns == 1,
    )
    lanes = ceil_div(y.columns, p.vector_width * p.block)
    # A matrix of few pieces gets shorter ones, so that every compute unit has some.
    share = ceil_div(problem.steps * lanes, device.all_busy_threads)
    least = device.profile.waking_bytes // (problem.element.size * y.columns)
    piece_steps = min(p.piece_steps, round_up(max(share, least), MARK_STEPS))
    launch_along_path(
        plan,
        problem,
        program,
        *(lanes, int(simd.has_vector_rows(y, p.vector_width, device))),
        threads=p.threads,
        piece_steps=piece_steps,
        threads_per_piece=lanes,
        whole_row=piece_steps,
    )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        rows = 500_000 if device.profile.is_large else 100_000
        yield Sample("csrmm", (rows, 16, 32), 0.3, ("mesh", "powerlaw"))


SPARSE_MATMUL = Operation(
    "sparse_matmul", (SparseMatmul(),), (0.25, 0.5, 0.25, 1), (2**20, 16, 1, 32), _samples
)

"""The problem that the sparse products solve, and the launches that their families share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Size, ceil_div, power_of_two_from
from clblas.families.common import simd
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import Source

# A matrix has the row at every so many steps of its merge path; see `sparse/merge_path.cl`.
MARK_STEPS = 64

# A work-item adds about this many carries before more of them share a row.
_CARRIES_FOR_ONE = 8
# Most teams of that launch find no row to finish, so they may not grow past this many work-items.
_MOST_CARRY_THREADS = 2**20


class SparseProduct(NamedTuple):
    """y = alpha A x + beta y, with A in CSR form. x and y are matrices, perhaps of one column."""

    row_starts: View
    columns: View
    values: View
    marks: View
    longest_row: int
    x: View
    y: View
    alpha: Scalar
    beta: Scalar

    @property
    def element(self) -> Element:
        return self.values.element

    @property
    def steps(self) -> int:
        """The length of the merge path."""
        return self.y.rows + self.values.size

    @property
    def mean_row(self) -> int:
        return max(1, round(self.values.size / self.y.rows))

    @property
    def size(self) -> Size:
        """The rows, their mean length, the longest over that mean, and the columns of x."""
        mean = self.mean_row
        return self.y.rows, mean, max(1, round(self.longest_row / mean)), self.y.columns

    def arguments(self) -> tuple[Argument, ...]:
        """PRODUCT_ARGUMENTS of `sparse/product.cl`."""
        x, y = self.x, self.y
        return (
            y.rows,
            *places_of(self.row_starts, self.columns, self.values, x),
            *(x.strides[0], x.columns),
            *places_of(y),
            *y.strides,
            *(self.alpha, self.beta),
        )


def places_of(*views: View) -> list[Argument]:
    """The buffer and the offset of each."""
    return [each for view in views for each in (view.memory, view.offset)]


def shared_constants(device: Device, element: Element, width: int = 1) -> dict[str, Hashable]:
    return {
        **simd.vector_constants(device, element, width),
        "sub_groups": simd.sub_group_back_end(device),
    }


def launch_along_path(
    plan: Plan,
    problem: SparseProduct,
    program: Source,
    *more: Argument,
    threads: int,
    piece_steps: int,
    threads_per_piece: int,
    whole_row: int,
) -> None:
    """Launch a kernel of `sparse/merge_path.cl`, and add its carries if it may cut a row."""
    pieces, count = ceil_div(problem.steps, piece_steps), problem.y.columns
    cuts_rows = pieces > 1 and problem.longest_row > whole_row
    carries = plan.scratch(problem.element, (pieces, count)).memory if cuts_rows else None
    path = *places_of(problem.marks), problem.steps, piece_steps, whole_row, carries
    arguments = *problem.arguments(), *path
    groups = ceil_div(pieces * threads_per_piece, threads)
    plan.launch(program, "multiply", groups, threads, *arguments, *more)
    if cuts_rows:
        tasks = pieces * count
        wanted = ceil_div(problem.longest_row, piece_steps * _CARRIES_FOR_ONE)
        shares = min(threads, power_of_two_from(min(wanted, ceil_div(_MOST_CARRY_THREADS, tasks))))
        groups = ceil_div(tasks * shares, threads)
        plan.launch(program, "add_carries", groups, threads, *arguments, shares)

"""x[i] = f(x[i], y) for each of some indices, which may repeat, in an order that is fixed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import FLOAT32, INDEX, INT32, Element
from clblas.core.formulas import Formula
from clblas.core.symbols import least
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.arrays.axes import MAX_OUTER_AXES, fewest_axes, packed_axes
from clblas.families.arrays.sort import SORT
from clblas.families.arrays.sort_problem import Entries, Sorting
from clblas.families.arrays.take import TAKE, Selection
from clblas.families.common.plain_groups import PlainGroups
from clblas.families.common.simd import strided_arguments
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A work-item folds at most this many values of one index, where the function is associative.
_LONGEST_RUN = 256
# With narrower rows, a core would spend more on passing over others' indices than it saves.
_SHARED_ROW = 16


class Updates(NamedTuple):
    """The vector `indices` counts along the first axis of x, and y has a row for each of them."""

    formula: Formula
    is_associative: bool
    x: View
    indices: View
    y: View
    reports_faults: bool

    @property
    def element(self) -> Element:
        return self.x.element.tuned_as

    @property
    def size(self) -> Size:
        return (self.y.size,)


class FoldAt(PlainGroups[Updates]):
    name = "fold_at"

    def run(self, plan: Plan, problem: Updates, p: Parameters) -> None:
        x, keys, y = problem.x, problem.indices, problem.y
        n, count, columns = x.shape[0], keys.size, math.prod(x.shape[1:])
        if p.threads > 1:
            keys, y = _sorted(plan, problem)
        *outer, inner = fewest_axes(x.shape[1:], x.strides[1:], y.strides[1:])
        program = source(
            "arrays/fold_at.cl",
            **p,
            element=x.element,
            key=keys.element,
            formula=problem.formula,
            loose_vectors=False,
            arrays=2,
            max_outer_axes=MAX_OUTER_AXES,
        )
        shared = (
            *(x.memory, y.memory, packed_axes((x.offset, y.offset), outer, inner)),
            *(x.strides[0], y.strides[0], *strided_arguments(keys), count, n, columns),
            plan.fault_flag() if problem.reports_faults else None,
        )
        if p.threads == 1:
            owners = least(n, plan.device.compute_units) if columns >= _SHARED_ROW else 1
            plan.launch(program, "fold", owners, 1, *shared, ceil_div(n, owners))
            return
        groups, gap = ceil_div(y.size, p.threads), 1
        while problem.is_associative and gap * _LONGEST_RUN < count:
            plan.launch(program, "fold", groups, p.threads, *shared, gap, gap * _LONGEST_RUN)
            gap *= _LONGEST_RUN
        plan.launch(program, "fold", groups, p.threads, *shared, gap, 0)


def _sorted(plan: Plan, problem: Updates) -> tuple[View, View]:
    """The positions in ascending order, with -1 if out of range, and a copy of their rows."""
    n, indices, y = problem.x.shape[0], problem.indices, problem.y
    key = INT32 if n < 2**31 else INDEX
    positions, keys, order = (plan.scratch(each, indices.shape) for each in (key, key, INDEX))
    wrapped = Formula("x < -y || x >= y ? -1 : x < 0 ? x + y : x", (INDEX, INDEX), INDEX)
    apply_formula(plan, wrapped, (indices, n), positions)
    SORT(plan, Sorting(positions, Entries(keys, order), False))
    rows = plan.scratch(y.element, y.shape)
    TAKE(plan, Selection(y, 0, order, rows))
    return keys, rows


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("add_at", (2**16, 64), 0.05)


FOLD_AT: Operation[Updates] = Operation("fold_at", (FoldAt(),), (0.25,), (2**22,), _samples)

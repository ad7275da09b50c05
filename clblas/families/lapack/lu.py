"""P A = L U, with partial pivoting."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from clblas.core.elements import FLOAT32, INT32, Element
from clblas.core.scalars import Scalar
from clblas.core.views import LOWER, UNIT
from clblas.dispatch.family import Parameters
from clblas.dispatch.operation import Operation, Sample
from clblas.dispatch.self_check import Expectation, SelfCheck, uploaded
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.families.lapack.blocks import subtract_product
from clblas.families.lapack.common import tuning_sides, tuning_weight
from clblas.families.lapack.panels import ChainedPanels, Factorisation, Method, PortablePanels
from clblas.families.lapack.swap_rows import Swaps, swap_rows
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


class Elimination(Method):
    template = "lu_panel"

    def __init__(self, plan: Plan, problem: Factorisation, block: int) -> None:
        super().__init__(plan, problem, block)
        self._ends: list[int] = []

    def update(self, first: int, count: int, later: int) -> None:
        # | l11  a12 |    u12 = inverse(l11) a12
        # | l21  a22 |    a22 -= l21 u12
        a, end = self.problem.a, first + count
        left, right, below = (first, count), (end, later), (end, a.rows - end)
        l11, u12 = a.block(*left, *left).structured(LOWER | UNIT), a.block(*left, *right)
        solve_matrix(self.plan, Scalar(1, a.element), l11, u12)
        subtract_product(self.plan, a.block(*below, *left), u12, a.block(*below, *right))

    def spread(self, first: int, count: int, start: int, length: int) -> None:
        a, pivots, _ = self.problem
        columns, own = a.sliced(-1, start, length), pivots.sliced(-1, first, count)
        swap_rows(self.plan, Swaps(columns, own, first, gap=(first - start, count)))

    def finish_block(self, first: int, count: int) -> None:
        a, pivots, _ = self.problem
        if self.plan.device.profile.has_warps:
            self.spread(first, count, 0, a.columns)
            return
        # A CPU fetches each finished column only once, for all the later swaps.
        self.spread(first, count, first, a.columns - first)
        self._ends.append(first + count)
        if first + count == pivots.shape[-1]:
            for start, end in itertools.pairwise([0, *self._ends[:-1]]):
                later = pivots.sliced(-1, end, first + count - end)
                swap_rows(self.plan, Swaps(a.sliced(-1, start, end - start), later, end))


def _factor_known_matrix(plan: Plan) -> Expectation:
    """The rows of L U are shuffled, and pivoting must find their order again."""
    generator, rows, columns = np.random.default_rng(0), 500, 16
    lower = np.tril(generator.integers(-1, 2, (rows, columns)) / 2, -1)
    upper = np.triu(generator.integers(1, 3, (columns, columns)))
    order = np.arange(rows)
    order[:columns], order[-columns:] = order[-columns:].copy(), order[:columns].copy()
    a = uploaded(plan, ((lower + np.eye(rows, columns)) @ upper)[order].T[None], FLOAT32)
    pivots, info = (uploaded(plan, np.zeros(shape), INT32) for shape in ((1, columns), (1,)))
    p = Parameters(block=32, width=16, rows=128, threads=128)
    _CHAINED.run(plan, Factorisation(a.transposed(), pivots, info), p)
    lower[:columns] += upper
    return Expectation(a, lower.T[None], 1e-5)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    for side in tuning_sides(device, element):
        yield Sample("getrf", (side, side), 2 * tuning_weight(element))


_CHAINED = ChainedPanels("lu_chained", Elimination, SelfCheck("chained LU", _factor_known_matrix))
LU: Operation[Factorisation] = Operation(
    "lu",
    (_CHAINED, PortablePanels("lu_panels", Elimination)),
    (1, 0.5, 0.5),
    (4096, 4096, 1),
    _samples,
)

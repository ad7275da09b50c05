"""A = Q R, where Q is a product of Householder reflectors, stored as LAPACK stores them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from clblas.core.elements import FLOAT32, Element
from clblas.core.views import LOWER, UNIT
from clblas.dispatch.family import Parameters
from clblas.dispatch.operation import Operation, Sample
from clblas.dispatch.self_check import Expectation, SelfCheck, uploaded
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import columns_scratch, store_product
from clblas.families.lapack.common import tuning_sides, tuning_weight
from clblas.families.lapack.panels import ChainedPanels, Factorisation, Method, PortablePanels
from clblas.families.lapack.reflectors import reflect_with_products
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


class Reflection(Method):
    template = "qr_panel"

    def __init__(self, plan: Plan, problem: Factorisation, block: int) -> None:
        super().__init__(plan, problem, block)
        a = problem.a
        block = min(block, a.rows, a.columns)
        self._kept = columns_scratch(plan, a.element, a.batch, block, block)
        self._products = columns_scratch(plan, a.element, a.batch, block, a.columns)

    def update(self, first: int, count: int, later: int) -> None:
        plan, (a, taus, _) = self.plan, self.problem
        both = a.block(first, a.rows - first, first, count + later)
        v, c = both.sliced(-1, 0, count), both.sliced(-1, count, later)
        # R makes way for the ones and zeros of V, so that the rest of V need not be copied.
        r, kept = v.sliced(-2, 0, count), self._kept.block(0, count, 0, count)
        copy_matrix(plan, r, kept)
        copy_matrix(plan, kept.structured(LOWER | UNIT), r)
        products = self._products.block(0, count, 0, count + later)
        store_product(plan, v.adjoint(), both, products)
        reflect_with_products(plan, v, taus.sliced(-1, first, count), c, products, adjoint=True)
        copy_matrix(plan, kept, r)


def _factor_known_matrix(plan: Plan) -> Expectation:
    values = np.random.default_rng(0).uniform(-1, 1, (500, 16))
    a, taus = uploaded(plan, values.T[None], FLOAT32), uploaded(plan, np.zeros((1, 16)), FLOAT32)
    p = Parameters(block=32, width=16, rows=128, threads=128)
    _CHAINED.run(plan, Factorisation(a.transposed(), taus), p)
    return Expectation(a, np.linalg.qr(values, "raw")[0][None], 1e-4)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    for side in tuning_sides(device, element)[:1]:
        yield Sample("geqrf", (side, side), 2 * tuning_weight(element))


_CHAINED = ChainedPanels("qr_chained", Reflection, SelfCheck("chained QR", _factor_known_matrix))
QR: Operation[Factorisation] = Operation(
    "qr",
    (_CHAINED, PortablePanels("qr_panels", Reflection)),
    (1, 0.5, 0.5),
    (4096, 4096, 1),
    _samples,
)


def block_for(device: Device, problem: Factorisation) -> int:
    """How many reflectors of such a factorisation are best applied at once."""
    family = QR.family_for(problem, device)
    return QR.parameters(family, device, problem.element, problem.size)[0].block

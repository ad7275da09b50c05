"""A = Q R, where Q is a product of Householder reflectors, stored as LAPACK stores them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from clblas.core.elements import FLOAT32, Element
from clblas.core.symbols import concrete
from clblas.core.views import LOWER, UNIT, View
from clblas.dispatch.family import (
    Constraints,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.dispatch.self_check import Expectation, SelfCheck, uploaded
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import columns_scratch, store_product
from clblas.families.lapack.common import tuning_sides, tuning_weight
from clblas.families.lapack.panels import (
    BLOCKS,
    ChainedPanels,
    Factorisation,
    Method,
    Panels,
    PortablePanels,
    Sharing,
)
from clblas.families.lapack.reflectors import reflect_with_products
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# The rows of a panel that fit a cache, and those that a chained work-group holds well.
_CACHED_ROWS, _CHAINED_ROWS = 2**13, 768
_MOST_TERMS, _MOST_GROUPS = 1024, 512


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


class TallQr(Panels):
    """All compute units share a narrow panel. A pass over it takes as many steps as are sound."""

    mail_factor = 3
    space: ClassVar[Space] = {
        "block": BLOCKS,
        "width": (4, 8),
        "threads": powers_of_two(1, 512),
        "groups_per_unit": (1, 2, 4, 8),
    }

    def __init__(self) -> None:
        super().__init__("qr_tall", Reflection)

    def defaults(self, device: Device, element: Element) -> Parameters:
        # A work-item holds a triangle of sums, and as many must run as the registers allow.
        threads = useful_group(device, device.profile.unit_registers // 128 or 128)
        groups = 1 if device.profile.unit_registers else 2
        p = Parameters(block=128, width=8, threads=threads, groups_per_unit=groups)
        widest = 4 if device.profile.has_few_registers else 8
        return p if element.size <= widest else Parameters(p, width=4)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield fits_local_memory((4 * p.threads + 13 * p.width**2) * element.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 512)}

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        """A shorter panel fits the local memory of chained work-groups, or a cache."""
        rows, _, batch = size
        chained = _CHAINED_ROWS * device.compute_units * device.profile.has_ptx_shuffles
        return rows > _CACHED_ROWS and rows * batch > chained

    def sharing(self, device: Device, a: View, rows: int, p: Parameters) -> Sharing:
        groups = ceil_div(device.compute_units * p.groups_per_unit, concrete(a.batch))
        # Short sums lose less to rounding.
        groups = min(max(groups, rows // (_MOST_TERMS * max(p.threads, 8))), _MOST_GROUPS)
        rows_each = round_up(ceil_div(rows, groups), 64)
        return Sharing(p.width, groups, rows_each, p.threads, 1)

    def template(self) -> str:
        return "qr_tall"

    def steps_at_once(self, sharing: Sharing) -> int:
        return 1


def _factor_known_matrix(plan: Plan) -> Expectation:
    values = np.random.default_rng(0).uniform(-1, 1, (500, 16))
    a, taus = uploaded(plan, values.T[None], FLOAT32), uploaded(plan, np.zeros((1, 16)), FLOAT32)
    p = Parameters(block=32, width=16, rows=128, threads=128)
    _CHAINED.run(plan, Factorisation(a.transposed(), taus), p)
    return Expectation(a, np.linalg.qr(values, "raw")[0][None], 1e-4)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    for side in tuning_sides(device, element)[:1]:
        yield Sample("geqrf", (side, side), 2 * tuning_weight(element))
        yield Sample(
            "geqrf", (2**19 if device.profile.is_large else 2**16, 64), tuning_weight(element)
        )


_CHAINED = ChainedPanels("qr_chained", Reflection, SelfCheck("chained QR", _factor_known_matrix))
QR: Operation[Factorisation] = Operation(
    "qr",
    (TallQr(), _CHAINED, PortablePanels("qr_panels", Reflection)),
    (1, 0.5, 0.5),
    (4096, 4096, 1),
    _samples,
)


def block_for(device: Device, problem: Factorisation) -> int:
    """How many reflectors of such a factorisation are best applied at once."""
    family = QR.family_for(problem, device)
    assert isinstance(family, Panels)
    p, _ = QR.parameters(family, device, problem.element, problem.size)
    return family.block(concrete(problem.a.columns), p)

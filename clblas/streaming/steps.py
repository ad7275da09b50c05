"""The steps that compute a tile, each of which adds the product of two panels to its sums."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.views import Memory, View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import Workspace
from clblas.streaming.problem import HostArray, HostProduct, Tile
from clblas.streaming.tiling import panels_of


class Layout(NamedTuple):
    """How a dense copy of some matrices lies in a block."""

    # It is 1 if one matrix serves the whole stack.
    batch: int
    rows: int
    columns: int
    is_by_columns: bool

    def view(self, memory: Memory, element: Element, batch: int) -> View:
        rows, columns = shape = self.rows, self.columns
        view = View(memory, element, 0, shape, (1, rows) if self.is_by_columns else (columns, 1))
        if batch == 1:
            return view
        between = rows * columns if self.batch > 1 else 0
        return view._replace(shape=(batch, *shape), strides=(between, *view.strides))


class Piece(NamedTuple):
    """Some entries of a host array, with their axes in the order of its copy on the device."""

    entries: HostArray
    layout: Layout


class Step(NamedTuple):
    a: Piece
    b: Piece
    c: Piece
    is_first: bool
    is_last: bool


def piece_of(matrices: HostArray) -> Piece:
    """The copy runs as the original does, since the host is slow to transpose."""
    (*stack, rows, columns), (*steps, down, across) = matrices.shape, matrices.strides
    if stack and not any(step for step, length in zip(steps, stack, strict=True) if length > 1):
        matrices, stack = matrices[(0,) * len(stack)], []
    layout = Layout(math.prod(stack), rows, columns, 0 < abs(down) < abs(across))
    return Piece(matrices.swapaxes(-1, -2) if layout.is_by_columns else matrices, layout)


class Steps:
    """The steps of a product on one device. Those with the same layouts share a plan.

    A plan's first slots are for the blocks of A, B, C, the bias and the sums.
    """

    def __init__(self, product: HostProduct, depth: int, workspace: Workspace) -> None:
        self._product, self._workspace = product, workspace
        panels = [
            (a[..., terms], b[..., terms, :])
            for a, b in product.pairs
            for terms in panels_of(a.shape[-1], depth)
        ]
        # A sum of no terms still takes a step, which writes C.
        self._panels = panels or product.pairs[:1]
        self.plans: dict[tuple[object, ...], Plan] = {}

    def __len__(self) -> int:
        return len(self._panels)

    def of(self, tile: Tile) -> Iterator[Step]:
        *stack, rows, columns = tile
        c, last = piece_of(self._product.c[tile]), len(self) - 1
        for index, (a, b) in enumerate(self._panels):
            left, right = piece_of(a[*stack, rows]), piece_of(b[*stack, :, columns])
            yield Step(left, right, c, index == 0, index == last)

    def plan_for(self, step: Step) -> Plan:
        key = step.a.layout, step.b.layout, step.c.layout, step.is_first, step.is_last
        if key not in self.plans:
            self.plans[key] = self._planned(step)
        return self.plans[key]

    def _planned(self, step: Step) -> Plan:
        product, plan, batch = self._product, Plan(self._workspace), step.c.layout.batch
        element = product.element
        a = step.a.layout.view(plan.attach(None), element, batch)
        b = step.b.layout.view(plan.attach(None), element, batch)
        c = step.c.layout.view(plan.attach(None), product.output, batch)
        bias_memory, sums_memory = plan.attach(None), plan.attach(None)
        is_narrow = c.element is not element.wide
        sums = step.c.layout.view(sums_memory, element.wide, batch) if is_narrow else c

        if is_narrow and step.is_first and product.initial is not None:
            copy_matrix(plan, c, sums)
        a, b = (
            view.conjugated() if is_conjugated else view
            for view, is_conjugated in zip((a, b), product.conjugates, strict=True)
        )
        alpha = Scalar(product.alpha, element)
        beta = Scalar(product.beta if step.is_first else 1, element)
        epilogue = self._epilogue(bias_memory, sums) if step.is_last else None
        multiply(plan, Product(alpha, a, b, beta, sums, epilogue=epilogue), product.precision)
        if is_narrow and step.is_last:
            copy_matrix(plan, sums, c)
        return plan

    def _epilogue(self, memory: Memory, sums: View) -> Epilogue | None:
        product = self._product
        if product.bias is None:
            return Epilogue(activation=product.activation) if product.activation else None
        length = sums.columns if product.bias_is_row else sums.rows
        bias = View(memory, sums.element, 0, (length,), (1,))
        return Epilogue(bias, product.bias_is_row, product.activation)

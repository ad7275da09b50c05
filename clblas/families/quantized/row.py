"""One row of 16-bit activations times quantised weights, on NVIDIA's tensor cores."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.core.formats import BLOCK
from clblas.dispatch.family import (
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    power_of_two_from,
    powers_of_two,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common.tensor_cores import HALVES
from clblas.families.quantized.dots import Dots, arguments, dots_check
from clblas.families.quantized.mma import MmaDots, aligned_activations, mma_constants
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A warp takes so many rows for each of a lane's, and so many of their terms at each step.
_ROWS, _STEP_TERMS = 4, 8 * BLOCK


class RowDots(Family[Dots]):
    name = "quantized_row"
    portable = False
    space: ClassVar[Space] = {
        # The rows of the weights that a lane takes a block from at each step.
        "lane_rows": (2, 4),
        # The most warps that share those rows.
        "warps": powers_of_two(1, 16),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(lane_rows=2, warps=4)

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        """The fewer the rows, the more warps share them, so that one wave fills the device."""
        rows_each = size[1] // device.compute_units
        if rows_each <= 16:
            return Parameters(lane_rows=2, warps=16)
        if rows_each <= 64:
            return Parameters(lane_rows=4, warps=8)
        return self.defaults(device, element)

    def lacks(self, device: Device, element: Element) -> str | None:
        return MmaDots().lacks(device, element)

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[element]

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return size[0] == 1

    def accepts(self, problem: Dots, device: Device) -> bool:
        m, _, k, _ = problem.size
        return m == 1 and k % BLOCK == 0 and problem.fits_tensor_cores

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        x, product = aligned_activations(plan, problem), problem.product
        groups = ceil_div(problem.c.columns, _ROWS * p.lane_rows)
        p = Parameters(p, warps=min(p.warps, power_of_two_from(ceil_div(x.columns, _STEP_TERMS))))
        plan.report_fitted(p)
        constants = mma_constants(problem, plan.device) | product.seam_constants()
        program = source("quantized/row.cl", **constants, **p)
        plan.launch(program, "multiply", groups, 32 * p.warps, *arguments(x, problem.w, product))


_CHECKS = {
    element: dots_check(f"one row of quantised products in {element}", RowDots(), element, 1, 416)
    for element in HALVES
}

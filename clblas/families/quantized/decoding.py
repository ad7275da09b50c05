"""Quantised products that a dense GEMM computes. Their launches have that GEMM's parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from clblas.core.elements import Element
from clblas.dispatch.family import Family, Parameters, Space
from clblas.families.gemm.multiply import multiply
from clblas.families.quantized.dots import Dots
from clblas.families.quantized.factor import Factor, decode
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.trace import Launch

# A panel of decoded entries has this many bytes for each compute unit, and at least the latter.
_PANEL_BYTES_PER_UNIT, _LEAST_PANEL_BYTES = 2**18, 2**22
# The rows of a panel are a multiple of the largest GEMM tile, if it has that many.
_PANEL_MULTIPLE = 256


class _ThroughGemm(Family[Dots]):
    space: ClassVar[Space] = {}
    delegates = True

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters()


class DecodedInSeam(_ThroughGemm):
    """GEMM's load seam decodes the factors, and its store seam applies their rows' scales."""

    name = "quantized_gemm"

    def accepts(self, problem: Dots, device: Device) -> bool:
        is_x_ready = problem.is_float8_pair or not _can_be_in_panels(problem.x)
        return is_x_ready and problem.has_scaled_rows and not problem.w.zero_points

    def is_quick_at(self, problem: Dots, device: Device) -> bool:
        # The kernels for tensor cores have no load seam.
        return not problem.has_tensor_cores(device)

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        multiply(plan, problem.product)


class DecodedInPanels(_ThroughGemm):
    """Some rows of one factor at a time are decoded into scratch memory."""

    name = "quantized_panels"

    def __init__(self, multiply_part: Callable[[Plan, Dots], None]) -> None:
        # A panel is dense, but the other factor may not be, so it is dispatched afresh.
        self._multiply_part = multiply_part

    def accepts(self, problem: Dots, device: Device) -> bool:
        return _can_be_in_panels(problem.x) or _can_be_in_panels(problem.w)

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        if _can_be_in_panels(problem.x):
            problem = problem.transposed()
        x, w, c, epilogue, element = problem
        n, k = w.codes.shape
        limit = max(_LEAST_PANEL_BYTES, _PANEL_BYTES_PER_UNIT * plan.device.compute_units)
        height = max(1, limit // (k * element.size))
        height = min(n, height // _PANEL_MULTIPLE * _PANEL_MULTIPLE or height)
        whole = plan.scratch(element, (height, k), 128 // element.size)
        for start in range(0, n, height):
            count = min(height, n - start)
            panel, part = whole.sliced(0, 0, count), c.sliced(1, start, count)
            own = epilogue.transposed().rows(start, count).transposed()
            decode(plan, w.rows(start, count), panel)
            # Each product gives back its scratch memory, for the next panel.
            with plan.scope(Launch(self.name, p, "")):
                self._multiply_part(plan, Dots(x, Factor(panel), part, own, element))


def _can_be_in_panels(factor: Factor) -> bool:
    return factor.is_quantized and factor.can_be_cut_into_rows

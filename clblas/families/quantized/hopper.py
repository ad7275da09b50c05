"""Quantised products in the GEMM kernel for Hopper."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import ClassVar

import numpy as np

from clblas.core.elements import FLOAT16, FLOAT32, Element
from clblas.core.formats import PTX_TYPES, planes_of
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Constraints, Family, Parameters, Size, Space
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.common.tensor_cores import HALVES, is_fetchable, tensor_arithmetic
from clblas.families.gemm.hopper import HopperGemm
from clblas.families.gemm.product import Product
from clblas.families.quantized.dots import Dots, dots_check, staged_pitch
from clblas.families.quantized.factor import copy_with_aligned_rows
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# Up to so many rows, `quantized_mma` is the quicker.
_FEW_ROWS = 32


class _OfRows(HopperGemm):
    """It reads both operands along the sum."""

    def _operand(self, plan: Plan, operand: View, *, may_run_across: bool) -> View:
        is_ready = operand.runs_along_rows and is_fetchable(operand)
        return operand if is_ready else copy_with_aligned_rows(plan, operand)


class HopperByteGemm(_OfRows):
    """float8 by float8, or int8 by int8."""

    def __init__(self, kind: str, checked: Element) -> None:
        super().__init__(kind)
        self._check = SelfCheck(
            f"wgmma with TMA in {kind}", functools.partial(_multiply, kind, checked)
        )

    def lacks(self, device: Device, element: Element) -> str | None:
        # A product of mixed elements is filed under the one that it is computed in.
        if element is not FLOAT32:
            return "float32"
        cores = device.profile.tensor_cores
        return None if cores and cores.has_wgmma else "an NVIDIA GPU of compute capability 9.0"

    def self_check(self, element: Element) -> SelfCheck:
        return self._check

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return True

    def accepts(self, problem: Product, device: Device) -> bool:
        return True

    def is_quick_at(self, problem: Product, device: Device) -> bool:
        return True

    def _arithmetic(self, problem: Product, device: Device) -> dict[str, Hashable]:
        types = tuple(PTX_TYPES[operand.element] for operand in (problem.a, problem.b))
        return {"arithmetic": self.precision, "byte_types": types}


class _DecodingGemm(_OfRows):
    def _swaps(self, problem: Product) -> bool:
        # Only the first operand of `wgmma` can come from registers.
        return True

    def _operand(self, plan: Plan, operand: View, *, may_run_across: bool) -> View:
        is_dense = operand.element in HALVES
        return super()._operand(plan, operand, may_run_across=False) if is_dense else operand

    def _unfetchable(self, problem: Product) -> tuple[bool, bool]:
        # The weights do not go through TMA, and so may have any stride.
        return False, False

    def _arithmetic(self, problem: Product, device: Device) -> dict[str, Hashable]:
        return {
            "arithmetic": tensor_arithmetic(problem.b.element, "strict"),
            "a_pitch": staged_pitch(problem.a.element, 64),
            "capability": device.compute_capability,
        }


class HopperDots(Family[Dots]):
    """Many rows of 16-bit activations times quantised weights."""

    name = "quantized_hopper"
    portable = False
    space: ClassVar[Space] = HopperGemm.space
    _gemm = _DecodingGemm().renamed(name)

    def defaults(self, device: Device, element: Element) -> Parameters:
        return self._gemm.defaults(device, element)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        return self._gemm.constraints(p, device, element)

    def lacks(self, device: Device, element: Element) -> str | None:
        return self._gemm.lacks(device, element)

    def self_check(self, element: Element) -> SelfCheck:
        return _DOTS_CHECKS[element]

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        return size[0] > _FEW_ROWS

    def accepts(self, problem: Dots, device: Device) -> bool:
        # cp.async moves at least 4 bytes, and a stage has the scales of only two blocks.
        scales = planes_of(problem.w.element).get("scales")
        is_staged = scales is None or scales.size >= 16
        return problem.fits_tensor_cores and is_staged and not problem.w.zero_points

    def run(self, plan: Plan, problem: Dots, p: Parameters) -> None:
        self._gemm.run(plan, problem.product, p)


_DOTS_CHECKS = {
    element: dots_check(f"quantised weights with wgmma in {element}", HopperDots(), element)
    for element in HALVES
}


def _multiply(kind: str, element: Element, plan: Plan) -> Expectation:
    # These lengths make several tiles and stages, and the last of each is not whole.
    a, b = small_integers((328, 400), (296, 400))
    left, right = uploaded(plan, a, element), uploaded(plan, b, element).transposed()
    c, family = uploaded(plan, np.full((328, 296), np.nan), FLOAT16), HopperByteGemm(kind, element)
    product = Product(Scalar(1, FLOAT32), left, right, Scalar(0, FLOAT32), c)
    family.run(plan, product, family.defaults(plan.device, FLOAT32))
    return Expectation(c, a @ b.T)

"""Quantising: with scales that are given, or in blocks that find their own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import ml_dtypes
import numpy as np

from clblas.core.elements import FLOAT32, UINT8, Element, Kind
from clblas.core.formats import BLOCK, Blocks
from clblas.core.formulas import Formula
from clblas.core.views import View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    powers_of_two,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.common import simd
from clblas.families.common.grid_stride import long_vector
from clblas.families.quantized.factor import Factor
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class Encoding(NamedTuple):
    x: View
    # Its rows are dense, and fill their buffer.
    codes: View
    # It is dense, and gets whether each entry is finite and was not clamped.
    mask: View | None = None

    @property
    def element(self) -> Element:
        return self.x.element

    @property
    def size(self) -> Size:
        return (self.x.size,)


class EncodeBlocks(Family[Encoding]):
    name = "quantize_blocks"
    space: ClassVar[Space] = {"vector_width": simd.WIDTHS, "threads": powers_of_two(1, 256)}

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element), threads=useful_group(device, 128)
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {
            "vector_width": simd.widths_worth_trying(device, element),
            "threads": groups_worth_trying(device, 32, 256),
        }

    def run(self, plan: Plan, problem: Encoding, p: Parameters) -> None:
        (x, codes, mask), device = problem, plan.device
        assert isinstance(codes.element, Blocks)
        width = p.vector_width if simd.has_vector_rows(x, p.vector_width, device) else 1
        rounds = ceil_div(device.profile.waking_bytes, BLOCK * x.element.size * p.threads)
        plan.report_fitted({"vector_width": width})
        program = source(
            "quantized/encode_blocks.cl",
            **simd.vector_constants(device, x.element, width),
            threads=p.threads,
            bits=codes.element.bits,
            has_mask=mask is not None,
        )
        plan.launch(
            program,
            "encode",
            ceil_div(x.size // BLOCK, rounds * p.threads),
            p.threads,
            *(x.memory, x.layout(), codes.memory, codes.element.row_bytes(x.columns), rounds),
            *((mask.memory, mask.offset) if mask else ()),
        )


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("quantize", (long_vector(device, element) // 4096, 4096), 0.1, ("q4_0",))


ENCODE_BLOCKS: Operation[Encoding] = Operation(
    "quantize_blocks", (EncodeBlocks(),), (0.25,), (2**26,), _samples
)


def _divided(a: str, b: str) -> str:
    """A GPU's division may be off in the last places, and so miss a tie. This mends it."""
    rough = f"({a}) / ({b})"
    return f"copysign(isfinite({rough}) ? {rough} + fma(-{rough}, {b}, {a}) / ({b}) : {rough}, {a})"


def _limits(codes: Element) -> tuple[str, str]:
    info = ml_dtypes.finfo(codes.dtype) if codes.kind is Kind.REAL else np.iinfo(codes.dtype)
    return f"K({float(info.min)})", f"K({float(info.max)})"


def _apply(plan: Plan, definition: str, inputs: list[View], target: View) -> None:
    apply_formula(plan, Formula(definition, (FLOAT32,) * len(inputs), FLOAT32), inputs, target)


def fit_scales(plan: Plan, low: View, high: View, target: Factor) -> None:
    """The scales, and the zero points of uint8, for ranges that hold zero. They broadcast."""
    assert target.scales
    if target.element is UINT8:
        span, steps = "K(0.5) * y - K(0.5) * x", "K(127.5)"
    else:
        span, steps = "fmax(-x, y)", _limits(target.element)[1]
    scale = f"{span} > 0 ? fmax({_divided(span, steps)}, TINY) : K(1.0)"
    _apply(plan, scale, [low, high], target.scales)
    if target.zero_points:
        _apply(plan, f"rint({_divided('-x', 'y')})", [low, target.scales], target.zero_points)


def _unclipped(target: Factor) -> str:
    if target.element.kind is Kind.REAL:
        return _divided("x", "y")
    return f"rint({_divided('x', 'y')}){' + z' if target.zero_points else ''}"


def encode(plan: Plan, x: View, target: Factor) -> None:
    """Write the codes of x for the target's scales and zero points."""
    low, high = _limits(target.element)
    definition = f"between({_unclipped(target)}, {low}, {high})"
    definition = f"x != x ? z : {definition}" if target.zero_points else definition
    _apply(plan, definition, [x, *target.views[1:]], target.codes)


def mark_unsaturated(plan: Plan, x: View, target: Factor, mask: View) -> None:
    """Write whether each entry of x is no further from its code than rounding explains."""
    low, high = _limits(target.element)
    if target.element.kind is Kind.REAL:
        info = ml_dtypes.finfo(target.element.dtype)
        half_step = 2.0 ** (info.maxexp - info.nmant - 2)
        low, high = f"{low} - {half_step}f", f"{high} + {half_step}f"
    code = _unclipped(target)
    definition = f"(({code} >= {low}) & ({code} <= {high})) ? K(1.0) : K(0.0)"
    _apply(plan, definition, [x, *target.views[1:]], mask)

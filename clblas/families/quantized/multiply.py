"""Products with quantised operands: which operation serves each, and its families."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import BFLOAT16, FLOAT8_E4M3, FLOAT16, FLOAT32, INT8, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.dispatch.operation import Operation, Sample
from clblas.families.gemm.multiply import GEMM, GEMM_INT8, check_lengths, multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.quantized.decoding import DecodedInPanels, DecodedInSeam
from clblas.families.quantized.direct import DirectDots
from clblas.families.quantized.dots import Dots
from clblas.families.quantized.factor import Factor
from clblas.families.quantized.hopper import HopperByteGemm, HopperDots
from clblas.families.quantized.mma import MmaDots
from clblas.families.quantized.row import RowDots
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.trace import Launch

# So many products of -128 and -128 just fit an int32.
MOST_INTEGER_TERMS = 2**17 - 1

_HOPPER, _MMA = HopperDots(), MmaDots()
_HOPPER_FLOAT8 = HopperByteGemm("float8", FLOAT8_E4M3)


def _dots_samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT16, BFLOAT16):
        size = (28672, 8192) if device.profile.is_large else (8192, 4096)
        weight = 0.3 if element is BFLOAT16 else 1
        counts = [1, 4] if _MMA.lacks(device, element) else [1, 16, 64]
        for rows in counts if _HOPPER.lacks(device, element) else [*counts, 1024]:
            yield Sample("quantized_linear", (rows, *size), weight, ("q4_0", "q4_k"))
            yield Sample("quantized_linear", (rows, *size), weight / 2, ("q8_0", "int8"))


def _float8_samples(device: Device, element: Element) -> Iterator[Sample]:
    if not _HOPPER_FLOAT8.missing(device, element):
        yield Sample("float8_linear", (4096,) * 3, 1)


GEMM_FLOAT8: Operation[Product] = Operation(
    "gemm_float8", (_HOPPER_FLOAT8,), GEMM.weights, GEMM.large_size, _float8_samples, GEMM
)


def multiply_quantized(
    plan: Plan, x: Factor, w: Factor, c: View, epilogue: Epilogue, element: Element
) -> None:
    """C = X W', for matrices. A dense operand is of `element`, and so is any that is decoded."""
    # Each product gives back its scratch memory, for the next member of a stack.
    with plan.scope(Launch("", {}, "", "")):
        _multiply(plan, Dots(x, w, c, epilogue, element))


def _multiply(plan: Plan, dots: Dots) -> None:
    if dots.x.is_quantized and not (dots.w.is_quantized and dots.c.runs_along_rows):
        dots = dots.transposed()
    product = dots.product
    check_lengths(product)
    if product.depth == 0 or not dots.w.is_quantized:
        multiply(plan, product)
    elif operation := _for_pairs(dots, plan.device):
        operation(plan, product)
    else:
        QUANTIZED(plan, dots)


def _for_pairs(dots: Dots, device: Device) -> Operation[Product] | None:
    """The operation that multiplies these codes as they are. Its sums are rounded differently."""
    if dots.x.element is dots.w.element is INT8 and dots.has_scaled_rows:
        if (terms := dots.x.codes.columns) > MOST_INTEGER_TERMS:
            raise ArgumentValueError(
                f"the sums have {terms:,} terms, but int32 is sure to hold only "
                f"{MOST_INTEGER_TERMS:,} products of int8; split them, or leave one operand dense"
            )
        return GEMM_INT8
    has_float8 = dots.is_float8_pair and not _HOPPER_FLOAT8.missing(device, FLOAT32)
    return GEMM_FLOAT8 if has_float8 else None


QUANTIZED: Operation[Dots] = Operation(
    "quantized",
    (
        RowDots(),
        _HOPPER,
        _MMA,
        DirectDots(),
        DecodedInSeam(),
        DecodedInPanels(_multiply),
    ),
    (2, 0.5, 0.25, 2),
    (1, 8192, 8192, 4),
    _dots_samples,
)

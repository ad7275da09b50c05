"""Products with quantised operands: which operation serves each, and its families."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import BFLOAT16, FLOAT8_E4M3, FLOAT16, FLOAT32, INT8, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.formats import FLOAT8S
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.operation import Operation, Sample
from clblas.families.common.tensor_cores import HALVES
from clblas.families.gemm.multiply import GEMM, GEMM_INT8, check_lengths, multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.quantized.direct import FEW_ROWS, DirectDots
from clblas.families.quantized.dots import Dots
from clblas.families.quantized.factor import Factor, decode, first_column
from clblas.families.quantized.hopper import HopperByteGemm, HopperDots
from clblas.families.quantized.mma import MmaDots
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.trace import Launch

# So many products of -128 and -128 just fit an int32.
MOST_INTEGER_TERMS = 2**17 - 1

# A panel of decoded entries has this many bytes for each compute unit, and at least the latter.
_PANEL_BYTES_PER_UNIT, _LEAST_PANEL_BYTES = 2**18, 2**22
# The rows of a panel are a multiple of the largest GEMM tile, if it has that many.
_PANEL_MULTIPLE = 256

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


QUANTIZED: Operation[Dots] = Operation(
    "quantized", (_HOPPER, _MMA, DirectDots()), (2, 0.5, 0.25, 2), (1, 8192, 8192, 4), _dots_samples
)
GEMM_FLOAT8: Operation[Product] = Operation(
    "gemm_float8", (_HOPPER_FLOAT8,), GEMM.weights, GEMM.large_size, _float8_samples, GEMM
)


def multiply_quantized(
    plan: Plan, x: Factor, w: Factor, c: View, epilogue: Epilogue, element: Element
) -> None:
    """C = X W', for matrices. A dense operand is of `element`, and so is any that is decoded."""
    # Each product gives back its scratch memory, for the next panel or member of a stack.
    with plan.scope(Launch("", {}, "", "")):
        _multiply(plan, x, w, c, epilogue, element)


def _multiply(
    plan: Plan, x: Factor, w: Factor, c: View, epilogue: Epilogue, element: Element
) -> None:
    if x.is_quantized and not (w.is_quantized and c.runs_along_rows):
        x, w, c, epilogue = w, x, c.transposed(), epilogue.transposed()
    product, device = _product(x, w, c, epilogue), plan.device
    check_lengths(product)
    has_tensor_cores = element in HALVES and device.profile.tensor_cores is not None
    has_scales_outside = x.has_scaled_rows and w.has_scaled_rows
    dots = Dots(product, first_column(w.zero_points))
    are_float8 = x.element in FLOAT8S and w.element in FLOAT8S and has_scales_outside

    if product.depth == 0 or not w.is_quantized:
        multiply(plan, product)
    elif x.element is w.element is INT8 and has_scales_outside:
        if product.depth > MOST_INTEGER_TERMS:
            raise ArgumentValueError(
                f"the sums have {product.depth:,} terms, but int32 is sure to hold only "
                f"{MOST_INTEGER_TERMS:,} products of int8; split them, or leave one operand dense"
            )
        GEMM_INT8(plan, product)
    elif are_float8 and not _HOPPER_FLOAT8.missing(device, FLOAT32):
        GEMM_FLOAT8(plan, product)
    elif x.is_quantized and x.can_be_cut_into_rows and (not are_float8 or has_tensor_cores):
        _in_panels(plan, w, x, c.transposed(), epilogue.transposed(), element)
    elif has_scales_outside and _suits_own_kernels(dots, device):
        QUANTIZED(plan, dots)
    elif not w.can_be_cut_into_rows or (
        has_scales_outside and not (has_tensor_cores or w.zero_points)
    ):
        multiply(plan, product)
    else:
        _in_panels(plan, x, w, c, epilogue, element)


def _suits_own_kernels(dots: Dots, device: Device) -> bool:
    if dots.weights.strides[-1] != 1 or dots.x.element.is_in_blocks:
        return False
    return dots.x.rows <= FEW_ROWS or any(
        family.accepts(dots, device) and family.could_win(device, dots.element, dots.size)
        for family in (_HOPPER, _MMA)
    )


def _product(x: Factor, w: Factor, c: View, epilogue: Epilogue) -> Product:
    epilogue = epilogue._replace(scales=(x.row_scales, w.row_scales))
    return Product(
        Scalar(1, FLOAT32),
        x.codes,
        w.codes.transposed(),
        Scalar(0, FLOAT32),
        c,
        epilogue=None if epilogue == Epilogue(along_rows=epilogue.along_rows) else epilogue,
    )


def _in_panels(
    plan: Plan, x: Factor, w: Factor, c: View, epilogue: Epilogue, element: Element
) -> None:
    """Decode some rows of W at a time, for kernels that cannot decode them as they load."""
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
        multiply_quantized(plan, x, Factor(panel), part, own, element)

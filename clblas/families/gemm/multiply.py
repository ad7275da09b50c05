"""The matrix product, and the families that compute it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from clblas.core.elements import FLOAT16, FLOAT32, FLOAT64, INT8, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.lines import Lines
from clblas.core.scalars import Scalar
from clblas.core.symbols import least, most
from clblas.dispatch.operation import Operation, Sample, overrides_of
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.gemm.direct import DirectGemm
from clblas.families.gemm.hopper import HopperGemm
from clblas.families.gemm.matrix import MatrixGemm
from clblas.families.gemm.mma import MmaGemm, MmaIntegerGemm
from clblas.families.gemm.ozaki import OzakiGemm, in_blocks
from clblas.families.gemm.packed import PackedGemm
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.gemm.tiled import TiledGemm
from clblas.families.gemm.words import FOR_BFLOAT16, FOR_INT8
from clblas.families.level2.matvec import multiply_vector
from clblas.families.level2.matvec_problem import Matvec
from clblas.families.quantized.direct import DirectIntegerGemm
from clblas.families.quantized.hopper import HopperByteGemm
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# Kernels count rows, columns and terms in 32 bits, with room for a tile past the edge.
MAX_LENGTH = 2**31 - 2**16

TRANSPOSES = ("nn", "nt", "tn", "tt")

_WEIGHTS, _LARGE = (1, 1, 0.5, 0.5), (4096, 4096, 4096, 1)
_LEAST_FOR_MATVEC = 256


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    is_large = device.profile.is_large
    is_common = element is FLOAT64 or (element is FLOAT16 and is_large)
    weight = 1 if element is FLOAT32 else 0.6 if is_common else 0.3
    # A short side comes with another of its class.
    if not is_large:
        large = 1000 if element.is_complex else 2000
        sides, long = [768, 256], 2048
        thins: tuple[tuple[int, int], ...] = (8, 10), (16, 20), (64, 50)
    else:
        large = 4096
        sides, long = [2048, 1024, 512, 256], 4096
        thins = (16, 20), (40, 24), (64, 80), (128, 160)
    yield Sample("gemm", (large,) * 3, 20 * weight, TRANSPOSES)
    if element is FLOAT16 and is_large:
        # Only at this size are the operands far larger than the cache.
        yield Sample("gemm", (2 * large,) * 3, 3 * weight, TRANSPOSES[::3])
    for side in sides:
        neighbours = (side * 25 // 32,) * 3, (side * 19 // 16,) * 3
        yield Sample("gemm", (side,) * 3, 3 * weight, TRANSPOSES[::3], neighbours)
    shapes = [(long, long, 128), (long, long, 16), (long, 512, 512), (512, long, 512)]
    for shape in *shapes, (64, 64, 2**17), (256, 256, 8 * long):
        yield Sample("gemm", shape, 1.5 * weight, TRANSPOSES[::3])
    # A matrix of the first size, with entries of two bytes, may stay in a GPU's cache.
    longs = (long, long * 3 // 2) if element.size == 2 and is_large else (long,)
    for side, (thin, other) in itertools.product(longs, thins):
        # Its rows do not start on cache lines.
        longer = side * 11 // 8 + 8
        for shape, neighbour in (
            ((side, thin, side), (longer, other, longer)),
            ((thin, side, side), (other, longer, longer)),
        ):
            yield Sample("gemm", shape, 1.5 * weight, TRANSPOSES[::3], (neighbour,))
    for side, other in (10, 8), (20, 16), (40, 32), (56, 80), (100, 128), (256, 336), (512, 400):
        batch = min(2**16, (2**25 if is_large else 2**22) // max(side, other) ** 2)
        size, beside = (side, side, side, batch), (other, other, other, batch)
        yield Sample("gemm_strided_batched", size, 1.2 * weight, neighbours=(beside,))


def _int8_samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT32:
        yield Sample("int8_linear", (4096 if device.profile.is_large else 1024,) * 3, 1)


def _ozaki_samples(device: Device, element: Element) -> Iterator[Sample]:
    if element is FLOAT64:
        yield Sample("ozaki_gemm", (4096 if device.profile.is_large else 512,) * 3, 0.3)


def _loose_operation(precision: str) -> Operation[Product]:
    families = HopperGemm(precision), MmaGemm(precision)

    def samples(device: Device, element: Element) -> Iterator[Sample]:
        if not families[-1].missing(device, element):
            variants = tuple(f"{transposes} {precision}" for transposes in ("tn", "nt"))
            for side, weight in (4096, 2), (1024, 0.5):
                yield Sample("gemm", (side,) * 3, weight / element.parts**2, variants)

    return Operation(f"gemm_{precision}", families, _WEIGHTS, _LARGE, samples, GEMM)


GEMM: Operation[Product] = Operation(
    "gemm",
    (
        DirectGemm(),
        HopperGemm(),
        MmaGemm(),
        MatrixGemm(TiledGemm()),
        *FOR_BFLOAT16,
        PackedGemm(),
        TiledGemm(),
    ),
    _WEIGHTS,
    _LARGE,
    _samples,
)
GEMM_TF32, GEMM_TF32X3 = _loose_operation("tf32"), _loose_operation("tf32x3")
LOOSE_GEMMS = {"tf32": GEMM_TF32, "tf32x3": GEMM_TF32X3}
GEMM_INT8: Operation[Product] = Operation(
    "gemm_int8",
    (
        HopperByteGemm("int8", INT8),
        MmaIntegerGemm(),
        MatrixGemm(DirectIntegerGemm(), INT8),
        *FOR_INT8,
        DirectIntegerGemm(),
    ),
    _WEIGHTS,
    _LARGE,
    _int8_samples,
)
_OZAKI = OzakiGemm(GEMM_INT8, GEMM)
GEMM_OZAKI: Operation[Product] = Operation(
    "gemm_ozaki", (_OZAKI,), _WEIGHTS, _LARGE, _ozaki_samples, GEMM
)


def check_lengths(product: Product) -> None:
    if most(*product.size) > MAX_LENGTH:
        raise ArgumentValueError(
            f"the product has m, n, k and batch {product.size}; none may exceed {MAX_LENGTH:,}"
        )


def multiply(plan: Plan, product: Product, precision: str | None = None) -> None:
    """Add the launches that compute `product`, by default in the plan's precision."""
    precision = precision or plan.precision
    if product.c.size == 0:
        return
    check_lengths(product)
    if product.alpha.is_zero or product.depth == 0:
        if product.beta.is_one and product.table is None:
            return
        product = product._replace(
            alpha=Scalar(0, product.alpha.element),
            a=product.a.sliced(-1, 0, 0).general(),
            b=product.b.sliced(-2, 0, 0).general(),
        )
    # Kernels store vectors along the rows of C.
    if not product.c.runs_along_rows:
        product = product.transposed()
    loose = None if product.is_mixed else LOOSE_GEMMS.get(precision)
    if _is_matrix_times_vector(product, plan.device):
        _multiply_vector(plan, product.transposed() if product.c.rows == 1 else product)
    elif loose and product.depth and not loose.families[-1].missing(plan.device, product.element):
        loose(plan, product)
    elif precision == "int8" and _OZAKI.is_wanted(
        product, plan.device, is_forced=bool(overrides_of(product.element, GEMM_OZAKI))
    ):
        for block in in_blocks(plan, product):
            GEMM_OZAKI(plan, block)
    else:
        GEMM(plan, product)


def _is_matrix_times_vector(product: Product, device: Device) -> bool:
    m, n, k, batch = product.size
    is_plain = batch == 1 and not (product.table or product.c.flags)
    if least(m, n) != 1 or not k:
        return False
    # On a CPU, GEMM's kernels would fill one lane of each vector.
    side = least(most(m, n), k) if device.profile.has_warps else most(m, n, k)
    is_readable = not product.is_mixed or product.mixes_plain_reals
    return is_plain and side >= _LEAST_FOR_MATVEC and is_readable


def _multiply_vector(plan: Plan, product: Product) -> None:
    a, x, y = (
        view._replace(shape=view.shape[-2:], strides=view.strides[-2:])
        for view in (product.a, product.b, product.c)
    )
    x, y = (view._replace(shape=view.shape[:1], strides=view.strides[:1]) for view in (x, y))
    x = dense_copy(plan, x) if x.flags else x
    bias, along_rows, activation, *_ = product.epilogue or Epilogue()
    if bias and along_rows:
        # The one column has one bias.
        bias = bias._replace(strides=(0,))
    multiply_vector(
        plan, Matvec(product.alpha, Lines.full(a), x, product.beta, y, bias, activation)
    )

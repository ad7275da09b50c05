"""The matrix product, and the families that compute it."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.elements import FLOAT32, Element
from clblas.errors import ArgumentValueError
from clblas.families.gemm_packed import PackedGemm
from clblas.families.gemm_tiled import TiledGemm
from clblas.families.operation import Operation, Sample
from clblas.families.product import Product
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.scalars import Scalar

# Kernels count rows, columns and terms in 32 bits, with room for a tile past the edge.
MAX_LENGTH = 2**31 - 2**16

TRANSPOSES = ("nn", "nt", "tn", "tt")


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    large = 4096 if not device.is_cpu else 1000 if element.is_complex else 2000
    yield Sample("gemm", (large,) * 3, 30 if element is FLOAT32 else 8, TRANSPOSES)


GEMM = Operation(
    "gemm", (PackedGemm(), TiledGemm()), (1, 1, 0.5, 1), (4096, 4096, 4096, 1), _samples
)


def multiply(plan: Plan, product: Product, precision: str = "strict") -> None:
    """Add the launches that compute `product`."""
    if product.c.size == 0:
        return
    if max(product.size) > MAX_LENGTH:
        raise ArgumentValueError(
            f"the product has m, n, k and batch {product.size}; none may exceed {MAX_LENGTH:,}"
        )
    if product.alpha.is_zero or product.depth == 0:
        if product.beta.is_one and product.table is None:
            return
        product = product._replace(
            alpha=Scalar(0, product.alpha.element),
            a=product.a.sliced(-1, 0, 0),
            b=product.b.sliced(-2, 0, 0),
        )
    # Kernels store vectors along the rows of C.
    if not product.c.runs_along_rows:
        product = product.transposed()
    GEMM(plan, product)

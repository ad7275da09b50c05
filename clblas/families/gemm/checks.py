"""The self-check of a GEMM family's instructions."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FLOAT32, INT8, Element
from clblas.core.scalars import Scalar
from clblas.dispatch.family import Family, Parameters
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Plan

# These lengths make several tiles and stages, and the last of each is not whole.
_M, _N, _K = 328, 296, 392
# The side of a product that is timed, on a discrete GPU and on an integrated one.
_LARGE_SIDE, _SIDE = 2048, 1024


def product_check(
    name: str, family: Family[Product], element: Element, p: Parameters | None = None
) -> SelfCheck:
    return SelfCheck(name, functools.partial(_multiply, family, element, p))


def raced_product_check(
    name: str, family: Family[Product], rival: Family[Product], element: Element
) -> SelfCheck:
    """A check that also times the two families, each with its own choice of parameters."""
    ours, theirs = (functools.partial(_multiply_large, each, element) for each in (family, rival))
    return SelfCheck(name, functools.partial(_multiply, family, element, None), (ours, theirs))


def _multiply(
    family: Family[Product], element: Element, p: Parameters | None, plan: Plan
) -> Expectation:
    a, b = small_integers((_M, _K), (_K, _N))
    product = _product_of(plan, a, b, element)
    family.run(plan, product, p or family.defaults(plan.device, product.element))
    return Expectation(product.c, a @ b)


def _multiply_large(family: Family[Product], element: Element, plan: Plan) -> None:
    side = _LARGE_SIDE if plan.device.profile.is_large else _SIDE
    a, b = small_integers((side, side), (side, side))
    product = _product_of(plan, a, b, element)
    family.run(plan, product, family.modelled(plan.device, product.element, product.size))


def _product_of(plan: Plan, a: NDArray[Any], b: NDArray[Any], element: Element) -> Product:
    if element is INT8:
        # Quantised weights lie along the sum, and their products are real.
        right, result = uploaded(plan, b.T, element).transposed(), FLOAT32
    else:
        right, result = uploaded(plan, b, element), element
    target = uploaded(plan, np.full((len(a), b.shape[1]), np.nan), result)
    return Product(Scalar(1, result), uploaded(plan, a, element), right, Scalar(0, result), target)

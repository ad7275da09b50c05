"""The self-check of a GEMM family's instructions."""

from __future__ import annotations

import functools

import numpy as np

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.dispatch.family import Family, Parameters
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.gemm.product import Product
from clblas.runtime.plan import Plan

# These lengths make several tiles and stages, and the last of each is not whole.
_M, _N, _K = 328, 296, 392


def product_check(name: str, family: Family[Product], element: Element, p: Parameters) -> SelfCheck:
    return SelfCheck(name, functools.partial(_multiply, family, element, p))


def _multiply(family: Family[Product], element: Element, p: Parameters, plan: Plan) -> Expectation:
    a, b = small_integers((_M, _K), (_K, _N))
    left, right, target = (uploaded(plan, x, element) for x in (a, b, np.full((_M, _N), np.nan)))
    family.run(plan, Product(Scalar(1, element), left, right, Scalar(0, element), target), p)
    return Expectation(target, a @ b)

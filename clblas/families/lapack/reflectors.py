"""Applies a block of Householder reflectors at once.

With D = diag(tau), their product is Q = I - V inverse(I + D triu(V^H V, 1)) D V^H. This is the UT
transform, in a form that divides by no tau, since that may be zero.
"""

from __future__ import annotations

from clblas.core.formulas import Formula
from clblas.core.functions import FUNCTIONS
from clblas.core.scalars import Scalar
from clblas.core.views import LOWER, UNIT, UPPER, View
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.gemm.solve_matrix import solve_matrix
from clblas.families.lapack.blocks import store_product, subtract_product
from clblas.runtime.plan import Plan


def reflect(plan: Plan, v: View, taus: View, c: View, work: View, *, adjoint: bool) -> None:
    """C = Q C, or Q^H C. V has its ones and zeros stored, and `work` has room for V^H [V, C]."""
    count = v.columns
    products = work.block(0, count, 0, count + c.columns)
    triangle = LOWER if adjoint else UPPER
    store_product(plan, v.adjoint(), v, products.sliced(-1, 0, count).structured(triangle))
    store_product(plan, v.adjoint(), c, products.sliced(-1, count, c.columns))
    reflect_with_products(plan, v, taus, c, products, adjoint=adjoint)


def reflect_with_products(
    plan: Plan, v: View, taus: View, c: View, products: View, *, adjoint: bool
) -> None:
    """As `reflect`, where `products` is V^H [V, C] already. It is overwritten."""
    element, count = v.element, v.columns
    is_conjugated = element.is_complex and adjoint != bool(taus.flags)
    definition = "times(conjugate(x), y)" if is_conjugated else _MULTIPLY.definition(element)
    assert definition
    scaling = Formula(definition, (element, element), element)
    apply_formula(plan, scaling, (taus.as_column(), products), products)
    gram, weights = products.sliced(-1, 0, count), products.sliced(-1, count, c.columns)
    triangle = (LOWER if adjoint else UPPER) | UNIT
    solve_matrix(plan, Scalar(1, element), gram.structured(triangle), weights)
    subtract_product(plan, v, weights, c)


_MULTIPLY = FUNCTIONS["multiply"]

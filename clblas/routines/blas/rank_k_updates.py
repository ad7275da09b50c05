"""Level 3: adding a matrix times its own transpose to a symmetric or Hermitian one."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import (
    Events,
    Number,
    Operand,
    Queue,
    precision_named,
    transposition,
    triangle,
)
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.views import HERMITIAN, View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product


def _syrk(
    call: Call,
    alpha: Number,
    a: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a a^T + beta c, or with `trans` alpha a^T a + beta c, in one triangle."""
    call.begin(queue, wait_for, a=a, c=c)
    return _update(call, alpha, "a", beta, trans, triangle(lower), overwrite_c, precision)


def _herk(
    call: Call,
    alpha: Number,
    a: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a a^H + beta c, or with a `trans` of 2 alpha a^H a + beta c, in one triangle.

    alpha and beta are real.
    """
    call.begin(queue, wait_for, a=a, c=c)
    return _update(
        call, alpha, "a", beta, trans, triangle(lower) | HERMITIAN, overwrite_c, precision
    )


def _syr2k(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a b^T + alpha b a^T + beta c, in one triangle; `trans` transposes a and b."""
    call.begin(queue, wait_for, a=a, b=b, c=c)
    return _update(call, alpha, "ab", beta, trans, triangle(lower), overwrite_c, precision)


def _her2k(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c = alpha a b^H + conj(alpha) b a^H + beta c, in one triangle, for a real beta.

    A `trans` of 2 conjugates and transposes a and b.
    """
    call.begin(queue, wait_for, a=a, b=b, c=c)
    return _update(
        call, alpha, "ab", beta, trans, triangle(lower) | HERMITIAN, overwrite_c, precision
    )


def _update(
    call: Call,
    alpha: Any,
    names: str,
    beta: Any,
    trans: Any,
    structure: int,
    overwrite: Any,
    precision: Any,
) -> Result:
    is_hermitian, precision = bool(structure & HERMITIAN), precision_named(precision)
    mirror = 2 if is_hermitian else 1
    trans = transposition("trans", trans)
    if call.element.is_complex and trans not in (0, mirror):
        raise ArgumentValueError(f"trans is {trans}, but must be 0 or {mirror} for {call.element}")
    factors = [call.matrix(name).operated(trans) for name in names]
    if factors[0].shape != factors[-1].shape:
        raise ArgumentValueError(
            f"a is {call.shape('a')} and b is {call.shape('b')}, but they must have one shape"
        )
    must_be_real = is_hermitian and len(factors) == 1
    scale = call.real_scalar("alpha", alpha) if must_be_real else call.scalar("alpha", alpha)
    weight = call.weight(beta, "c", must_be_real=is_hermitian)
    target, result = call.output_matrix("c", (factors[0].rows,) * 2, overwrite)

    lefts = [call.apart(factor) for factor in factors]
    rights = lefts[::-1]
    if len(factors) == 2 and call.element.is_narrow:
        # One product of twice the depth, so that c is rounded only once.
        lefts, rights = [_side_by_side(call, *lefts)], [_side_by_side(call, *rights)]
    for left, right in zip(lefts, rights, strict=True):
        product = Product(scale, left, right.operated(mirror), weight, target.structured(structure))
        multiply(call.plan, product, precision)
        scale, weight = call.conjugated(scale) if is_hermitian else scale, call.constant(1)
    return result


def _side_by_side(call: Call, first: View, second: View) -> View:
    rows, columns = first.shape
    both = call.plan.scratch(call.element, (rows, 2 * columns), row_multiple=8)
    copy_matrix(call.plan, first, both.sliced(1, 0, columns))
    copy_matrix(call.plan, second, both.sliced(1, columns, columns))
    return both


ssyrk, dsyrk, csyrk, zsyrk, hsyrk, syrk = forms(_syrk, "syrk")
cherk, zherk, herk = forms(_herk, "herk", "cz")
ssyr2k, dsyr2k, csyr2k, zsyr2k, hsyr2k, syr2k = forms(_syr2k, "syr2k")
cher2k, zher2k, her2k = forms(_her2k, "her2k", "cz")

# fmt: off
__all__ = [
    "ssyrk", "dsyrk", "csyrk", "zsyrk", "hsyrk", "syrk",
    "cherk", "zherk", "herk",
    "ssyr2k", "dsyr2k", "csyr2k", "zsyr2k", "hsyr2k", "syr2k",
    "cher2k", "zher2k", "her2k",
]

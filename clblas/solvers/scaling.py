"""Powers of two that keep a Krylov method's dot products in range. They change no digit."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from clblas.array.array import Array
from clblas.solvers.operators import Operator
from clblas.solvers.system import System


class Balanced(NamedTuple):
    """The operators to iterate with. What they solve for, times `factor`, is x."""

    a: Operator
    m: Operator | None
    factor: float = 1.0


def balanced(system: System, *, m_is_left: bool = False) -> Balanced:
    """A and M, each divided by its size along b if the sizes are extreme."""
    a, m = system.a, system.m
    if not 0 < system.b_norm < math.inf:
        return Balanced(a, m)
    first, second = _gains(system, *((a, m) if m_is_left else (m, a)))
    a_gain, m_gain = (first, second) if m_is_left else (second, first)
    # A vector that has fallen to the rounding errors, over this, still has a normal square.
    limits = np.finfo(system.dtype)
    reach = float(limits.eps) / math.sqrt(limits.tiny)
    if all(1 / reach <= gain <= reach for gain in (m_gain, a_gain * m_gain)):
        return Balanced(a, m)
    # On the right, M's size cancels in the lengths of the steps.
    factor = 1 / a_gain / m_gain if m_is_left else 1 / a_gain
    return Balanced(_divided(system, a, a_gain), m and _divided(system, m, m_gain), factor)


def power_of_two_near(value: float, dtype: np.dtype[Any]) -> float:
    """Both it and its reciprocal are normal numbers. It is 1 for zero, an infinity or a NaN."""
    least = np.finfo(dtype).minexp
    return math.ldexp(1, min(max(math.frexp(value)[1], least), -least))


def _gains(system: System, *operators: Operator | None) -> list[float]:
    """About how much each operator lengthens the vector, when they are applied to b in turn."""
    x, out, norm, gains = system.b.copy(), system.vector(), system.b_norm, []
    for operator in operators:
        if operator is None:
            gains.append(1.0)
            continue
        x *= 1 / power_of_two_near(norm, system.dtype)
        x, out = system.apply(operator, x, out), x
        norm = system.norm(x)
        gains.append(power_of_two_near(norm, system.dtype))
    return gains


def _divided(system: System, operator: Operator, gain: float) -> Operator:
    """A small operator gets a larger operand, since its product would underflow."""

    def shrink_product(x: Array, out: Array) -> None:
        operator.apply(x, out)
        out *= 1 / gain

    if gain >= 1:
        return Operator(shrink_product, operator.can_be_recorded)
    larger = system.vector()[: system.n]

    def enlarge_operand(x: Array, out: Array) -> None:
        nonlocal larger
        larger[...] = x
        larger *= 1 / gain
        operator.apply(larger, out)

    return Operator(enlarge_operand, operator.can_be_recorded)

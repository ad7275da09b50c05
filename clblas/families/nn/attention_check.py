"""The self-check of an attention family's instructions."""

from __future__ import annotations

import functools

import numpy as np

from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.dispatch.family import Family
from clblas.dispatch.self_check import Expectation, SelfCheck, small_integers, uploaded
from clblas.families.nn.attention_problem import Attention
from clblas.runtime.plan import Plan

# These lengths make several tiles of queries and of keys, and the last of each is not whole.
_QUERIES, _KEYS = (1, 2, 200, 64), (1, 2, 328, 64)
# A few keys then have most of each query's weight, so a wrong one shows.
_SCALE = 0.5


def attention_check(name: str, family: Family[Attention], element: Element) -> SelfCheck:
    return SelfCheck(name, functools.partial(_attend, family, element))


def _attend(family: Family[Attention], element: Element, plan: Plan) -> Expectation:
    arrays = small_integers(_QUERIES, _KEYS, _KEYS)
    q, k, v, out = (uploaded(plan, x, element) for x in (*arrays, np.full(_QUERIES, np.nan)))
    # A causal mask also brings in the instructions that keep hidden values out.
    problem = Attention(q, k, v, None, out, Scalar(_SCALE, element), is_causal=True)
    family.run(plan, problem, family.defaults(plan.device, element))
    queries, keys, values = arrays
    seen = np.tri(q.rows, k.rows, k.rows - q.rows)
    weights = seen * np.exp(_SCALE * queries @ keys.swapaxes(-1, -2))
    # The weights and the results are rounded to the element, and no value is larger than 1.
    # The scores, which reach 30, are rounded to float32.
    tolerance = 4 * element.epsilon + 64 * element.wide.epsilon
    return Expectation(out, weights @ values / weights.sum(-1, keepdims=True), tolerance)

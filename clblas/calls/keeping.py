"""What a queue keeps of a call: its plan under its key, and perhaps under its pattern too."""

from __future__ import annotations

import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clblas.calls.call import Call
from clblas.calls.device_array import DeviceArray
from clblas.calls.keys import SCALAR_TYPES
from clblas.calls.operands import is_number_array
from clblas.calls.patterns import Pattern, split_key
from clblas.calls.prepared import Prepared
from clblas.runtime.kept_plans import MOST_BYTES, Kept, KeptPlans

# About how much of the host's memory a plan takes for each launch, for each of its values, and
# for the arithmetic that gives such a value from the sizes.
_STEP_BYTES, _VALUE_BYTES, _FORMULA_BYTES = 3072, 64, 1024

# A longer plan is a recursion, whose guards would hold for no other sizes.
_MOST_TRACED_STEPS = 24

# The hashes of keys that a pattern has served lately.
_MARKS = 4093
_marks = array.array("q", [0]) * _MARKS


class Bound(Kept):
    """A plan, with its values for one call's sizes."""

    def __init__(self, prepared: Prepared, values: list[Any]) -> None:
        self.prepared, self.values = prepared, values


def for_new_sizes(plans: KeptPlans, key: tuple[Any, ...], count: int) -> Bound | None:
    pattern_key, sizes = split_key(key, count)
    if (pattern := plans.get(pattern_key)) is None:
        return None
    pattern.was_used = True
    node, values = pattern.find(sizes)
    if type(values) is not list:
        return None
    bound, mark = Bound(node.prepared, values), hash(key)
    # Most new shapes never come again, and the memory to keep one costs more than its arithmetic.
    if _marks[mark % _MARKS] == mark:
        plans.keep(key, bound, _VALUE_BYTES * (len(values) + len(sizes)))
    _marks[mark % _MARKS] = mark
    return bound


def keep(
    prepared: Prepared,
    key: tuple[Any, ...],
    given: Sequence[Any],
    prepare: Callable[[Sequence[Any]], Prepared] | None,
) -> None:
    """With `prepare`, which plans the call again, the plan may come to serve other sizes too."""
    plan, plans = prepared.plan, prepared.plan.workspace.plans
    # A large table must not push out hundreds of small plans.
    if plan.table_bytes > MOST_BYTES // 4:
        return
    size = _STEP_BYTES * (1 + len(set(plan.steps))) + plan.table_bytes
    # A tally tells sizes apart by their plans.
    if prepare and len(plan.steps) <= _MOST_TRACED_STEPS and not plan.tally:
        pattern_key, sizes = split_key(key, len(given))
        if (pattern := plans.get(pattern_key)) is None:
            plans.keep(pattern_key, pattern := Pattern(), _STEP_BYTES)
        if pattern.learn(key, given, sizes, prepared, prepare):
            more = size + _FORMULA_BYTES * len(plan.values)
            plans.keep(pattern_key, pattern, pattern.size + more)
    plans.keep(key, Bound(prepared, plan.values), size)


def is_cacheable(call: Call, names: Sequence[str], given: Sequence[Any]) -> bool:
    """Whether the key holds all that the plan depends on, and not the values of some array."""
    for name, value in zip(names, given, strict=True):
        if name in call.host_arrays:
            if not is_number_array(value):
                return False
        elif isinstance(value, np.ndarray | DeviceArray):
            # One that is no operand has been read as a number.
            if name not in call.device_arrays:
                return False
        elif type(value) in SCALAR_TYPES and name not in call.scalar_names:
            return False
    return True

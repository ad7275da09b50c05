"""The element-wise routines that take any dtypes and broadcast them, as numpy's do."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.core.elements import BITS, BOOLEAN, INDEX, STORED_BY_DTYPE, Element, Kind
from clblas.core.errors import ArgumentTypeError
from clblas.core.operators import COMPARISONS, OPERATORS, comparison
from clblas.families.arrays.apply_function import Formula
from clblas.routines.arrays.broadcasting import Operands, broadcasting

_PUBLIC, _OF_ARRAY = "clblas.elementwise", "clblas.Array"


class _Binary(Protocol):
    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Any: ...


def _binary(name: str, module: str = _PUBLIC) -> _Binary:
    def definition(
        call: Call,
        x1: Operand,
        x2: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Outcome:
        operands = Operands(call, queue, wait_for, out, x1=x1, x2=x2)
        if name in COMPARISONS:
            return _compare(operands, COMPARISONS[name])
        if name in _CONNECTIVES:
            return operands.apply(Formula(_CONNECTIVES[name], (BOOLEAN,) * 2, BOOLEAN), BOOLEAN)
        return _operate(operands, name)

    definition.__doc__ = _meaning(name)
    return broadcasting(definition, name, module)


def _unary(name: str) -> None:
    def definition(
        call: Call,
        x: Operand,
        out: Operand | None = None,
        *,
        queue: Queue = None,
        wait_for: Events = None,
    ) -> Outcome:
        return _operate(Operands(call, queue, wait_for, out, x=x), name)

    definition.__doc__ = _meaning(name)
    broadcasting(definition, name, _OF_ARRAY)


_CONNECTIVES = {"logical_and": "x & y", "logical_or": "x | y"}


def _meaning(name: str) -> str:
    if name in COMPARISONS:
        return f"Whether x1 {COMPARISONS[name]} x2."
    if name in _CONNECTIVES:
        return f"Whether x1 {name.removeprefix('logical_')} x2 is other than zero."
    return OPERATORS[name].meaning


def _operate(operands: Operands, name: str, saturating: tuple[str, ...] = ()) -> Outcome:
    operator, element = OPERATORS[name], operands.promoted(*operands.names)
    is_whole = element.kind in (Kind.BOOLEAN, Kind.INTEGER)
    if operator.fallback and is_whole and not operator.definition(element):
        element = operands.computable(operator.fallback)
    if (definition := operator.definition(element)) is None:
        raise _undefined(element)
    result = element.real if name == "absolute" else element
    formula = Formula(definition, (element,) * len(operands.names), result)
    return operands.apply(formula, result, saturating)


def _compare(operands: Operands, symbol: str) -> Outcome:
    """Integers are compared exactly, even where no one type holds both."""
    first, second = (operands.element(name) for name in operands.names)
    weak = [name for name in operands.names if operands.is_weak(name)]
    saturating = []
    if not (first.kind is second.kind is Kind.INTEGER):
        first = second = operands.promoted(*operands.names)
    elif len(weak) == 1:
        own = first if weak == ["x2"] else second
        if own.size < INDEX.size:
            # In a wider type, the nearest number compares as the given one does.
            first = second = STORED_BY_DTYPE[np.dtype(f"i{2 * own.size}")]
            saturating = weak
        elif operands.numbers[weak[0]] > np.iinfo(INDEX.dtype).max:
            first, second = (own, BITS[8]) if weak == ["x2"] else (BITS[8], own)
    elif BITS[8] not in (first, second):
        first = second = operands.promoted(*operands.names)
    if (definition := comparison(symbol, first, second)) is None:
        raise _undefined(first)
    result = first if first.kind is Kind.REAL else BOOLEAN
    return operands.apply(Formula(definition, (first, second), result), BOOLEAN, saturating)


def _undefined(element: Element) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"the operands are {element}, for which it is not defined; convert them with astype"
    )


def _logical_not(
    call: Call,
    x: Operand,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Whether x is zero."""
    operands = Operands(call, queue, wait_for, out, x=x)
    return operands.apply(Formula("!x", (BOOLEAN,), BOOLEAN), BOOLEAN)


def _where(
    call: Call,
    condition: Operand,
    x1: Operand,
    x2: Operand,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x1 where the condition is other than zero, and x2 elsewhere."""
    operands = Operands(call, queue, wait_for, out, condition=condition, x1=x1, x2=x2)
    element = operands.promoted("x1", "x2")
    return operands.apply(Formula("x ? y : z", (BOOLEAN, element, element), element), element)


def _clip(
    call: Call,
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """minimum(maximum(x, min), max). A bound of None is no bound."""
    bounds = {name: each for name, each in (("min", min), ("max", max)) if each is not None}
    operands = Operands(call, queue, wait_for, out, x=x, **bounds)
    if not bounds:
        element = operands.promoted("x")
        return operands.apply(Formula("x", (element,), element), element)
    name = "maximum" if max is None else "minimum" if min is None else "clip"
    return _operate(operands, name, tuple(bounds))


add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
divide = _binary("divide")
pow = _binary("pow")
maximum = _binary("maximum")
minimum = _binary("minimum")
equal = _binary("equal")
not_equal = _binary("not_equal")
less = _binary("less")
less_equal = _binary("less_equal")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_not = broadcasting(_logical_not, "logical_not", _PUBLIC)
where = broadcasting(_where, "where", _PUBLIC)
clip = broadcasting(_clip, "clip", _PUBLIC)

# Only the operators of `Array` lead to these.
for _name in "floor_divide", "remainder", "left_shift", "right_shift":
    _binary(_name, _OF_ARRAY)
for _name in "bitwise_and", "bitwise_or", "bitwise_xor":
    _binary(_name, _OF_ARRAY)
for _name in "negative", "absolute", "conjugate", "invert":
    _unary(_name)

# fmt: off
__all__ = [
    "add", "subtract", "multiply", "divide", "pow", "maximum", "minimum", "equal", "not_equal",
    "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or", "logical_not",
    "where", "clip",
]

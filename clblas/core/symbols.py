"""Sizes that remember how they were computed, so that one plan can serve many shapes.

Code that plans launches gets a `Symbol` in place of each length, stride and offset. Arithmetic on
it gives further symbols. A comparison gives its plain answer, and leaves a guard on the tape: the
plan holds only for sizes that give the same answer. Whatever needs the number itself, such as
`range` or `hash`, gets it under a guard on that very value. So any code is traced correctly, and
the functions at the end of this file only keep it from being specialised needlessly.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_MOST_REMEMBERED = 2**12


class Expression(NamedTuple):
    """Python text, and the variables that it reads."""

    text: str
    reads: tuple[str, ...]


class Graph:
    """The variables of all tapes of one computation. Equal expressions share a variable."""

    def __init__(self) -> None:
        self.definitions: dict[str, Expression] = {}
        self.variables: dict[str, str] = {}
        # Only integers enter an expression as text. Other values are found here by name.
        self.constants: dict[str, Any] = {"new": tuple.__new__}
        self.decisions: list[Decision] = []
        self._names: dict[int, str] = {}

    def name_of(self, constant: object) -> str:
        name = self._names.setdefault(id(constant), f"constant{len(self._names)}")
        self.constants[name] = constant
        return name


class Tape:
    """One pass through a computation. Its guards are the values that some expressions had."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.guards: dict[Expression, Any] = {}
        # By its name, what a guard has shown a symbol to be equal to.
        self.equals: dict[str, Any] = {}

    def expression(self, form: str, *operands: Any) -> Expression:
        reads: list[str] = []
        return Expression(form.format(*[self._text(x, reads) for x in operands]), tuple(reads))

    def symbol(self, value: Any, form: str, *operands: Any) -> Any:
        expression, graph = self.expression(form, *operands), self.graph
        name = graph.variables.setdefault(expression.text, f"v{len(graph.variables)}")
        graph.definitions[name] = expression
        return _resolved(Symbol(name, value, self))

    def _text(self, value: Any, reads: list[str]) -> str:
        value = _resolved(value)
        if type(value) is Symbol:
            reads.append(value.name)
            return value.name
        if type(value) is int:
            return f"({value})"
        if type(value) is list or any(True for _ in _symbols_in(value)):
            entries = "".join([f"{self._text(entry, reads)}, " for entry in value])
            if type(value) in (list, tuple):
                return f"[{entries}]" if type(value) is list else f"({entries})"
            return f"new({self.graph.name_of(type(value))}, ({entries}))"
        return self.graph.name_of(_substituted(value, iter(())))


active_tape: ContextVar[Tape | None] = ContextVar("clblas_tape", default=None)


def _arithmetic(
    function: Callable[[Any, Any], Any], sign: str, neutral: int | None, *, commutes: bool = False
) -> tuple[Callable[[Any, Any], Any], ...]:
    def apply(left: Any, right: Any) -> Any:
        left, right = _resolved(left), _resolved(right)
        if commutes and type(left) is not Symbol:
            left, right = right, left
        if not _are_traceable(left, right):
            return function(concrete(left), concrete(right))
        if type(right) is int and right == neutral:
            return left
        tape = (left if type(left) is Symbol else right).tape
        value = function(_value_of(left), _value_of(right))
        return tape.symbol(value, f"{{}} {sign} {{}}", left, right)

    return apply, lambda self, other: apply(other, self)


def _compared(function: Callable[[Any, Any], bool], sign: str, left: Any, right: Any) -> bool:
    left, right = _resolved(left), _resolved(right)
    if not _are_traceable(left, right):
        return function(concrete(left), concrete(right))
    if type(left) is not Symbol and sign == "==":
        left, right = right, left
    tape = (left if type(left) is Symbol else right).tape
    holds = function(_value_of(left), _value_of(right))
    if type(left) is not type(right) or left.name != right.name:
        tape.guards[tape.expression(f"{{}} {sign} {{}}", left, right)] = holds
        if holds and sign == "==":
            tape.equals[left.name] = right
    return holds


class Symbol:
    """An integer, or the bytes of a struct, that a variable of the tape's graph computes."""

    __slots__ = ("name", "tape", "value")

    def __init__(self, name: str, value: Any, tape: Tape) -> None:
        self.name, self.value, self.tape = name, value, tape

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """With this, `isinstance` takes it for its value."""
        return type(self.value)

    __add__, __radd__ = _arithmetic(operator.add, "+", 0, commutes=True)
    __sub__, __rsub__ = _arithmetic(operator.sub, "-", 0)
    __mul__, __rmul__ = _arithmetic(operator.mul, "*", 1, commutes=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "//", 1)
    __mod__, __rmod__ = _arithmetic(operator.mod, "%", None)
    __pow__, __rpow__ = _arithmetic(operator.pow, "**", 1)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift, "<<", 0)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift, ">>", 0)
    __and__, __rand__ = _arithmetic(operator.and_, "&", None, commutes=True)
    __or__, __ror__ = _arithmetic(operator.or_, "|", 0, commutes=True)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return _magnitude(self)

    def bit_length(self) -> Any:
        return _bit_length(cast(int, self))

    def __eq__(self, other: object) -> bool:
        is_number = isinstance(other, Symbol | int | float | complex | np.number)
        return _compared(operator.eq, "==", self, other) if is_number else NotImplemented

    def __lt__(self, other: Any) -> bool:
        return _compared(operator.lt, "<", self, other)

    def __gt__(self, other: Any) -> bool:
        return _compared(operator.lt, "<", other, self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        return bool(self.value) if type(self.value) is bytes else self != 0

    def __index__(self) -> int:
        return operator.index(concrete(self))

    def __hash__(self) -> int:
        return hash(concrete(self))

    def __truediv__(self, other: Any) -> Any:
        return concrete(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / concrete(self)

    def __format__(self, specification: str) -> str:
        return format(concrete(self), specification)

    def __repr__(self) -> str:
        return repr(concrete(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(concrete(self), dtype)


def concrete(value: T) -> T:
    """The plain value. If it is a symbol, the plan then holds for that value alone."""
    symbol = _resolved(value)
    if type(symbol) is Symbol:
        tape = symbol.tape
        tape.guards[tape.expression("{}", symbol)] = tape.equals[symbol.name] = symbol.value
        symbol = symbol.value
    return cast(T, symbol)


def _resolved(value: Any) -> Any:
    while type(value) is Symbol and value.name in value.tape.equals:
        value = value.tape.equals[value.name]
    return value


def _value_of(value: Any) -> Any:
    return value.value if type(value) is Symbol else value


def _are_traceable(left: Any, right: Any) -> bool:
    return Symbol in (kinds := {type(left), type(right)}) and kinds <= {Symbol, int, bool}


def _symbols_in(value: Any) -> Iterator[Symbol]:
    if isinstance(value, tuple):
        for entry in value:
            yield from _symbols_in(entry)
    elif type(value := _resolved(value)) is Symbol:
        yield value


def _substituted(value: Any, numbers: Iterator[Any]) -> Any:
    """Nested tuples, with the next of these numbers in place of each symbol or ellipsis."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_substituted(entry, numbers) for entry in value])
    value = _resolved(value)
    return next(numbers) if type(value) is Symbol or value is ... else value


def of_sizes(function: F, form: str = "") -> F:
    """A pure function of integers, which is called again at launch and not traced into.

    `form` is the same for two arguments as an expression, which takes less time than a call.
    """
    is_python = isinstance(function, FunctionType)
    at_launch = functools.lru_cache(_MOST_REMEMBERED)(function) if is_python else function

    @functools.wraps(function)
    def called(*arguments: Any) -> Any:
        if (tape := active_tape.get()) is None:
            return function(*arguments)
        value = function(*map(_value_of, arguments))
        if not any(True for _ in _symbols_in(arguments)):
            return value
        if form and len(arguments) == 2:
            return tape.symbol(value, form, *arguments)
        return tape.symbol(value, "{}(" + "{}, " * len(arguments) + ")", at_launch, *arguments)

    return cast(F, called)


class Decision(dict[tuple[int, ...], int]):
    """For the values of the symbols among a function's arguments, the number of its outcome."""

    def __init__(self, function: Callable[..., Any], outline: tuple[Any, ...]) -> None:
        self.question = function, outline
        self.outcomes: list[Any] = []

    def __missing__(self, numbers: tuple[int, ...]) -> int:
        function, outline = self.question
        outcome = function(*_substituted(outline, iter(numbers)))
        if outcome not in self.outcomes:
            self.outcomes.append(outcome)
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        number = self[numbers] = self.outcomes.index(outcome)
        return number


def decided(function: Callable[..., T], *arguments: Any) -> T:
    """What a pure function chooses. The plan holds for all sizes that get the same choice.

    The choice is remembered by the symbols in the arguments, so round those to a few classes.
    """
    if (tape := active_tape.get()) is None:
        return function(*arguments)
    symbols, decisions = tuple(_symbols_in(arguments)), tape.graph.decisions
    question = function, _substituted(arguments, itertools.repeat(...))
    decision = next((each for each in decisions if each.question == question), None)
    if decision is None:
        decisions.append(decision := Decision(*question))
    number = decision[tuple(symbol.value for symbol in symbols)]
    if symbols:
        concrete(tape.symbol(number, "{}[{}]", decision, symbols))
    return cast(T, decision.outcomes[number])


_magnitude, _bit_length = of_sizes(abs), of_sizes(int.bit_length)
# These take the places of `min`, `max`, `math.gcd` and `struct.pack` where sizes are in play.
least, most = of_sizes(min, "{0} if {0} < {1} else {1}"), of_sizes(max, "{1} if {0} < {1} else {0}")
gcd, packed = of_sizes(math.gcd), of_sizes(struct.pack)

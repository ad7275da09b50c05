"""Plans that take their sizes at launch, so that a new shape costs a look-up and some arithmetic.

A call's pattern is its key without the lengths, strides, offsets and integers. Once a pattern has
met a few shapes, its definition is run again on symbols. That gives the guards under which the
same kernels serve, and the arithmetic from the sizes to the plan's values, which is compiled. A
guard that fails leads on to the plan for that outcome, so a pattern's plans form a tree.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from clblas.calls.device_array import DeviceArray
from clblas.calls.prepared import Prepared
from clblas.core.layouts import Layout
from clblas.core.symbols import Expression, Graph, Symbol, Tape, active_tape
from clblas.runtime.kept_plans import Kept

logger = logging.getLogger("clblas")

# Tracing takes as long as planning does several times, so a way out of the tree must recur first.
MISSES_BEFORE_TRACING = 2
_MOST_BRANCHES, _MOST_PLANS = 256, 1024
# Smaller integers are mostly flags, which decide the kernels.
_LEAST_SIZE = 3

_tracing = threading.RLock()


def split_key(key: Sequence[Any], count: int) -> tuple[Hashable, list[int]]:
    """The pattern and the sizes of a key, whose first `count` entries are for the arguments."""
    pattern = [*key, Pattern]
    sizes: list[int] = []
    for position in range(count):
        if (kind := type(entry := key[position])) is Layout:
            element, shape, strides, offset = entry
            pattern[position] = element, len(shape)
            sizes += (*shape, *strides, offset)
        elif kind is int and entry >= _LEAST_SIZE:
            pattern[position] = Symbol
            sizes.append(entry)
    return tuple(pattern), sizes


class _Node:
    """`compute` gives the values of `prepared` for some sizes; or else the number of the first
    guard that they fail, and its value."""

    prepared: Prepared

    def __init__(self, compute: Callable[..., Any], guards: list[tuple[Expression, Any]]) -> None:
        self.compute, self.guards = compute, guards
        # What holds for all sizes that get this far.
        self.known: dict[Expression, Any] = {}
        # Each way out has a node, or else a count of the shapes that have gone that way.
        self.branches: dict[Hashable, _Node | int] = {}


class Pattern(Kept):
    def __init__(self) -> None:
        self._root, self._graph, self._plans = _Node(lambda *_: (), []), Graph(), 0

    def find(self, sizes: list[int]) -> tuple[_Node, Any]:
        """A node and its plan's values, as a list; or the node and the way out that has no plan."""
        node = self._root
        while type(outcome := node.compute(*sizes)) is not list:
            if type(branch := node.branches.get(outcome)) is not _Node:
                break
            node = branch
        return node, outcome

    def learn(
        self,
        key: Sequence[Any],
        given: Sequence[Any],
        sizes: list[int],
        prepared: Prepared,
        prepare: Callable[[Sequence[Any]], Prepared],
    ) -> bool:
        """Note a call that had to be planned, and say whether its plan now serves others too."""
        with _tracing:
            parent, way = self.find(sizes)
            if type(way) is list or self._plans >= _MOST_PLANS:
                return False
            if len(parent.branches) >= _MOST_BRANCHES:
                parent.branches = {w: b for w, b in parent.branches.items() if type(b) is _Node}
            misses = parent.branches.get(way, 0)
            assert type(misses) is int
            parent.branches[way] = misses + 1
            if misses + 1 != MISSES_BEFORE_TRACING:
                return False
            known = parent.known | dict(parent.guards[: way[0]] if way else ())
            if way:
                known[parent.guards[way[0]][0]] = way[1]
            try:
                node = self._traced(key, given, sizes, known, prepared, prepare)
            except Exception:
                logger.debug("a plan serves only its own sizes", exc_info=True)
                return False
            # Other threads follow the branches without the lock, so the node must be whole first.
            node.known, node.prepared = known, prepared
            parent.branches[way] = node
            self._plans += 1
        return True

    def _traced(
        self,
        key: Sequence[Any],
        given: Sequence[Any],
        sizes: list[int],
        known: dict[Expression, Any],
        prepared: Prepared,
        prepare: Callable[[Sequence[Any]], Prepared],
    ) -> _Node:
        tape = Tape(self._graph)
        names = [f"size{number}" for number in range(len(sizes))]
        symbols: Any = (Symbol(name, size, tape) for name, size in zip(names, sizes, strict=True))
        token = active_tape.set(tape)
        try:
            traced = prepare([_symbolic(*each, symbols) for each in zip(given, key, strict=False)])
            # Comparing puts a guard on any symbol that has strayed outside the values.
            if traced.outline() != prepared.outline():
                raise ValueError("symbols give another plan than numbers do")
            values = tape.expression("{}", traced.plan.values)
        finally:
            active_tape.reset(token)
        guards = [(guard, value) for guard, value in tape.guards.items() if guard not in known]
        compute = _compiled(self._graph, names, guards, values)
        if compute(*sizes) != prepared.plan.values:
            raise ValueError("symbols give other values than numbers do")
        return _Node(compute, guards)


def _symbolic(value: Any, entry: Any, symbols: Any) -> Any:
    """An argument with symbols for what `split_key` takes out of its entry."""
    if type(entry) is Layout:
        shape, strides = (tuple(next(symbols) for _ in entry.shape) for _ in range(2))
        layout = Layout(entry.element, shape, strides, next(symbols))
        return DeviceArray(layout, value.storage, value.queue)
    return next(symbols) if type(entry) is int and entry >= _LEAST_SIZE else value


def _compiled(
    graph: Graph, names: list[str], guards: list[tuple[Expression, Any]], values: Expression
) -> Callable[..., Any]:
    """It is straight-line arithmetic. An interpreter of the graph would take ten times as long."""
    lines, defined = [f"def compute({', '.join(names)}):"], set(names)

    def text_of(expression: Expression) -> str:
        for name in expression.reads:
            if name not in defined:
                lines.append(f"{name} = {text_of(graph.definitions[name])}")
                defined.add(name)
        return expression.text

    for number, (guard, value) in enumerate(guards):
        text = text_of(guard)
        if guard.reads != (text,):
            lines.append(f"if {'not ' * value}{text}: return {number}, {not value}")
        else:
            lines.append(f"if {text} != {int(value)}: return {number}, {text}")
    lines.append(f"return {text_of(values)}")
    made: dict[str, Any] = {}
    exec("\n ".join(lines), graph.constants, made)
    return made["compute"]  # type: ignore[no-any-return]

"""Work that has been put off, as a graph, and its division into kernels."""

from __future__ import annotations

import itertools
import math
import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from clblas.calls.device_array import DeviceArray
from clblas.core.elements import Element
from clblas.core.formulas import Calculation, Fold, Formula, Step
from clblas.core.layouts import Layout
from clblas.families.arrays.map_layout import most_axes
from clblas.routines.arrays.calculation import Output, Task, run_task

# A kernel of more steps takes longer to build than the next one would take to launch many times.
_MOST_STEPS = 96
# A kernel takes no more operands than leave it room for this many axes.
_LEAST_AXES = 3

_SLOT = vars(DeviceArray)["storage"]
_serials = itertools.count()
_by_serial, _by_weight = operator.attrgetter("serial"), operator.attrgetter("weight")


class Number(NamedTuple):
    value: Any
    element: Element
    saturates: bool


Operand: TypeAlias = "Node | DeviceArray | Number"


class Node:
    """A formula of some operands; or with a fold, the reduction of one along `axes`."""

    __slots__ = (
        *("array", "axes", "depth", "fold", "formula", "layout", "lock", "operands", "owner"),
        *("serial", "weight"),
    )
    # That of the fusion which holds it, since several threads may ask for its value at once.
    lock: Any

    def __init__(
        self,
        formula: Formula,
        operands: Sequence[Operand],
        layout: Layout,
        fold: Fold | None = None,
        axes: tuple[int, ...] = (),
    ) -> None:
        self.formula, self.operands, self.layout = formula, operands, layout
        self.fold, self.axes, self.serial = fold, axes, next(_serials)
        # The longest chain of steps that ends here, and all its steps, with shared ones repeated.
        self.depth = self.weight = 1
        for each in operands:
            if type(each) is Node and each.array is None:
                self.depth, self.weight = max(self.depth, each.depth + 1), self.weight + each.weight
        self.array: DeviceArray | None = None
        self.owner: weakref.ref[Deferred] | None = None

    @property
    def space(self) -> tuple[int, ...]:
        """The shape that its kernel goes through."""
        return self.operands[0].layout.shape if self.fold else self.layout.shape  # type: ignore[union-attr]

    def resolve(self, result: Any) -> None:
        """Its array, and the one that the caller holds, are now in the storage of `result`."""
        self.array, self.operands = DeviceArray(self.layout, result.storage, result.queue), ()
        held: Any = self.owner and self.owner()
        if held is not None:
            # The class changes last, so that no thread takes the node for the storage.
            held.node, held.queue = result.storage, result.queue
            held.__class__ = DeviceArray.public if self.layout.shape else DeviceArray.scalar


class Deferred(DeviceArray):
    """An array that has not been computed. The first look at its storage makes it a plain one."""

    __slots__ = ()
    # The subclass that also has the methods of `clblas.Array`.
    with_methods: ClassVar[type[Any]]
    # The node lies in the slot that is for the storage.
    node: Any = _SLOT

    @property
    def storage(self) -> Any:  # type: ignore[override]
        if type(node := _SLOT.__get__(self)) is Node:
            with node.lock:
                if node.array is None:
                    evaluate([node])
        return _SLOT.__get__(self)


def pending_under(targets: Iterable[Node]) -> list[Node]:
    """These and the nodes that they wait for, each after its operands."""
    found = set(unvisited := [*targets])
    while unvisited:
        for each in unvisited.pop().operands:
            if type(each) is Node and each.array is None and each not in found:
                found.add(each)
                unvisited.append(each)
    return sorted(found, key=_by_serial)


def reads(node: Node, root: object) -> bool:
    """Whether its value depends on memory with this root."""
    operands = (each for own in pending_under([node]) for each in own.operands)
    arrays = (each.array if type(each) is Node else each for each in operands)
    return any(isinstance(each, DeviceArray) and each.storage.root == root for each in arrays)


def evaluate(targets: Sequence[Node], out: DeviceArray | None = None) -> None:
    """Compute nodes, in as few kernels as may be. `out` takes the value of a single formula.

    A reduction must be whole before its result is used, so it ends a stage.
    """
    nodes = pending_under(targets)
    if len(targets) == 1 and not any(node.fold for node in nodes[:-1]):
        _launch(targets, nodes, out)
        return
    stages: dict[Node, int] = {}
    groups: dict[tuple[int, int, tuple[int, ...]], list[Node]] = {}
    for node in nodes:
        pending = (each for each in node.operands if type(each) is Node and each in stages)
        stages[node] = max((stages[each] + bool(each.fold) for each in pending), default=0)
        if node.fold or node in targets:
            groups.setdefault((stages[node], math.prod(node.space), node.space), []).append(node)
    for _, group in sorted(groups.items()):
        # Whole results go with the first reduction, which passes through them anyway.
        for axes in dict.fromkeys(node.axes for node in group if node.fold) or [()]:
            own = [n for n in group if n.array is None and (n.axes == axes or not n.fold)]
            _launch(own, pending_under(own), out if own[0] in targets else None)


def _launch(targets: Sequence[Node], nodes: list[Node], out: DeviceArray | None) -> None:
    """The targets go through one shape, and no reduction is among what they wait for."""
    inputs: list[Any] = []
    numbers: list[tuple[Element, bool] | None] = []
    # Until the inputs have been counted, a step has a negative number.
    places: dict[object, int] = {}
    steps: list[tuple[Formula, Element, list[int]]] = []
    parts = 0
    for node in nodes:
        arguments = []
        for each in node.operands:
            if type(each) is Number:
                arguments.append(len(inputs))
                inputs.append(each.value)
                numbers.append(each[1:])
                parts += each.element.parts
                continue
            array: Any = each if type(each) is not Node or each.array is None else each.array
            key = array if type(array) is Node else (array.storage, array.layout)
            if key not in places:
                places[key] = len(inputs)
                inputs.append(array)
                numbers.append(None)
            arguments.append(places[key])
        arrays = numbers.count(None) + len(targets)
        if len(steps) == _MOST_STEPS or most_axes(arrays, parts) < _LEAST_AXES:
            _launch_in_parts(targets, nodes[: len(steps)], out)
            return
        places[node] = ~len(steps)
        steps.append(
            (node.formula, node.fold.element if node.fold else node.layout.element, arguments)
        )

    count = len(inputs)
    calculation = Calculation(
        tuple(
            [Step(f, e, tuple([a if a >= 0 else count + ~a for a in own])) for f, e, own in steps]
        ),
        tuple([count + ~places[node] for node in targets]),
    )
    outputs = [
        Output((node if out is None else out).layout.element, _order_of(node.layout), node.fold)
        for node in targets
    ]
    axes = max(node.axes for node in targets)
    results = run_task(Task(calculation, tuple(numbers), tuple(outputs), axes), out, *inputs)
    for node, result in zip(targets if out is None else (), results, strict=False):
        node.resolve(result)


def _launch_in_parts(targets: Sequence[Node], fitting: list[Node], out: DeviceArray | None) -> None:
    """`fitting` are the first steps, which one kernel has room for."""
    if len(targets) > 1:
        first, targets = targets[: len(targets) // 2], targets[len(targets) // 2 :]
    else:
        first = [max(fitting, key=_by_weight)]
    for own, target in (first, None), (targets, out):
        if own := [node for node in own if node.array is None]:
            _launch(own, pending_under(own), target)


def _order_of(layout: Layout) -> str:
    return "F" if len(layout.shape) > 1 and not layout.is_dense("C") else "C"

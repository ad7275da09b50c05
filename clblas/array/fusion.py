"""`clblas.fuse`. The function runs at every call, and its element-wise work is put off meanwhile.

Python's numbers, branches and globals therefore mean what they always do, and whatever cannot be
fused computes its operands first.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from clblas.array.functions.conversion import device_array, has_float64, queue_among
from clblas.array.graph import Deferred, Node, Number, Operand, evaluate, reads
from clblas.calls.arguments import describe
from clblas.calls.deferral import active_fusion
from clblas.calls.device_array import DeviceArray
from clblas.calls.keys import NUMBER_TYPES
from clblas.core.elements import Element, Kind
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, Error
from clblas.core.formulas import Fold, Formula, conversion
from clblas.core.layouts import Layout
from clblas.core.promotion import casts_within_kind
from clblas.core.views import broadcast_shapes, dense_strides
from clblas.routines.arrays.broadcasting import broadcasts_to, literal, order_of, unfit_output
from clblas.routines.arrays.resolution import Typed, resolved
from clblas.runtime.driver_errors import explained
from clblas.runtime.storage import Storage

P = ParamSpec("P")
R = TypeVar("R")

# A longer chain is computed at once, so that a loop keeps neither its steps nor their operands.
_LONGEST_CHAIN = 64
# Every dtype of numbers holds the integers from 0 up to this.
_HELD_BY_ALL = 128


def fuse(function: Callable[P, R]) -> Callable[P, R]:
    """Make one kernel of a function's entry-by-entry work on device arrays, with a last reduction.

    Slices, broadcasting and several results fuse too. Anything else runs as it does outside.
    """
    if not callable(function):
        raise ArgumentTypeError(f"fuse: it was given {describe(function)}, but needs a function")

    @functools.wraps(function)
    def fused(*args: P.args, **kwargs: P.kwargs) -> R:
        if (outer := active_fusion.get()) is not None and not outer.is_over:
            return function(*args, **kwargs)
        token = active_fusion.set(fusion := Fusion())
        try:
            return function(*args, **kwargs)
        finally:
            active_fusion.reset(token)
            fusion.is_over = True
            # The function's own variables have gone, so what is left are its results.
            fusion.settle()

    return fused


class Fusion:
    """The arrays that have been put off, for as long as somebody holds them."""

    def __init__(self) -> None:
        self._held: list[weakref.ref[Deferred]] = []
        # A task that the function started has a copy of its context, and so still comes here.
        self.is_over = False
        self._lock = threading.RLock()

    def apply(self, name: str, operands: Sequence[Any], out: Any = None) -> Any:
        """An element-wise function, by its name in `resolved`. An operand is on the device."""
        node, queue = _node_for(name, operands)
        if out is None:
            return self._holding(node, queue)
        element, layout = node.layout.element, out.layout
        if not casts_within_kind(element, layout.element):
            raise explained(name, unfit_output(element, layout.element))
        if not broadcasts_to(node.layout.shape, layout.shape):
            raise ArgumentValueError(
                f"{name}: out has shape {layout.shape}, but must be {node.layout.shape}"
            )
        if isinstance(out, Deferred) and node.layout.shape == layout.shape and out._is_writeable:
            # Nothing can be a view of it yet, so it may as well stand for the new value.
            owner, out.node.owner = out.node.owner, None
            out.node = Node(conversion(element), [node], layout)
            out.node.owner, out.node.lock = owner, self._lock
        else:
            self.settle(out.storage)
            evaluate([node], out)
        return out

    def converted(self, x: Any, element: Element) -> Any:
        layout = Layout(element, x.shape, dense_strides(x.shape, order_of([x.layout])))
        return self._holding(Node(conversion(x.layout.element), [_operand(x)], layout), x.queue)

    def reduced(
        self, fold: Fold, x: Any, axes: Sequence[int], shape: tuple[int, ...], element: Element
    ) -> Any:
        """The fold of x, which is not empty, along some axes. The result has this shape."""
        layout, operands = Layout(element, shape, dense_strides(shape)), [_operand(x)]
        node = Node(conversion(x.layout.element), operands, layout, fold, tuple(sorted(axes)))
        return self._holding(node, x.queue)

    def store(self, value: Any, out: Any) -> bool:
        """out[...] = value in the kernel that computes the value, if that can be done."""
        self.settle(out.storage)
        if not isinstance(value, Deferred) or value.node.fold:
            return False
        if fits := broadcasts_to(value.shape, out.shape):
            evaluate([value.node], out)
        return fits

    def settle(self, storage: Storage | None = None) -> None:
        """Compute what is still held and reads this storage; or for None, all that is held."""
        with self._lock:
            held = [array for each in self._held if isinstance(array := each(), Deferred)]
            self._held = [array.node.owner for array in held]
            if nodes := [a.node for a in held if storage is None or reads(a.node, storage.root)]:
                evaluate(nodes)

    def _holding(self, node: Node, queue: Any) -> Any:
        array = object.__new__(Deferred.with_methods)
        array.layout, array.node, array.queue, array._is_writeable = node.layout, node, queue, True
        node.owner, node.lock = weakref.ref(array), self._lock
        self._held.append(node.owner)
        if self.is_over:
            self.settle()
        return array


def _operand(x: Any) -> Operand:
    if not isinstance(x, Deferred):
        return x  # type: ignore[no-any-return]
    if (node := x.node).depth >= _LONGEST_CHAIN:
        evaluate([node])
    return node  # type: ignore[no-any-return]


def _node_for(name: str, given: Sequence[Any]) -> tuple[Node, Any]:
    queue, operands = queue_among(given), [*given]
    if name == "pow" and type(given[1]) is int and given[1] == 2:
        # The general power would be built into the kernel, only never to run.
        is_real = isinstance(x := given[0], DeviceArray) and x.layout.element.kind is Kind.REAL
        name, operands = ("square", [x]) if is_real else (name, operands)
    signature: list[Typed | Layout] = []
    for place, each in enumerate(operands):
        if type(each) in NUMBER_TYPES:
            signature.append(Typed.of_number(each))
        else:
            array = each if isinstance(each, DeviceArray) else device_array(each, queue)
            signature.append(array.layout)
            operands[place] = _operand(array)
    try:
        formula, layout, numbers = _step_for(name, tuple(signature), has_float64(queue))
        for place, saturates in numbers:
            value, element = operands[place], formula.operands[place]
            if type(value) is int and not 0 <= value < _HELD_BY_ALL:
                # At the launch, its error would keep the other results from being computed.
                literal(f"x{place + 1}", element, saturates).packed(value)
            operands[place] = Number(value, element, saturates)
    except Error as error:
        raise explained(name, error) from None
    return Node(formula, operands, layout), queue


@functools.lru_cache(maxsize=4096)
def _step_for(
    name: str, signature: tuple[Typed | Layout, ...], has_float64: bool
) -> tuple[Formula, Layout, list[tuple[int, bool]]]:
    """The formula, the layout of its result, and the place of each number and if it saturates."""
    typed = [Typed(each.element) if isinstance(each, Layout) else each for each in signature]
    formula, element, saturating = resolved(name, typed, has_float64)
    layouts = [each for each in signature if isinstance(each, Layout)]
    if (shape := broadcast_shapes(*(each.shape for each in layouts))) is None:
        shapes = " and ".join(str(each.shape) for each in layouts)
        raise ArgumentValueError(f"the operands have shapes {shapes}, which do not broadcast")
    places = [place for place, each in enumerate(signature) if isinstance(each, Typed)]
    layout = Layout(element, shape, dense_strides(shape, order_of(layouts)))
    return formula, layout, [(place, place in saturating) for place in places]

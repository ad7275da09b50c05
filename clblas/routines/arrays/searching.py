"""The routines behind `searchsorted` and `flatnonzero`."""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import BOOLEAN, INDEX, STORED
from clblas.core.errors import ArgumentValueError
from clblas.families.arrays.search import BINARY_SEARCH, COMPACT, Mask, Search
from clblas.routines.arrays.axes import along_axis

_MODULE = "clblas.numpy"
_ORDERED = tuple(element for element in STORED if not element.is_complex)


def _search(
    call: Call,
    a: Operand,
    v: Operand,
    side: str = "left",
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Where each of v belongs in the ascending vector a, which has its dtype."""
    call.begin(queue, wait_for, a=OwnType(a), v=OwnType(v))
    if side not in ("left", "right"):
        raise ArgumentValueError(f"side is {side!r}, but must be 'left' or 'right'")
    if len(call.shape("a")) != 1:
        raise ArgumentValueError(f"a has shape {call.shape('a')}, but must be a vector")
    element = call.own_element("v", (call.own_element("a", _ORDERED),))
    places = call.new(call.shape("v"), "C", INDEX)
    if places.size:
        values, _ = along_axis(call, call.array("v", element), None)
        BINARY_SEARCH(call.plan, Search(call.array("a", element), values, places, side == "right"))
    return Result(places)


def _true_places(
    call: Call, mask: Operand, count: int, *, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    """The indices, in C order, of the first `count` true entries. There must be so many."""
    call.begin(queue, wait_for, mask=OwnType(mask))
    element, places = call.own_element("mask", (BOOLEAN,)), call.new((count,), "C", INDEX)
    if count:
        COMPACT(call.plan, Mask(along_axis(call, call.array("mask", element), None)[0], places))
    return Result(places)


search = form(_search, "searchsorted", *_ORDERED, module=_MODULE)
true_places = form(_true_places, "flatnonzero", BOOLEAN, module=_MODULE)

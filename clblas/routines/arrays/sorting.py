"""The definitions of `sort`, `argsort` and `top_k`."""

from __future__ import annotations

import math
from typing import Any

from clblas.calls.arguments import Events, Operand, Queue, count, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import INDEX, STORED
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.families.arrays.sort import SORT
from clblas.families.arrays.sort_problem import MAX_LENGTH, Entries, Sorting
from clblas.routines.arrays.axes import along_axis, one_axis
from clblas.routines.arrays.indexing import MODULE

_ORDERED = tuple(element for element in STORED if not element.is_complex)


def _sort(
    call: Call,
    x: Operand,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """A sorted copy of x along `axis`, or of the flattened x for None.

    NaN is greater than every number. Equal entries keep their order, whatever `stable` says.
    """
    call.begin(queue, wait_for, x=OwnType(x))
    source, along = _lines(call, axis)
    values = call.new(source.shape, "C", source.element)
    _plan_sort(call, source, along, Entries(values), descending)
    return Result(values)


def _argsort(
    call: Call,
    x: Operand,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool = True,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The int64 indices that sort x along `axis`, or the flattened x for None.

    NaN is greater than every number. Equal entries keep their order, whatever `stable` says.
    """
    call.begin(queue, wait_for, x=OwnType(x))
    source, along = _lines(call, axis)
    indices = call.new(source.shape, "C", INDEX)
    _plan_sort(call, source, along, Entries(None, indices), descending)
    return Result(indices)


def _top_k(
    call: Call,
    x: Operand,
    k: int,
    axis: int | None = -1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The k greatest entries along `axis`, the greatest first, and their int64 indices.

    NaN is greater than every number. Of equal entries, the earlier comes first.
    """
    call.begin(queue, wait_for, x=OwnType(x))
    source, along = _lines(call, axis)
    wanted = count("k", k)
    if wanted > source.shape[along]:
        raise ArgumentValueError(f"k is {wanted}, but the axis has {source.shape[along]} entries")
    shape = source.sliced(along, 0, wanted).shape
    values, indices = call.new(shape, "C", source.element), call.new(shape, "C", INDEX)
    _plan_sort(call, source, along, Entries(values, indices), descending=True)
    return Result(values), Result(indices)


def _lines(call: Call, axis: Any) -> tuple[View, int]:
    element, shape = call.own_element("x", _ORDERED), call.shape("x")
    n = math.prod(shape) if axis is None else shape[one_axis(axis, shape)]
    if n > MAX_LENGTH:
        raise ArgumentValueError(f"x has lines of {n:,} entries, but the limit is {MAX_LENGTH:,}")
    return along_axis(call, call.array("x", element), axis)


def _plan_sort(call: Call, x: View, axis: int, result: Entries, descending: Any) -> None:
    is_descending = bool(integer("descending", descending))
    order = [*(each for each in range(len(x.shape)) if each != axis), axis]
    if result.layout.size:
        lines = Entries(*(view.permuted(order) if view else None for view in result))
        SORT(call.plan, Sorting(x.permuted(order), lines, is_descending))


sort = form(_sort, "sort", *_ORDERED, module=MODULE)
argsort = form(_argsort, "argsort", *_ORDERED, module=MODULE)
top_k = form(_top_k, "top_k", *_ORDERED, module=MODULE)

"""The definitions of `clblas.reductions`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Concatenate, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Number, Operand, Queue, describe, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, P, form
from clblas.calls.operands import OwnType, element_of
from clblas.calls.results import Result
from clblas.core.elements import (
    BOOLEAN,
    FLOAT32,
    FLOAT64,
    INDEX,
    INTEGERS,
    REALS,
    STORED_BY_DTYPE,
    Element,
    Kind,
)
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.families.arrays.along_axis import ALONG_AXIS, EXTREME_KINDS, INDEX_KINDS, AxisProblem
from clblas.families.arrays.lines import UINT64
from clblas.families.arrays.scan import SCAN, ScanProblem
from clblas.routines.arrays.axes import along_lines, in_memory_order, one_axis, some_axes

Axes: TypeAlias = int | tuple[int, ...] | None

_MODULE = "clblas.reductions"
_ORDERED = (*REALS, *INTEGERS, BOOLEAN)


def _total(
    kind: str,
    call: Call,
    x: Operand,
    axis: Axes = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    source = _begin(call, queue, wait_for, x, out)
    floating = _floating_out(call, source.element) if dtype is None else None
    element = floating or _element_of_totals(call, source.element, dtype)
    if kind == "prod" and "x" in call.host_arrays and dtype is None and out is None:
        # A product of integers would soon wrap round in int64.
        element = _element_of_means(call, source.element)
    return _reduce(call, kind, source, axis, keepdims, element)


def _extreme(
    kind: str,
    call: Call,
    x: Operand,
    axis: Axes = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    source = _begin(call, queue, wait_for, x, out)
    element = _floating_out(call, source.element) or source.element
    return _reduce(call, kind, source, axis, keepdims, element)


def _index_of_extreme(
    kind: str,
    call: Call,
    x: Operand,
    axis: int | None = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    source = _begin(call, queue, wait_for, x, out)
    axis = None if axis is None else one_axis(axis, source.shape)
    return _reduce(call, kind, source, axis, keepdims, INDEX)


def _mean(
    call: Call,
    x: Operand,
    axis: Axes = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The mean along `axis`, or over all of x."""
    source = _begin(call, queue, wait_for, x, out)
    return _reduce(call, "mean", source, axis, keepdims, _element_of_means(call, source.element))


def _var(
    call: Call,
    x: Operand,
    axis: Axes = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    correction: Number = 0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The variance along `axis`, or over all of x. Its divisor is the count less `correction`."""
    source = _begin(call, queue, wait_for, x, out)
    element = call.element = _element_of_means(call, source.element)
    less = call.scalar("correction", correction)
    return _reduce(call, "var", source, axis, keepdims, element, less)


def _softmax(
    kind: str,
    call: Call,
    x: Operand,
    axis: Axes = -1,
    out: Operand | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    source = call.array("x")
    axes = in_memory_order(source, some_axes(axis, source.shape))
    result = call.output_array("out", source.shape)

    def run(x: View, y: View) -> None:
        ALONG_AXIS(call.plan, AxisProblem(kind, x, y))

    if source.size:
        along_lines(call, source, result.view, axes, run)
    return result


def _logsumexp(
    call: Call,
    x: Operand,
    axis: Axes = None,
    out: Operand | None = None,
    keepdims: bool = False,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The logarithm of the sum of exp(x) along `axis`, or over all of x. It never overflows."""
    call.begin(queue, wait_for, x=x, out=OwnType(out))
    return _reduce(call, "logsumexp", call.array("x"), axis, keepdims, call.element)


def _cumulative(
    kind: str,
    call: Call,
    x: Operand,
    axis: int | None = None,
    out: Operand | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    source = _begin(call, queue, wait_for, x, out)
    if axis is None and len(source.shape) > 1:
        raise ArgumentValueError(f"x has shape {source.shape}, so axis must be given")
    if not source.shape:
        source = source._replace(shape=(1,), strides=(1,))
    along, shape = one_axis(0 if axis is None else axis, source.shape), list(source.shape)
    shape[along] += bool(integer("include_initial", include_initial))
    is_total = kind in ("sum", "prod")
    element = _element_of_totals(call, source.element, dtype) if is_total else source.element
    result = call.output_array("out", tuple(shape), element)

    def run(x: View, y: View) -> None:
        SCAN(call.plan, ScanProblem(kind, x, y))

    if result.view.size:
        along_lines(call, source, result.view, [along], run)
    return result


def _begin(call: Call, queue: Queue, wait_for: Events, x: Operand, out: Operand | None) -> View:
    call.begin(queue, wait_for, x=OwnType(x), out=OwnType(out))
    if "x" in call.host_arrays and call.dtype("x").kind not in "biu":
        return call.array("x", call.supported(element_of({"x": call.host_arrays["x"]}, REALS)))
    return call.array("x", call.own_element("x", _ORDERED))


def _element_of_totals(call: Call, stored: Element, dtype: DTypeLike | None) -> Element:
    is_real = stored.kind is Kind.REAL
    if dtype is None:
        return stored if is_real else UINT64 if stored.dtype.kind == "u" else INDEX
    allowed = REALS if is_real else (*REALS, *INTEGERS)
    with contextlib.suppress(TypeError):
        if (element := STORED_BY_DTYPE.get(np.dtype(dtype))) and element in allowed:
            return call.supported(element)
    raise ArgumentTypeError(
        f"dtype is {describe(dtype)}, but for x of {stored} it must be one of "
        f"{', '.join(map(str, allowed))}"
    )


def _element_of_means(call: Call, stored: Element) -> Element:
    if stored.kind is Kind.REAL:
        return stored
    return FLOAT64 if call.plan.device.has_float64 else FLOAT32


def _floating_out(call: Call, stored: Element) -> Element | None:
    """As in numpy, integers that are reduced into a floating-point `out` are converted first."""
    if stored.kind is Kind.REAL or not call.has("out"):
        return None
    element = STORED_BY_DTYPE.get(call.dtype("out"))
    return call.supported(element) if element and element in REALS else None


def _reduce(
    call: Call,
    kind: str,
    x: View,
    axis: Axes,
    keepdims: bool,
    element: Element,
    correction: Scalar | None = None,
) -> Result:
    axes = some_axes(axis, x.shape)
    if kind in EXTREME_KINDS and any(x.shape[each] == 0 for each in axes):
        raise ArgumentValueError(f"x has shape {x.shape}, but an empty axis has no {kind[-3:]}imum")
    full = tuple(1 if each in axes else n for each, n in enumerate(x.shape))
    shown = [each for each in range(len(full)) if integer("keepdims", keepdims) or each not in axes]
    result = call.output_array("out", tuple(full[each] for each in shown), element)
    strides = dict(zip(shown, result.view.strides, strict=True))
    y = result.view._replace(shape=full, strides=tuple(strides.get(a, 0) for a in range(len(full))))

    def run(x: View, y: View) -> None:
        ALONG_AXIS(call.plan, AxisProblem(kind, x, y, correction))

    if y.size:
        # An index counts in C order. For all else, the order of memory is the quickest.
        along_lines(call, x, y, axes if kind in INDEX_KINDS else in_memory_order(x, axes), run)
    return result


def _form_for(
    name: str,
    kind: str,
    definition: Callable[Concatenate[str, Call, P], Outcome],
    meaning: str,
    elements: tuple[Element, ...] = _ORDERED,
) -> Callable[P, Any]:
    of_kind = functools.partial(definition, kind)
    of_kind.__doc__ = meaning
    return form(of_kind, name, *elements, module=_MODULE)


_OVER = "along `axis`, or over all of x"
_INDEX = f"{_OVER} in C order. The first wins a tie, and a NaN beats all numbers."
_SAFE = "along `axis`, or over all of x for None. It never overflows."
_RUNNING = "along `axis`, which only a vector may leave out. `include_initial` puts a"

sum = _form_for("sum", "sum", _total, f"The sum {_OVER}.")
prod = _form_for("prod", "prod", _total, f"The product {_OVER}.")
min = _form_for("min", "min", _extreme, f"The least entry {_OVER}. A NaN wins.")
max = _form_for("max", "max", _extreme, f"The greatest entry {_OVER}. A NaN wins.")
argmin = _form_for("argmin", "argmin", _index_of_extreme, f"Where the least entry is {_INDEX}")
argmax = _form_for("argmax", "argmax", _index_of_extreme, f"Where the greatest entry is {_INDEX}")
mean = form(_mean, "mean", *_ORDERED, module=_MODULE)
var = form(_var, "var", *_ORDERED, module=_MODULE)
softmax = _form_for("softmax", "softmax", _softmax, f"exp(x) over its sum {_SAFE}", REALS)
log_softmax = _form_for(
    "log_softmax", "log_softmax", _softmax, f"The logarithm of the softmax {_SAFE}", REALS
)
logsumexp = form(_logsumexp, "logsumexp", *REALS, module=_MODULE)
cumulative_sum = _form_for(
    "cumulative_sum", "sum", _cumulative, f"The running sums {_RUNNING} 0 first."
)
cumulative_prod = _form_for(
    "cumulative_prod", "prod", _cumulative, f"The running products {_RUNNING} 1 first."
)
cumulative_min = _form_for("cumulative_min", "min", _cumulative, "The least entries so far.")
cumulative_max = _form_for("cumulative_max", "max", _cumulative, "The greatest entries so far.")

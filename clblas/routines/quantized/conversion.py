"""The definitions behind `quantize`, `dequantize` and `fake_quantize`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Operand, Queue, element_for
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import BOOLEAN, FLOAT32, UINT8, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.formats import FORMATS, Blocks
from clblas.core.views import View
from clblas.families.arrays.apply_function import contiguous_copy, copy_array
from clblas.families.quantized import encode
from clblas.families.quantized.factor import Factor, decode
from clblas.routines.quantized.calibration import extremes_of
from clblas.routines.quantized.operands import (
    DENSE,
    MODULE,
    as_matrices,
    dense_element,
    factor,
    in_blocks,
    member,
    scale_shape,
    with_scales,
)

# From a shape, an order and an element, it makes an array for a part of a quantised one.
Make = Callable[[tuple[int, ...], str, Element], View]


def _quantize(
    call: Call,
    x: Operand,
    format: str,
    axis: int | None = None,
    low: Operand | None = None,
    high: Operand | None = None,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The codes of x, and its scales and zero points if it has those apart.

    The last four operands are vectors along `axis`, or have one entry.
    """
    _begin(call, queue, wait_for, x=x, low=low, high=high, scale=scale, zero_point=zero_point)
    made: list[View] = []

    def make(shape: tuple[int, ...], order: str, element: Element) -> View:
        made.append(call.new(shape, order, element))
        return made[-1]

    _encoded(call, call.array("x", dense_element(call, "x")), FORMATS[format], axis, make)
    return tuple(map(Result, made))


def _fake_quantize(
    call: Call,
    x: Operand,
    format: str,
    axis: int | None = None,
    low: Operand | None = None,
    high: Operand | None = None,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    return_mask: bool = False,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """What x comes back as after `quantize`, and perhaps where it did not saturate."""
    _begin(call, queue, wait_for, x=x, low=low, high=high, scale=scale, zero_point=zero_point)
    given = call.array("x", dense_element(call, "x"))

    def make(shape: tuple[int, ...], order: str, element: Element) -> View:
        return call.plan.scratch(element, shape)

    mask = call.new(given.shape, "C", BOOLEAN) if return_mask else None
    result = _decoded(call, _encoded(call, given, FORMATS[format], axis, make, mask), given.element)
    return (result, Result(mask)) if mask else result


def _dequantize(
    call: Call,
    x: Operand,
    x_scale: Operand | None,
    x_zero_point: Operand | None,
    format: str,
    axis: int | None,
    dtype: DTypeLike,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The numbers that the parts of a quantised array stand for."""
    _begin(call, queue, wait_for, x=x, x_scale=x_scale, x_zero_point=x_zero_point)
    return _decoded(call, factor(call, "x", format, axis), element_for(dtype, DENSE))


def _begin(call: Call, queue: Queue, wait_for: Events, **operands: Any) -> None:
    call.begin(queue, wait_for, **{name: OwnType(each) for name, each in operands.items()})


def _encoded(
    call: Call, x: View, codes: Element, axis: int | None, make: Make, mask: View | None = None
) -> Factor:
    if isinstance(codes, Blocks):
        return _encoded_in_blocks(call, x, codes, make, mask)
    shape = scale_shape(x.shape, axis)
    # A product is quickest where the entries that share a scale are neighbours.
    order = "F" if len(x.shape) == 2 and axis == 1 else "C"
    small = Factor(
        make(x.shape, order, codes),
        make(shape, "C", FLOAT32),
        make(shape, "C", UINT8) if codes is UINT8 else None,
    )

    def given(name: str, element: Element) -> View:
        vector = call.array(name, element)
        strides = tuple(vector.strides[0] if n > 1 and vector.size > 1 else 0 for n in shape)
        return vector._replace(shape=shape, strides=strides)

    if call.has("scale"):
        for name, part in zip(("scale", "zero_point"), small.views[1:], strict=False):
            copy_array(call.plan, given(name, part.element), part)
    elif call.has("low"):
        encode.fit_scales(call.plan, given("low", FLOAT32), given("high", FLOAT32), small)
    else:
        low, high = extremes_of(call, x, axis)
        encode.fit_scales(call.plan, low, high, small)
    target = with_scales(*small.views)
    encode.encode(call.plan, x, target)
    if mask:
        encode.mark_unsaturated(call.plan, x, target, mask)
    return target


def _encoded_in_blocks(call: Call, x: View, codes: Blocks, make: Make, mask: View | None) -> Factor:
    if not x.shape or x.columns % codes.multiple:
        raise ArgumentValueError(
            f"x has shape {x.shape}, but {codes} needs rows that divide into blocks of "
            f"{codes.multiple}; pad them, or use int8"
        )
    raw = make((*x.shape[:-1], codes.row_bytes(x.columns)), "C", UINT8)
    target = in_blocks(raw, codes, -1)
    if x.size:
        rows = as_matrices(Factor(x), target) or as_matrices(
            Factor(contiguous_copy(call.plan, x)), target
        )
        assert rows
        encode.ENCODE_BLOCKS(call.plan, encode.Encoding(rows[0].codes, rows[1], mask))
    return Factor(target)


def _decoded(call: Call, x: Factor, element: Element) -> Result:
    result = call.new(x.codes.shape, "C", element)
    if not (x.element.is_in_blocks and result.size):
        decode(call.plan, x, result)
    elif tall := as_matrices(x, result):
        decode(call.plan, *tall)
    else:
        for index in np.ndindex(*result.shape[:-2]):
            decode(call.plan, Factor(member(index, x.codes)), member(index, result))
    return Result(result)


QUANTIZE: Callable[..., Any] = form(_quantize, "quantize", *DENSE, module=MODULE)
FAKE_QUANTIZE: Callable[..., Any] = form(_fake_quantize, "fake_quantize", *DENSE, module=MODULE)
DEQUANTIZE: Callable[..., Any] = form(_dequantize, "dequantize", *DENSE, module=MODULE)

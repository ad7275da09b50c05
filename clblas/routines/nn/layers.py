"""The linear layer, and the normalisations over the last axis."""

from __future__ import annotations

from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Number, Operand, Queue, activation_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import Mixed
from clblas.calls.results import Result
from clblas.core.elements import REALS
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View, merge_axes
from clblas.families.arrays.apply_function import contiguous_copy
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.nn.normalize import NORMALIZE, Normalization
from clblas.routines.quantized import products
from clblas.routines.quantized.operands import ProductRoutine, begin, factor


def _linear(
    call: Call,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    activation: str | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x @ weight.T + bias, for x of shape (..., inputs) and weight of shape (outputs, inputs).

    `activation` names a function of `clblas.elementwise`, which is applied as the result is stored.
    Either of x and weight may be quantised; see `clblas.quantization`.
    """
    call.begin(queue, wait_for, x=x, weight=Mixed(weight), bias=Mixed(bias))
    inputs, weights = call.array("x"), call.array("weight")
    _check_layer(inputs, weights)
    added, function = _optional_vector(call, "bias", weights.rows), activation_named(activation)
    y = call.new((*inputs.shape[:-1], weights.rows), "C")
    if y.size:
        product = Product(
            call.constant(1),
            _as_rows(call, inputs, 1),
            weights.transposed(),
            call.constant(0),
            _as_rows(call, y, 1),
            epilogue=Epilogue(added, True, function) if added or function else None,
        )
        multiply(call.plan, product)
    return Result(y)


def _quantized_linear(
    call: Call,
    x: Operand,
    x_scale: Operand | None,
    x_zero_point: Operand | None,
    x_format: str | None,
    x_axis: int | None,
    weight: Operand,
    weight_scale: Operand | None,
    weight_zero_point: Operand | None,
    weight_format: str | None,
    weight_axis: int | None,
    dtype: DTypeLike | None,
    bias: Operand | None = None,
    activation: str | None = None,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """`linear`, on the parts of its factors."""
    begin(
        call,
        queue,
        wait_for,
        x=(x, x_scale, x_zero_point),
        weight=(weight, weight_scale, weight_zero_point),
        bias=(bias,),
    )
    element = products.result_element(call, dtype, x=x_format, weight=weight_format)
    inputs = factor(call, "x", x_format, x_axis)
    weights = factor(call, "weight", weight_format, weight_axis)
    _check_layer(inputs.codes, weights.codes)
    y = rows = call.new((*inputs.codes.shape[:-1], weights.codes.rows), "C", element)
    if len(y.shape) == 1:
        inputs, rows = inputs.changed(View.as_row), y.as_row()
    epilogue = products.epilogue_for(call, y, activation)
    products.multiply_stacks(call, inputs, weights, rows, epilogue, element)
    return Result(y)


def _check_layer(x: View, weight: View) -> None:
    if len(weight.shape) != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ArgumentValueError(
            f"x has shape {x.shape} and weight has shape {weight.shape}, but they must be "
            "(..., inputs) and (outputs, inputs)"
        )


def _layer_norm(
    call: Call,
    x: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: Number = 1e-5,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis."""
    call.begin(queue, wait_for, x=x, weight=Mixed(weight), bias=Mixed(bias))
    return _normalize(call, eps, centers=True)


def _rms_norm(
    call: Call,
    x: Operand,
    weight: Operand | None = None,
    eps: Number = 1e-6,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x / sqrt(mean(x ** 2) + eps) * weight, over the last axis."""
    call.begin(queue, wait_for, x=x, weight=Mixed(weight))
    return _normalize(call, eps, centers=False)


def _normalize(call: Call, eps: Number, *, centers: bool) -> Result:
    x = call.array("x")
    if not x.shape:
        raise ArgumentValueError("x is a scalar, but must have an axis to normalise over")
    weight, bias = (_optional_vector(call, name, x.columns) for name in ("weight", "bias"))
    small, y = call.scalar("eps", eps), call.new(x.shape, "C")
    if y.size:
        NORMALIZE(call.plan, Normalization(_as_rows(call, x, 2), weight, bias, y, small, centers))
    return Result(y)


def _optional_vector(call: Call, name: str, length: int) -> View | None:
    if not call.has(name):
        return None
    if call.shape(name) != (length,):
        raise ArgumentValueError(f"{name} has shape {call.shape(name)}, but must be {(length,)}")
    return call.array(name)


def _as_rows(call: Call, x: View, axes: int) -> View:
    """An array with this many axes before its last. It is copied if its strides forbid that."""
    lengths, (strides,) = merge_axes(x.shape[:-1], [x.strides[:-1]])
    if len(lengths) > axes:
        return _as_rows(call, contiguous_copy(call.plan, x), axes)
    missing = axes - len(lengths)
    return x._replace(
        shape=(*[1] * missing, *lengths, x.columns),
        strides=(*[0] * missing, *strides, x.strides[-1]),
    )


linear = ProductRoutine(_linear, _quantized_linear, "linear", REALS, "clblas.nn")
layer_norm = form(_layer_norm, "layer_norm", *REALS, module="clblas.nn")
rms_norm = form(_rms_norm, "rms_norm", *REALS, module="clblas.nn")

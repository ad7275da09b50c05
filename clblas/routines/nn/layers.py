"""The linear layer, and the normalisations over the last axis."""

from __future__ import annotations

from clblas.calls.arguments import Events, Number, Operand, Queue, activation_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.results import Result
from clblas.core.elements import REALS
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View, merge_axes
from clblas.families.arrays.apply_function import contiguous_copy
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.nn.normalize import NORMALIZE, Normalization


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
    """
    call.begin(queue, wait_for, x=x, weight=weight, bias=bias)
    inputs, weights = call.array("x"), call.array("weight")
    if len(weights.shape) != 2 or inputs.shape[-1:] != weights.shape[1:]:
        raise ArgumentValueError(
            f"x has shape {inputs.shape} and weight has shape {weights.shape}, but they must be "
            "(..., inputs) and (outputs, inputs)"
        )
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
    call.begin(queue, wait_for, x=x, weight=weight, bias=bias)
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
    call.begin(queue, wait_for, x=x, weight=weight)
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


linear = form(_linear, "linear", *REALS, module="clblas.nn")
layer_norm = form(_layer_norm, "layer_norm", *REALS, module="clblas.nn")
rms_norm = form(_rms_norm, "rms_norm", *REALS, module="clblas.nn")

"""`matmul`: the matrix product with numpy's rules."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import Events, Operand, Queue, activation_named, precision_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.product_shapes import matmul_shapes
from clblas.core.elements import ELEMENTS, REALS
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View, merge_axes
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Epilogue, Product, Table
from clblas.streaming.routines import stream_matmul


def _matmul(
    call: Call,
    a: Operand,
    b: Operand,
    out: Operand | None = None,
    *,
    bias: Operand | None = None,
    activation: str | None = None,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a @ b, with numpy's rules for vectors, stacks of matrices and broadcasting.

    A new result is in C order. With `out`, the product is written there; for 16-bit operands it
    may be of float32, which keeps the sums unrounded. `bias` has an entry for each place along the
    result's last axis, and `activation` names a function of `clblas.elementwise`; they are applied,
    in that order, as the result is stored.
    """
    call.begin(queue, wait_for, a=a, b=b, out=OwnType(out), bias=bias)
    precision = precision_named(precision)
    stack, shape = matmul_shapes(call.shape("a"), call.shape("b"))
    call.in_tiles = lambda call: stream_matmul(call, activation, precision)
    left, right = call.array("a"), call.array("b")
    a_is_vector, b_is_vector = len(left.shape) == 1, len(right.shape) == 1
    left, right = (
        left.as_row() if a_is_vector else left,
        right.as_column() if b_is_vector else right,
    )
    is_wide = call.has("out") and call.dtype("out") == call.element.wide.dtype
    result = call.output_array("out", shape, call.element.wide if is_wide else call.element)
    target = result.view.as_column() if b_is_vector else result.view
    target = target.as_column().transposed() if a_is_vector else target
    left, right = (call.apart(view).broadcast(stack) for view in (left, right))
    product = Product(
        call.constant(1),
        left,
        right,
        call.constant(0),
        target,
        epilogue=_epilogue(call, result.view, activation, along_rows=not b_is_vector),
    )
    multiply(call.plan, _one_batch_axis(call, product), precision)
    return result


def _epilogue(call: Call, result: View, activation: Any, *, along_rows: bool) -> Epilogue | None:
    function, shape = activation_named(activation), result.shape
    if function and call.element.is_complex:
        raise ArgumentTypeError(
            f"the operands are {call.element}, but an activation needs "
            f"{' or '.join(map(str, REALS))}"
        )
    if not call.has("bias"):
        return Epilogue(activation=function) if function else None
    if call.shape("bias") != shape[-1:]:
        raise ArgumentValueError(f"bias has shape {call.shape('bias')}, but must be {shape[-1:]}")
    bias = call.vector("bias", range(math.prod(shape[-1:])))
    if bias.element is not result.element:
        # Kernels read the bias in the element that they store.
        bias = dense_copy(call.plan, bias, result.element)
    return Epilogue(bias, along_rows, function)


def _one_batch_axis(call: Call, product: Product) -> Product:
    a, b, c = product.a, product.b, product.c
    has_bias_by_row = product.epilogue and not product.epilogue.along_rows
    if not any(b.strides[:-2]) and not has_bias_by_row:
        # One matrix serves the whole stack, which may then be a single tall matrix.
        rows, (a_steps, c_steps) = merge_axes(c.shape[:-1], [a.strides[:-1], c.strides[:-1]])
        if len(rows) == 1:
            return product._replace(
                a=a._replace(shape=(*rows, a.columns), strides=(*a_steps, a.strides[-1])),
                b=b._replace(shape=b.shape[-2:], strides=b.strides[-2:]),
                c=c._replace(shape=(*rows, c.columns), strides=(*c_steps, c.strides[-1])),
            )
    stack, steps = merge_axes(c.shape[:-2], [view.strides[:-2] for view in (a, b, c)])
    if len(stack) <= 1 or c.size == 0:
        a, b, c = (
            _batched(view, stack, step[0] if step else 0)
            for view, step in zip((a, b, c), steps, strict=True)
        )
        return product._replace(a=a, b=b, c=c)
    offsets = [_offsets(stack, step) for step in steps]
    a, b, c = (
        _batched(view, stack, 0)._replace(scatter=math.gcd(*step))
        for view, step in zip((a, b, c), steps, strict=True)
    )
    return product._replace(a=a, b=b, c=c, table=Table(np.column_stack(offsets)))


def _batched(view: View, stack: tuple[int, ...], stride: int) -> View:
    return view._replace(
        shape=(math.prod(stack), *view.shape[-2:]), strides=(stride, *view.strides[-2:])
    )


def _offsets(stack: tuple[int, ...], strides: tuple[int, ...]) -> NDArray[np.int64]:
    return np.tensordot(strides, np.indices(stack, np.int64), 1).ravel()


matmul = form(_matmul, "matmul", *ELEMENTS)

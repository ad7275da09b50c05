"""`matmul`: the matrix product with numpy's rules."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import DTypeLike

from clblas.calls.arguments import Events, Operand, Queue, activation_named, precision_named
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.operands import Mixed, OwnType, factors
from clblas.calls.product_shapes import matmul_shapes
from clblas.calls.results import Result
from clblas.core.elements import ELEMENTS, REALS, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.overlap import same_elements
from clblas.core.views import LOWER, MIRRORED, Entries, View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.gemm.stacks import with_one_batch_axis
from clblas.routines.quantized import products
from clblas.routines.quantized.operands import ProductRoutine, apart, begin, factor
from clblas.streaming.routines import stream_matmul

# The triangle of a smaller matrix has most of its tiles on the diagonal.
_SMALLEST_GRAM = 384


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
    in that order, as the result is stored. A 16-bit factor beside one of float32 is read as it is,
    and the result is of float32. Either factor may be quantised; see `clblas.quantization`.
    """
    a, b = factors(a, b)
    call.begin(queue, wait_for, a=a, b=b, out=OwnType(out), bias=Mixed(bias))
    precision = precision_named(precision)
    stack, shape = matmul_shapes(call.shape("a"), call.shape("b"))
    call.in_tiles = lambda call: stream_matmul(call, activation, precision)
    left, right = call.array("a"), call.array("b")
    a_is_vector, b_is_vector = len(left.shape) == 1, len(right.shape) == 1
    left, right = (
        left.as_row() if a_is_vector else left,
        right.as_column() if b_is_vector else right,
    )
    result, target = _output(call, shape, call.element, a_is_vector, b_is_vector)
    left, right = (call.apart(view).broadcast(stack) for view in (left, right))
    product = Product(
        call.constant(1),
        left,
        right,
        call.constant(0),
        target,
        epilogue=_epilogue(call, result.view, activation, along_rows=not b_is_vector),
    )
    if precision == "strict" and _is_large_gram_matrix(product):
        lower = call.plan.scratch(target.element, target.shape).structured(LOWER)
        multiply(call.plan, product._replace(c=lower))
        copy_matrix(call.plan, lower.structured(MIRRORED), target)
    else:
        multiply(call.plan, with_one_batch_axis(product), precision)
    return result


def _is_large_gram_matrix(product: Product) -> bool:
    """Whether it is x.T @ x, of which one triangle is half the work, and far more than a copy."""
    a, b = product.a, product.b
    if (
        len(a.shape) != 2
        or a.memory.root != b.memory.root
        or product.epilogue
        or a.element.is_narrow
        or product.is_mixed
    ):
        return False
    return _SMALLEST_GRAM <= a.rows <= a.columns and same_elements(a, b.transposed())


def _quantized_matmul(
    call: Call,
    a: Operand,
    a_scale: Operand | None,
    a_zero_point: Operand | None,
    a_format: str | None,
    a_axis: int | None,
    b: Operand,
    b_scale: Operand | None,
    b_zero_point: Operand | None,
    b_format: str | None,
    b_axis: int | None,
    dtype: DTypeLike | None,
    out: Operand | None = None,
    *,
    bias: Operand | None = None,
    activation: str | None = None,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """`matmul`, on the parts of its factors. Every precision is computed as "strict" is."""
    begin(
        call,
        queue,
        wait_for,
        a=(a, a_scale, a_zero_point),
        b=(b, b_scale, b_zero_point),
        out=(out,),
        bias=(bias,),
    )
    precision_named(precision)
    element = products.result_element(call, dtype, a=a_format, b=b_format)
    left, right = factor(call, "a", a_format, a_axis), factor(call, "b", b_format, b_axis)
    _, shape = matmul_shapes(left.codes.shape, right.codes.shape)
    a_is_vector, b_is_vector = len(left.codes.shape) == 1, len(right.codes.shape) == 1
    result, target = _output(call, shape, element, a_is_vector, b_is_vector)
    left, right = (apart(call, each) for each in (left, right))
    left = left.changed(View.as_row) if a_is_vector else left
    right = right.changed(View.as_row if b_is_vector else View.transposed)
    epilogue = products.epilogue_for(call, result.view, activation, along_rows=not b_is_vector)
    products.multiply_stacks(call, left, right, target, epilogue, element)
    return result


def _output(
    call: Call, shape: tuple[int, ...], element: Element, a_is_vector: bool, b_is_vector: bool
) -> tuple[Result, View]:
    """The result, and a view of it as matrices."""
    is_wide = call.has("out") and call.dtype("out") == element.wide.dtype
    result = call.output_array("out", shape, element.wide if is_wide else element)
    target = result.view.as_column() if b_is_vector else result.view
    return result, target.as_column().transposed() if a_is_vector else target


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
    return Epilogue(call.vector("bias", Entries(0, math.prod(shape[-1:]))), along_rows, function)


matmul = ProductRoutine(_matmul, _quantized_matmul, "matmul", ELEMENTS)

"""The arguments of `gemm` and of `matmul`, as a product that stays on the host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.calls.arguments import activation_named, precision_named
from clblas.calls.call import Call
from clblas.calls.host_operands import check_strides
from clblas.calls.operands import check_output, matrix_shape
from clblas.calls.product_shapes import check_inner_sizes, matmul_shapes
from clblas.core.elements import Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.streaming.problem import HostArray, HostProduct, apart_from, new_result
from clblas.streaming.team import multiply_in_tiles


def stream_gemm(
    call: Call, alpha: Any, beta: Any, transposes: tuple[int, int], overwrite: Any, precision: Any
) -> Any:
    matrices = {
        name: array.reshape(matrix_shape(name, array.shape))
        for name, array in call.host_arrays.items()
    }
    a, b = (matrices[n].T if t else matrices[n] for n, t in zip("ab", transposes, strict=True))
    check_inner_sizes(a.shape, b.shape)
    scale, weight = call.scalar("alpha", alpha), call.weight(beta, "c")
    shape, initial = (len(a), b.shape[1]), matrices.get("c")
    if initial is not None and initial.shape != shape:
        raise ArgumentValueError(f"c has shape {call.shape('c')}, but must be {shape}")
    if initial is not None and call.is_in_place("c", overwrite):
        check_strides("c", initial)
        result, c = call.given("c"), initial
    else:
        result = new_result(shape if initial is None else call.shape("c"), call.element, "F")
        c = result.reshape(shape)
    if scale.is_zero:
        a, b = a[:, :0], b[:0]
    product = HostProduct(
        call.element,
        [(apart_from(c, a), apart_from(c, b))],
        c,
        scale.value,
        weight.value,
        None if weight.is_zero else initial,
        conjugates=(transposes[0] == 2, transposes[1] == 2),
        precision=precision_named(precision),
    )
    _run(call, product)
    return result


def stream_matmul(call: Call, activation: Any, precision: str) -> Any:
    arrays, element = call.host_arrays, call.element
    product, result = matmul_product(arrays, call.given("out"), element, precision)
    function, bias = activation_named(activation), arrays.get("bias")
    if function and element.is_complex:
        raise ArgumentTypeError(f"the operands are {element}, but an activation needs real ones")
    if bias is not None:
        if bias.shape != np.shape(result)[-1:]:
            needed = np.shape(result)[-1:]
            raise ArgumentValueError(f"bias has shape {bias.shape}, but must be {needed}")
        bias = bias.astype(element.dtype).reshape(-1)
    _run(call, product._replace(bias=bias, bias_is_row=arrays["b"].ndim > 1, activation=function))
    return result if call.has("out") or result.ndim else result.item()


def matmul_product(
    arrays: Mapping[str, HostArray], out: Any, element: Element, precision: str
) -> tuple[HostProduct, Any]:
    """The product of the arrays "a" and "b", and `out` or a new array, which is to hold it.

    If `out` is given, it is also among the arrays.
    """
    a, b = arrays["a"], arrays["b"]
    stack, shape = matmul_shapes(a.shape, b.shape)
    if out is None:
        c = out = new_result(shape, element)
    else:
        c = arrays["out"]
        if c.shape != shape:
            raise ArgumentValueError(f"out has shape {c.shape}, but must be {shape}")
        check_output("out", out, c, element.wide if c.dtype == element.wide.dtype else element)
        check_strides("out", c)
    a, b = apart_from(c, a), apart_from(c, b)
    if b.ndim == 1:
        b, c = b[:, None], c[..., None]
    if a.ndim == 1:
        a, c = a[None], c[..., None, :]
    a, b = (np.broadcast_to(each, (*stack, *each.shape[-2:])) for each in (a, b))
    return HostProduct(element, [(a, b)], c, precision=precision), out


def _run(call: Call, product: HostProduct) -> None:
    if call.wait_for:
        cl.wait_for_events(call.wait_for)
    multiply_in_tiles(product, [call.queue])

"""What `matmul` and `nn.linear` share when a factor is quantised."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from clblas.calls.arguments import activation_named, element_for
from clblas.calls.call import Call
from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.families.gemm.product import Epilogue
from clblas.families.quantized.factor import Factor
from clblas.families.quantized.multiply import multiply_quantized
from clblas.routines.quantized.operands import DENSE, as_matrices, dense_element, member


def result_element(call: Call, dtype: Any, **formats: str | None) -> Element:
    """That of the dense factor, or else the one that the first stands for."""
    dense = [name for name, format in formats.items() if format is None]
    return dense_element(call, dense[0]) if dense else element_for(dtype, DENSE)


def epilogue_for(call: Call, result: View, activation: Any, *, along_rows: bool = True) -> Epilogue:
    function = activation_named(activation)
    if not call.has("bias"):
        return Epilogue(activation=function)
    if (shape := call.shape("bias")) != result.shape[-1:]:
        raise ArgumentValueError(f"bias has shape {shape}, but must be {result.shape[-1:]}")
    is_on_host = "bias" in call.host_arrays
    element = dense_element(call, "bias")
    bias = call.apart(call.array("bias", result.element if is_on_host else element))
    return Epilogue(bias.expanded(shape or (1,)), along_rows, function)


def multiply_stacks(
    call: Call, x: Factor, w: Factor, c: View, epilogue: Epilogue, element: Element
) -> None:
    """C = X W', for matrices in stacks that broadcast to C's."""
    if c.size == 0:
        return
    stack = c.shape[:-2]
    x, w = (each.changed(lambda view: view.broadcast(stack)) for each in (x, w))
    is_shared = not any(stride for view in w.views for stride in view.strides[:-2])
    if is_shared and (epilogue.along_rows or not epilogue.bias) and (tall := as_matrices(x, c)):
        # One matrix serves the whole stack, which is then a single tall matrix.
        x, c = tall
    for index in np.ndindex(*c.shape[:-2]):
        own_x, own_w = (each.changed(functools.partial(member, index)) for each in (x, w))
        multiply_quantized(call.plan, own_x, own_w, member(index, c), epilogue, element)

"""Turns the arrays that callers pass, on the host or on a device, into views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from clblas.calls.arguments import describe
from clblas.core.elements import BY_DTYPE, Element, common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View, dense_strides
from clblas.runtime.plan import Plan
from clblas.runtime.selection import default_queue

_PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT


def as_array(name: str, value: Any) -> Array | NDArray[Any]:
    """A device array as it is, and anything else as a numpy array of numbers."""
    if isinstance(value, Array):
        return value
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and not any(entry is None for entry in array.flat):
            array = np.array(array.tolist(), dtype=complex)
            array = array if array.imag.any() else array.real
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentTypeError(f"{name} cannot be read as an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc" and array.dtype not in BY_DTYPE:
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be an array of numbers")
    return array


def element_of(arrays: Mapping[str, Array | NDArray[Any]], allowed: Sequence[Element]) -> Element:
    """The element that a call computes in. Device arrays must have it already."""
    on_device = {name: array for name, array in arrays.items() if isinstance(array, Array)}
    if len(allowed) == 1:
        element = allowed[0]
    elif on_device:
        element = BY_DTYPE.get(next(iter(on_device.values())).dtype, allowed[0])
        element = element if element in allowed else allowed[0]
    else:
        element = common_element([array.dtype for array in arrays.values()])
    names = " or ".join(element.name for element in allowed)
    if element not in allowed:
        raise ArgumentTypeError(f"the operands are {element}, but must be {names}")
    for position, (name, array) in enumerate(on_device.items()):
        if array.dtype != element.dtype:
            needed = f"{element}, like the others" if position and len(allowed) > 1 else names
            raise ArgumentTypeError(
                f"{name} is a device array of {array.dtype}, but must be {needed}; "
                "convert it first, or call the routine for its dtype"
            )
    if len(allowed) > 1 and not element.is_complex:
        for name, operand in arrays.items():
            if operand.dtype.kind == "c":
                raise ArgumentTypeError(f"{name} is complex, but the device arrays are {element}")
    return element


def queue_for(queue: Any, arrays: Mapping[str, Array]) -> cl.CommandQueue:
    """`queue`, else the first operand's, else the default; all must share a context."""
    if queue is not None and not isinstance(queue, cl.CommandQueue):
        raise ArgumentTypeError(f"queue is {describe(queue)}, but must be a pyopencl.CommandQueue")
    owner = "queue"
    if queue is None:
        owner, queue = next(
            ((name, array.queue) for name, array in arrays.items() if array.queue is not None),
            ("the default queue", None),
        )
    chosen: cl.CommandQueue = default_queue() if queue is None else queue
    context = chosen.context
    for name, array in arrays.items():
        if array.context != context:
            raise ArgumentValueError(
                f"{name} and {owner} belong to different OpenCL contexts; "
                "make all operands in one context, and pass a queue of it"
            )
    return chosen


def origin_of(buffer: Any) -> tuple[object, int]:
    """What a buffer is part of, and how many bytes into that it starts."""
    if type(buffer) is not cl.Buffer and not isinstance(buffer, cl.MemoryObjectHolder):
        return (None, 0) if buffer is None else ("shared virtual memory", buffer.svm_ptr)
    parent: Any = buffer.get_info(_PARENT)
    return (buffer.int_ptr, 0) if parent is None else (parent.int_ptr, buffer.offset)


def device_view(plan: Plan, name: str, array: Array, element: Element) -> View:
    shape = tuple(map(int, array.shape))
    # The stride of an axis of length 1 may be anything.
    steps = [int(s) if length > 1 else 0 for length, s in zip(shape, array.strides, strict=True)]
    offset, buffer = int(array.offset), array.base_data
    if array.size and any(step % element.size for step in (offset, *steps)):
        raise ArgumentValueError(
            f"{name} has offset {offset} and strides {array.strides}, but these must be "
            f"multiples of its item size, {element.size}; copy it first"
        )
    reach = [(length - 1) * step for length, step in zip(shape, steps, strict=True)]
    first = offset + sum(min(0, distance) for distance in reach)
    end = offset + sum(max(0, distance) for distance in reach) + element.size
    if array.size and (buffer is None or first < 0 or end > (buffer.size or end)):
        raise ArgumentValueError(
            f"{name} reaches bytes {first} to {end}, outside its buffer; "
            "check its shape, strides and offset"
        )
    # An empty array has no buffer. Any will do, since no kernel touches it.
    memory = plan.attach(plan.workspace.counter if buffer is None else buffer, *origin_of(buffer))
    strides = tuple(step // element.size for step in steps)
    return View(memory, element, offset // element.size, shape, strides)


def uploaded_view(plan: Plan, array: NDArray[Any], element: Element, order: str | None) -> View:
    """A copy of a host array on the device: in this order, or else in the array's own."""
    plan.workspace.check_fits(array.size * element.size)
    if order is None:
        order = "F" if array.flags.f_contiguous else "C"
    dense = np.asarray(array, element.dtype, order=order)  # type: ignore[call-overload]
    return View(plan.upload(dense), element, 0, dense.shape, dense_strides(dense.shape, order))

"""The functions that make device arrays, and the routines behind their copies and assignment."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyopencl.array
from numpy.typing import DTypeLike, NDArray

from clblas.calls import results
from clblas.calls.arguments import Events, Operand, Queue, describe, element_for
from clblas.calls.array import Array, array_with, checked_order, refuse_in_recording
from clblas.calls.call import Call
from clblas.calls.forms import ROUTINES, Outcome, form
from clblas.calls.operands import OwnType, as_host_array, queue_for
from clblas.calls.results import Result
from clblas.core import dlpack
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, OutOfMemoryError
from clblas.core.indexing import integers
from clblas.core.overlap import same_elements
from clblas.core.views import Memory, View, dense_strides
from clblas.families.arrays.apply_function import (
    Formula,
    apply_formula,
    contiguous_copy,
    copy_array,
)
from clblas.routines.arrays.broadcasting import (
    Operands,
    broadcasting,
    broadcasts_to,
    order_of,
    stored_element,
)
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.runtime.memory import Lease
from clblas.runtime.workspaces import workspace_of


def empty(shape: Any, dtype: DTypeLike, *, order: str = "C", queue: Queue = None) -> Array:
    """A new array on the device, whose entries may have any values."""
    lengths, element = integers("shape", shape), element_for(dtype, STORED)
    if min(lengths, default=0) < 0:
        raise ArgumentValueError(f"shape is {lengths}, but no length may be negative")
    queue = queue_for(queue, {})
    workspace, strides = workspace_of(queue), dense_strides(lengths, checked_order(order))
    view = View(Memory(0, None), element, 0, lengths, strides)
    own = results.attributes_of(workspace, view) | {"queue": queue, "events": []}
    if size := math.prod(lengths) * element.size:
        pool = workspace.results
        try:
            own["base_data"] = buffer = pool.take(pool.capacity_for(size))
        except OutOfMemoryError as error:
            raise OutOfMemoryError(f"empty: {error}") from None
        except DRIVER_ERRORS as error:
            raise explained("empty", error) from error
        own["events"] = lease = workspace.start_events(Lease())
        lease.buffer, lease.pool = buffer, pool
    return array_with(own)


def zeros(shape: Any, dtype: DTypeLike, *, order: str = "C", queue: Queue = None) -> Array:
    """A new array of zeros on the device."""
    return empty(shape, dtype, order=order, queue=queue).fill(0)


def asarray(data: Any, dtype: DTypeLike | None = None, queue: Queue = None) -> Array:
    """`data` on the device: a numpy array, a list, a number, a buffer or a tensor on the CPU.

    A pyopencl array is copied only to change its dtype, and otherwise shares its memory.
    """
    wanted = None if dtype is None else element_for(dtype, STORED).dtype
    if isinstance(data, pyopencl.array.Array):
        array, queue = data, queue_for(queue, {"data": data})
        if not isinstance(array, Array) or array.queue is not queue:
            array = array_with({**vars(data), "queue": queue})
        return array if wanted is None or wanted == array.dtype else array.astype(wanted)
    refuse_in_recording("asarray of data on the host")
    host = _on_host(data, wanted)
    host = host if host.flags.forc else host.copy()
    array = empty(
        host.shape, host.dtype, order="C" if host.flags.c_contiguous else "F", queue=queue
    )
    try:
        array.set(host)
    except DRIVER_ERRORS as error:
        raise explained("asarray", error) from error
    return array


def _on_host(data: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        try:
            data = dlpack.from_dlpack(data)
        except (BufferError, RuntimeError, TypeError) as error:
            raise ArgumentTypeError(f"data is no tensor on the CPU to copy: {error}") from None
    host = as_host_array("data", memoryview(data) if isinstance(data, bytes) else data)
    if dtype is None:
        return host if host.dtype.isnative else host.astype(host.dtype.newbyteorder("="))
    try:
        # Python's integers go straight to the dtype, which keeps them exact or refuses them.
        return np.asarray(data if isinstance(data, list | tuple | int) else host, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise ArgumentValueError(
            f"data is {describe(data)}, but must fit {dtype}: {error}"
        ) from None


def _astype(
    call: Call, x: Operand, dtype: DTypeLike, order: str | None = None, queue: Queue = None
) -> Outcome:
    """A copy of x as `dtype`, in this order or in its own."""
    call.begin(queue, None, x=OwnType(x))
    source, target = call.array("x", stored_element(call, "x")), element_for(dtype, STORED)
    order = order_of([source]) if order is None else checked_order(order)
    copy = call.new(source.shape, order, call.supported(target))
    copy_array(call.plan, source, copy)
    return Result(copy)


def _assign(
    call: Call, value: Operand, out: Operand, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    """out[...] = value, which is broadcast and converted."""
    operands = Operands(call, queue, wait_for, out, value=value)
    element, shape = stored_element(call, "out"), call.shape("out")
    source = operands.input("value", element)
    result = call.output_array("out", shape, element)
    if not isinstance(source, View):
        apply_formula(call.plan, Formula("x", (element,), element), [source], result.view)
        return result
    # numpy lets a value have more axes than its target, if they are of length 1.
    padded = (1,) * (len(source.shape) - len(shape)) + shape
    if not broadcasts_to(source.shape, padded):
        raise ArgumentValueError(f"value has shape {source.shape}, but must broadcast to {shape}")
    # This is the assignment that ends `x[index] += y`.
    if source.element is element and same_elements(source, result.view):
        return result
    source = contiguous_copy(call.plan, source) if call.is_written(source) else source
    copy_array(call.plan, source, result.view.expanded(padded))
    return result


ROUTINES["empty"] = empty
form(_astype, "astype", *STORED, module="clblas.Array")
broadcasting(_assign, "assign", "clblas.Array")

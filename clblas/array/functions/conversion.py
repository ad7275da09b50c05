"""How numpy's functions take their operands to a device, and hand their results back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from clblas.array import creation
from clblas.calls.arguments import Queue, describe, element_for
from clblas.calls.device_array import DeviceArray
from clblas.calls.keys import NUMBER_TYPES
from clblas.calls.operands import exactly_as, queue_for
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import STORED, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError, DeviceError
from clblas.core.indexing import is_integer
from clblas.core.promotion import casts_within_kind
from clblas.routines.arrays.broadcasting import unfit_output
from clblas.routines.arrays.joining import concat
from clblas.routines.arrays.resolution import computable
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.workspaces import workspace_of

P = ParamSpec("P")


def has_float64(queue: cl.CommandQueue) -> bool:
    return workspace_of(queue).device.has_float64


def queue_among(operands: Iterable[Any]) -> cl.CommandQueue:
    """That of the first operand on a device, or else the default one."""
    for each in operands:
        if isinstance(each, DeviceArray) or (is_on_device(each) and each.queue is not None):
            return each.queue  # type: ignore[no-any-return]
    return queue_for(None, {})


def element_on(queue: cl.CommandQueue, dtype: DTypeLike | None) -> Element:
    """None, `float` and `complex` stand for the widest such dtypes that the device has."""
    element = element_for(float if dtype is None else dtype, STORED)
    nearest = computable(element, has_float64(queue))
    if nearest is not element and not any(dtype is each for each in (None, float, complex)):
        raise DeviceError(f"{queue.device.name} has no {element}; use {nearest}, or another device")
    return nearest


def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Queue = None,
    copy: bool | None = None,
) -> Any:
    """`a` as an array on a device. One that is there already is copied only if need be."""
    if (
        isinstance(a, DeviceArray)
        and dtype is None
        and order is None
        and device is None
        and not copy
    ):
        return a
    with errors_of("asarray"):
        queue = None if device is None else queue_for(device, {})
        if is_on_device(a):
            array: Any = a if isinstance(a, DeviceArray) else creation.asarray(a)
            is_new = queue is not None and queue.context != array.context
            array = creation.asarray(array.get() if is_new else array, None, queue)
        else:
            array, is_new = _uploaded(a, dtype, queue), True
        element = array.layout.element if dtype is None else element_on(array.queue, dtype)
        order = None if order in (None, "K", "A") else order
        must_copy = element is not array.layout.element or (
            order is not None and not array.layout.is_dense(order)
        )
        if copy is False and (is_new or must_copy):
            raise ArgumentValueError(f"a is {describe(a)}, which takes a copy, but copy is False")
    if must_copy or (copy and not is_new):
        # The copy of a scalar is an array, to which `+=` writes.
        return (array if array.shape else array[...]).astype(element.dtype, order=order)
    return array


def _uploaded(data: Any, dtype: DTypeLike | None, queue: Queue) -> Any:
    if held := _device_arrays_in(data):
        parts = [asarray(each, dtype, device=queue or held[0].queue)[None] for each in data]
        return concat(parts)
    queue = queue_for(queue, {})
    wanted = None if dtype is None else element_on(queue, dtype)
    if type(data) in NUMBER_TYPES and not (is_integer(data) and abs(int(data)) >= 2**63):
        # Unlike a transfer, this does not wait, and can be recorded.
        wanted = wanted or computable(element_for(type(data), STORED), has_float64(queue))
        number = exactly_as("a", data, wanted.dtype)[()]
        return creation.empty((), wanted.dtype, queue=queue).fill(number)
    host = creation.on_host(data, wanted.dtype if wanted else None)
    if wanted is None:
        wanted = computable(element_for(host.dtype.newbyteorder("="), STORED), has_float64(queue))
    return creation.asarray(host, wanted.dtype, queue)


def _device_arrays_in(data: Any) -> list[DeviceArray]:
    """The first array on a device in some nested lists, if there is one."""
    if isinstance(data, DeviceArray):
        return [data]
    if not isinstance(data, list | tuple) or NUMBER_TYPES.issuperset(map(type, data)):
        return []
    return next(filter(None, map(_device_arrays_in, data)), [])


def on_host_or_device(data: Any) -> Any:
    """Lists that hold arrays on a device become one such array. All else stays as it is."""
    return asarray(data) if _device_arrays_in(data) else data


def device_array(a: Any, queue: Queue = None) -> Any:
    return a if isinstance(a, DeviceArray) else asarray(a, device=queue)


def device_arrays(*operands: Any) -> list[Any]:
    """Those on the host go to the device of the others."""
    queue = queue_among(operands)
    return [device_array(each, queue) for each in operands]


def with_numbers(*operands: Any) -> list[Any]:
    """Like `device_arrays`, but numbers stay numbers, if there is an array among the operands."""
    if NUMBER_TYPES.issuperset(map(type, operands)):
        dtype = np.result_type(*operands)
        first = dtype.type(operands[0]) if type(operands[0]) is not int else operands[0]
        return [asarray(first), *operands[1:]]
    queue = queue_among(operands)
    return [each if type(each) in NUMBER_TYPES else device_array(each, queue) for each in operands]


def returned(result: Any, out: Any = None) -> Any:
    """A new array as numpy would return it: in `out`, or with no axes as a scalar."""
    if out is None:
        if not result.layout.shape and type(result) is DeviceArray.public:
            result.__class__ = DeviceArray.scalar
        return result
    (out,) = out if isinstance(out, tuple) else (out,)
    if not (is_on_device(out) or isinstance(out, np.ndarray)):
        raise ArgumentTypeError(f"out is {describe(out)}, but must be an array")
    if out.shape != result.shape:
        raise ArgumentValueError(f"out has shape {out.shape}, but must be {result.shape}")
    if not casts_within_kind(result.layout.element, element := element_for(out.dtype, STORED)):
        raise unfit_output(result.layout.element, element)
    target = device_array(out) if is_on_device(out) else out
    target[...] = result if is_on_device(out) else result.get()
    return out


def on_device(function: Callable[P, Any], arrays: int | None = 1) -> Callable[P, Any]:
    """A function whose first arguments go to a device: so many, or for None a list in the first."""
    names = inspect.unwrap(function).__code__.co_varnames[: arrays or 1]

    @functools.wraps(function)
    def placed(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *(kwargs.pop(name) for name in names[len(args) :] if name in kwargs)]
        own = given[: len(names)]
        own = device_arrays(*own) if arrays else [device_arrays(*each) for each in own]
        result = function(*own, *given[len(names) :], **kwargs)
        for each in result if isinstance(result, tuple) else (result,):
            if isinstance(each, DeviceArray):
                returned(each)
        return result

    return placed

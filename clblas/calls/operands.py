"""Turns the arrays that callers pass, on the host or on a device, into views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clblas.calls.arguments import describe
from clblas.calls.device_array import DeviceArray
from clblas.calls.plain_arrays import adopted, plain_class
from clblas.core.elements import (
    BFLOAT16,
    BY_DTYPE,
    FLOAT16,
    FLOAT32,
    STORED_BY_DTYPE,
    Element,
    common_element,
)
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View
from clblas.runtime.plan import Plan
from clblas.runtime.selection import default_queue


class OwnType(NamedTuple):
    """Marks an operand whose dtype neither decides the call's element nor has to be it."""

    operand: Any


class Mixed(NamedTuple):
    """Marks an operand that the kernels can read as any of `MIXABLE`, whichever the call has."""

    operand: Any


MIXABLE = {element.dtype: element for element in (FLOAT32, FLOAT16, BFLOAT16)}


def are_mixed(a: Any, b: Any) -> bool:
    """Whether a product reads each in its own type: one of 16 bits beside one of float32."""
    elements = [
        MIXABLE.get(x.dtype) if isinstance(x, DeviceArray | np.ndarray) else None for x in (a, b)
    ]
    return None not in elements and elements.count(FLOAT32) == 1


def factors(a: Any, b: Any) -> tuple[Any, Any]:
    """The operands of a product. Of a mixed pair, the narrow one is marked `Mixed`."""
    if not are_mixed(a, b):
        return a, b
    return (a, Mixed(b)) if a.dtype == FLOAT32.dtype else (Mixed(a), b)


def as_host_array(name: str, value: Any) -> NDArray[Any]:
    """A numpy array of numbers, which shares its memory with `value` if it can."""
    refuse_masked(name, value)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and hasattr(value, "toarray"):
            raise TypeError(
                "it is a sparse matrix; make it dense with .toarray(), or use clblas.sparse"
            )
        if array.dtype.kind == "O" and not any(entry is None for entry in array.flat):
            array = np.array(array.tolist(), dtype=complex)
            array = array if array.imag.any() else array.real.copy()
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise ArgumentTypeError(f"{name} cannot be read as an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc" and array.dtype not in STORED_BY_DTYPE:
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be an array of numbers")
    return array


def as_array(name: str, value: Any) -> Any:
    """An array of ours if `value` is on a device, and otherwise a numpy array."""
    if isinstance(value, plain_class()):
        return adopted(name, value)
    return value if isinstance(value, DeviceArray) else as_host_array(name, value)


def exactly_as(name: str, value: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Python's numbers go straight to the dtype, which keeps them exact or refuses them."""
    try:
        return np.asarray(value, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise ArgumentValueError(
            f"{name} is {describe(value)}, but must fit {dtype}: {error}"
        ) from None


def refuse_masked(name: str, value: Any) -> None:
    if isinstance(value, list | tuple) and value and not np.isscalar(value[0]):
        for entry in value:
            refuse_masked(name, entry)
    # Importing numpy.ma takes time, so a plain array does not ask it.
    elif isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.is_masked(value):
        raise ArgumentTypeError(
            f"{name} has masked entries, which would count as their hidden values; "
            "replace them first, as with .filled(0)"
        )


def is_number_array(value: Any) -> bool:
    """Whether it is a numpy array whose bytes are its numbers, as an array of objects' are not."""
    return isinstance(value, np.ndarray) and value.dtype.kind != "O"


def check_output(
    name: str, given: Any, array: DeviceArray | NDArray[Any], element: Element
) -> None:
    """An `out` must take the result as it is. `array` is what became of the value `given`."""
    is_copy = isinstance(array, np.ndarray) and array is not given and array.base is None
    if array.dtype != element.dtype or is_copy:
        raise ArgumentTypeError(f"{name} is {describe(given)}, but must be an array of {element}")
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ArgumentValueError(f"{name} is read-only, but the result must be written to it")


def matrix_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """As in SciPy, a vector counts as one column, and a scalar as one entry."""
    if len(shape) > 2 and any(length != 1 for length in shape[2:]):
        raise ArgumentValueError(f"{name} has shape {shape}, but must be a matrix")
    return (*shape, 1, 1)[:2]


def as_matrix(name: str, view: View) -> View:
    if len(view.shape) == 2:
        return view
    return view._replace(shape=matrix_shape(name, view.shape), strides=(*view.strides, 0, 0)[:2])


def element_of(
    arrays: Mapping[str, DeviceArray | NDArray[Any]], allowed: Sequence[Element]
) -> Element:
    """The element that a call computes in. Device arrays must have it already."""
    dtypes = {array.dtype for array in arrays.values()}
    if len(dtypes) == 1 and (only := BY_DTYPE.get(dtypes.pop())) in allowed and only:
        return only
    on_device = {name: array for name, array in arrays.items() if isinstance(array, DeviceArray)}
    if len(allowed) == 1:
        element = allowed[0]
    elif on_device:
        element = BY_DTYPE.get(next(iter(on_device.values())).dtype, allowed[0])
        element = element if element in allowed else allowed[0]
    else:
        element = common_element([array.dtype for array in arrays.values()])
    if element not in allowed:
        raise ArgumentTypeError(f"the operands are {element}, but must be {_either(allowed)}")
    for position, (name, array) in enumerate(on_device.items()):
        if array.dtype != element.dtype:
            needed = (
                f"{element}, like the others" if position and len(allowed) > 1 else _either(allowed)
            )
            raise ArgumentTypeError(
                f"{name} is a device array of {array.dtype}, but must be {needed}; "
                "convert it first, or call the routine for its dtype"
            )
    if len(allowed) > 1 and not element.is_complex:
        for name, operand in arrays.items():
            if operand.dtype.kind == "c":
                raise ArgumentTypeError(f"{name} is complex, but the device arrays are {element}")
    return element


def _either(elements: Sequence[Element]) -> str:
    return " or ".join(element.name for element in elements)


def queue_for(queue: Any, arrays: Mapping[str, DeviceArray]) -> cl.CommandQueue:
    """`queue`, else the first operand's, else the default; all must share a context."""
    if queue is not None and not isinstance(queue, cl.CommandQueue):
        raise ArgumentTypeError(f"queue is {describe(queue)}, but must be a pyopencl.CommandQueue")
    owner = "queue"
    if queue is None:
        for owner, array in arrays.items():  # noqa: B007
            if (queue := array.queue) is not None:
                break
        else:
            owner, queue = "the default queue", default_queue()
    chosen: cl.CommandQueue = queue
    for name, array in arrays.items():
        if array.queue is not chosen and array.context != chosen.context:
            raise ArgumentValueError(
                f"{name} and {owner} belong to different OpenCL contexts; "
                "make all operands in one context, and pass a queue of it"
            )
    return chosen


def device_view(plan: Plan, name: str, array: DeviceArray, element: Element) -> View:
    """Its slot is left empty, for each run to fill."""
    (own, shape, strides, offset), storage = array.layout, array.storage
    if own.size != element.size:
        raise ArgumentTypeError(f"{name} is a device array of {own}, but must be {element}")
    strides = tuple([step if n > 1 else 0 for n, step in zip(shape, strides, strict=True)])
    if 0 in shape:
        # An empty array may have no buffer. Any will do, since no kernel touches it.
        return View(plan.counter(), element, 0, shape, strides)
    memory = plan.attach(None, storage.root, storage.start, storage.is_virtual)
    return View(memory, element, offset, shape, strides)

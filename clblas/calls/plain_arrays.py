"""pyopencl's own arrays, which routines take as they are."""

from __future__ import annotations

import functools
import gc
import math
import sys
from typing import Any

import pyopencl as cl

from clblas.calls.device_array import DeviceArray
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.views import Memory, View
from clblas.runtime.recorder import active_recorder
from clblas.runtime.storage import Storage, own_handle

# The root of all shared virtual memory, in which a block's start is its address.
_VIRTUAL = "shared virtual memory"
_SIZE, _PARENT = cl.mem_info.SIZE, cl.mem_info.ASSOCIATED_MEMOBJECT


def plain_class() -> Any:
    """A program that has not imported pyopencl's class has no arrays of it, and pays nothing."""
    return getattr(sys.modules.get("pyopencl.array"), "Array", ())


def is_on_device(value: object) -> bool:
    return isinstance(value, (DeviceArray, plain_class()))


def adopted(name: str, plain: Any, *, lasts: bool = False) -> Any:
    """An array of ours with the same memory and the same list of events."""
    storage = _storage_of(plain.base_data, plain.context, plain.events, plain.allocator)
    if recorder := active_recorder.get():
        recorder.adopted.append(storage)
    if lasts or recorder:
        # It must survive a release of the other's handle.
        storage.buffer = own_handle(storage.buffer)
    layout = _layout(name, plain.dtype, plain.shape, plain.strides, plain.offset, storage.size)
    return DeviceArray.public(layout, storage, plain.queue)


def borrowed(
    buffer: cl.Buffer, layout: Layout, queue: cl.CommandQueue, events: list[cl.Event]
) -> Any:
    """An array in somebody else's buffer, whose launches are added to `events`."""
    return DeviceArray.public(layout, _storage_of(buffer, buffer.context, events, None), queue)


def adopt_all(names: list[str], given: list[Any]) -> dict[int, Any]:
    """Put arrays of ours in the places of pyopencl's, and return those by the ids of ours."""
    originals, kind = {}, plain_class()
    for position, value in enumerate(given):
        if isinstance(value, kind):
            given[position] = adopted(names[position], value)
            originals[id(given[position])] = value
    return originals


@functools.lru_cache(maxsize=1024)
def _layout(name: str, dtype: Any, shape: Any, strides: Any, offset: int, extent: Any) -> Layout:
    if (element := STORED_BY_DTYPE.get(dtype)) is None:
        raise ArgumentTypeError(
            f"{name} is a device array of {dtype}, but must be of numbers in native order"
        )
    size, shape = element.size, tuple(map(int, shape))
    # The stride of an axis of length 1 may be anything.
    steps = [int(stride) if n > 1 else 0 for n, stride in zip(shape, strides, strict=True)]
    layout = Layout(element, shape, tuple([step // size for step in steps]), int(offset) // size)
    if 0 not in shape and math.gcd(offset, *steps) % size:
        raise ArgumentValueError(
            f"{name} has offset {offset} and strides {strides}, but these must be multiples of "
            f"its item size, {size}; copy it first"
        )
    first, end = View(Memory(0, None), element, layout.offset, *layout[1:3]).byte_bounds()
    if 0 not in shape and (first < 0 or (extent is not None and end > extent)):
        raise ArgumentValueError(
            f"{name} reaches bytes {first} to {end}, outside its buffer; "
            "check its shape, strides and offset"
        )
    return layout


def allocated_like(like: Storage, size: int) -> Storage:
    """As with pyopencl's own operations, a result comes from its first operand's allocator."""
    assert like.allocator
    return _storage_of(like.allocator(size), like.context, [], like.allocator)


def _storage_of(
    buffer: Any, context: cl.Context, events: list[cl.Event], allocator: Any
) -> Storage:
    if buffer is None:
        storage = Storage(None, 0, None, context)
    elif isinstance(buffer, cl.MemoryObjectHolder):
        size: Any = buffer.get_info(_SIZE)
        storage = Storage(buffer, size, buffer.int_ptr, context)
        parent: Any = buffer.get_info(_PARENT)
        if parent is not None:
            storage.root, storage.start = parent.int_ptr, buffer.offset
    elif not buffer.svm_ptr:
        # A released `Buffer` shows no such sign, and pyopencl itself crashes on one.
        raise ArgumentValueError("a pyopencl array's memory has been released; make a new array")
    else:
        storage = Storage(buffer, buffer.size, _VIRTUAL, context)
        storage.start, storage.is_virtual = buffer.svm_ptr, True
    storage.events, storage.allocator, storage.is_pyopencls = events, allocator, True
    return storage


def events_of_plain_arrays() -> set[cl.Event]:
    """Those of every pyopencl array in the process."""
    if not (kind := plain_class()):
        return set()
    found = gc.get_referrers(kind, *kind.__subclasses__())
    return {e for each in found if isinstance(each, kind) for e in getattr(each, "events", ())}

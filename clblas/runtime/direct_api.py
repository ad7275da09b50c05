"""What pyopencl does not offer, which is above all commands with no event.

An event costs NVIDIA's driver and card about as much as a small kernel or transfer does.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint, c_void_p
from pathlib import Path

import pyopencl as cl

from clblas.runtime.driver_errors import StatusError

_SUB_GROUP_SIZES_INTEL = 0x4108


def _loader_path() -> str:
    """The ICD loader that pyopencl uses. Another one may not know the same drivers' objects."""
    if sys.platform != "win32":
        # A symbol is also looked up in what a library links to.
        return str(cl._cl.__file__)
    bundled = Path(cl.__file__).parent.with_name("pyopencl.libs").glob("opencl-*.dll")
    return str(next(bundled, "OpenCL"))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(_loader_path())
    transfer = c_void_p, c_void_p, c_uint, c_size_t, c_size_t, c_void_p, c_uint, c_void_p, c_void_p
    library.clEnqueueReadBuffer.argtypes = library.clEnqueueWriteBuffer.argtypes = transfer
    return library


def intel_sub_group_sizes(device: cl.Device) -> list[int]:
    """The sizes that a kernel can require, or none if the driver does not say."""
    sizes, handle = (c_size_t * 16)(), c_void_p(device.int_ptr)
    room = c_size_t(ctypes.sizeof(sizes))
    status = _library().clGetDeviceInfo(handle, _SUB_GROUP_SIZES_INTEL, room, sizes, None)
    return [] if status else [size for size in sizes if size]


def write_buffer(
    queue: cl.CommandQueue, buffer: cl.Buffer, start: int, address: int, size: int, blocks: bool
) -> None:
    """Unless it `blocks`, the caller must keep the memory until the queue has got past it."""
    write = _library().clEnqueueWriteBuffer
    if status := write(queue.int_ptr, buffer.int_ptr, blocks, start, size, address, 0, None, None):
        raise StatusError("clEnqueueWriteBuffer", status)


def read_buffer(
    queue: cl.CommandQueue, buffer: cl.Buffer, start: int, address: int, size: int
) -> None:
    """It returns when the bytes have arrived."""
    read = _library().clEnqueueReadBuffer
    if status := read(queue.int_ptr, buffer.int_ptr, True, start, size, address, 0, None, None):
        raise StatusError("clEnqueueReadBuffer", status)


def retain_event(event: cl.Event) -> int:
    """The event's handle, for a C caller, who has to release it."""
    if status := _library().clRetainEvent(c_void_p(event.int_ptr)):
        raise StatusError("clRetainEvent", status)
    return event.int_ptr


def eventless_launch(
    queue: cl.CommandQueue, kernel: cl.Kernel, group_size: int
) -> tuple[c_size_t, Callable[[], int]]:
    """A place for the number of work-items, and a function that enqueues so many of the kernel.

    That returns the status. It keeps neither the queue nor the kernel alive.
    """
    items, handles = c_size_t(), (c_void_p(queue.int_ptr), c_void_p(kernel.int_ptr))
    sizes = byref(items), byref(c_size_t(group_size))
    return items, functools.partial(
        _library().clEnqueueNDRangeKernel, *handles, 1, None, *sizes, 0, None, None
    )

"""OpenCL calls that pyopencl does not offer: a launch with no event, and command buffers."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p

import pyopencl as cl

from clblas.core.errors import DeviceError


@functools.cache
def _library() -> ctypes.CDLL:
    """The ICD loader that pyopencl uses. A symbol is also looked up in what a library links to."""
    return ctypes.CDLL("OpenCL" if sys.platform == "win32" else cl._cl.__file__)


def check(status: int) -> None:
    if status:
        raise DeviceError(f"the OpenCL driver failed (status {status}); try `clblas devices`")


def eventless_launch(
    queue: cl.CommandQueue, kernel: cl.Kernel, size: int, group_size: int
) -> Callable[[], int]:
    """A function that enqueues the kernel and returns the status. It keeps neither alive.

    An event costs NVIDIA's driver and card about as much as a small kernel does.
    """
    handles = c_void_p(queue.int_ptr), c_void_p(kernel.int_ptr)
    sizes = byref(c_size_t(size)), byref(c_size_t(group_size))
    return functools.partial(
        _library().clEnqueueNDRangeKernel, *handles, 1, None, *sizes, 0, None, None
    )

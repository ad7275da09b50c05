"""Turns a driver's error into one of ours, with advice."""

from __future__ import annotations

import pyopencl as cl

from clblas.core.errors import DeviceError, OutOfMemoryError

_NO_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.INVALID_BUFFER_SIZE,
)


class StatusError(Exception):
    """A command that was given to the driver directly has failed."""

    def __init__(self, function: str, code: int) -> None:
        super().__init__(f"{function} failed with status {code}")
        self.code = code


DRIVER_ERRORS = cl.Error, StatusError


def explained(routine: str, error: cl.Error | StatusError) -> DeviceError:
    if error.code in _NO_MEMORY:
        return OutOfMemoryError(
            f"{routine}: the device is out of memory ({error}); free some arrays, call "
            "clblas.clear_cache(), or split the problem into blocks"
        )
    if error.code == cl.status_code.INVALID_CONTEXT:
        return DeviceError(
            f"{routine}: the driver refused a context ({error}); keep a reference to the queue's "
            "context, and wait only for events of that context"
        )
    return DeviceError(f"{routine}: the OpenCL driver failed ({error}); try `clblas devices`")

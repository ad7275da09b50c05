"""Turns a driver's error into one of ours, with advice."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import pyopencl as cl

from clblas.core.errors import DeviceError, Error, OutOfMemoryError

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
FAILURES = Error, cl.Error, StatusError


@contextlib.contextmanager
def errors_of(routine: str) -> Iterator[None]:
    """Errors inside are ours, and begin with the name of what the user called."""
    try:
        yield
    except FAILURES as error:
        raise explained(routine, error) from None


def explained(routine: str, error: Error | cl.Error | StatusError) -> Error:
    if isinstance(error, Error):
        return type(error)(f"{routine}: {error}")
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

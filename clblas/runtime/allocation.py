"""Makes device buffers. If memory has run out, it frees what lies idle and tries again."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import pyopencl as cl
from numpy.typing import NDArray

from clblas.core.errors import OutOfMemoryError
from clblas.runtime.devices import Device
from clblas.runtime.transfers import raw_bytes

_NO_MEMORY = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
    cl.status_code.OUT_OF_RESOURCES,
)


class Keeper(Protocol):
    """Something that keeps buffers for later use, and can do without them."""

    def free_idle(self) -> None: ...


_keepers: weakref.WeakSet[Keeper] = weakref.WeakSet()
_keepers_lock = threading.Lock()


def free_on_demand(keeper: Keeper) -> None:
    with _keepers_lock:
        _keepers.add(keeper)


def allocated(size: int, make: Callable[[], cl.Buffer], *, is_last_try: bool = False) -> cl.Buffer:
    """The buffer of `size` bytes that `make` gives, at its first try or at its second."""
    try:
        return make()
    except cl.Error as error:
        if error.code not in _NO_MEMORY:
            raise
        if is_last_try:
            raise OutOfMemoryError(
                f"the device is out of memory, with no room for {size:,} more bytes ({error}); "
                "free some arrays, or split the problem into blocks"
            ) from None
    with _keepers_lock:
        keepers = list(_keepers)
    for keeper in keepers:
        keeper.free_idle()
    return allocated(size, make, is_last_try=True)


def new_buffer(context: cl.Context, size: int, queue: cl.CommandQueue | None) -> cl.Buffer:
    """A buffer, which is committed on `queue` if there is one."""

    def make() -> cl.Buffer:
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, max(size, 1))
        if queue is not None:
            commit(queue, buffer)
        return buffer

    return allocated(size, make)


def buffer_with(context: cl.Context, array: NDArray[Any]) -> cl.Buffer:
    """A buffer with the bytes of a contiguous array."""
    if array.size == 0:
        return new_buffer(context, 0, None)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return allocated(array.nbytes, lambda: cl.Buffer(context, flags, hostbuf=raw_bytes(array)))


def commit(queue: cl.CommandQueue, buffer: cl.Buffer) -> None:
    """GPU drivers allocate on first use. This makes them fail now, before anything is written.

    The queue must have no other work. Behind that, the migration would be put off, and NVIDIA's
    driver crashes if another queue is given the buffer meanwhile.
    """
    cl.enqueue_migrate_mem_objects(queue, [buffer], cl.mem_migration_flags.CONTENT_UNDEFINED).wait()


def check_fits(device: Device, size: int) -> None:
    if size > device.max_buffer_bytes:
        raise OutOfMemoryError(
            f"needs a buffer of {size:,} bytes, but the largest on {device.name} is "
            f"{device.max_buffer_bytes:,}; split the problem into blocks"
        )

"""Makes arrays on a device. The functions that `Array`'s methods call start from these."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clblas.array import transfers
from clblas.calls.arguments import Queue, checked_order, element_for
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import as_host_array, exactly_as, queue_for
from clblas.calls.plain_arrays import adopted, plain_class
from clblas.core import dlpack, indexing
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentTypeError
from clblas.core.layouts import Layout
from clblas.core.views import dense_strides
from clblas.runtime.driver_errors import FAILURES, errors_of, explained
from clblas.runtime.recorder import refuse_in_recording
from clblas.runtime.workspaces import workspace_of

if TYPE_CHECKING:
    from clblas.array.array import Array


def empty(shape: Any, dtype: DTypeLike, *, order: str = "C", queue: Queue = None) -> Array:
    """A new array on the device, whose entries may have any values."""
    try:
        lengths, element = indexing.lengths(shape), element_for(dtype, STORED)
        layout = Layout(element, lengths, dense_strides(lengths, checked_order(order)))
        queue = queue_for(queue, {})
        pool = workspace_of(queue).results
        return DeviceArray.public(layout, pool.take(pool.capacity_for(layout.nbytes)), queue)  # type: ignore[no-any-return]
    except FAILURES as error:
        raise explained("empty", error) from None


def zeros(shape: Any, dtype: DTypeLike, *, order: str = "C", queue: Queue = None) -> Array:
    """A new array of zeros on the device."""
    return empty(shape, dtype, order=order, queue=queue).fill(0)


def asarray(data: Any, dtype: DTypeLike | None = None, queue: Queue = None) -> Array:
    """`data` on the device: a numpy array, a list, a number, a buffer or a tensor on the CPU.

    An array on the device, ours or pyopencl's, is copied only to change its dtype.
    """
    wanted = None if dtype is None else element_for(dtype, STORED).dtype
    if isinstance(data, plain_class()):
        data = adopted("data", data, lasts=True)
    if isinstance(data, DeviceArray.public):
        if (queue := queue_for(queue, {"data": data})) is not data.queue:
            data = DeviceArray.public(data.layout, data.storage, queue, data._is_writeable)
        return data if wanted is None or wanted == data.dtype else data.astype(wanted)  # type: ignore[no-any-return]
    refuse_in_recording("asarray of data on the host")
    host = on_host(data, wanted)
    order = "F" if host.flags.f_contiguous and not host.flags.c_contiguous else "C"
    array = empty(host.shape, wanted or host.dtype.newbyteorder("="), order=order, queue=queue)
    with errors_of("asarray"):
        transfers.send(host, array, array.queue)
    return array


def on_host(data: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        try:
            data = dlpack.from_dlpack(data)
        except (BufferError, RuntimeError, TypeError) as error:
            raise ArgumentTypeError(f"data is no tensor on the CPU to copy: {error}") from None
    host = as_host_array("data", memoryview(data) if isinstance(data, bytes) else data)
    if dtype is not None and isinstance(data, list | tuple | range | int):
        return exactly_as("data", data, dtype)
    return host

"""The devices that share a product, unless its caller names some."""

from __future__ import annotations

import functools

import pyopencl as cl

from clblas.runtime.devices import Device
from clblas.runtime.selection import default_queue, new_queue, wanted_gpus, why_unusable


@functools.cache
def default_queues() -> tuple[cl.CommandQueue, ...]:
    """One for each usable GPU, or else the default queue."""
    usable = [gpu for gpu in wanted_gpus() if not why_unusable(gpu)]
    return tuple(map(_queue_on, usable)) or (default_queue(),)


def _queue_on(device: Device) -> cl.CommandQueue:
    """The default queue's kernels may have been built already."""
    return default_queue() if default_queue().device == device.handle else new_queue(device)

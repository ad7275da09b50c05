"""The OpenCL devices of this machine, and the choice of the default one."""

from __future__ import annotations

import os
import re
import threading

import pyopencl as cl

from clblas.core.errors import DeviceError
from clblas.runtime.devices import Device, describe
from clblas.runtime.forks import claim_opencl

_NO_DRIVER = (
    "no OpenCL device was found. Install your GPU vendor's OpenCL driver, or one for the CPU: "
    "clblas's `pocl` extra on Linux x86-64, or conda-forge's `pocl` package"
)


def all_devices() -> list[Device]:
    """Every device, in the order that `clblas devices` numbers them."""
    claim_opencl()
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise DeviceError(f"{_NO_DRIVER} ({error})") from None
    devices = [describe(handle) for platform in platforms for handle in platform.get_devices()]
    if not devices:
        raise DeviceError(_NO_DRIVER)
    return devices


def find_device(wanted: str | None = None) -> Device:
    """The device with this index or part of a name; by default the one the environment names."""
    devices = all_devices()
    wanted = wanted or os.environ.get("CLBLAS_DEVICE")
    if wanted:
        return _best(_matching(devices, wanted.strip()))
    if choice := os.environ.get("PYOPENCL_CTX"):
        try:
            return describe(cl.choose_devices(interactive=False, answers=choice.split(":"))[0])
        except (cl.Error, RuntimeError) as error:
            raise DeviceError(
                f"PYOPENCL_CTX={choice!r} names no device ({error}); correct or unset it"
            ) from None
    return _best(devices)


def _matching(devices: list[Device], wanted: str) -> list[Device]:
    if wanted.isdecimal() and int(wanted) < len(devices):
        return [devices[int(wanted)]]
    # A short number is an index that does not exist, not the "3" in some device's name.
    is_index = wanted.isdecimal() and len(wanted) < 3
    matches = [device for device in devices if wanted.casefold() in device.name.casefold()]
    if is_index or not matches:
        listing = ", ".join(f"{index} ({device.name})" for index, device in enumerate(devices))
        raise DeviceError(
            f"no device matches {wanted!r}; give an index or part of a name from: {listing}"
        )
    return matches


def _best(devices: list[Device]) -> Device:
    """The first GPU, else the first device; of several PoCLs, the newest."""
    for device in devices:
        if device.handle.type & cl.device_type.GPU:
            return device
    platform = devices[0].handle.platform.name
    return max(
        (device for device in devices if device.handle.platform.name == platform),
        key=lambda device: [int(part) for part in re.findall(r"\d+", device.driver)[:2]],
    )


# On Intel's runtime a queue does not keep its context alive.
_own_contexts: list[cl.Context] = []


def new_queue(device: Device) -> cl.CommandQueue:
    """A queue in a context of its own, which lasts as long as the process."""
    context = cl.Context([device.handle])
    _own_contexts.append(context)
    return cl.CommandQueue(context)


_default_queue: cl.CommandQueue | None = None
_default_queue_lock = threading.Lock()


def default_queue() -> cl.CommandQueue:
    """The queue that serves calls which name none and have no operand on a device.

    Its device follows `CLBLAS_DEVICE` (an index from `clblas devices`, or part of a name), then
    `PYOPENCL_CTX`. Without either it is the first GPU, or else any device.
    """
    global _default_queue
    claim_opencl()
    with _default_queue_lock:
        if _default_queue is None:
            _default_queue = new_queue(find_device())
        return _default_queue

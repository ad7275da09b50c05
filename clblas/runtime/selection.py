"""The OpenCL devices of this machine, and the choice of the default one."""

from __future__ import annotations

import os
import re
import threading

import pyopencl as cl

from clblas.core.errors import DeviceError
from clblas.runtime.defects import build_failure, cure, defect_of
from clblas.runtime.devices import Device, describe
from clblas.runtime.forks import claim_opencl, has_loaded_drivers
from clblas.runtime.own_driver import register_own_driver
from clblas.runtime.pinning import pinning_threads

# This is done on import, because the program may call OpenCL itself before it calls a routine.
# If it has done so already, only child processes would see the driver, and so other indices.
if not has_loaded_drivers():
    register_own_driver()


def all_devices() -> list[Device]:
    """Every device, in the order that `clblas devices` numbers them."""
    claim_opencl()
    with pinning_threads():
        try:
            platforms = cl.get_platforms()
        except cl.Error as error:
            raise DeviceError(f"no OpenCL device was found ({error}). {cure()}") from None
        handles = [handle for platform in platforms for handle in platform.get_devices()]
        # The loader lists a driver once for each ICD file that names it.
        devices = [describe(handle) for handle in dict.fromkeys(handles)]
    if not devices:
        raise DeviceError(f"no OpenCL device was found. {cure()}")
    return devices


def find_device(wanted: str | None = None) -> Device:
    """The device with this index or part of a name; by default the one the environment names."""
    return describe(_choose(wanted).devices[0])


def wanted_gpus() -> list[Device]:
    """The GPUs with no known defect: all of them, or those that the environment names."""
    devices = all_devices()
    return [
        device
        for device in _named(devices, None) or devices
        if device.handle.type & cl.device_type.GPU and not defect_of(device.handle)
    ]


def why_unusable(device: Device) -> str | None:
    """Why the choice of the default device passes over this one, if it does."""
    outcome = defect_of(device.handle) or _working_context(device)
    return outcome if isinstance(outcome, str) else None


def _choose(wanted: str | None) -> cl.Context:
    """A context on the best device that builds. One with a known defect must be asked for."""
    devices = all_devices()
    named = _named(devices, wanted)
    reasons = []
    for device in _best_first(named or devices):
        outcome = (None if named else defect_of(device.handle)) or _working_context(device)
        if not isinstance(outcome, str):
            return outcome
        reasons.append(f"{device.name} ({device.driver}): {outcome}.")
    verdict = "the chosen device is not usable." if named else "no OpenCL device is usable."
    raise DeviceError("\n".join([verdict, *reasons, cure()]))


def _working_context(device: Device) -> cl.Context | str:
    """A context in which the driver has built a kernel, or the reason that there is none."""
    try:
        context = cl.Context([device.handle])
    except cl.Error as error:
        return f"its driver refuses a context ({error})"
    return build_failure(context) or context


def _named(devices: list[Device], wanted: str | None) -> list[Device]:
    """The devices that `wanted` or the environment asks for, or none if neither asks."""
    wanted = wanted or os.environ.get("CLBLAS_DEVICE")
    if wanted:
        return _matching(devices, wanted.strip())
    if choice := os.environ.get("PYOPENCL_CTX"):
        try:
            return [describe(cl.choose_devices(interactive=False, answers=choice.split(":"))[0])]
        except (cl.Error, RuntimeError) as error:
            raise DeviceError(
                f"PYOPENCL_CTX={choice!r} names no device ({error}); correct or unset it"
            ) from None
    return []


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


def _best_first(devices: list[Device]) -> list[Device]:
    """GPUs and then the rest, in the loader's order, but of several PoCLs the newest first."""
    platforms = [device.handle.platform.name for device in devices]

    def rank(device: Device) -> tuple[bool, bool, int, list[int]]:
        handle = device.handle
        version = [int(part) for part in re.findall(r"\d+", handle.driver_version)[:2]]
        return (
            defect_of(handle) is not None,
            not handle.type & cl.device_type.GPU,
            platforms.index(handle.platform.name),
            [-part for part in version],
        )

    return sorted(devices, key=rank)


# On Intel's runtime a queue does not keep its context alive.
_own_contexts: list[cl.Context] = []


def new_queue(device: Device) -> cl.CommandQueue:
    """A queue in a context of its own, which lasts as long as the process."""
    # PoCL lists the whole device in the context of a sub-device, so the queue must name its own.
    return _lasting_queue(cl.Context([device.handle]), device.handle)


def _lasting_queue(context: cl.Context, handle: cl.Device | None = None) -> cl.CommandQueue:
    _own_contexts.append(context)
    return cl.CommandQueue(context, handle)


_default_queue: cl.CommandQueue | None = None
_default_queue_lock = threading.Lock()


def default_queue() -> cl.CommandQueue:
    """The queue that serves calls which name none and have no operand on a device.

    Its device follows `CLBLAS_DEVICE` (an index from `clblas devices`, or part of a name), then
    `PYOPENCL_CTX`. Without either it is the first GPU that is usable, or else any such device.
    """
    global _default_queue
    claim_opencl()
    with _default_queue_lock:
        if _default_queue is None:
            _default_queue = _lasting_queue(_choose(None))
        return _default_queue

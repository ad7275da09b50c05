"""Loads a PoCL beside the system's drivers, and runs a routine on it."""

from __future__ import annotations

import ctypes
import sys
from pathlib import Path

import pyopencl as cl

from clblas.core.errors import DeviceError
from clblas.routines.blas.vector_updates import sscal
from clblas.runtime.own_driver import library_in, register_driver
from clblas.runtime.selection import all_devices, new_queue, why_unusable


def main() -> None:
    try:
        print(f"{_try(Path(sys.argv[1]))} works.")
    except (OSError, DeviceError, cl.Error) as error:
        sys.exit(str(error))


def _try(prefix: Path) -> str:
    # The ICD loader would skip a library that does not load, and not say why.
    library = ctypes.CDLL(str(library_in(prefix)))
    register_driver(prefix)
    devices = all_devices()
    platform = _platform_of(library)
    device = next((d for d in devices if d.handle.platform.int_ptr == platform), None)
    if device is None:
        raise DeviceError("the driver loads, but offers pyopencl no device")
    if list(sscal(2, [1, 2, 3], queue=new_queue(device))) != [2, 4, 6]:
        raise DeviceError(f"{device.driver} gave a wrong result")
    # A GPU stays the default, so its compiler must not crash beside PoCL's.
    for gpu in devices:
        if gpu.handle.type & cl.device_type.GPU:
            print(f"Trying {gpu.name} beside it.", flush=True)
            why_unusable(gpu)
    return f"{device.driver} on {device.name}"


def _platform_of(library: ctypes.CDLL) -> int | None:
    """The address of the driver's platform, asked for as the ICD loader does."""
    library.clGetExtensionFunctionAddress.restype = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p
    )
    get_platforms = library.clGetExtensionFunctionAddress(b"clIcdGetPlatformIDsKHR")
    platform = ctypes.c_void_p()
    get_platforms(1, ctypes.byref(platform), None)
    return platform.value

"""Refuses work in a process that was forked after OpenCL had been started.

A fork copies a driver's state but not its threads, so the child would wait for them for ever.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from clblas.core.errors import DeviceError

# The ICD loader maps these at the first call to OpenCL, and no sooner.
_DRIVER_LIBRARIES = re.compile(rb"/lib(pocl|nvidia-opencl|amdocl|igdrcl|intelocl)")

_started = False
_inherited = False


def claim_opencl() -> None:
    """Note that this process uses OpenCL, or raise if its parent did before the fork."""
    global _started
    if _inherited:
        raise DeviceError(
            "this process was forked after OpenCL had been started, and drivers do not survive "
            "a fork; start processes with spawn, as in multiprocessing.get_context('spawn')"
        )
    _started = True


def has_loaded_drivers() -> bool:
    """Whether OpenCL has been started, if only through pyopencl. Only Linux shows that."""
    try:
        return bool(_DRIVER_LIBRARIES.search(Path("/proc/self/maps").read_bytes()))
    except OSError:
        return False


def _after_fork() -> None:
    global _inherited
    _inherited = _started or has_loaded_drivers()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)

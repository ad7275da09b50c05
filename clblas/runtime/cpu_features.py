"""What this machine's processor can do, which PoCL does not say and its compiler may not know."""

from __future__ import annotations

import ctypes
import functools
import re
from pathlib import Path

from clblas.runtime.devices import Device

# arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) on x86-64.
_ASK_FOR_TILES = 158, 0x1023, 18


def has_cpu_feature(device: Device, flag: str) -> bool:
    """Whether a kernel may use, by inline assembly, what Linux calls `flag` on x86."""
    return (
        device.is_pocl_cpu and flag in _flags() and (not flag.startswith("amx") or request_tiles())
    )


@functools.cache
def _flags() -> frozenset[str]:
    try:
        listed = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text("latin-1"), re.M)
    except OSError:
        return frozenset()
    return frozenset(listed[1].split() if listed else ())


@functools.cache
def request_tiles() -> bool:
    """Whether Linux grants AMX's registers, which it saves only for a process that has asked."""
    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES)) == 0)

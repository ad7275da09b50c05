"""Self-checks for more local memory than a driver reports, which NVIDIA's GPUs really have."""

from __future__ import annotations

import functools

import numpy as np

from clblas.core.elements import FLOAT32
from clblas.dispatch.family import round_up, useful_group
from clblas.dispatch.self_check import Expectation, SelfCheck, uploaded
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.programs import RefusedKernelError
from clblas.runtime.templates import source

# Sizes are checked in steps of this many bytes, as each check takes a process.
_STEP = 2**15
# So many work-groups for each compute unit would share its local memory, if the driver let them.
_GROUPS_PER_UNIT = 2


def local_limit(device: Device) -> int:
    """The bytes of local memory that a work-group can declare statically."""
    cores = device.profile.tensor_cores
    return cores.local_bytes if cores else device.local_bytes


def require_local_memory(device: Device, size: int) -> None:
    """Refuse a kernel that declares `size` bytes, unless that is promised or passes its check."""
    if size > device.local_bytes:
        rounded = round_up(size, _STEP)
        check = local_memory_check(rounded if rounded <= local_limit(device) else size)
        if check.failure(device):
            raise RefusedKernelError(f"it needs {check.name}, which is off")


def largest_checked(device: Device) -> int:
    """The bytes of the largest check. The driver takes a few beside what a kernel declares."""
    return max(device.local_bytes, local_limit(device) // _STEP * _STEP)


def largest_local_memory_check(device: Device) -> SelfCheck | None:
    size = largest_checked(device)
    return local_memory_check(size) if size > device.local_bytes else None


@functools.cache
def local_memory_check(size: int) -> SelfCheck:
    name = f"{size / 1024:g} KiB of local memory"
    return SelfCheck(name, functools.partial(_pass_through_local_memory, size // FLOAT32.size))


def _pass_through_local_memory(entries: int, plan: Plan) -> Expectation:
    groups, threads = _GROUPS_PER_UNIT * plan.device.compute_units, useful_group(plan.device, 256)
    wrong = uploaded(plan, np.full((groups, threads), np.nan), FLOAT32)
    program = source("common/check_local_memory.cl", entries=entries, threads=threads)
    plan.launch(program, "count_wrong", groups, threads, wrong.memory)
    return Expectation(wrong, np.zeros(wrong.shape))

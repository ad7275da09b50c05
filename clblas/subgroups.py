"""Sub-group operations for users' own kernels."""

from __future__ import annotations

from clblas.calls.arguments import Queue, describe
from clblas.calls.operands import queue_for
from clblas.core.errors import ArgumentValueError, DeviceError
from clblas.families.common.simd import sub_group_back_end
from clblas.runtime.templates import rendered_template
from clblas.runtime.workspaces import workspace_of

_BACK_ENDS = ("auto", "extension", "nvidia", "local")


def sub_group_header(back_end: str = "auto", *, queue: Queue = None) -> str:
    """OpenCL C to put before a kernel, which gives it sub-group operations on the queue's device.

    `back_end` is "extension" (Khronos's or Intel's), "nvidia" (`shfl.sync`), "local" (local
    memory, on any device), or "auto" for the best that the device has.
    """
    if back_end not in _BACK_ENDS:
        raise ArgumentValueError(
            f"sub_group_header: back_end is {describe(back_end)}, but must be one of {_BACK_ENDS}"
        )
    device = workspace_of(queue_for(queue, {})).device
    best = sub_group_back_end(device)
    if (back_end == "nvidia" and best != "nvidia") or (
        back_end == "extension" and not device.has_sub_group_shuffles
    ):
        raise DeviceError(
            f"sub_group_header: {device.name} has no {back_end!r} back end; use 'auto'"
        )
    code = rendered_template(
        "common/subgroup_operations.cl", sub_groups=best if back_end == "auto" else back_end
    )
    # Messages about the user's kernel should count its own lines.
    return f'{code}#line 1 "kernel"\n'

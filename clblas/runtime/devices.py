"""The description of a device."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import pyopencl as cl

from clblas.database.identity import Identity, identify

# In bytes, on a CPU.
CACHE_LINE = 64

_SHUFFLE_EXTENSIONS = frozenset(("cl_intel_subgroups", "cl_khr_subgroup_shuffle"))


@dataclass(frozen=True)
class Device:
    """What kernel families need to know about a device."""

    handle: cl.Device = field(repr=False)
    name: str
    driver: str
    identity: Identity
    is_cpu: bool
    compute_units: int
    vector_bytes: int
    max_group_size: int
    local_bytes: int
    memory_bytes: int
    max_buffer_bytes: int
    has_float64: bool
    has_sub_group_shuffles: bool
    # NVIDIA's compute capability times ten, and 0 on other devices.
    compute_capability: int


@functools.cache
def describe(handle: cl.Device) -> Device:
    is_cpu = bool(handle.type & cl.device_type.CPU)
    vector_bytes = min(64, max(16, 4 * handle.native_vector_width_float)) if is_cpu else 16
    capability = 0
    # PoCL's CUDA back end answers the query too, but its compiler is not NVIDIA's.
    if "cl_nv_device_attribute_query" in handle.extensions and "NVIDIA" in handle.platform.name:
        capability = 10 * handle.compute_capability_major_nv + handle.compute_capability_minor_nv
    name = handle.name.strip()
    return Device(
        handle=handle,
        name=name,
        driver=f"{handle.platform.name.strip()} {handle.driver_version.strip()}",
        identity=identify(name, handle.vendor, 8 * vector_bytes if is_cpu else None, capability),
        is_cpu=is_cpu,
        compute_units=handle.max_compute_units,
        vector_bytes=vector_bytes,
        max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        local_bytes=handle.local_mem_size,
        memory_bytes=handle.global_mem_size,
        max_buffer_bytes=handle.max_mem_alloc_size,
        has_float64="cl_khr_fp64" in handle.extensions,
        has_sub_group_shuffles=not _SHUFFLE_EXTENSIONS.isdisjoint(handle.extensions.split()),
        compute_capability=capability,
    )

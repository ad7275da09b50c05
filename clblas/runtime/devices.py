"""The description of a device."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import pyopencl as cl

from clblas.database.identity import Identity, identify
from clblas.runtime.architectures import architecture_of
from clblas.runtime.direct_api import intel_sub_group_sizes
from clblas.runtime.profiles import Profile, cpu_profile, gpu_profile, nvidia_profile

_SHUFFLE_EXTENSIONS = frozenset(("cl_intel_subgroups", "cl_khr_subgroup_shuffle"))
_INTEL_MATRIX_EXTENSION = "cl_intel_subgroup_matrix_multiply_accumulate"
_BYTE_DOT_EXTENSIONS = frozenset(
    ("cl_khr_integer_dot_product", "cl_arm_integer_dot_product_accumulate_int8")
)
_WARP_SIZE_QUERIES = {
    "cl_nv_device_attribute_query": "warp_size_nv",
    "cl_amd_device_attribute_query": "wavefront_width_amd",
}


@dataclass(frozen=True)
class Device:
    """What the driver reports of a device. Families ask `profile` what kind of hardware it is."""

    handle: cl.Device = field(repr=False)
    name: str
    driver: str
    identity: Identity
    is_cpu: bool
    # Whether it works in the host's own memory, as a CPU or an integrated GPU does.
    shares_host_memory: bool
    # These are whole cores, each of which can hold a work-group.
    compute_units: int
    vector_bytes: int
    max_group_size: int
    local_bytes: int
    memory_bytes: int
    max_buffer_bytes: int
    has_float64: bool
    # Whether its compiler can be asked to round float32 quotients and square roots correctly.
    rounds_division: bool
    has_sub_group_shuffles: bool
    # Where the only shuffles are Khronos's, the version of OpenCL C that has them, as in `-cl-std`.
    shuffle_standard: str | None
    has_intel_matrix_extension: bool
    has_byte_dot_extension: bool
    # NVIDIA's compute capability times ten, and 0 on other devices.
    compute_capability: int
    # These two are 0 where the driver does not say. Of several sizes of warp, this is the least.
    warp_size: int
    cache_bytes: int
    cache_line_bytes: int
    # Whether it is a GPU that keeps local memory in global memory.
    emulates_local_memory: bool

    def __hash__(self) -> int:
        # A device is a key at every call, and hashing all of its fields would be slow.
        return hash(self.name)

    @property
    def is_pocl_cpu(self) -> bool:
        return self.is_cpu and self.driver.startswith("Portable Computing Language")

    @property
    def never_copies_host_memory(self) -> bool:
        """The specification lets a driver work on a copy of memory that a buffer wraps."""
        return self.is_pocl_cpu

    @property
    def all_busy_threads(self) -> int:
        """The work-items that keep every compute unit busy."""
        return self.compute_units * self.profile.busy_threads

    @functools.cached_property
    def profile(self) -> Profile:
        if self.is_cpu:
            return cpu_profile(self.vector_bytes, self.cache_bytes, self.cache_line_bytes)
        if self.compute_capability:
            return nvidia_profile(self.compute_capability, self.cache_line_bytes)
        is_discrete = not self.shares_host_memory
        return gpu_profile(
            architecture_of(self.identity, self.warp_size, is_discrete=is_discrete),
            self.cache_line_bytes,
            is_discrete=is_discrete,
            has_fast_local_memory=not self.emulates_local_memory,
        )


@functools.cache
def describe(handle: cl.Device) -> Device:
    is_cpu = bool(handle.type & cl.device_type.CPU)
    vector_bytes = min(64, max(16, 4 * handle.native_vector_width_float)) if is_cpu else 16
    capability = 0
    # PoCL's CUDA back end answers the query too, but its compiler is not NVIDIA's.
    if "cl_nv_device_attribute_query" in handle.extensions and "NVIDIA" in handle.platform.name:
        capability = 10 * handle.compute_capability_major_nv + handle.compute_capability_minor_nv
    name, warp_size = handle.name.strip(), 0 if is_cpu else _warp_size(handle)
    identity = identify(name, handle.vendor, 8 * vector_bytes if is_cpu else None, capability)
    return Device(
        handle=handle,
        name=name,
        driver=f"{handle.platform.name.strip()} {handle.driver_version.strip()}",
        identity=identity,
        is_cpu=is_cpu,
        shares_host_memory=is_cpu or bool(_optional(handle, "host_unified_memory")),
        compute_units=_cores(handle, identity, warp_size),
        vector_bytes=vector_bytes,
        max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        local_bytes=handle.local_mem_size,
        memory_bytes=handle.global_mem_size,
        max_buffer_bytes=handle.max_mem_alloc_size,
        has_float64="cl_khr_fp64" in handle.extensions,
        rounds_division=bool(
            handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        ),
        has_sub_group_shuffles=not _SHUFFLE_EXTENSIONS.isdisjoint(handle.extensions.split()),
        shuffle_standard=_shuffle_standard(handle),
        has_intel_matrix_extension=_INTEL_MATRIX_EXTENSION in handle.extensions.split(),
        has_byte_dot_extension=not _BYTE_DOT_EXTENSIONS.isdisjoint(handle.extensions.split()),
        compute_capability=capability,
        warp_size=warp_size,
        cache_bytes=handle.global_mem_cache_size,
        # A device that claims to have no cache reports 0.
        cache_line_bytes=max(64, handle.global_mem_cacheline_size),
        # Rusticl gives this type for every device.
        emulates_local_memory=handle.local_mem_type == cl.device_local_mem_type.GLOBAL
        and not (is_cpu or handle.platform.name == "rusticl"),
    )


def _cores(handle: cl.Device, identity: Identity, warp_size: int) -> int:
    # Mesa counts an Intel GPU's cores, and the other drivers count its vector engines.
    if identity.vendor != "intel-gpu" or handle.platform.name == "rusticl":
        return handle.max_compute_units
    engines = architecture_of(identity, warp_size, is_discrete=True).simds
    return -(-handle.max_compute_units // engines)


def _shuffle_standard(handle: cl.Device) -> str | None:
    if _SHUFFLE_EXTENSIONS.intersection(handle.extensions.split()) != {"cl_khr_subgroup_shuffle"}:
        return None
    # A device of OpenCL 3.0 need not take OpenCL C 2.0, and gives 1.2 as its version of C.
    return {"2": "CL2.0", "3": "CL3.0"}.get(handle.version.removeprefix("OpenCL ")[:1])


def _warp_size(handle: cl.Device) -> int:
    if "cl_intel_required_subgroup_size" in handle.extensions:
        return min(intel_sub_group_sizes(handle), default=0)
    queries = (query for name, query in _WARP_SIZE_QUERIES.items() if name in handle.extensions)
    return next((_optional(handle, query) for query in queries), 0)


def _optional(handle: cl.Device, name: str) -> int:
    """The answer to a query that a driver, or this build of pyopencl, may lack; or else 0."""
    try:
        return int(getattr(handle, name))
    except (AttributeError, cl.Error):
        return 0

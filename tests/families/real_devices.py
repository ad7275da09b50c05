"""What the drivers of some real GPUs report, and a way to plan calls for them without building."""

import dataclasses
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array

import clblas
from clblas.calls.registry import ROUTINES
from clblas.dispatch.self_check import SelfCheck
from clblas.runtime import devices
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from clblas.runtime.templates import Source
from clblas.runtime.trace import Launch
from clblas.workloads.maker import Maker
from clblas.workloads.recipes import work_for


class Card(NamedTuple):
    """A driver's answers to the queries of `clinfo`."""

    name: str
    vendor: str
    compute_units: int
    max_group_size: int
    local_kib: int
    memory_mib: int
    buffer_mib: int
    extensions: str = ""
    compute_capability: int = 0
    warp_sizes: tuple[int, ...] = ()
    shares_host_memory: bool = False
    local_memory_type: int = cl.device_local_mem_type.LOCAL
    version: str = "OpenCL 3.0"
    platform: str = ""

    @property
    def has_float64(self):
        return "cl_khr_fp64" in self.extensions

    def properties(self):
        """What clblas makes of these answers, for `pretend` or `dataclasses.replace`."""
        handle = SimpleNamespace(
            type=cl.device_type.GPU,
            name=self.name,
            vendor=self.vendor,
            version=self.version,
            platform=SimpleNamespace(name=self.platform or self.vendor),
            driver_version="",
            extensions=self.extensions,
            host_unified_memory=self.shares_host_memory,
            max_compute_units=self.compute_units,
            max_work_group_size=self.max_group_size,
            max_work_item_sizes=[self.max_group_size],
            local_mem_size=self.local_kib * 2**10,
            local_mem_type=self.local_memory_type,
            global_mem_size=self.memory_mib * 2**20,
            max_mem_alloc_size=self.buffer_mib * 2**20,
            global_mem_cache_size=0,
            global_mem_cacheline_size=128 if self.compute_capability else 64,
            single_fp_config=0,
            compute_capability_major_nv=self.compute_capability // 10,
            compute_capability_minor_nv=self.compute_capability % 10,
            warp_size_nv=min(self.warp_sizes, default=0),
            wavefront_width_amd=min(self.warp_sizes, default=0),
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(devices, "intel_sub_group_sizes", lambda _: self.warp_sizes)
            device = devices.describe.__wrapped__(handle)
        return {name: value for name, value in vars(device).items() if name not in _OF_THE_HOST}


# These stay as the device that pretends has them.
_OF_THE_HOST = "handle", "driver", "rounds_division", "cache_bytes"


def nvidia(name, compute_units, memory_mib, capability):
    sizes = compute_units, 1024, 48, memory_mib, memory_mib // 4
    extensions = "cl_khr_fp64 cl_nv_device_attribute_query"
    return Card(name, "NVIDIA Corporation", *sizes, extensions, capability, (32,))


def amd(name, compute_units, memory_mib, warp_size):
    """Its drivers allow a buffer 85% of the memory, or in some versions all of it."""
    sizes = compute_units, 256, 64, memory_mib, memory_mib * 85 // 100
    extensions = "cl_khr_fp64 cl_amd_device_attribute_query"
    vendor = "Advanced Micro Devices, Inc."
    return Card(name, vendor, *sizes, extensions, 0, (warp_size,), version="OpenCL 2.0")


def intel(name, *sizes, more="", warp_sizes=(8, 16, 32), **facts):
    extensions = "cl_intel_subgroups cl_khr_subgroup_shuffle cl_intel_required_subgroup_size "
    return Card(
        f"Intel(R) {name} Graphics",
        "Intel(R) Corporation",
        *sizes,
        extensions + more,
        warp_sizes=warp_sizes,
        **facts,
    )


def integrated(*sizes, **facts):
    return Card(*sizes, shares_host_memory=True, **facts)


XMX = "cl_intel_subgroup_matrix_multiply_accumulate"
CARDS = {
    "H100": nvidia("NVIDIA H100 80GB HBM3", 132, 81920, 90),
    "A100": nvidia("NVIDIA A100-SXM4-40GB", 108, 40960, 80),
    "RTX 3080": nvidia("NVIDIA GeForce RTX 3080", 68, 10240, 86),
    "RTX 4090": nvidia("NVIDIA GeForce RTX 4090", 128, 24576, 89),
    "RTX 5090": nvidia("NVIDIA GeForce RTX 5090", 170, 32768, 120),
    "T4": nvidia("Tesla T4", 40, 15360, 75),
    "GTX 1060": nvidia("NVIDIA GeForce GTX 1060 6GB", 10, 6144, 61),
    "Radeon RX 580": amd("Ellesmere", 36, 8192, 64),
    "Radeon RX 7900 XTX": amd("gfx1100", 48, 24576, 32),
    "Radeon RX 9070 XT": amd("gfx1201", 32, 16384, 32),
    "Instinct MI210": amd("gfx90a:sramecc+:xnack-", 104, 65520, 64),
    "Instinct MI300X": amd("gfx942:sramecc+:xnack-", 304, 196608, 64),
    "Arc A770": intel("Arc(TM) A770", 512, 1024, 64, 16256, 4095, more=XMX),
    "Arc B580": intel(
        "Arc(TM) B580", 160, 1024, 128, 12215, 11605, more=f"cl_khr_fp64 {XMX}", warp_sizes=(16, 32)
    ),
    "Iris Xe": intel("Iris(R) Xe", 96, 512, 64, 26042, 4095, shares_host_memory=True),
    "Apple M1": integrated("Apple M1", "Apple", 8, 256, 32, 5461, 1024, version="OpenCL 1.2"),
    "Mali-G610": integrated(
        *("Mali-G610 r0p0", "ARM", 4, 1024, 32, 7902, 7902),
        extensions="cl_khr_subgroups cl_khr_subgroup_shuffle",
        local_memory_type=cl.device_local_mem_type.GLOBAL,
    ),
    "Adreno 640": integrated(
        "QUALCOMM Adreno(TM)", "QUALCOMM", 2, 1024, 32, 2816, 704, version="OpenCL 2.0"
    ),
}


def as_card(device, name):
    return dataclasses.replace(device, **CARDS[name].properties())


class Planned(NamedTuple):
    record: Launch
    source: Source
    group_size: int


NO_KERNEL = SimpleNamespace(handle=SimpleNamespace(int_ptr=0))
NO_KERNEL.twin = NO_KERNEL


class _PlannedError(Exception):
    """Ends a call once its plan is whole."""


def planned(case, failing=lambda name: False):
    """The launches of a case. No operand is filled, so size is free."""
    queue = clblas.default_queue()

    def unfilled(maker, *shape, order="F", scale=1):
        return np.zeros(shape, maker.element.dtype, order)

    def on_device(value):
        if not isinstance(value, np.ndarray):
            return value
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, value.nbytes)
        return Array(queue, value.shape, value.dtype, data=buffer, strides=value.strides)

    def call():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Maker, "array", unfilled)
            work = work_for(case)
        routine = ROUTINES[work.function or case.routine]
        routine(**{name: on_device(value) for name, value in work.arguments.items()})

    return first_plan(call, failing)


def first_plan(call, failing=lambda name: False):
    """The launches of a call on the default queue's device, whatever that pretends to be.

    `failing` says by a self-check's name whether it fails.
    """
    launches, launch = [], Plan.launch

    def record(plan, source, name, groups, group_size, *arguments):
        launch(plan, source, name, groups, group_size, *arguments)
        launches.append((plan.steps[-1], source, group_size))

    def submit(plan, *_, **__):
        kept = set(map(id, plan.steps))
        raise _PlannedError([Planned(s.record, *rest) for s, *rest in launches if id(s) in kept])

    with pytest.MonkeyPatch.context() as patch, pytest.raises(_PlannedError) as raised:  # noqa: PT012
        patch.setattr(SelfCheck, "failure", lambda check, _: "no" if failing(check.name) else None)
        patch.setattr(Programs, "kernel", lambda *_: NO_KERNEL)
        patch.setattr(Plan, "launch", record)
        patch.setattr(Plan, "submit", submit)
        patch.setattr(Programs, "lacks", lambda *_: False)
        call()
    return raised.value.args[0]

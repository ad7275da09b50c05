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
from clblas.database.identity import identify
from clblas.dispatch.self_check import SelfCheck
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from clblas.runtime.templates import Source
from clblas.runtime.trace import Launch
from clblas.workloads.maker import Maker
from clblas.workloads.recipes import work_for


class Card(NamedTuple):
    name: str
    vendor: str
    compute_units: int
    max_group_size: int
    local_kib: int
    has_float64: bool = True
    compute_capability: int = 0
    warp_size: int = 0
    shares_host_memory: bool = False
    has_sub_group_shuffles: bool = False
    emulates_local_memory: bool = False

    def properties(self):
        """For `pretend`, or `dataclasses.replace`."""
        facts = self._asdict()
        identity = identify(self.name, facts.pop("vendor"), None, self.compute_capability)
        local_bytes = 1024 * facts.pop("local_kib")
        return facts | {
            "identity": identity,
            "local_bytes": local_bytes,
            "is_cpu": False,
            "vector_bytes": 16,
            "cache_line_bytes": 128 if self.compute_capability else 64,
        }


def nvidia(name, compute_units, capability):
    return Card(name, "NVIDIA Corporation", compute_units, 1024, 48, True, capability, 32)


def integrated(*facts, **more):
    return Card(*facts, has_float64=False, shares_host_memory=True, **more)


AMD, INTEL = "Advanced Micro Devices, Inc.", "Intel(R) Corporation"
CARDS = {
    "H100": nvidia("NVIDIA H100 80GB HBM3", 132, 90),
    "A100": nvidia("NVIDIA A100-SXM4-40GB", 108, 80),
    "RTX 3080": nvidia("NVIDIA GeForce RTX 3080", 68, 86),
    "RTX 4090": nvidia("NVIDIA GeForce RTX 4090", 128, 89),
    "RTX 5090": nvidia("NVIDIA GeForce RTX 5090", 170, 120),
    "T4": nvidia("Tesla T4", 40, 75),
    "GTX 1060": nvidia("NVIDIA GeForce GTX 1060 6GB", 10, 61),
    "Radeon RX 580": Card("Ellesmere", AMD, 36, 256, 32, warp_size=64),
    "Radeon RX 7900 XTX": Card("gfx1100", AMD, 48, 256, 64, warp_size=32),
    "Arc A770": Card(
        "Intel(R) Arc(TM) A770 Graphics", INTEL, 512, 1024, 64, False, has_sub_group_shuffles=True
    ),
    "Iris Xe": integrated(
        "Intel(R) Iris(R) Xe Graphics", INTEL, 96, 512, 64, has_sub_group_shuffles=True
    ),
    "Apple M1": integrated("Apple M1", "Apple", 8, 256, 32),
    "Mali-G610": integrated("Mali-G610 r0p0", "ARM", 4, 1024, 32, emulates_local_memory=True),
    "Adreno 640": integrated("QUALCOMM Adreno(TM)", "QUALCOMM", 2, 1024, 32),
}


def as_card(device, name):
    return dataclasses.replace(device, **CARDS[name].properties())


class Planned(NamedTuple):
    record: Launch
    source: Source
    group_size: int


NO_KERNEL = SimpleNamespace(handle=SimpleNamespace(int_ptr=0))


class _PlannedError(Exception):
    """Ends a call once its plan is whole."""


def planned(case, failing=lambda name: False):
    """The launches of a case on the default queue's device, whatever that pretends to be.

    `failing` says by a self-check's name whether it fails. No operand is filled, so size is free.
    """
    queue, launches, launch = clblas.default_queue(), [], Plan.launch

    def record(plan, source, name, groups, group_size, *arguments):
        launch(plan, source, name, groups, group_size, *arguments)
        launches.append((plan.steps[-1], source, group_size))

    def submit(plan, *_, **__):
        kept = set(map(id, plan.steps))
        raise _PlannedError([Planned(s.record, *rest) for s, *rest in launches if id(s) in kept])

    def unfilled(maker, *shape, order="F", scale=1):
        return np.zeros(shape, maker.element.dtype, order)

    def on_device(value):
        if not isinstance(value, np.ndarray):
            return value
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, value.nbytes)
        return Array(queue, value.shape, value.dtype, data=buffer, strides=value.strides)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(_PlannedError) as raised:  # noqa: PT012
        patch.setattr(SelfCheck, "failure", lambda check, _: "no" if failing(check.name) else None)
        patch.setattr(Programs, "kernel", lambda *_: NO_KERNEL)
        patch.setattr(Plan, "launch", record)
        patch.setattr(Plan, "submit", submit)
        patch.setattr(Programs, "lacks", lambda *_: False)
        patch.setattr(Maker, "array", unfilled)
        work = work_for(case)
        routine = ROUTINES[work.function or case.routine]
        routine(**{name: on_device(value) for name, value in work.arguments.items()})
    return raised.value.args[0]

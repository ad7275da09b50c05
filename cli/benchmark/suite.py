"""The fixed sets of cases that `clblas bench` times."""

from __future__ import annotations

from clblas.core.elements import BY_PREFIX, FLOAT32, FLOAT64
from clblas.runtime.devices import Device
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES


def suite_for(device: Device) -> list[Case]:
    return [
        Case(routine, BY_PREFIX[prefix], on_cpu if device.is_cpu else on_gpu, variant)
        for routine, recipe in RECIPES.items()
        for prefix, on_gpu, on_cpu, variant in recipe.suite
        if device.has_float64 or not BY_PREFIX[prefix].is_double
    ]


def host_suite_for(device: Device) -> list[Case]:
    """Calls on numpy arrays, as a program written for SciPy makes them."""
    double = FLOAT64 if device.has_float64 else FLOAT32
    sides = (2000,) if device.is_cpu else (512, 2048, 4096, 8192)
    return [
        Case("axpy", double, (20_000_000,)),
        Case("dot", double, (20_000_000,)),
        Case("gemv", double, (5000, 5000), "n"),
        *(Case("gemm", FLOAT32, (side,) * 3, "nn new") for side in sides),
        Case("gemm", double, (sides[-1],) * 3, "nn new"),
    ]

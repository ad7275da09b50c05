"""The fixed set of cases that `clblas bench --suite` times."""

from __future__ import annotations

from clblas.core.elements import BY_PREFIX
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

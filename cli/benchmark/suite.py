"""The sets of cases that `clblas bench` times: fixed ones, and products of random shapes."""

from __future__ import annotations

import math

import numpy as np

from clblas.core.elements import BY_PREFIX, FLOAT32, FLOAT64, Element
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


def random_products(device: Device, element: Element, count: int, seed: int) -> list[Case]:
    """Log-uniform sides and random transposes. Every other shape is in multiples of 8."""
    generator, cases = np.random.default_rng(seed), []
    bounds = math.log(16), math.log(4096 if device.is_cpu else 16384)
    for number in range(count):
        multiple = 1 if number % 2 else 8
        sides = np.round(np.exp(generator.uniform(*bounds, 3)) / multiple).astype(int) * multiple
        transposes = "".join(generator.choice(["n", "t"], 2))
        cases.append(Case("gemm", element, tuple(sides.tolist()), transposes))
    return cases

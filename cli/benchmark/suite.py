"""The fixed sets of cases that `clblas bench` times."""

from __future__ import annotations

from clblas.core.elements import BY_PREFIX, FLOAT32, FLOAT64
from clblas.dispatch.family import Size
from clblas.runtime.devices import Device
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, parse_routine

_ROWS = (256, 512, 1024, 2048, 4096, 1000, 4093, 4099, 2**24)
# A routine, its sizes on a GPU and on a CPU, and its flags.
_FURTHER: tuple[tuple[str, Size, Size | None, str], ...] = (
    *(("hgemm", (side,) * 3, None, "nn") for side in (2200, 4096, 8192)),
    *(("hgemm", (4096, rows, 4096), None, "tn") for rows in (16, 128)),
    ("bgemm", (8192, 4096, 6144), None, "nt"),
    *(("sgemm", (4096,) * 3, None, f"nn {precision}") for precision in ("tf32", "tf32x3")),
    *(("dgemm", (side,) * 3, None, "nn int8") for side in (4096, 8192, 16384)),
    ("sgemm", (4096,) * 3, (2000,) * 3, "nn"),
    *(("sgemv", (300, 480_000), (300, 60_000), flag) for flag in "nt"),
    *(("cfft", (2**24 // n, n), (2**24 // n, n), "n") for n in _ROWS),
    ("cfft2", (4096, 4096), (4096, 4096), ""),
    ("cfft3", (256,) * 3, (256,) * 3, ""),
    *((name, (2**26,), (2**24,), "") for name in ("suniform", "snormal")),
    *(
        ("hquantized_linear", (rows, 28672, 8192), None, codes)
        for rows in (1, 16, 2048)
        for codes in ("q4_0", "q4_k", "q6_k", "q8_0", "int8")
    ),
    ("ssoftmax", (8192, 8192), (4096, 4096), "n"),
    ("hconv2d", (32, 128, 28, 128, 3), None, ""),
    ("hattention", (32, 4096, 4096, 128), None, ""),
    ("sattention", (32, 2048, 2048, 64), (4, 1000, 1000, 64), ""),
)


def suite_for(device: Device) -> list[Case]:
    return [
        Case(routine, BY_PREFIX[prefix], on_cpu if device.is_cpu else on_gpu, variant)
        for routine, recipe in RECIPES.items()
        for prefix, on_gpu, on_cpu, variant in recipe.suite
        if device.has_float64 or not BY_PREFIX[prefix].is_double
    ]


def further_cases_for(device: Device) -> list[Case]:
    """These would distort the suite's summary: other precisions, or many sizes of one routine."""
    cases = []
    for name, on_gpu, on_cpu, variant in _FURTHER:
        (routine, element), size = parse_routine(name), on_cpu if device.is_cpu else on_gpu
        if element and size and (device.has_float64 or not element.is_double):
            cases.append(Case(routine, element, size, variant))
    return cases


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

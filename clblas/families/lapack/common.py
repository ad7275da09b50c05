"""What the families for factorisations share."""

from __future__ import annotations

from collections.abc import Hashable

from clblas.core.elements import Element
from clblas.families.common import simd
from clblas.runtime.devices import Device
from clblas.runtime.templates import Source, source


def program_for(
    template: str, device: Device, element: Element, width: int, threads: int, **constants: Hashable
) -> Source:
    """Equal rows must cancel exactly, so that a singular matrix is found to be one. For that,
    x / x must be 1, which OpenCL promises of float32 only with this option."""
    is_offered = device.rounds_division and not element.is_double
    return source(
        f"{template}.cl",
        ("-cl-fp32-correctly-rounded-divide-sqrt",) * is_offered,
        **simd.vector_constants(device, element, width),
        sub_groups=simd.sub_group_back_end(device),
        has_redux=device.compute_capability >= 80 and threads % 32 == 0,
        threads=threads,
        **constants,
    )


def lanes_of(device: Device, element: Element) -> int:
    return simd.native_width(device, element.wide) if device.profile.vector_registers else 1


def tuning_weight(element: Element) -> float:
    """16-bit types have no factorisations."""
    return 0 if element.is_narrow else 0.3 if element.is_complex else 1


def tuning_sides(device: Device, element: Element) -> tuple[int, ...]:
    if element.is_narrow:
        return ()
    if element.is_complex:
        return (4096 if device.profile.is_large else 1000,)
    return (4096, 12288) if device.profile.is_large else (2000,)

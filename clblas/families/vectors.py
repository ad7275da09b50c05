"""How families choose a vector width, and tell a kernel that an operand allows vector access."""

from __future__ import annotations

from collections.abc import Hashable

from clblas.elements import Element
from clblas.runtime.devices import Device
from clblas.views import VECTORS, View

WIDTHS = (1, 2, 4, 8, 16)


def native_width(device: Device, element: Element) -> int:
    """How many numbers fill a CPU's vector register, or a GPU's widest memory access."""
    return device.vector_bytes // (element.wide if device.is_cpu else element).size


def widths_worth_trying(device: Device, element: Element) -> tuple[int, ...]:
    widest = native_width(device, element)
    return tuple(width for width in WIDTHS if widest // 2 <= width <= widest)


def fits_vector(width: int, element: Element) -> tuple[str, bool]:
    return "a vector of at most 16 reals", width * element.parts <= 16


def vector_constants(device: Device, element: Element, width: int) -> dict[str, Hashable]:
    """What `vectors.cl` and `storage.cl` need."""
    return {"element": element, "width": width, "loose_vectors": device.is_cpu}


def has_vector_rows(view: View, width: int, device: Device) -> bool:
    return view.rows_are_aligned(1 if device.is_cpu else width)


def for_writing(view: View, width: int, device: Device) -> View:
    """The view with the VECTORS flag, if its rows allow it."""
    return view.structured(VECTORS) if has_vector_rows(view, width, device) else view


def for_reading_blocks(view: View, width: int, device: Device) -> View:
    """The view with the VECTORS flag, if its rows or its columns allow it."""
    if has_vector_rows(view, width, device) or has_vector_rows(view.transposed(), width, device):
        return view.structured(VECTORS)
    return view

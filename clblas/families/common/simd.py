"""How families choose a vector width, and tell a kernel that an operand allows vector access."""

from __future__ import annotations

from collections.abc import Hashable

from clblas.core.elements import Element
from clblas.core.views import VECTORS, WINDOWS, Memory, View
from clblas.runtime.devices import Device

WIDTHS = (1, 2, 4, 8, 16)
# A GPU's smallest memory transaction. Neighbouring work-items must read so much to use all of it.
SECTOR_BYTES = 32


def native_width(device: Device, element: Element) -> int:
    """How many numbers fill a CPU's vector register, or a GPU's widest memory access."""
    return (
        device.vector_bytes // (element.wide if device.profile.vector_registers else element).size
    )


def widths_worth_trying(device: Device, element: Element) -> tuple[int, ...]:
    widest = native_width(device, element)
    return tuple(width for width in WIDTHS if widest // 2 <= width <= widest)


def fits_vector(width: int, element: Element) -> tuple[str, bool]:
    return "a vector of at most 16 reals", width * element.parts <= 16


def vector_constants(device: Device, element: Element, width: int) -> dict[str, Hashable]:
    """The constants that `common/vectors.cl` and `common/storage.cl` need."""
    return {
        "element": element,
        "width": width,
        "loose_vectors": device.profile.has_unaligned_vectors,
        "avoids_scratch": device.profile.architecture is not None,
    }


def sub_group_back_end(device: Device) -> str:
    """How the kernels of `common/subgroup_exchange.cl` exchange values on this device."""
    if device.profile.has_ptx_shuffles:
        return "nvidia"
    if device.shuffle_standard:
        return "khronos"
    # A compiler may define an extension's macro for a device that lacks it.
    return "auto" if device.has_sub_group_shuffles else "local"


def strided_arguments(vector: View | None) -> tuple[Memory | None, int, int]:
    """A vector as a kernel takes it: buffer, offset and stride."""
    return (None, 0, 0) if vector is None else (vector.memory, vector.offset, vector.strides[0])


def common_start(operands: list[View], width: int, device: Device) -> int | None:
    """The index, at most 0, from which all these arrays divide into whole vectors, if any."""
    places: list[int] = []
    for operand in operands:
        if operand.strides != (1,):
            return None
        place = (operand.memory.start // operand.element.size + operand.offset) % width
        # The members of a scattered batch may each start at another place in a vector.
        places += (place, (place + operand.scatter) % width) if operand.scatter else (place,)
    if all(place == places[0] for place in places):
        return -places[0]
    return 0 if device.profile.has_unaligned_vectors else None


def vector_alignment(width: int, device: Device) -> int:
    """The entries that a vector's place must be a multiple of."""
    return 1 if device.profile.has_unaligned_vectors else width


def has_vector_rows(view: View, width: int, device: Device) -> bool:
    if view.flags & WINDOWS and view.scatter % width:
        # A vector must not run from one pixel into the next.
        return False
    return view.rows_are_aligned(vector_alignment(width, device))


def for_writing(view: View, width: int, device: Device) -> View:
    """The view with the VECTORS flag, if its rows allow it."""
    return view.structured(VECTORS) if has_vector_rows(view, width, device) else view


def for_reading_blocks(view: View, width: int, device: Device) -> View:
    """The view with the VECTORS flag, if its rows or its columns allow it."""
    if has_vector_rows(view, width, device) or has_vector_rows(view.transposed(), width, device):
        return view.structured(VECTORS)
    return view

"""The tiles of `gemm_mma`: what one takes of a compute unit, and which smaller ones may serve."""

from __future__ import annotations

import functools
from typing import NamedTuple

from clblas.core.elements import FLOAT32, Element
from clblas.dispatch.family import Parameters, power_of_two_from, round_up
from clblas.families.common.local_memory import local_limit
from clblas.families.common.tensor_cores import groups_in_local_memory
from clblas.families.gemm.pieces import Shape
from clblas.families.gemm.rounds import Occupancy
from clblas.runtime.devices import Device

# A work-item takes about this many registers for addresses and counts, and this many more to find
# a convolution's pixels. Holding it to fewer than the least gains nothing.
_SPARE_REGISTERS, _WINDOW_REGISTERS, _LEAST_REGISTERS = 56, 32, 128
# The rows, and the columns, that a warp has at least.
_LEAST_WARP = 16
_WARP_SCHEDULERS = 4
_LEAST_BAND = 8
_STANDARD_SHAPES = [
    (height, width)
    for height in (128, 64, 32, 16)
    for width in (128, 64, 32, 16)
    if 1 / 4 <= height / width <= 4 and height * width > _LEAST_WARP**2
] + [(128, 256)]


class Traits(NamedTuple):
    """What sets a product apart, as far as its tiles are concerned."""

    # Whether A, and B, go through registers.
    shifts: tuple[bool, bool] = False, False
    has_windows: bool = False
    # Such a batch keeps all schedulers busy, however few warps a tile has.
    is_long_batch: bool = False
    # Starting and storing a tile then take about as long as its sums.
    is_shallow: bool = False


def warps(p: Parameters) -> int:
    return (p.tile_m // p.warp_m) * (p.tile_n // p.warp_n)


def lane_registers(device: Device) -> int:
    """The registers that one lane of a compute unit shares out among all resident warps."""
    return device.profile.unit_registers // device.profile.warp_size


def mma_registers(p: Parameters, arithmetic: str) -> int:
    return p.mma_k // 4 if arithmetic == "f64" else 2


def sum_words(element: Element, arithmetic: str) -> int:
    return element.parts * (2 if arithmetic == "f64" else 1)


def registers(p: Parameters, element: Element, arithmetic: str) -> int:
    """The registers that a work-item takes for its sums and factors."""
    sums = p.warp_m * p.warp_n // 32 * sum_words(element, arithmetic)
    own_bytes = 8 if element.size == 2 else mma_registers(p, arithmetic) * element.size
    return sums + (1 + p.load_ahead) * (p.warp_m + p.warp_n) // 8 * own_bytes // 4


def register_limit(p: Parameters, occupancy: Occupancy, device: Device) -> int:
    """Left to itself, the compiler may take so many that fewer tiles are resident."""
    return min(255, lane_registers(device) // (occupancy.resident * warps(p)) // 8 * 8)


def patch_pitch(p: Parameters, element: Element) -> int:
    return p.warp_n + (8 if element.size == 2 else 16 // element.size)


def local_bytes(p: Parameters, element: Element) -> int:
    patches = warps(p) * 16 * patch_pitch(p, element) * element.wide.size
    return max(p.stages * (p.tile_m + p.tile_n) * p.stage_bytes, patches)


@functools.lru_cache(maxsize=1024)
def tiles_for(
    items: tuple[tuple[str, int], ...],
    is_alone: bool,
    room: Shape,
    traits: Traits,
    element: Element,
    device: Device,
    arithmetic: str,
) -> tuple[dict[Shape, Parameters], dict[Shape, Occupancy]]:
    """The tuned tile, and the standard ones unless it `is_alone`, all within `room`."""
    tuned, is_shifted = Parameters(dict(items)), any(traits.shifts)
    cut = _no_larger_than(tuned, room)
    tiles = {}
    if traits.is_long_batch:
        is_fit = _all_registers(cut, traits, element, arithmetic) <= 255
    else:
        # Copies through registers wait for their loads, and only other tiles can hide that.
        is_fit = warps(cut) >= min(warps(tuned), _WARP_SCHEDULERS) and not is_shifted
    if is_alone or is_fit:
        # An entry for convolution has been tuned on long sums.
        is_restaged = traits.is_shallow and traits.has_windows and not is_alone
        tiles[cut.tile_m, cut.tile_n] = _shallow(cut, element) if is_restaged else cut
    # Only the 16-bit types have registers to spare for warps of 64x64.
    widest = 256 if element.size == 2 and not traits.is_long_batch else 128
    largest = 128 * (64 if is_shifted or traits.has_windows else widest)
    if element.is_complex or (element is FLOAT32 and arithmetic == "f64"):
        largest = 64 * 64
    fitting = [(m, n) for m, n in _STANDARD_SHAPES if m <= room[0] and n <= room[1]]
    for shape in () if is_alone else fitting or [(_LEAST_WARP, _LEAST_WARP)]:
        p = _standard(shape, tuned, element, arithmetic, is_shifted)
        p = _shallow(p, element) if traits.is_shallow and not is_shifted else p
        if shape[0] * shape[1] <= largest and local_bytes(p, element) <= local_limit(device):
            tiles.setdefault(shape, p)
    return tiles, {
        shape: _occupancy(p, traits, element, device, arithmetic) for shape, p in tiles.items()
    }


def room_for(rows: int, columns: int) -> Shape:
    """A larger tile than this would spend its time on rows or columns that are not there."""
    height, width = (min(256, max(_LEAST_WARP, power_of_two_from(n))) for n in (rows, columns))
    return height, width


def _no_larger_than(p: Parameters, room: Shape) -> Parameters:
    fitted = Parameters(p)
    for axis, length in zip("mn", room, strict=True):
        tile = min(p[f"tile_{axis}"], length)
        fitted |= {f"tile_{axis}": tile, f"warp_{axis}": min(p[f"warp_{axis}"], tile)}
    return fitted


def _standard(
    shape: Shape, tuned: Parameters, element: Element, arithmetic: str, is_shifted: bool
) -> Parameters:
    """The parameters that did best with a tile of this shape, over many products on an H100."""
    (height, width), area = shape, shape[0] * shape[1]
    p = Parameters(tuned, tile_m=height, tile_n=width, warp_m=height, warp_n=width)
    # A band of a few short tiles would read the other operand from memory once for each.
    p["band"] = max(tuned.band, _LEAST_BAND)
    while max(p.warp_m, p.warp_n) > _LEAST_WARP and (
        warps(p) < _WARP_SCHEDULERS * (2 if p.warp_m * p.warp_n > 64 * 32 else 1)
    ):
        p["warp_m" if p.warp_m > p.warp_n else "warp_n"] //= 2
    # The smaller a tile, the more terms it needs in flight to hide the latency of memory.
    if is_shifted:
        p |= {"stage_bytes": 128 if height + width <= 128 else 64, "stages": 2}
    elif element.size == 2:
        p |= {"stage_bytes": 128, "stages": 8 if area <= 1024 else 4 if area <= 4096 else 3}
    else:
        terms = 32 if area * element.size <= 8192 else 16
        p["stage_bytes"] = min(terms * element.size, 256 if area <= 1024 else 128)
        p["stages"] = 3 if (height + width) * p.stage_bytes >= 2**14 else 4
    if arithmetic != "tf32":
        p["load_ahead"] = int(not is_shifted)
    p["mma_k"] = 4 if arithmetic == "f64" and element is not FLOAT32 else 8
    return p


def _shallow(p: Parameters, element: Element) -> Parameters:
    """Only other resident tiles can hide a tile's start and its stores. These leave them room."""
    mma_k = min(p.mma_k, 64 // element.size)
    return Parameters(
        p, stage_bytes=64, stages=3 if element.size == 2 else 4, load_ahead=0, mma_k=mma_k
    )


def _all_registers(p: Parameters, traits: Traits, element: Element, arithmetic: str) -> int:
    shifted_rows = traits.shifts[0] * p.tile_m + traits.shifts[1] * p.tile_n
    # Each 16 bytes of a shifted operand take two vectors of registers.
    held = shifted_rows * p.stage_bytes // (64 * warps(p))
    spare = _SPARE_REGISTERS + _WINDOW_REGISTERS * traits.has_windows
    return registers(p, element, arithmetic) + held + spare


def _occupancy(
    p: Parameters, traits: Traits, element: Element, device: Device, arithmetic: str
) -> Occupancy:
    each = min(255, max(_LEAST_REGISTERS, _all_registers(p, traits, element, arithmetic)))
    by_registers = lane_registers(device) // round_up(each, 8) // warps(p)
    resident = min(by_registers, groups_in_local_memory(device, local_bytes(p, element)))
    return Occupancy(max(1, resident), p.stages, p.stage_bytes // element.size)

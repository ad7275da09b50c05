"""The tiles of `gemm_mma`: what one takes of a compute unit, and which smaller ones may serve."""

from __future__ import annotations

import functools
import math

from clblas.core.elements import Element
from clblas.dispatch.family import Parameters, ceil_div, power_of_two_from, round_up
from clblas.families.common.tensor_cores import (
    groups_in_local_memory,
    line_alignment,
    tensor_cores_of,
)
from clblas.families.gemm.product import Product
from clblas.families.gemm.rounds import Pace, Piece, Shape, pieces_of
from clblas.runtime.devices import Device
from clblas.runtime.profiles import Overheads

# A work-item takes about this many registers for addresses and counts.
_SPARE_REGISTERS = 56
# The rows, and the columns, that a warp has at least.
_LEAST_WARP = 16

# Entry for entry, the tuned tile is at least this many times as fast as any part of it.
_LEAD = 1.03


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


def patch_pitch(p: Parameters, element: Element) -> int:
    return p.warp_n + (8 if element.size == 2 else 16 // element.size)


def local_bytes(p: Parameters, element: Element) -> int:
    patches = warps(p) * 16 * patch_pitch(p, element) * element.wide.size
    return max(p.stages * (p.tile_m + p.tile_n) * p.stage_bytes, patches)


def fitted_pieces(
    problem: Product, p: Parameters, device: Device, arithmetic: str
) -> list[tuple[Piece, Parameters]]:
    """The quickest way to compute `problem` with the tuned tile or its parts."""
    (m, n, _, batch), element = problem.size, problem.element
    costs = tensor_cores_of(device).mma_costs
    # An entry borrowed from a larger shape would spend its time on rows that are not there.
    largest = min(p.tile_m, power_of_two_from(m)), min(p.tile_n, power_of_two_from(n))
    # The least warps are slow, and a long batch keeps all schedulers busy without them.
    least_area = _LEAST_WARP**2 * (2 if batch >= device.compute_units else 1)
    alignment = math.gcd(line_alignment(problem.a), line_alignment(problem.b))
    lacking = tuple([size for size in costs.misaligned if alignment % size])
    parts, paces = _parts_and_paces(
        tuple(p.items()), largest, least_area, lacking, element, device, arithmetic
    )
    launch, terms = costs.overheads[arithmetic]
    overheads = Overheads(launch / element.parts**2, terms // element.parts)
    pieces = pieces_of(problem, paces, device.compute_units, overheads)
    return [(piece, parts[piece.tile]) for piece in pieces]


@functools.lru_cache(maxsize=1024)
def _parts_and_paces(
    tuned: tuple[tuple[str, int], ...],
    largest: Shape,
    least_area: int,
    lacking: tuple[int, ...],
    element: Element,
    device: Device,
    arithmetic: str,
) -> tuple[dict[Shape, Parameters], dict[Shape, Pace]]:
    """The tiles that may serve, the whole one first, for rows `lacking` these alignments."""
    p = _no_larger_than(Parameters(dict(tuned)), *largest)
    schedulers = tensor_cores_of(device).warp_schedulers
    shapes = [(p.tile_m // down, p.tile_n // across) for across in (1, 2, 4) for down in (1, 2, 4)]
    parts = {shape: part for shape in shapes if (part := _part(p, shape, least_area, schedulers))}
    paces = {
        shape: _pace(part, lacking, element, device, arithmetic) for shape, part in parts.items()
    }
    # The tuner measured the whole tile, so its parts may win only by fitting better.
    whole = paces[shapes[0]]
    least = min(pace.steady_term / math.prod(shape) for shape, pace in paces.items())
    scale = least * math.prod(shapes[0]) / whole.steady_term / _LEAD
    paces[shapes[0]] = whole._replace(term=whole.term * scale)
    return parts, paces


def for_waiting_copies(p: Parameters) -> Parameters:
    """`cp.async` cannot copy two bytes. Only other warps hide the wait, so raise the occupancy."""
    small = Parameters(p, stages=2, load_ahead=0)
    while small.tile_m * small.tile_n > 64 * 64:
        small["tile_m" if small.tile_m > small.tile_n else "tile_n"] //= 2
    return Parameters(small, warp_m=min(p.warp_m, 32), warp_n=min(p.warp_n, 32))


def _no_larger_than(p: Parameters, rows: int, columns: int) -> Parameters:
    fitted = Parameters(p)
    for axis, length in ("m", rows), ("n", columns):
        tile = min(p[f"tile_{axis}"], max(_LEAST_WARP, power_of_two_from(length)))
        fitted |= {f"tile_{axis}": tile, f"warp_{axis}": min(p[f"warp_{axis}"], tile)}
    return fitted


def _part(p: Parameters, shape: Shape, least_area: int, schedulers: int) -> Parameters | None:
    """If the tile has a warp for each scheduler, so has the part: warps shrink with it."""
    part = _no_larger_than(p, *shape)
    if warps(p) < schedulers:
        return part if shape[0] >= p.warp_m and shape[1] >= p.warp_n else None
    while warps(part) < schedulers and part.warp_m * part.warp_n > least_area:
        part["warp_m" if part.warp_m > part.warp_n else "warp_n"] //= 2
    return part if min(shape) >= _LEAST_WARP else None


def _pace(
    p: Parameters, lacking: tuple[int, ...], element: Element, device: Device, arithmetic: str
) -> Pace:
    cores = tensor_cores_of(device)
    costs, schedulers = cores.mma_costs, cores.warp_schedulers
    each = min(255, registers(p, element, arithmetic) + _SPARE_REGISTERS)
    by_registers = lane_registers(device) // round_up(each, 8) // warps(p)
    resident = min(by_registers, groups_in_local_memory(device, local_bytes(p, element)))
    if arithmetic == "f64":
        fetch = costs.float64_fetch * math.sqrt(element.size / 8) / element.parts
        abreast = ceil_div(schedulers, warps(p))
    else:
        # Memory, and not the schedulers, sets the pace of tiles with few warps.
        fetch, abreast = costs.fast_fetch, 1
    for size in lacking:
        fetch *= costs.misaligned[size]
    # Multiplying and fetching overlap, though not fully.
    term = math.cbrt((p.tile_m * p.tile_n) ** 3 + (fetch * (p.tile_m + p.tile_n)) ** 3)
    return Pace(term, max(1, resident), costs.stall * schedulers / warps(p), abreast)

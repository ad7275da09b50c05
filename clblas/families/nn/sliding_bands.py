"""Direct convolution and pooling for CPUs: bands of rows, with a filter in each vector lane."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import least, most, packed
from clblas.core.views import View
from clblas.dispatch.family import Family, Parameters, Space, ceil_div, powers_of_two, round_up
from clblas.families.common import simd
from clblas.families.nn.sliding_problem import Sliding
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# A worker's weights for one block, and its pixels for one row, may each take this much memory.
_MOST_BYTES = 2**23
# Narrow groups unroll a row of taps, whose weights stay in registers.
_WIDEST_UNROLLED = 15
# With this many tasks each, workers finish at about the same time.
_TASKS_EACH = 4
# Reading and writing a pixel take about as long as so many multiplications.
_STAGING_COST = 16


class _Block(NamedTuple):
    """The results that are in registers at once: `length` pixels of `vectors` each."""

    length: int
    vectors: int
    filters: int
    is_narrow: bool
    is_in_place: bool


class _Division(NamedTuple):
    """The kernel's `Division` struct."""

    tasks: int
    bands: int
    slab_filters: int
    section_filters: int
    section_slabs: int
    pitch: int
    plane: int
    weights_size: int
    tile_size: int
    offsets_size: int
    worker_size: int
    x_end: int
    w_end: int


class SlidingBands(Family[Sliding]):
    name = "sliding_bands"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        # The most pixels in a run, and the vectors of filters that a wide group has for each.
        "run": (4, 6, 7, 8, 12, 14),
        "vectors_n": (1, 2, 3, 4),
        # The cache that a band's pixels, and a slab's weights, aim to take.
        "band_kib": powers_of_two(16, 1024),
        "slab_kib": powers_of_two(16, 1024),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=simd.native_width(device, element.wide),
            run=6 if device.profile.vector_registers == 16 else 14,
            vectors_n=2,
            band_kib=128,
            slab_kib=512,
        )

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "vector_width": (simd.native_width(device, element.wide),)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return 8 <= p.run * p.vectors_n < (device.profile.vector_registers or 32) - p.vectors_n

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return not device.profile.has_warps

    def accepts(self, problem: Sliding, device: Device) -> bool:
        windows, channels = problem.windows, problem.group_channels
        row = windows.spans[0] * _pitch(problem, 1) * round_up(channels, 16)
        return (
            problem.images.size > 0
            and (problem.filters is not None or windows.kernel[1] <= _WIDEST_UNROLLED)
            and most(row, 32 * channels * windows.taps) * problem.element.wide.size <= _MOST_BYTES
        )

    def run(self, plan: Plan, problem: Sliding, p: Parameters) -> None:
        problem = _without_skipped_pixels(problem)
        device, windows, width = plan.device, problem.windows, p.vector_width
        channels, each = problem.group_channels, problem.group_filters
        is_narrow = not problem.filters or (
            problem.groups > 1
            and 2 * most(channels, each) <= width
            and windows.kernel[1] <= _WIDEST_UNROLLED
        )
        # A row is cut into equal runs. Short ones leave registers for another vector of filters.
        across = windows.counts[1]
        length = int(ceil_div(across, ceil_div(across, p.run)))
        vectors = min(p.run * p.vectors_n // length, p.vectors_n + 1)
        # Equal blocks give the workers equal shares.
        needed = 1 if is_narrow else ceil_div(each, width)
        vectors = int(ceil_div(needed, ceil_div(needed, vectors)))
        block = int(width // most(channels, each) * each) if is_narrow else vectors * width
        is_in_place = (
            is_narrow
            and problem.is_channels_last
            and problem.images.strides[1] == 1
            and block // each * channels == width
            and problem.images.shape[1] % width == 0
        )
        unrolled = (windows.kernel[1], windows.dilation[1], channels, each) if is_narrow else ()
        names = "taps_across", "dilation", "group_channels", "group_filters"
        program = source(
            "nn/sliding_bands.cl",
            # Vectors are unaligned on every device, because a band starts at any pixel.
            **problem.constants(device, width) | {"loose_vectors": True},
            **dict(zip(names, map(int, unrolled or (0,) * 4), strict=True)),
            threads=1,
            narrow=is_narrow,
            in_place=is_in_place,
            vectors_n=vectors,
            block=block,
            length=length,
            stride=int(windows.stride[1]),
        )

        shape = _Block(length, vectors, block, is_narrow, is_in_place)
        workers, division = _divided(problem, shape, p, device)
        scratch = plan.scratch_bytes(
            workers * division.worker_size * width * problem.element.wide.size
        )
        arguments = *problem.arguments(), packed("13q", *division), scratch
        plan.launch(program, "slide", workers, 1, *arguments)


def _divided(
    problem: Sliding, block: _Block, p: Parameters, device: Device
) -> tuple[int, _Division]:
    """The workers, and their tasks and scratch memory."""
    windows, profile = problem.windows, device.profile
    channels, each = problem.group_channels, problem.group_filters
    (images, count), (height, across) = problem.target.shape[:2], windows.counts
    vector_bytes = p.vector_width * problem.element.wide.size
    work = problem.target.size * (channels * windows.taps + _STAGING_COST)
    workers = most(1, least(device.compute_units, work // profile.waking_multiplications))
    wanted = _TASKS_EACH * workers if workers > 1 else 1

    terms = channels * windows.taps if problem.filters else 0
    section = count if block.is_narrow else each
    blocks, block_size = ceil_div(section, block.filters), block.vectors * (terms + 1)
    slabs = ceil_div(blocks, most(1, p.slab_kib * 1024 // (block_size * vector_bytes)))
    if block.is_narrow and not block.is_in_place:
        slabs = blocks
    elif not block.is_narrow and problem.pixels < 4 * each:
        # Workers that shared a slab would each transpose it.
        slabs = least(blocks, round_up(slabs, wanted))
    slab_blocks = ceil_div(blocks, slabs)
    slabs = ceil_div(blocks, slab_blocks)
    unbanded = count // section * slabs * images

    pitch, planes, bands = _pitch(problem, block.length), 0, 1
    if not block.is_in_place:
        planes = ceil_div(channels, p.vector_width)
        # A narrow group does little with each pixel, so its band should stay in the nearest cache.
        band_bytes = p.band_kib * 1024 // (8 if block.is_narrow else 1)
        # Neighbouring bands both stage the rows between them, so no band is thin.
        staged = most(band_bytes // (vector_bytes * pitch * planes), 3 * windows.spans[0])
        bands = ceil_div(height, (staged - windows.spans[0]) // windows.stride[0] + 1)
    bands = least(height, most(bands, ceil_div(wanted, unbanded)))
    if unbanded * bands < 4 * wanted and unbanded % workers:
        bands = least(height, round_up(bands, workers))

    rows = ceil_div(height, bands)
    # An odd size keeps the planes in different sets of the cache.
    plane = ((rows - 1) * windows.stride[0] + windows.spans[0]) * pitch | 1
    sizes = slab_blocks * block_size, planes * plane, ceil_div(4 * terms, vector_bytes)
    results = block.vectors * (block.length + (0 if problem.is_channels_last else rows * across))
    apart = ceil_div(2 * profile.cache_line_bytes, vector_bytes)
    tasks, ends = unbanded * bands, map(_end, (problem.images, problem.filters or problem.images))
    return least(workers, tasks), _Division(
        *(tasks, bands, slab_blocks * block.filters, section, slabs, pitch, plane, *sizes),
        *(round_up(sum(sizes) + results, apart), *ends),
    )


def _without_skipped_pixels(problem: Sliding) -> Sliding:
    """Leave out the rows that windows of one tap step over; if channels are last, columns too."""
    images, windows = problem.images, problem.windows
    stride = list(windows.stride)
    for axis in (0, 1) if images.strides[1] == 1 else (0,):
        if windows.kernel[axis] == 1 and windows.padding[axis] == 0:
            images = images.sliced(2 + axis, 0, windows.counts[axis], stride[axis])
            stride[axis] = 1
    windows = windows._replace(image=images.shape[2:], stride=tuple(stride))
    return problem._replace(images=images, windows=windows)


def _pitch(problem: Sliding, length: int) -> int:
    """The pixels in a staged row, with the padding and what a last run reads past its end."""
    windows = problem.windows
    reach = (round_up(windows.counts[1], length) - 1) * windows.stride[1] + windows.spans[1]
    return most(reach, windows.padding[1] + windows.image[1])


def _end(view: View) -> int:
    return view.byte_bounds()[1] // view.element.size

"""Direct convolution and pooling for GPUs: a strip of pixels for each work-item."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.core.symbols import gcd, least
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    useful_group,
)
from clblas.families.common import simd
from clblas.families.nn.sliding_problem import Sliding
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# The weights of one channel of a filter must fit in any device's local memory.
MOST_TAPS = 1024
_LOCAL_BYTES = 20 * 1024
# A window up to this tall is unrolled, so that a strip's pixels share the rows that they load.
_TALLEST_UNROLLED = 13
# The bytes of registers that the column of a strip's windows may take.
_COLUMN_BYTES = 256


class SlidingStrips(Family[Sliding]):
    name = "sliding_strips"
    space: ClassVar[Space] = {
        "threads": powers_of_two(1, 512),
        # The filters of a work-item. It takes half as many where it loads vectors of channels.
        "vector_width": simd.WIDTHS,
        # The most pixels in its strip.
        "run": (1, 2, 4, 7, 8, 14),
        # The vectors of filters that a work-group has in channels-last images.
        "spread": powers_of_two(1, 32),
        # A row of up to three taps is unrolled if its columns fit in so many registers.
        "load_registers": (0, 32, 64, 128),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = 32 // element.wide.size
        threads, run = useful_group(device, 128), 4 if device.profile.has_few_registers else 8
        return Parameters(threads=threads, vector_width=width, run=run, spread=8, load_registers=64)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 64, 512)}

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def accepts(self, problem: Sliding, device: Device) -> bool:
        return not problem.filters or problem.windows.taps <= MOST_TAPS

    def run(self, plan: Plan, problem: Sliding, p: Parameters) -> None:
        device, windows, channels = plan.device, problem.windows, problem.group_channels
        number_bytes, (height, across) = problem.element.wide.size, windows.counts
        stored_bytes = problem.element.size
        taps_down, taps_across = map(int, windows.kernel)
        # So many weights of one tap fit in local memory.
        room = min(_LOCAL_BYTES, device.local_bytes) // number_bytes
        room = max(1, room // (taps_down * taps_across)) if problem.filters else room

        is_lanewise = channels == problem.group_filters == 1
        loadable = _loadable_channels(problem, device)
        wanted = ceil_div(p.vector_width, 2 if loadable > 1 else 1)
        width = int(gcd(wanted, loadable if is_lanewise else problem.group_filters))
        width = min(width, 1 << room.bit_length() - 1)
        depth = width if is_lanewise else int(gcd(16 // stored_bytes, loadable, channels))
        depth = depth if is_lanewise or depth * width <= room else 1

        tall = taps_down if taps_down <= _TALLEST_UNROLLED else 1
        stride, dilation = int(windows.stride[0]), int(windows.dilation[0])
        items = next(
            items
            for items in reversed(self.space["run"])
            if items == 1
            or (
                items <= p.run
                # Strips that reach far past the last row would waste their work.
                and 8 * (ceil_div(height, items) * items - height) < height
                and _rows(items, stride, tall, dilation) * depth * stored_bytes <= _COLUMN_BYTES
                and items * stride < 2**20
            )
        )
        column_bytes = _rows(items, stride, tall, dilation) * max(4, depth * stored_bytes)
        is_unrolled = taps_across <= 3 and taps_across * column_bytes <= 4 * p.load_registers
        bands, vectors = ceil_div(height, items), problem.target.shape[1] // width
        strips = problem.target.shape[0] * bands * across

        spread = p.spread if problem.is_channels_last else p.threads // power_of_two_from(strips)
        spread = max(1, int(least(spread, p.spread, p.threads, power_of_two_from(vectors))))
        chunk = 1 if is_lanewise else depth
        while spread > 1 and chunk * (spread + 1) * width > room:
            spread //= 2
        while channels % (2 * chunk) == 0 and 2 * chunk * (spread + 1) * width <= room:
            chunk *= 2

        plan.report_fitted({"vector_width": width, "run": items, "spread": spread})
        program = source(
            "nn/sliding_strips.cl",
            **problem.constants(device, width),
            threads=p.threads,
            items=items,
            spread=spread,
            lanewise=is_lanewise,
            depth=depth,
            chunk=chunk,
            tall=tall,
            stride=stride,
            dilation=dilation,
            taps_down=taps_down,
            taps_across=taps_across,
            taps=taps_down * taps_across if problem.filters else 0,
            unroll=taps_across if is_unrolled else 1,
            stores_vectors=simd.has_vector_rows(
                problem.target.permuted([0, 2, 3, 1]), width, device
            ),
        )
        blocks = ceil_div(vectors, spread)
        in_strips = problem._replace(windows=windows._replace(counts=(bands, across)))
        groups = blocks * ceil_div(strips, p.threads // spread)
        plan.launch(program, "slide", groups, p.threads, *in_strips.arguments(), blocks, height)


def _loadable_channels(problem: Sliding, device: Device) -> int:
    """How many channels of a pixel one load can fetch."""
    pixels = problem.images.permuted([0, 2, 3, 1])
    return next(
        width
        for width in (8, 4, 2, 1)
        if width == 1
        or (pixels.columns % width == 0 and simd.has_vector_rows(pixels, width, device))
    )


def _rows(items: int, stride: int, taps: int, dilation: int) -> int:
    return len({item * stride + tap * dilation for item in range(items) for tap in range(taps)})

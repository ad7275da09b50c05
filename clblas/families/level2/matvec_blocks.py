"""The matrix-vector designs that read each entry once, in blocks, and then add up their sums."""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar

from clblas.core.elements import Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    largest_group,
    powers_of_two,
    useful_group,
)
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.common import simd
from clblas.families.level2.line_blocks import Blocks, LineBlockFamily
from clblas.families.level2.matvec_problem import AS_COLUMNS, AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# With fewer lines to a band, writing its sums would take longer than reading the lines.
_LEAST_HEIGHT = 32
_LARGE, _LONG_ROW_BYTES = 2048, 24_000


class StreamedMatvec(LineBlockFamily[Matvec]):
    name = "matvec_streamed"

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield from super().constraints(p, device, element)
        if not device.profile.has_ptx_shuffles:
            # The sub-groups of an extension may be as small as one work-item.
            yield fits_local_memory(p.threads * (p.lines * element.wide.size + 4), device)

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, _ = size
        return (
            length >= 128 and lines * length > 2**16 if device.profile.has_warps else length >= 16
        )

    def is_quick_at(self, problem: Matvec, device: Device) -> bool:
        """Of general matrices it gains only on a GPU's long rows, several of which share x."""
        if not problem.is_general:
            return True
        if not device.profile.has_warps:
            return False
        a = problem.a
        is_long = a.are_rows and a.lines >= _LARGE and a.length * a.element.size >= _LONG_ROW_BYTES
        return bool(is_long and a.are_aligned(simd.native_width(device, a.element)))

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        device, a, action = plan.device, problem.a, problem.size[2]
        constants = self.constants(a, device, p)
        needs_dense_x = action != AS_COLUMNS and constants["dense"]
        if needs_dense_x and not simd.has_vector_rows(problem.x.as_row(), p.vector_width, device):
            problem = problem._replace(x=dense_copy(plan, problem.x))
        blocks = self.blocks(a, device, p, 1 if action == AS_ROWS else _LEAST_HEIGHT)
        constants["sub_groups"] = simd.sub_group_back_end(device)
        has_whole_rows = action == AS_ROWS and blocks.spans == 1
        _launch(
            plan, problem, "streamed", constants, blocks, p.threads, finishes=not has_whole_rows
        )


class TiledMatvec(Family[Matvec]):
    name = "matvec_tiled"
    space: ClassVar[Space] = {
        "vector_width": (1, 2, 4, 8),
        "threads": powers_of_two(16, 256),
        "lines": (2, 4, 8, 16),
        "height": powers_of_two(32, 512),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(
            vector_width=16 // element.wide.size,
            threads=max(16, largest_group(device, 64)),
            lines=8,
            height=64 if element.size < 16 else 32,
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)
        yield fits_group(p.threads, device)
        numbers = p.lines * (p.threads + 1) + (p.threads // p.lines + 1) * p.height
        yield fits_local_memory(numbers * element.wide.size, device)

    def search_space(self, device: Device, element: Element) -> Space:
        widths = tuple(w for w in self.space["vector_width"] if 8 <= w * element.size <= 32)
        return {**self.space, "vector_width": widths, "threads": powers_of_two(32, 256)}

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        return 16 <= p.lines * p.vector_width * element.wide.size // 4 <= 64

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        lines, length, _ = size
        return min(lines, length) >= _LARGE

    def is_quick_at(self, problem: Matvec, device: Device) -> bool:
        return not problem.is_general

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        a, chunk = problem.a, p.threads * p.vector_width
        constants = LineBlockFamily.constants(a, plan.device, p)
        constants |= {"height": p.height, "curved": bool(a.curve)}
        blocks = Blocks.of(a, p.height, chunk, chunk)
        _launch(plan, problem, "tiled", constants, blocks, p.threads, finishes=True)


def _launch(
    plan: Plan,
    problem: Matvec,
    design: str,
    constants: dict[str, Hashable],
    blocks: Blocks,
    threads: int,
    *,
    finishes: bool,
) -> None:
    device, wide = plan.device, problem.element.wide
    _, length, action = problem.size
    rows, columns = action != AS_COLUMNS, action != AS_ROWS
    finish_threads = useful_group(device, 256)
    has_many_sums = max(blocks.spans, length // blocks.height) > 32
    shares = ceil_div(finish_threads, 16 if has_many_sums else 32)
    finished = finish_threads // shares if device.profile.has_warps else 1024
    program = source(
        f"level2/matvec_{design}.cl",
        **constants,
        **problem.constants(),
        rows=rows,
        columns=columns,
        finish_threads=finish_threads,
        shares=shares,
        finished=finished,
    )
    arguments = [
        *problem.arguments(),
        *blocks[1:],
        plan.scratch(wide, (blocks.spans, problem.a.lines)).memory if rows and finishes else None,
        plan.scratch(wide, (blocks.bands, blocks.window)).memory if columns else None,
    ]
    plan.launch(program, "accumulate", blocks.bands * blocks.spans, threads, *arguments)
    if finishes:
        groups = ceil_div(problem.y.size, finished)
        plan.launch(program, "finish", groups, finish_threads, *arguments)

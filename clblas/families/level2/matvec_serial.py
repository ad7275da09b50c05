"""The product of a general matrix and a vector, on a CPU."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.core.symbols import least, most
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    powers_of_two,
    round_up,
)
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.families.common import simd
from clblas.families.common.grid_stride import LONGEST_CHAIN
from clblas.families.level2.matvec_problem import AS_ROWS, Matvec
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

# The sums that a work-group keeps at once.
_RUN_BYTES = 2**15
# A strip of columns has at least so many bytes of each, for the hardware prefetcher's sake.
_LEAST_STRIP_BYTES = 2**13
# Several lines that are any longer would leave the cache between their prefetch and their use.
_LONG_LINE_BYTES = 2**15
# Lines that do not fill a vector take one of this width, so that they need few kernels.
_NARROW_WIDTH = 4


class SerialMatvec(Family[Matvec]):
    name = "matvec_serial"
    space: ClassVar[Space] = {
        "vector_width": simd.WIDTHS,
        "lines": (4, 8, 16),
        "groups_per_unit": powers_of_two(1, 32),
        "prefetch_bytes": powers_of_two(256, 4096),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = simd.native_width(device, element.wide)
        return Parameters(vector_width=width, lines=8, groups_per_unit=4, prefetch_bytes=1024)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield simd.fits_vector(p.vector_width, element)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "vector_width": simd.widths_worth_trying(device, element)}

    def lacks(self, device: Device, element: Element) -> str | None:
        return None if device.profile.has_unaligned_vectors else "a CPU"

    def accepts(self, problem: Matvec, device: Device) -> bool:
        return problem.is_general and not problem.a.curve

    def run(self, plan: Plan, problem: Matvec, p: Parameters) -> None:
        device, a, (lines, length, action) = plan.device, problem.a, problem.size
        size, by_rows, outputs = a.element.size, action == AS_ROWS, problem.y.size
        widths = p.vector_width, min(p.vector_width, _NARROW_WIDTH)
        width = next((each for each in widths if a.stride == 1 and length >= each), 1)
        if by_rows and width > 1 and problem.x.strides[0] != 1:
            problem = problem._replace(x=dense_copy(plan, problem.x))

        strip, depth = _blocks(problem, Parameters(p, vector_width=width), device)
        strips, slices = ceil_div(outputs, strip), ceil_div(length if by_rows else lines, depth)

        # The prefetch is for the same place in later lines, unless those are too far off.
        ahead, followed = p.prefetch_bytes // size, least(length, depth if by_rows else strip)
        if followed * size <= _LONG_LINE_BYTES:
            ahead = ceil_div(ahead, p.lines * length) * p.lines * a.step
        plan.report_fitted({"vector_width": width})
        program = source(
            "level2/matvec_serial.cl",
            **simd.vector_constants(device, a.element, width),
            **problem.constants(),
            threads=1,
            lines=p.lines,
            rows=by_rows,
            run_bytes=_RUN_BYTES,
        )
        given, wide = problem.arguments(), a.element.wide
        parts = plan.scratch(wide, (slices, outputs)).memory if slices > 1 else None
        plan.launch(
            program, "multiply", strips * slices, 1, *given, strip, strips, depth, ahead, parts
        )
        if parts:
            runs = ceil_div(outputs * wide.size, _RUN_BYTES)
            plan.launch(program, "join", runs, 1, *given, slices, parts)


def _blocks(problem: Matvec, p: Parameters, device: Device) -> tuple[int, int]:
    """The entries of y that a work-group takes, and the terms of their sums."""
    (lines, length, action), size, units = problem.size, problem.element.size, device.compute_units
    if action == AS_ROWS:
        terms, outputs_step, terms_step, least_strip = length, p.lines, p.vector_width, 4 * p.lines
    else:
        terms, outputs_step, terms_step = lines, p.vector_width, p.lines
        least_strip = _LEAST_STRIP_BYTES // size
    groups = least(p.groups_per_unit * units, lines * length * size // device.profile.waking_bytes)
    if (most_strips := problem.y.size // least_strip) >= least(groups, units):
        strips, slices = most(1, least(groups, most_strips // units * units)), 1
    else:
        strips, slices = 1, groups
    slices = most(slices, ceil_div(terms, terms_step * LONGEST_CHAIN))
    return (
        round_up(ceil_div(problem.y.size, strips), outputs_step),
        round_up(ceil_div(terms, slices), terms_step),
    )

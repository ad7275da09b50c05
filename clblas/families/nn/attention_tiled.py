"""Flash attention in portable OpenCL C, for CPUs and GPUs."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    powers_of_two,
    round_up,
)
from clblas.families.common import simd
from clblas.families.nn.attention_problem import MAX_WIDTH, Attention
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source


class TiledAttention(Family[Attention]):
    name = "attention_tiled"
    space: ClassVar[Space] = {
        # These three multiply to a tile's queries. A short or very wide problem takes fewer.
        "vector_width": simd.WIDTHS,
        "vectors_q": (1, 2, 3, 4),
        "threads_q": powers_of_two(1, 32),
        "threads_k": powers_of_two(1, 64),
        # A work-item has this many keys, or columns of the result, in registers.
        "items_k": (2, 4, 6, 8),
        "key_blocks": powers_of_two(1, 32),
        # The keys are cut into slices until there are this many work-groups for each compute unit.
        "split": powers_of_two(1, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        width = simd.native_width(device, element.wide)
        if not device.profile.has_warps:
            shape = {"vectors_q": 2, "threads_q": 1, "threads_k": 1, "items_k": 6, "key_blocks": 16}
        else:
            side = 16 if device.max_group_size >= 128 else 4
            items = 2 if device.profile.has_few_registers else 4
            shape = {
                "vectors_q": 1,
                "threads_q": side // 2,
                "threads_k": side,
                "items_k": items,
                "key_blocks": 4 // items,
            }
        return Parameters(vector_width=width, **shape, split=16 if device.profile.has_warps else 2)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads_q * p.threads_k, device)
        fewest = Parameters(p, vectors_q=1, threads_q=1)
        yield fits_local_memory(_local_bytes(fewest, MAX_WIDTH), device)

    def search_space(self, device: Device, element: Element) -> Space:
        widths = (simd.native_width(device, element.wide),)
        if not device.profile.has_warps:
            return {**self.space, "vector_width": widths, "threads_q": (1,), "threads_k": (1,)}
        return {
            **self.space,
            "vector_width": widths,
            "vectors_q": (1, 2),
            "items_k": (2, 4, 8),
            "key_blocks": (1, 2, 4),
        }

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        if registers := device.profile.vector_registers:
            return 8 <= p.items_k * p.vectors_q <= registers * 3 // 4
        return p.threads_k >= 8 and 32 <= p.threads_q * p.threads_k <= 256

    def run(self, plan: Plan, problem: Attention, p: Parameters) -> None:
        device, (queries, keys, width) = plan.device, problem.size
        key_room = round_up(max(1, problem.q.columns), 32)
        p = Parameters(p)
        # Short sentences take so little time that a smaller tile is not worth a kernel of its own.
        padded_work = problem.all_heads * _queries(p) * keys * width
        is_brief = queries >= keys and padded_work <= 8 * device.profile.waking_multiplications
        needed = _queries(p) if is_brief else queries
        for name in "vectors_q", "threads_q", "vector_width":
            while p[name] > 1 and (
                _queries(p) >= 2 * needed or _local_bytes(p, key_room) > device.local_bytes
            ):
                p[name] //= 2
        plan.report_fitted(p)
        operands = problem.k, problem.v
        run = (
            1
            if device.profile.vector_registers
            else min(16 // max(view.element.size for view in operands), p.items_k & -p.items_k)
        )
        if not all(view.rows_are_aligned(run) and view.columns % run == 0 for view in operands):
            run = 1
        program = source(
            "nn/attention_tiled.cl",
            **simd.vector_constants(device, problem.element, p.vector_width),
            **problem.constants(),
            **p.without("vector_width", "split"),
            hides_keys=problem.hides_keys,
            key_room=key_room,
            value_blocks=ceil_div(round_up(problem.v.columns, 32), p.threads_k * p.items_k),
            run=run,
            dense=all(view.rows_are_aligned(1) for view in operands),
            # A GPU keeps the results in registers, which only unrolled loops can index.
            unroll="" if device.profile.has_warps else 1,
        )
        groups = problem.all_heads * ceil_div(queries, _queries(p))
        with problem.in_slices(plan, groups, p.split * device.compute_units, _keys(p)) as (
            slices,
            arguments,
        ):
            plan.launch(program, "attend", groups * slices, p.threads_q * p.threads_k, *arguments)


def _queries(p: Parameters) -> int:
    return p.vector_width * p.vectors_q * p.threads_q


def _keys(p: Parameters) -> int:
    return p.threads_k * p.items_k * p.key_blocks


def _local_bytes(p: Parameters, key_room: int) -> int:
    return 4 * _queries(p) * (key_room + _keys(p) + p.threads_k)

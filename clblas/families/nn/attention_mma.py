"""Flash attention on the tensor cores of NVIDIA GPUs from compute capability 8.0 on."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import FLOAT32, Element
from clblas.core.symbols import gcd
from clblas.dispatch.family import (
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    powers_of_two,
    round_up,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.common.local_memory import local_limit, require_local_memory
from clblas.families.common.tensor_cores import (
    HALVES,
    groups_in_local_memory,
    tensor_arithmetic,
)
from clblas.families.nn.attention_check import attention_check
from clblas.families.nn.attention_problem import Attention
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.programs import RefusedKernelError
from clblas.runtime.templates import source

# Of a lane's 255 registers, scores and results may take these.
_MOST_SUMS = 192
# A multiprocessor has registers for this many warps, however many each takes.
_RESIDENT_WARPS = 8


class MmaAttention(Family[Attention]):
    name = "attention_mma"
    portable = False
    space: ClassVar[Space] = {
        # These are upper limits: a wide head or a short problem takes less.
        "tile_queries": powers_of_two(16, 128),
        "warp_queries": (16, 32),
        "tile_keys": (32, 64, 128),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        if element not in HALVES:
            return Parameters(tile_queries=64, warp_queries=16, tile_keys=32)
        p = Parameters(tile_queries=128, warp_queries=32, tile_keys=64)
        # Two work-groups should share a multiprocessor at the usual width, so that one multiplies
        # while the other waits. A GeForce card has room for that only with fewer keys.
        is_roomy = groups_in_local_memory(device, _local_bytes(p, element, 128, 128)) >= 2
        return p if is_roomy else Parameters(p, tile_keys=32)

    def lacks(self, device: Device, element: Element) -> str | None:
        if not device.profile.tensor_cores:
            return "an NVIDIA GPU of compute capability 8.0 or more"
        return None if element in _CHECKS else "float16, bfloat16 or float32"

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[element]

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return element in HALVES or device.profile.has_fast_float64

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        # The float64 tensor cores are not fast enough to make up for a strip that is mostly empty.
        return element in HALVES or size[0] >= 8

    def accepts(self, problem: Attention, device: Device) -> bool:
        return not problem.is_mixed and all(
            view.rows_are_aligned(16 // view.element.size) and view.columns % 8 == 0 < view.columns
            for view in (problem.q, problem.k, problem.v)
        )

    def run(self, plan: Plan, problem: Attention, p: Parameters) -> None:
        device, queries, element = plan.device, problem.q.rows, problem.element
        key_room, value_room = (round_up(view.columns, 32) for view in (problem.k, problem.v))
        p = _fitted(p, element, queries, key_room, value_room, local_limit(device))
        try:
            require_local_memory(device, _local_bytes(p, element, key_room, value_room))
        except RefusedKernelError:
            # A small tile on tensor cores is still far quicker than the portable kernel.
            p = _fitted(p, element, queries, key_room, value_room, device.local_bytes)
        local_bytes, warps = (
            _local_bytes(p, element, key_room, value_room),
            p.tile_queries // p.warp_queries,
        )
        plan.report_fitted(p)
        groups = problem.all_heads * ceil_div(queries, p.tile_queries)
        resident = min(groups_in_local_memory(device, local_bytes), _RESIDENT_WARPS // warps)
        wanted = resident * device.compute_units
        with problem.in_slices(plan, groups, wanted, p.tile_keys) as (slices, arguments):
            program = source(
                "nn/attention_mma.cl",
                **simd.vector_constants(device, problem.element, 1),
                **problem.constants(),
                **p,
                arithmetic=tensor_arithmetic(problem.element, "strict"),
                mma_registers=2,
                capability=device.compute_capability,
                key_room=key_room,
                value_room=value_room,
                slab_pieces=4 if gcd(key_room, value_room) * element.size % 128 else 8,
                warps=warps,
                hides_keys=problem.hides_keys,
                sliced=slices > 1,
                local_bytes=local_bytes,
            )
            plan.launch(program, "attend", groups * slices, 32 * warps, *arguments)


def _fitted(
    p: Parameters, element: Element, queries: int, key_room: int, value_room: int, limit: int
) -> Parameters:
    """The largest tile within `p` that the queries need, in `limit` bytes of local memory."""
    p = Parameters(p)
    while p.tile_queries >= max(32, 2 * queries):
        p["tile_queries"] //= 2
    # A small tile would otherwise have too few warps.
    if p.tile_queries < 64:
        p["warp_queries"] = 16
    for name, least in ("warp_queries", 16), ("tile_keys", 32):
        while p[name] > least and _sum_registers(p, element, value_room) > _MOST_SUMS:
            p[name] //= 2
    for name, least in ("tile_keys", 32), ("tile_queries", p.warp_queries):
        while p[name] > least and _local_bytes(p, element, key_room, value_room) > limit:
            p[name] //= 2
    return p


def _sum_registers(p: Parameters, element: Element, value_room: int) -> int:
    # In float64 scores take two registers each, and so does a slab of the results.
    columns = p.tile_keys if element in HALVES else 2 * (p.tile_keys + 32)
    return p.warp_queries * (columns + value_room) // 32


def _local_bytes(p: Parameters, element: Element, key_room: int, value_room: int) -> int:
    return element.size * (p.tile_queries * key_room + p.tile_keys * (key_room + value_room))


_CHECKS = {
    element: attention_check(f"attention with mma.sync in {element}", MmaAttention(), element)
    for element in (*HALVES, FLOAT32)
}

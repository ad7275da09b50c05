"""Flash attention on Hopper's tensor cores."""

from __future__ import annotations

from typing import ClassVar

from clblas.core.elements import Element
from clblas.dispatch.family import Family, Parameters, Space, ceil_div, round_up
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common import simd
from clblas.families.common.local_memory import local_limit, require_local_memory
from clblas.families.common.tensor_cores import (
    HALVES,
    MAP_BYTES,
    is_fetchable,
    tensor_arithmetic,
)
from clblas.families.gemm.hopper import HopperGemm
from clblas.families.nn.attention_check import attention_check
from clblas.families.nn.attention_problem import Attention
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.templates import source

_TILE_QUERIES = 128
# The keys are those of all heads.
_FEW_QUERIES, _FEW_KEYS = 16, 2**16
# This local memory is for alignment, barriers, drafts of TMA descriptors and screening's reports.
_SPARE_BYTES = 2048


class HopperAttention(Family[Attention]):
    name = "attention_hopper"
    portable = False
    space: ClassVar[Space] = {
        # These two are upper limits: a wide head leaves room for fewer keys and stages.
        "tile_keys": (64, 96, 128),
        "stages": (2, 3, 4),
        "take_turns": (0, 1),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(tile_keys=128, stages=2, take_turns=1)

    def lacks(self, device: Device, element: Element) -> str | None:
        return HopperGemm().lacks(device, element)

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECKS[element]

    def accepts(self, problem: Attention, device: Device) -> bool:
        return not problem.is_mixed and all(
            view.runs_along_rows and is_fetchable(view) and view.columns % 8 == 0 < view.columns
            for view in (problem.q, problem.k, problem.v)
        )

    def is_quick_at(self, problem: Attention, device: Device) -> bool:
        """It takes longer to start than `attention_mma`, which shows in a step of decoding."""
        return problem.q.rows > _FEW_QUERIES or problem.all_heads * problem.k.rows > _FEW_KEYS

    def run(self, plan: Plan, problem: Attention, p: Parameters) -> None:
        device = plan.device
        key_room, value_room = (round_up(view.columns, 64) for view in (problem.k, problem.v))
        tile_keys = p.tile_keys if max(key_room, value_room) <= 128 else 64
        fixed = _SPARE_BYTES + 2 * _TILE_QUERIES * key_room
        stage = 2 * tile_keys * (key_room + value_room)
        stages = min(p.stages, (local_limit(device) - fixed) // stage)
        require_local_memory(device, fixed + stages * stage)
        plan.report_fitted({"tile_keys": tile_keys, "stages": stages})
        tiles = ceil_div(problem.q.rows, _TILE_QUERIES)
        paired = problem.is_causal and problem.all_heads * tiles > device.compute_units
        tasks = problem.all_heads * (ceil_div(tiles, 2) if paired else tiles)
        # TMA fetches whole blocks, and so also what lies past a length.
        hides_keys = problem.hides_keys or problem.lengths is not None
        with problem.in_slices(plan, tasks, device.compute_units, tile_keys) as (slices, arguments):
            program = source(
                "nn/attention_hopper.cl",
                **simd.vector_constants(device, problem.element, 1),
                **problem.constants(),
                arithmetic=tensor_arithmetic(problem.element, "strict"),
                tensor_rank=4,
                key_room=key_room,
                value_room=value_room,
                tile_queries=_TILE_QUERIES,
                tile_keys=tile_keys,
                stages=stages,
                take_turns=p.take_turns,
                # Masks need the registers for themselves.
                holds_queries=max(key_room, value_room) <= 128 and not hides_keys,
                paired=paired,
                hides_keys=hides_keys,
                sliced=slices > 1,
                local_bytes=fixed + stages * stage,
            )
            groups = min(tasks * slices, device.compute_units)
            plan.launch(
                program,
                "attend",
                groups,
                384,
                *arguments,
                plan.scratch_bytes(groups * 3 * MAP_BYTES),
            )


_CHECKS = {
    element: attention_check(f"attention with wgmma in {element}", HopperAttention(), element)
    for element in HALVES
}

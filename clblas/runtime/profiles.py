"""The facts about hardware that kernel families base their decisions on.

A profile starts from what the driver reports, and adds what no driver reports or some report
wrongly. Limits that OpenCL guarantees, such as the size of a work-group, are in `Device`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple


class Overheads(NamedTuple):
    """What split-K costs a GEMM kernel, in the units of time of its cost model."""

    # The time that one more launch takes.
    launch: float
    # Starting on a slice, and adding its sums to the others', takes as long as this many terms.
    slice_terms: int


class MmaCosts(NamedTuple):
    """The cost model of `gemm_mma`. Its unit of time is one multiplication on one compute unit."""

    # The keys are PTX's names for the types that tensor cores multiply in.
    overheads: Mapping[str, Overheads]
    # The time to fetch a row or a column of a tile: of float64, and beside any faster arithmetic.
    float64_fetch: float
    fast_fetch: float
    # A fetch takes this many times as long for each of these alignments, in bytes, that rows lack.
    misaligned: Mapping[int, float]
    # With only one warp for each scheduler, a unit waits this long for each time that it computes.
    stall: float


@dataclass(frozen=True)
class TensorCores:
    """NVIDIA's matrix instructions, from `mma.sync` with `cp.async` on."""

    # Whether there are also `wgmma` and TMA, which only the target sm_90a has.
    has_wgmma: bool
    # The local memory that a work-group can declare statically. The driver reports 48 KiB.
    local_bytes: int
    warp_schedulers: int
    mma_costs: MmaCosts
    # The unit of time is one entry fetched by one compute unit.
    wgmma_overheads: Overheads


@dataclass(frozen=True)
class Profile:
    # The work-items that run in lockstep: a warp or a wavefront. It is 1 where a core runs the
    # work-items of a group one after another, so that more than one of them gains nothing.
    warp_size: int
    # The work-items that keep a compute unit's share of the memory system busy.
    busy_threads: int
    cache_line_bytes: int
    # Whether it takes matrices of thousands of rows to reach full speed, and is quick on them.
    is_large: bool = False
    # The SIMD registers of a work-item. With 0, a vector is only a wide memory access.
    vector_registers: int = 0
    # The 32-bit registers of a compute unit, where the compiler takes a limit on their use; or 0.
    unit_registers: int = 0
    # Whether a vector can be loaded from, and stored to, any entry's address at full speed.
    has_unaligned_vectors: bool = False
    # Whether local memory is on the chip, and so faster than cached global memory.
    has_fast_local_memory: bool = False
    # Where the cache reads each line before it writes it, an output of this many bytes or more
    # is better written with non-temporal stores.
    non_temporal_bytes: int | None = None
    # The runs of memory that a core's hardware prefetcher follows at once, if there is one.
    prefetch_streams: int | None = None
    # Waking another compute unit takes as long as this many bytes, or multiplications, do.
    waking_bytes: int = 1
    waking_multiplications: int = 1
    # Whether float64 is known to run at about half of float32's rate, and not at a 32nd or less.
    has_fast_float64: bool = False
    # Whether kernels can use PTX's `shfl.sync`, and warps make progress independently.
    has_ptx_shuffles: bool = False
    # Whether a launch takes much longer with an event than without.
    has_costly_events: bool = False
    # Whether a built kernel's limit on work-groups, and the device's on local memory, are true.
    reports_kernel_limits: bool = True
    tensor_cores: TensorCores | None = None

    @cached_property
    def has_warps(self) -> bool:
        return self.warp_size > 1


# Some drivers report one core's cache. A larger cache than this range is shared with other work.
_LAST_LEVEL_CACHES = range(2**23, 2**25 + 1)


def cpu_profile(vector_bytes: int, cache_bytes: int, cache_line_bytes: int) -> Profile:
    return Profile(
        warp_size=1,
        busy_threads=1,
        cache_line_bytes=cache_line_bytes,
        # AVX2 has 16; AVX-512 and NEON have 32.
        vector_registers=16 if vector_bytes == 32 else 32,
        has_unaligned_vectors=True,
        non_temporal_bytes=(
            cache_bytes if cache_bytes in _LAST_LEVEL_CACHES else _LAST_LEVEL_CACHES[-1]
        ),
        prefetch_streams=16,
        waking_bytes=2**17,
        waking_multiplications=2**18,
    )


def gpu_profile(
    warp_size: int, cache_line_bytes: int, *, is_discrete: bool, has_fast_local_memory: bool
) -> Profile:
    """Modest guesses for a GPU that nobody has measured. A `warp_size` of 0 is unknown."""
    return Profile(
        warp_size=warp_size or 32,
        busy_threads=256,
        cache_line_bytes=cache_line_bytes,
        is_large=is_discrete,
        has_fast_local_memory=has_fast_local_memory,
    )


# These were fitted to an H100's float64 and float16, and TF32's speed lies between theirs. The
# other cards with tensor cores borrow them, as none of those has been measured.
_H100_MMA_COSTS = MmaCosts(
    overheads={
        "f64": Overheads(3e6, 128),
        "tf32": Overheads(1e7, 192),
        "f16": Overheads(2e7, 256),
        "bf16": Overheads(2e7, 256),
    },
    float64_fetch=24,
    fast_fetch=48,
    misaligned={32: 1.4, 16: 1.4},
    stall=0.7,
)
_H100_WGMMA_OVERHEADS = Overheads(180_000, 440)

# The keys and members are compute capabilities, times ten.
_LOCAL_KIB, _LEAST_LOCAL_KIB = {80: 163, 87: 163, 90: 227, 100: 227}, 99
_FAST_FLOAT64 = (60, 70, 80, 90, 100)


def nvidia_profile(capability: int, cache_line_bytes: int) -> Profile:
    """A GPU under NVIDIA's own compiler, by its compute capability times ten."""
    tensor_cores = TensorCores(
        has_wgmma=capability == 90,
        local_bytes=1024 * _LOCAL_KIB.get(capability, _LEAST_LOCAL_KIB),
        warp_schedulers=4,
        mma_costs=_H100_MMA_COSTS,
        wgmma_overheads=_H100_WGMMA_OVERHEADS,
    )
    return replace(
        gpu_profile(32, cache_line_bytes, is_discrete=True, has_fast_local_memory=True),
        busy_threads=384,
        unit_registers=65536,
        has_fast_float64=capability in _FAST_FLOAT64,
        has_ptx_shuffles=capability >= 70,
        has_costly_events=True,
        # The driver answers 256 work-items and 48 KiB, and runs larger kernels all the same.
        reports_kernel_limits=False,
        tensor_cores=tensor_cores if capability >= 80 else None,
    )

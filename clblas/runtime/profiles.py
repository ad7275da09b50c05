"""The facts about hardware that kernel families base their decisions on.

A profile starts from what the driver reports, and adds what no driver reports or some report
wrongly. Limits that OpenCL guarantees, such as the size of a work-group, are in `Device`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clblas.runtime.architectures import Architecture


class GemmCosts(NamedTuple):
    """The cost model of a GEMM kernel for tensor cores, in microseconds."""

    # These are for the launch, and for each round of tiles.
    start: float
    round: float
    # One multiplication on one compute unit.
    multiply: float
    # A unit's fetch of one byte: by itself, and more while all other units fetch too.
    fetch: float
    shared_fetch: float
    # A fetch takes this many times as long where lines are aligned to no more than these bytes.
    misaligned: tuple[tuple[int, float], ...]
    # From the start of a stage's copy to its arrival.
    latency: float
    # Storing one byte of C: in any case, and more while the unit has no other tile to work on.
    store: float
    lone_store: float
    # This is added where C's rows are not aligned for vectors.
    entry_store: float
    # With split-K: the wait to join slices, each byte of all of them, and each of one unit's.
    join: float
    spill: float
    add: float
    # Reading or writing one byte of the operands once.
    stream: float = 3.6e-7
    # One more launch, and in it copying one byte of an operand.
    launch: float = 3.3
    copy: float = 6.2e-7
    # What each launch takes the host.
    enqueue: float = 7.5


@dataclass(frozen=True)
class TensorCores:
    """NVIDIA's matrix instructions, from `mma.sync` with `cp.async` on."""

    # Whether there are also `wgmma` and TMA, which only the target sm_90a has.
    has_wgmma: bool
    # The local memory that a work-group can declare statically. The driver reports 48 KiB.
    local_bytes: int
    # The keys are PTX's names for the types that tensor cores multiply in.
    mma_costs: Mapping[str, GemmCosts]
    # These are for the 16-bit types.
    wgmma_costs: GemmCosts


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
    # Whether a built kernel's limit on work-groups, and the device's on local memory, are true.
    reports_kernel_limits: bool = True
    tensor_cores: TensorCores | None = None
    # Only a GPU that has no measured entries to borrow has this, to choose parameters from.
    architecture: Architecture | None = None

    @cached_property
    def has_warps(self) -> bool:
        return self.warp_size > 1

    @cached_property
    def has_few_registers(self) -> bool:
        """Whether a work-item spills with half the registers that NVIDIA and AMD allow it."""
        return self.architecture is not None and self.architecture.item_registers <= 128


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
    architecture: Architecture,
    cache_line_bytes: int,
    *,
    is_discrete: bool,
    has_fast_local_memory: bool,
) -> Profile:
    """A GPU that nobody has measured."""
    return Profile(
        warp_size=architecture.warp_size,
        # Memory bandwidth keeps pace with arithmetic, and so do the loads that must be in flight.
        busy_threads=max(256, 4 * architecture.lanes),
        architecture=architecture,
        cache_line_bytes=cache_line_bytes,
        is_large=is_discrete,
        has_fast_local_memory=has_fast_local_memory,
    )


# These are least-squares fits to an H100's times for products of random shapes, each with many
# tiles and slicings. TF32 has half the rate of float16. The other cards with tensor cores borrow
# them, as none of those has been measured.
_MMA_F64 = GemmCosts(
    start=4.0,
    round=1.15,
    multiply=4.7e-6,
    fetch=1.15e-5,
    shared_fetch=0,
    misaligned=((8, 1.75), (16, 1.3), (32, 1.1)),
    latency=0.41,
    store=0,
    lone_store=3.5e-5,
    entry_store=0,
    join=0.8,
    spill=5e-8,
    add=1.25e-5,
)
_MMA_F16 = GemmCosts(
    start=3.15,
    round=0.9,
    multiply=5.5e-7,
    fetch=1.65e-6,
    shared_fetch=6.65e-6,
    misaligned=((8, 3.4), (16, 2.85), (64, 1.6)),
    latency=0.62,
    store=2.8e-5,
    lone_store=3.5e-5,
    entry_store=3.8e-5,
    join=0.1,
    spill=2e-7,
    add=1.4e-5,
)
_WGMMA_F16 = GemmCosts(
    start=3.6,
    round=0.42,
    multiply=2.5e-7,
    fetch=2.2e-6,
    shared_fetch=8.35e-6,
    misaligned=((16, 1.83), (32, 1.3), (64, 1.11)),
    latency=0.62,
    store=0,
    lone_store=2.5e-5,
    entry_store=6.8e-5,
    join=0.35,
    spill=3.1e-7,
    add=6.9e-6,
)
_MMA_TF32 = _MMA_F16._replace(multiply=2 * _MMA_F16.multiply)

# The keys and members are compute capabilities, times ten.
_LOCAL_KIB, _LEAST_LOCAL_KIB = {80: 163, 87: 163, 90: 227, 100: 227}, 99
_FAST_FLOAT64 = (60, 70, 80, 90, 100)


def nvidia_profile(capability: int, cache_line_bytes: int) -> Profile:
    """A GPU under NVIDIA's own compiler, by its compute capability times ten."""
    tensor_cores = TensorCores(
        has_wgmma=capability == 90,
        local_bytes=1024 * _LOCAL_KIB.get(capability, _LEAST_LOCAL_KIB),
        mma_costs={
            **dict.fromkeys(("f16", "bf16"), _MMA_F16),
            # An instruction takes twice the terms of float16's, from rows that are always aligned.
            "int8": _MMA_F16._replace(multiply=_MMA_F16.multiply / 2, misaligned=()),
            "tf32": _MMA_TF32,
            "f64": _MMA_F64,
        },
        wgmma_costs=_WGMMA_F16,
    )
    return Profile(
        warp_size=32,
        busy_threads=384,
        cache_line_bytes=cache_line_bytes,
        is_large=True,
        has_fast_local_memory=True,
        unit_registers=65536,
        has_fast_float64=capability in _FAST_FLOAT64,
        has_ptx_shuffles=capability >= 70,
        # The driver answers 256 work-items and 48 KiB, and runs larger kernels all the same.
        reports_kernel_limits=False,
        tensor_cores=tensor_cores if capability >= 80 else None,
    )

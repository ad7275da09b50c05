"""What vendors publish of their GPUs' cores, and no driver reports. None of these was measured."""

from __future__ import annotations

import re
from typing import NamedTuple

from clblas.database.identity import Identity

_KIB = 1024


class Architecture(NamedTuple):
    """One compute unit. Where the members of a family differ, it has the smaller figure."""

    name: str
    # The work-items that run in lockstep, and the SIMD units that each issue one such warp.
    warp_size: int
    simds: int
    # The float32 multiplications of a cycle.
    lanes: int
    # The 32-bit registers that a work-item can have before it spills.
    item_registers: int
    # What the resident work-groups share.
    register_bytes: int
    local_bytes: int


GCN = Architecture("GCN", 64, 4, 64, 256, 256 * _KIB, 64 * _KIB)
# The other half of the registers is for the sums of matrix instructions.
CDNA = Architecture("CDNA", 64, 4, 64, 256, 512 * _KIB, 64 * _KIB)
# AMD's driver counts work-group processors, each of which is a pair of compute units.
RDNA = Architecture("RDNA", 32, 4, 128, 256, 512 * _KIB, 128 * _KIB)
# A hardware thread has 128 registers of 8 words, or in Xe2 and Xe-HPC of 16. The compiler gives it
# 8, 16 or 32 work-items, and fewer the more registers they need. A core has 7 or 8 threads for each
# vector engine.
XE = Architecture("Xe", 16, 16, 128, 128, 448 * _KIB, 128 * _KIB)
XE2 = Architecture("Xe2", 16, 8, 128, 128, 512 * _KIB, 128 * _KIB)
APPLE = Architecture("Apple", 32, 4, 128, 128, 208 * _KIB, 64 * _KIB)
# These are Valhall's figures. Its local memory is only cached global memory.
MALI = Architecture("Mali", 16, 2, 32, 64, 128 * _KIB, 32 * _KIB)
# A work-item may have 192 registers, but then a work-group could have only a wave or two.
ADRENO = Architecture("Adreno", 64, 2, 128, 64, 128 * _KIB, 32 * _KIB)
# A GPU of any other make is taken for the least of its kind.
UNKNOWN_DISCRETE = GCN._replace(name="unknown", warp_size=32)
UNKNOWN_INTEGRATED = ADRENO._replace(name="unknown", warp_size=32, lanes=64)

_BY_VENDOR = {"apple-gpu": APPLE, "arm-gpu": MALI, "qualcomm-gpu": ADRENO}
_CDNA_PROCESSOR = re.compile(r"gfx9(08|0a|[45]\w)\b")


def architecture_of(identity: Identity, warp_size: int, *, is_discrete: bool) -> Architecture:
    """`warp_size` is the least that the driver reports, or 0."""
    if identity.vendor == "amd-gpu":
        if _CDNA_PROCESSOR.search(identity.device):
            return CDNA
        return RDNA if warp_size == 32 or re.search(r"gfx1\w{3}", identity.device) else GCN
    if identity.vendor == "intel-gpu":
        return XE2 if warp_size == 16 else XE
    if known := _BY_VENDOR.get(identity.vendor):
        return known
    unknown = UNKNOWN_DISCRETE if is_discrete else UNKNOWN_INTEGRATED
    return unknown._replace(warp_size=warp_size or unknown.warp_size)

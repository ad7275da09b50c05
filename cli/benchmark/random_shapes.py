"""Cases of random shapes, for any routine."""

from __future__ import annotations

import numpy as np

from clblas.core.elements import Element
from clblas.runtime.devices import Device
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES

# The ranges of the lengths that are no sides of a matrix.
_RANGES = {
    "batch": (8, 16384),
    "images": (1, 64),
    "channels": (8, 1024),
    "filters": (8, 1024),
    "side": (7, 112),
    "stride": (1, 2),
    "groups": (2, 64),
    "channels in a group": (2, 64),
    "heads": (1, 64),
    "width": (32, 128),
    "entries in a row": (3, 100),
    "iterations": (30, 30),
    "columns": (2, 128),
}
_KERNELS = 1, 3, 3, 3, 5, 7
_LEAST_SIDE, _MEMBER_SIDES = 16, (4, 512)
# These use each entry once, so that a long side of one beside a short one is an ordinary case.
_STREAMING = "matvec", "rank_update", "along_axis", "scan", "normalize", "copy_matrix"
_LEAST_STREAMED = 2**16


def random_cases(
    device: Device, routine: str, element: Element, count: int, seed: int
) -> list[Case]:
    """Log-uniform lengths and random flags. In every other case, sides are multiples of 8."""
    recipe, generator, cases = RECIPES[routine], np.random.default_rng(seed), list[Case]()
    names, longest = recipe.axes.names, 4096 if device.is_cpu else 16384
    is_vector = len(names) == 1 and recipe.axes.largest_operand(longest) < 4 * longest
    is_streamed = is_vector or (recipe.operation in _STREAMING and len(names) == 2)
    sides = (_LEAST_SIDE, longest**2 if is_streamed else longest)
    sides = _MEMBER_SIDES if "batch" in names else sides
    least, most = np.log([_RANGES.get(name, sides) for name in names]).T
    while len(cases) < count:
        drawn = np.exp(generator.uniform(least, most))
        multiples = [1 if len(cases) % 2 or length < 8 else 8 for length in drawn]
        size = [round(length / each) * each for length, each in zip(drawn, multiples, strict=True)]
        if "kernel" in names:
            size[names.index("kernel")] = int(generator.choice(_KERNELS))
        if routine == "gemm":
            variant = "".join(generator.choice(["n", "t"], 2))
        else:
            variant = str(generator.choice(recipe.variants))
        entries = recipe.axes.largest_operand(*size)
        # The length of a band, which comes first, is more than its width.
        is_band = recipe.operation in ("matvec", "solve_vector") and names == ("n", "k")
        if _LEAST_STREAMED * is_streamed <= entries <= longest**2 and not (
            is_band and size[1] >= size[0]
        ):
            cases.append(Case(routine, element, tuple(size), variant))
    return cases

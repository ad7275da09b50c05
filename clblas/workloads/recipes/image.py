"""Recipes for `clblas.image`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, Benchmark, Recipe

_SIGMA, _RADIUS = 2.0, 8
_BELL = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / _SIGMA) ** 2)


def _filter(function: str, down: Sequence[float], across: Sequence[float], **given: Any) -> Recipe:
    def make(maker: Maker) -> Work:
        x, radius = maker.array(*maker.size, order="C"), len(down) // 2
        rows, columns = some_of(len(x)), x.shape[1]

        def expected() -> list[Expected]:
            padded = np.pad(x, radius, "symmetric")
            band: NDArray[Any] = np.tensordot(
                down, maker.exact(padded[np.add.outer(range(len(down)), rows)]), 1
            )
            values = sum(weight * band[:, i : i + columns] for i, weight in enumerate(across))
            # The image is rounded between the two passes, by half a step at most.
            between = np.abs(band).max() * np.abs(across).sum() / 2
            return [Expected(values, len(down), rows, intermediate_size=between)]

        # Each of the two passes reads and writes the image.
        return Work({"x": x, **given}, expected, 0, 4 * x.size, function=f"image.{function}")

    return Recipe(
        make,
        "filter_axis",
        MATRIX,
        (296, 1128),
        (4096, 4096),
        elements=REALS,
        simulated=(((7, 45), ""),),
    )


_BLUR = (_BELL / _BELL.sum()).tolist()

RECIPES = {
    "gaussian_filter": _filter("gaussian_filter", _BLUR, _BLUR, sigma=_SIGMA)._replace(
        suite=(Benchmark("s", (8192, 8192), (2048, 2048)),)
    ),
    "sobel": _filter("sobel", (1, 2, 1), (-1, 0, 1)),
}

"""Recipes for the routines on vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import ELEMENTS, REALS, Element
from clblas.workloads.case import Expected, Maker, Recipe, Work

_SMALL, _LARGE = (70_008,), (2**25,)

Formula = Callable[..., Any]


def _update(names: str, outputs: str, formula: Formula, **extra: Any) -> Recipe:
    """`formula` gives the first output from the vectors `names`."""

    def make(maker: Maker) -> Work:
        (n,) = maker.size
        vectors = {name: maker.array(n) for name in names}
        reads = len(names) - (maker.routine == "copy")
        return Work(
            vectors | extra,
            lambda: Expected(formula(*map(maker.exact, vectors.values())), 2),
            flops=n * maker.flops_per_term,
            traffic=n * (reads + len(outputs)),
            outputs=tuple(outputs),
            lengths={"n": n},
        )

    return Recipe(
        make, "vector_map", _SMALL, _LARGE, elements=REALS if "param" in extra else ELEMENTS
    )


def _reduction(names: str, formula: Formula, elements: tuple[Element, ...] = ELEMENTS) -> Recipe:
    def make(maker: Maker) -> Work:
        (n,) = maker.size
        # Small enough for the sums to fit a float16.
        scale = 1 if n < 2**14 or not maker.element.is_narrow else 2**14 / n
        vectors = {name: maker.array(n, scale=scale if names == "x" else 1) for name in names}
        return Work(
            dict(vectors),
            lambda: Expected(formula(*map(maker.exact, vectors.values())), n),
            flops=n * maker.flops_per_term,
            traffic=n * len(names),
            lengths={"n": n},
        )

    return Recipe(make, "vector_reduce", _SMALL, _LARGE, elements=elements)


def _magnitudes(x: NDArray[Any]) -> Any:
    return abs(x.real) + abs(x.imag)


def _axpy_batched(maker: Maker) -> Work:
    n, batch = maker.size
    x, y = maker.array(n * batch), maker.array(n * batch)
    factors, offsets = maker.exact(maker.array(batch)), n * np.arange(batch)

    def expected() -> Expected:
        terms = factors[:, None] * maker.exact(x).reshape(batch, n)[::-1]
        return Expected(maker.exact(y) + terms.ravel(), 2)

    arguments = {"x": x, "y": y, "n": n, "offx": offsets[::-1].tolist(), "offy": offsets.tolist()}
    arguments["a"] = factors.astype(maker.element.wide.dtype).tolist()
    return Work(arguments, expected, n * batch * maker.flops_per_term, 3 * n * batch, ("y",))


_IN_PLACE = {"overwrite_x": 1, "overwrite_y": 1}

RECIPES = {
    "axpy": _update("xy", "y", lambda x, y: y + x / 64, a=1 / 64),
    "scal": _update("x", "x", lambda x: -x, a=-1.0),
    "copy": _update("xy", "y", lambda x, y: x),
    "swap": _update("xy", "xy", lambda x, y: y),
    "rot": _update("xy", "xy", lambda x, y: 0.6 * x + 0.8 * y, c=0.6, s=0.8, **_IN_PLACE),
    "rotm": _update(
        "xy", "xy", lambda x, y: x + y / 64, param=[0, 0, -1 / 64, 1 / 64, 0], **_IN_PLACE
    ),
    "had": _update(
        "xyz", "z", lambda x, y, z: 2 * x * y + z / 2, alpha=2.0, beta=0.5, overwrite_z=1
    ),
    "axpy_batched": Recipe(_axpy_batched, "vector_map", (1000, 5), (1000, 10_000)),
    "dot": _reduction("xy", np.vdot),
    "dotu": _reduction("xy", np.dot),
    "nrm2": _reduction("x", lambda x: np.sqrt(np.vdot(x, x).real)),
    "asum": _reduction("x", lambda x: _magnitudes(x).sum()),
    "sum": _reduction("x", np.sum),
    "iamax": _reduction("x", lambda x: _magnitudes(x).argmax()),
    "iamin": _reduction("x", lambda x: _magnitudes(x).argmin()),
    "imax": _reduction("x", np.argmax, REALS),
    "imin": _reduction("x", np.argmin, REALS),
}

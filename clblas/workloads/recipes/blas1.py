"""Recipes for the routines on vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
)
from clblas.workloads.recipe import VECTOR, Axes, Benchmark, Recipe

_SMALL, _LARGE = (70_008,), (2**25,)
_IN_PLACE: dict[str, Any] = {"overwrite_x": 1, "overwrite_y": 1}

Formula = Callable[..., Any]


def _update(names: str, formulas: dict[str, Formula], *, unread: str = "", **extra: Any) -> Recipe:
    """`formulas` give each output from the vectors `names`. `extra` are the other arguments."""

    def make(maker: Maker) -> Work:
        (n,) = maker.size
        vectors = {name: maker.array(n) for name in names}

        def expected() -> list[Expected]:
            exact = [maker.exact(vector) for vector in vectors.values()]
            return [Expected(formula(*exact), 2) for formula in formulas.values()]

        return Work(
            vectors | extra,
            expected,
            flops=n * maker.flops_per_term,
            traffic=n * (len(names) - len(unread) + len(formulas)),
            outputs=tuple(formulas),
            lengths={"n": n},
        )

    return Recipe(make, "vector_map", VECTOR, _SMALL, _LARGE)


def _rotm(maker: Maker) -> Work:
    formulas: dict[str, Formula] = {"x": lambda x, y: x + y / 64, "y": lambda x, y: y - x / 64}
    param = np.array([0, 0, -1 / 64, 1 / 64, 0], maker.element.dtype)
    return _update("xy", formulas, param=param, **_IN_PLACE).make(maker)


def _reduction(names: str, formula: Formula, function: str = "") -> Recipe:
    def make(maker: Maker) -> Work:
        (n,) = maker.size
        # The entries are small enough for their sum to fit a float16.
        scale = min(1, 2**14 / n) if maker.element.is_narrow and len(names) == 1 else 1
        vectors = {name: maker.array(n, scale=scale) for name in names}
        return Work(
            dict(vectors),
            lambda: [Expected(formula(*map(maker.exact, vectors.values())), n, term_size=scale)],
            flops=n * maker.flops_per_term,
            traffic=n * len(names),
            lengths={"n": n},
            function=function,
        )

    return Recipe(make, "vector_reduce", VECTOR, _SMALL, _LARGE)


def _magnitudes(x: NDArray[Any]) -> Any:
    return abs(x.real) + abs(x.imag)


def _axpy_batched(maker: Maker) -> Work:
    n, batch = maker.size
    x, y = maker.array(n * batch), maker.array(n * batch)
    factors, offsets = maker.exact(maker.array(batch)), n * np.arange(batch)

    def expected() -> list[Expected]:
        terms = factors[:, None] * maker.exact(x).reshape(batch, n)[::-1]
        return [Expected(maker.exact(y) + terms.ravel(), 2)]

    arguments = {"x": x, "y": y, "n": n, "offx": offsets[::-1].tolist(), "offy": offsets.tolist()}
    arguments["a"] = factors.astype(maker.element.wide.dtype).tolist()
    return Work(arguments, expected, n * batch * maker.flops_per_term, 3 * n * batch, ("y",))


_BATCH = Axes(("n", "batch"), lambda n, batch: n * batch)
_SINGLE = Benchmark("s", (100_000_000,), (30_000_000,))

RECIPES = {
    "axpy": _update("xy", {"y": lambda x, y: y + x / 64}, a=1 / 64)._replace(
        simulated=(((2051,), ""),), suite=(_SINGLE,)
    ),
    "scal": _update("x", {"x": lambda x: -x}, a=-1.0)._replace(
        suite=(Benchmark("z", (25_000_000,), (8_000_000,)),)
    ),
    "copy": _update("xy", {"y": lambda x, y: x}, unread="y"),
    "swap": _update("xy", {"x": lambda x, y: y, "y": lambda x, y: x}),
    "rot": _update(
        "xy",
        {"x": lambda x, y: 0.6 * x + 0.8 * y, "y": lambda x, y: 0.6 * y - 0.8 * x},
        c=0.6,
        s=0.8,
        **_IN_PLACE,
    ),
    "rotm": Recipe(_rotm, "vector_map", VECTOR, _SMALL, _LARGE, elements=REALS),
    "had": _update(
        "xyz", {"z": lambda x, y, z: 2 * x * y + z / 2}, alpha=2.0, beta=0.5, overwrite_z=1
    ),
    "axpy_batched": Recipe(_axpy_batched, "vector_map", _BATCH, (1000, 5), (1000, 10_000)),
    "dot": _reduction("xy", np.vdot, "dotc")._replace(
        suite=(Benchmark("d", (50_000_000,), (15_000_000,)),)
    ),
    "dotu": _reduction("xy", np.dot),
    "nrm2": _reduction("x", lambda x: np.sqrt(np.vdot(x, x).real))._replace(
        simulated=(((70,), ""),), suite=(_SINGLE,)
    ),
    "asum": _reduction("x", lambda x: _magnitudes(x).sum()),
    "sum": _reduction("x", np.sum),
    "iamax": _reduction("x", lambda x: _magnitudes(x).argmax())._replace(
        simulated=(((9001,), ""),), suite=(_SINGLE,)
    ),
    "iamin": _reduction("x", lambda x: _magnitudes(x).argmin()),
    "imax": _reduction("x", np.argmax)._replace(elements=REALS),
    "imin": _reduction("x", np.argmin)._replace(elements=REALS),
}

"""Recipes for the routines on a matrix and vectors."""

from __future__ import annotations

import enum
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
    Structure,
    operated,
    some_of,
)
from clblas.workloads.recipe import MATRIX, Axes, Benchmark, Recipe

Indices = NDArray[np.intp]


class _Storage(enum.Enum):
    FULL = enum.auto()
    BAND = enum.auto()
    PACKED = enum.auto()


class _Stored(NamedTuple):
    """A matrix in one kind of storage, with the arguments that describe it."""

    structure: Structure
    name: str
    arguments: dict[str, Any]
    n: int
    # Entries exist from `below` diagonals under the main one to `above` over it.
    below: int
    above: int
    place: Callable[[Indices, Indices], Any]

    @property
    def array(self) -> Any:
        return self.arguments[self.name]

    @property
    def entries(self) -> float:
        return float(self.n * (self.below + self.above + 1) - (self.below**2 + self.above**2) / 2)

    def at(self, maker: Maker, i: Indices, j: Indices) -> NDArray[Any]:
        """The stored entries (i, j), and zeros for the others."""
        exists = (i - j <= self.below) & (j - i <= self.above)
        return np.where(exists, maker.exact(self.array[self.place(i * exists, j * exists)]), 0)


def _stored(maker: Maker, structure: Structure, storage: _Storage) -> _Stored:
    n, lower = maker.size[0], maker.says("lower")
    reach = maker.size[1] if storage is _Storage.BAND else n - 1
    below, above = (reach, 0) if lower else (0, reach)
    is_triangular = structure is Structure.TRIANGULAR
    scale = 1 / (reach + 1) ** (1 if maker.thorough else 1.5) if is_triangular else 1
    flags = {"lower": lower}
    if structure is Structure.GENERAL:
        sizes = {"m": n, "n": n, "kl": reach, "ku": reach, "a": maker.array(2 * reach + 1, n)}
        return _Stored(structure, "a", sizes, n, reach, reach, lambda i, j: (reach + i - j, j))
    if storage is _Storage.BAND:
        arguments = {"k": reach, "a": maker.array(reach + 1, n, scale=scale), **flags}
        stored = _Stored(
            structure, "a", arguments, n, below, above, lambda i, j: (above + i - j, j)
        )
    elif storage is _Storage.PACKED:
        arguments = {"n": n, "ap": maker.array(n * (n + 1) // 2, scale=scale), **flags}
        stored = _Stored(
            structure,
            "ap",
            arguments,
            n,
            below,
            above,
            lambda i, j: i + (j * (2 * n - j - 1) if lower else j * (j + 1)) // 2,
        )
    else:
        a = maker.spoil(
            maker.array(n, n, scale=scale), lambda: np.tri(n, k=lower - 1, dtype=bool) ^ bool(lower)
        )
        stored = _Stored(structure, "a", {"a": a, **flags}, n, below, above, lambda i, j: (i, j))
    if is_triangular:
        stored.array[stored.place(np.arange(n), np.arange(n))] = maker.diagonal(n)
    return stored


def _times(maker: Maker, a: _Stored, x: NDArray[Any], rows: Indices) -> Any:
    """These rows of op(A) x, for the full matrix A that the routine sees."""
    is_mirrored = a.structure in (Structure.SYMMETRIC, Structure.HERMITIAN)
    trans, reach = 0 if is_mirrored else maker.transposes()[0], max(a.below, a.above)
    width = min(a.n, 2 * reach + 1)
    i = rows[:, None] + np.zeros(width, np.intp)
    j = np.clip(rows - reach, 0, a.n - width)[:, None] + np.arange(width)
    entries = a.at(maker, j, i) if trans else a.at(maker, i, j)
    if is_mirrored:
        mirrored = a.at(maker, j, i)
        entries = entries + (mirrored.conj() if a.structure is Structure.HERMITIAN else mirrored)
        entries[i == j] /= 2
    if maker.says("unit"):
        entries[i == j] = 1
    return np.sum((entries.conj() if trans == 2 else entries) * maker.exact(x[j]), axis=1)


def _gemv(maker: Maker) -> Work:
    (m, n), (trans,) = maker.size, maker.transposes()
    a, x, y = maker.array(m, n), maker.array(m if trans else n), maker.array(n if trans else m)
    alpha, beta, rows = maker.alpha(), maker.beta(), some_of(len(y))

    def expected() -> list[Expected]:
        part = operated(maker.exact(a[:, rows] if trans else a[rows]), trans)
        return [Expected(alpha * part @ maker.exact(x) + beta * maker.exact(y[rows]), len(x), rows)]

    arguments = {
        "alpha": alpha,
        "a": a,
        "x": x,
        "beta": beta,
        "y": y,
        "trans": trans,
        "overwrite_y": 1,
    }
    return Work(
        arguments, expected, m * n * maker.flops_per_term, m * n + m + n, ("y",), {"m": m, "n": n}
    )


def _structured_product(structure: Structure, storage: _Storage, maker: Maker) -> Work:
    a, is_general = _stored(maker, structure, storage), structure is Structure.GENERAL
    x, y, rows = maker.array(a.n), maker.array(a.n), some_of(a.n)
    alpha, beta = maker.alpha(), maker.beta()
    arguments = {"alpha": alpha, "x": x, "beta": beta, "y": y, "overwrite_y": 1, **a.arguments}
    if is_general:
        (arguments["trans"],) = maker.transposes()

    def expected() -> list[Expected]:
        values = alpha * _times(maker, a, x, rows) + beta * maker.exact(y[rows])
        return [Expected(values, 2 * (a.below + a.above) + 1, rows)]

    flops = a.entries * maker.flops_per_term * (1 if is_general else 2)
    return Work(arguments, expected, flops, a.entries + 2 * a.n, ("y",), {"n": a.n})


def _triangular(storage: _Storage, maker: Maker, *, solves: bool) -> Work:
    a = _stored(maker, Structure.TRIANGULAR, storage)
    x, rows = maker.array(a.n), some_of(a.n)
    solution = x
    if solves:
        pieces = np.array_split(np.arange(a.n), 1 + a.n * (a.below + a.above) // 2**20)
        x = np.concatenate([_times(maker, a, x, piece) for piece in pieces]).astype(x.dtype)

    def expected() -> list[Expected]:
        values = maker.exact(solution[rows]) if solves else _times(maker, a, x, rows)
        terms = a.below + a.above + 1
        # A solve is given a rounded right side, and reads back its rounded unknowns.
        return [Expected(values, terms, rows, 1 / terms, intermediate_size=solves)]

    flags = {"trans": maker.transposes()[0], "diag": maker.says("unit"), "overwrite_x": 1}
    flops = a.entries * maker.flops_per_term
    return Work(
        {"x": x, **a.arguments, **flags}, expected, flops, a.entries + 2 * a.n, ("x",), {"n": a.n}
    )


def _ger(maker: Maker, *, conjugates: bool) -> Work:
    m, n = maker.size
    x, y, a, alpha, rows = (
        maker.array(m),
        maker.array(n),
        maker.array(m, n),
        maker.alpha(),
        some_of(m),
    )

    def expected() -> list[Expected]:
        row = maker.exact(y).conj() if conjugates else maker.exact(y)
        return [
            Expected(maker.exact(a[rows]) + alpha * np.outer(maker.exact(x[rows]), row), 2, rows)
        ]

    arguments = {"alpha": alpha, "x": x, "y": y, "a": a, "overwrite_a": 1}
    return Work(
        arguments, expected, m * n * maker.flops_per_term, 2 * m * n, ("a",), {"m": m, "n": n}
    )


def _triangle_update(structure: Structure, storage: _Storage, names: str, maker: Maker) -> Work:
    a, is_hermitian = _stored(maker, structure, storage), structure is Structure.HERMITIAN
    vectors = {name: maker.array(a.n) for name in names}
    alpha = maker.alpha(real=is_hermitian and len(vectors) == 1)

    def expected() -> list[Expected]:
        i, j = np.broadcast_arrays(some_of(a.n)[:, None], np.arange(a.n))
        stored = i >= j if maker.says("lower") else i <= j
        i, j = i[stored], j[stored]
        x, y = maker.exact(vectors["x"]), maker.exact(vectors.get("y", vectors["x"]))
        mirror = np.conj if is_hermitian else np.positive
        values = a.at(maker, i, j) + alpha * x[i] * mirror(y[j])
        if len(vectors) == 2:
            values += mirror(alpha) * y[i] * mirror(x[j])
        return [Expected(np.where(is_hermitian & (i == j), values.real, values), 3, a.place(i, j))]

    arguments = {"alpha": alpha, **vectors, **a.arguments, f"overwrite_{a.name}": 1}
    flops = a.entries * maker.flops_per_term * len(vectors)
    return Work(arguments, expected, flops, 2 * a.entries, (a.name,), {"n": a.n})


_HALVES = ("upper", "lower")
_TRIANGLES = ("upper", "lower", "upper c", "lower t unit")
_SQUARE = Axes(("n",), lambda n: n * n)
_BAND = Axes(("n", "k"), lambda n, k: n * (k + 1), are_alike=False)
_FULL, _BANDED, _PACKED = _Storage.FULL, _Storage.BAND, _Storage.PACKED


def _recipe(
    make: Callable[[Maker], Work], operation: str, storage: _Storage, variants: tuple[str, ...]
) -> Recipe:
    if storage is _Storage.BAND:
        return Recipe(make, operation, _BAND, (1400, 72), (2**18, 32), variants)
    return Recipe(make, operation, _SQUARE, (696,), (8192,), variants)


def _product(structure: Structure, storage: _Storage) -> Recipe:
    if structure is Structure.TRIANGULAR:
        return _recipe(partial(_triangular, storage, solves=False), "matvec", storage, _TRIANGLES)
    variants = ("n", "c") if structure is Structure.GENERAL else _HALVES
    return _recipe(partial(_structured_product, structure, storage), "matvec", storage, variants)


def _solve(storage: _Storage) -> Recipe:
    make = partial(_triangular, storage, solves=True)
    if storage is _Storage.BAND:
        return Recipe(make, "solve_vector", _BAND, (1400, 72), (2**14, 32), _TRIANGLES)
    return Recipe(make, "solve_vector", _SQUARE, (1400,), (4096,), _TRIANGLES)


def _outer(*, conjugates: bool) -> Recipe:
    make = partial(_ger, conjugates=conjugates)
    return Recipe(make, "rank_update", MATRIX, (1128, 296), (8192, 8192))


def _update(structure: Structure, storage: _Storage, vectors: str) -> Recipe:
    make = partial(_triangle_update, structure, storage, vectors)
    return _recipe(make, "rank_update", storage, _HALVES)


RECIPES = {
    "gemv": Recipe(
        _gemv,
        "matvec",
        MATRIX,
        (1128, 1096),
        (8192, 8192),
        ("n", "t", "c"),
        simulated=(((37, 21), "n"), ((40, 21), "n")),
        suite=(
            Benchmark("s", (16000, 16000), (8000, 8000), "n"),
            Benchmark("s", (16000, 16000), (8000, 8000), "t"),
            Benchmark("z", (8000, 8000), (4000, 4000), "c"),
        ),
    ),
    "gbmv": _product(Structure.GENERAL, _BANDED)._replace(
        simulated=(((50, 3), "n"),), suite=(Benchmark("s", (1_000_000, 24), (200_000, 24), "n"),)
    ),
    "symv": _product(Structure.SYMMETRIC, _FULL)._replace(
        simulated=(((68,), "lower"),), suite=(Benchmark("d", (12000,), (6000,), "lower"),)
    ),
    "hemv": _product(Structure.HERMITIAN, _FULL),
    "sbmv": _product(Structure.SYMMETRIC, _BANDED)._replace(
        suite=(Benchmark("d", (2_000_000, 6), (1_000_000, 6), "lower"),)
    ),
    "hbmv": _product(Structure.HERMITIAN, _BANDED),
    "spmv": _product(Structure.SYMMETRIC, _PACKED)._replace(
        suite=(Benchmark("s", (12000,), (8000,), "upper"),)
    ),
    "hpmv": _product(Structure.HERMITIAN, _PACKED),
    "trmv": _product(Structure.TRIANGULAR, _FULL)._replace(
        suite=(Benchmark("s", (16000,), (8000,), "upper"),)
    ),
    "tbmv": _product(Structure.TRIANGULAR, _BANDED),
    "tpmv": _product(Structure.TRIANGULAR, _PACKED)._replace(simulated=(((33,), "upper t"),)),
    "trsv": _solve(_FULL)._replace(
        simulated=(((70,), "upper"),),
        suite=(
            Benchmark("s", (8000,), (8000,), "lower"),
            Benchmark("d", (5000,), (5000,), "upper t"),
        ),
    ),
    "tbsv": _solve(_BANDED)._replace(
        simulated=(((300, 3), "lower t"),),
        suite=(Benchmark("s", (20_000, 48), (100_000, 48), "lower"),),
    ),
    "tpsv": _solve(_PACKED)._replace(suite=(Benchmark("s", (6000,), (6000,), "upper"),)),
    "ger": _outer(conjugates=True)._replace(
        simulated=(((36, 9), ""),), suite=(Benchmark("s", (16000, 16000), (8000, 8000)),)
    ),
    "geru": _outer(conjugates=False),
    "syr": _update(Structure.SYMMETRIC, _FULL, "x"),
    "syr2": _update(Structure.SYMMETRIC, _FULL, "xy"),
    "her": _update(Structure.HERMITIAN, _FULL, "x"),
    "her2": _update(Structure.HERMITIAN, _FULL, "xy"),
    "spr": _update(Structure.SYMMETRIC, _PACKED, "x")._replace(
        suite=(Benchmark("d", (10000,), (6000,), "lower"),)
    ),
    "spr2": _update(Structure.SYMMETRIC, _PACKED, "xy")._replace(simulated=(((19,), "lower"),)),
    "hpr": _update(Structure.HERMITIAN, _PACKED, "x"),
    "hpr2": _update(Structure.HERMITIAN, _PACKED, "xy"),
}

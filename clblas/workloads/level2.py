"""Recipes for the routines on a matrix and vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.workloads.case import Expected, Maker, Recipe, Work, operated, some_of

Indices = NDArray[np.intp]


class _Stored(NamedTuple):
    """A matrix in one kind of storage, with the arguments that describe it."""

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


def _stored(maker: Maker) -> _Stored:
    """The routine's matrix. The second letter of its name says how that is stored."""
    n, lower, kind = maker.size[0], maker.says("lower"), maker.routine[1]
    reach = maker.size[1] if kind == "b" else n - 1
    below, above = (reach, 0) if lower else (0, reach)
    is_triangular = maker.routine[0] == "t"
    scale = 1 / (reach + 1) ** (1 if maker.thorough else 1.5) if is_triangular else 1
    flags = {"lower": lower}
    if maker.routine == "gbmv":
        sizes = {"m": n, "n": n, "kl": reach, "ku": reach, "a": maker.array(2 * reach + 1, n)}
        return _Stored("a", sizes, n, reach, reach, lambda i, j: (reach + i - j, j))
    if kind == "b":
        arguments = {"k": reach, "a": maker.array(reach + 1, n, scale=scale), **flags}
        stored = _Stored("a", arguments, n, below, above, lambda i, j: (above + i - j, j))
    elif kind == "p":
        arguments = {"n": n, "ap": maker.array(n * (n + 1) // 2, scale=scale), **flags}
        stored = _Stored(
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
        stored = _Stored("a", {"a": a, **flags}, n, below, above, lambda i, j: (i, j))
    if is_triangular:
        stored.array[stored.place(np.arange(n), np.arange(n))] = maker.diagonal(n)
    return stored


def _times(maker: Maker, a: _Stored, x: NDArray[Any], rows: Indices) -> Any:
    """These rows of op(A) x, for the full matrix A that the routine sees."""
    (trans,), reach = maker.transposes(), max(a.below, a.above)
    width = min(a.n, 2 * reach + 1)
    i = rows[:, None] + np.zeros(width, np.intp)
    j = np.clip(rows - reach, 0, a.n - width)[:, None] + np.arange(width)
    entries = a.at(maker, j, i) if trans else a.at(maker, i, j)
    if maker.routine[0] in "sh":
        mirrored = a.at(maker, j, i)
        entries = entries + (mirrored.conj() if maker.routine[0] == "h" else mirrored)
        entries[i == j] /= 2
    if maker.says("unit"):
        entries[i == j] = 1
    return np.sum((entries.conj() if trans == 2 else entries) * maker.exact(x[j]), axis=1)


def _gemv(maker: Maker) -> Work:
    (m, n), (trans,) = maker.size, maker.transposes()
    a, x, y = maker.array(m, n), maker.array(m if trans else n), maker.array(n if trans else m)
    alpha, beta, rows = maker.alpha(), maker.beta(), some_of(len(y))

    def expected() -> Expected:
        part = operated(maker.exact(a[:, rows] if trans else a[rows]), trans)
        return Expected(alpha * part @ maker.exact(x) + beta * maker.exact(y[rows]), len(x), rows)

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


def _structured_product(maker: Maker) -> Work:
    a = _stored(maker)
    x, y, rows = maker.array(a.n), maker.array(a.n), some_of(a.n)
    alpha, beta = maker.alpha(), maker.beta()
    arguments = {"alpha": alpha, "x": x, "beta": beta, "y": y, "overwrite_y": 1, **a.arguments}
    if maker.routine == "gbmv":
        (arguments["trans"],) = maker.transposes()

    def expected() -> Expected:
        values = alpha * _times(maker, a, x, rows) + beta * maker.exact(y[rows])
        return Expected(values, 2 * (a.below + a.above) + 1, rows)

    flops = a.entries * maker.flops_per_term * (1 if maker.routine == "gbmv" else 2)
    return Work(arguments, expected, flops, a.entries + 2 * a.n, ("y",), {"n": a.n})


def _triangular(maker: Maker) -> Work:
    a = _stored(maker)
    x, rows = maker.array(a.n), some_of(a.n)
    solution = x
    if maker.routine.endswith("sv"):
        pieces = np.array_split(np.arange(a.n), 1 + a.n * (a.below + a.above) // 2**20)
        x = np.concatenate([_times(maker, a, x, piece) for piece in pieces]).astype(x.dtype)

    def expected() -> Expected:
        values = maker.exact(solution[rows]) if x is not solution else _times(maker, a, x, rows)
        return Expected(values, a.below + a.above + 1, rows)

    flags = {"trans": maker.transposes()[0], "diag": maker.says("unit"), "overwrite_x": 1}
    flops = a.entries * maker.flops_per_term
    return Work(
        {"x": x, **a.arguments, **flags}, expected, flops, a.entries + 2 * a.n, ("x",), {"n": a.n}
    )


def _ger(maker: Maker) -> Work:
    m, n = maker.size
    x, y, a, alpha, rows = (
        maker.array(m),
        maker.array(n),
        maker.array(m, n),
        maker.alpha(),
        some_of(m),
    )

    def expected() -> Expected:
        row = maker.exact(y) if maker.routine == "geru" else maker.exact(y).conj()
        return Expected(maker.exact(a[rows]) + alpha * np.outer(maker.exact(x[rows]), row), 2, rows)

    arguments = {"alpha": alpha, "x": x, "y": y, "a": a, "overwrite_a": 1}
    return Work(
        arguments, expected, m * n * maker.flops_per_term, 2 * m * n, ("a",), {"m": m, "n": n}
    )


def _triangle_update(maker: Maker) -> Work:
    a, is_hermitian = _stored(maker), maker.routine[0] == "h"
    vectors = {name: maker.array(a.n) for name in ("xy" if maker.routine.endswith("2") else "x")}
    alpha = maker.alpha(real=is_hermitian and len(vectors) == 1)

    def expected() -> Expected:
        i, j = np.broadcast_arrays(some_of(a.n)[:, None], np.arange(a.n))
        stored = i >= j if maker.says("lower") else i <= j
        i, j = i[stored], j[stored]
        x, y = maker.exact(vectors["x"]), maker.exact(vectors.get("y", vectors["x"]))
        mirror = np.conj if is_hermitian else np.positive
        values = a.at(maker, i, j) + alpha * x[i] * mirror(y[j])
        if len(vectors) == 2:
            values += mirror(alpha) * y[i] * mirror(x[j])
        return Expected(np.where(is_hermitian & (i == j), values.real, values), 3, a.place(i, j))

    arguments = {"alpha": alpha, **vectors, **a.arguments, f"overwrite_{a.name}": 1}
    flops = a.entries * maker.flops_per_term * len(vectors)
    return Work(arguments, expected, flops, 2 * a.entries, (a.name,), {"n": a.n})


def _sizes(routine: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if routine[1] == "b":
        return (1400, 72), (2**14 if routine == "tbsv" else 2**18, 32)
    return (1400,) if routine.endswith("sv") else (696,), (4096,) if routine.endswith("sv") else (
        8192,
    )


_HALVES = ("upper", "lower")
_TRIANGLES = ("upper", "lower", "upper c", "lower t unit")

RECIPES = {
    "gemv": Recipe(_gemv, "matvec", (1128, 1096), (8192, 8192), ("n", "t", "c")),
    "gbmv": Recipe(_structured_product, "matvec", *_sizes("gbmv"), ("n", "c")),
    **{
        name: Recipe(_structured_product, "matvec", *_sizes(name), _HALVES)
        for name in ("symv", "hemv", "sbmv", "hbmv", "spmv", "hpmv")
    },
    **{
        name: Recipe(_triangular, "matvec", *_sizes(name), _TRIANGLES)
        for name in ("trmv", "tbmv", "tpmv")
    },
    **{
        name: Recipe(_triangular, "solve_vector", *_sizes(name), _TRIANGLES)
        for name in ("trsv", "tbsv", "tpsv")
    },
    **{name: Recipe(_ger, "rank_update", (1128, 296), (8192, 8192)) for name in ("ger", "geru")},
    **{
        name + rank: Recipe(_triangle_update, "rank_update", *_sizes(name), _HALVES)
        for name in ("syr", "her", "spr", "hpr")
        for rank in ("", "2")
    },
}

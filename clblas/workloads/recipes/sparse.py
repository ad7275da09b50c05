"""Recipes for the sparse products, the Krylov methods and ILU(0).

They call the routines behind `clblas.sparse`, whose operands are all plain arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.array.sparse.matrix import SparseMatrix, beside
from clblas.array.sparse.pattern import Pattern, Structure, structure_of
from clblas.calls.arguments import Queue
from clblas.calls.registry import ROUTINES
from clblas.routines.sparse.product import SPARSE_ELEMENTS
from clblas.routines.sparse.schedule import Schedule, schedule_of
from clblas.solvers.krylov import bicgstab, cg, gmres
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker
from clblas.workloads.patterns import PATTERNS, pattern_of
from clblas.workloads.recipe import Axes, Recipe

_INDEX_BYTES = 4
# So that a check of GMRES has several cycles.
_RESTART = 7


def product_work(maker: Maker, matrix: Any, columns: tuple[int, ...]) -> Work:
    """The product of a canonical SciPy matrix with a vector, or with this many columns."""
    x, out = (maker.array(length, *columns, order="C") for length in matrix.shape[::-1])
    alpha, beta, structure = maker.alpha(), maker.beta(), structure_of(matrix)

    def expected() -> list[Expected]:
        product = matrix.astype(np.promote_types(matrix.dtype, np.float64)) @ x
        return [Expected(alpha * product + beta * out, max(1, structure.longest_row))]

    indices = (matrix.nnz + matrix.shape[0]) * _INDEX_BYTES / maker.element.size
    return Work(
        {"x": x, "values": matrix.data, **structure._asdict()}
        | {"out": out, "alpha": alpha, "beta": beta},
        expected,
        flops=maker.flops_per_term * matrix.nnz * math.prod(columns),
        traffic=matrix.nnz + indices + x.size + out.size,
        outputs=("out",),
        function="sparse.matmul",
    )


def _matrix(maker: Maker) -> Any:
    matrix = pattern_of(next(filter(maker.says, PATTERNS), "stencil"), *maker.size[:2])
    matrix.data = maker.array(matrix.nnz)
    return matrix


def _product(maker: Maker) -> Work:
    return product_work(maker, _matrix(maker), maker.size[2:])


def _solver(name: str, solve: Callable[..., Any], **options: int) -> Recipe:
    """A fixed number of iterations, on a system that needs about that many to be solved exactly."""

    def run(b: Any, values: Any, iterations: int, queue: Queue = None, **structure: Any) -> Any:
        entries: Array = asarray(values, queue=queue or getattr(values, "queue", None))
        pattern = Pattern((len(b), len(b)), Structure(**structure), entries.queue)
        cycles = math.ceil(iterations / options.get("restart", 1))
        x, _ = solve(SparseMatrix(pattern, entries), b, rtol=0, maxiter=cycles, **options)
        return beside(b, x)

    def make(maker: Maker) -> Work:
        n, mean, iterations = maker.size
        # Each iteration must multiply the error by this.
        rate = (maker.element.epsilon / 4) ** (1 / iterations)
        # Chebyshev's bound holds for conjugate gradients, and a geometric series's for the others.
        radius = 2 * rate / (1 + rate**2) if solve is cg else rate
        matrix = _near_identity(maker, n, mean, radius, is_hermitian=solve is cg)
        x = maker.array(n)
        return Work(
            {"b": matrix @ x, "values": matrix.data, "iterations": iterations}
            | structure_of(matrix)._asdict(),
            # Rounding errors grow with the condition number.
            lambda: [Expected(x, mean + round((1 + radius) / (1 - radius)))],
            function=f"sparse.{name}",
        )

    ROUTINES[f"sparse.{name}"] = run
    return Recipe(
        make,
        "krylov_step",
        Axes(("n", "entries in a row", "iterations"), _entries, are_alike=False),
        (3001, 7, 30),
        (1_000_000, 5, 200),
        elements=SPARSE_ELEMENTS,
        simulated=(((150, 5, 6), ""),),
    )


def _near_identity(maker: Maker, n: int, mean: int, radius: float, *, is_hermitian: bool) -> Any:
    """The identity, less a stencil whose norm is at most `radius`."""
    stencil = pattern_of("stencil", n, mean)
    matrix = stencil + stencil.T
    rows, columns = matrix.tocoo(copy=False).coords
    others = max(1, np.diff(matrix.indptr).max() - 1)
    weights = np.float64(1) if is_hermitian else np.where(columns < rows, 1, 0.8)
    if maker.element.is_complex:
        weights = weights * np.exp(1j * np.sign(columns - rows))
    values = np.where(rows == columns, 1, -radius / others * weights)
    matrix.data = values.astype(maker.element.dtype)
    return matrix


def _factors(maker: Maker) -> tuple[Any, Schedule[NDArray[np.int32]], NDArray[Any], Any]:
    """A pattern, its schedule, values for well-conditioned factors, and their product L U."""
    import scipy.sparse

    matrix, n = _matrix(maker), maker.size[0]
    identity = scipy.sparse.eye_array(n, format="csr")
    matrix.data = np.ones(matrix.nnz)
    matrix = matrix + identity
    schedule = schedule_of(matrix)
    lengths = np.diff(schedule.starts)
    values = maker.array(matrix.nnz) / np.repeat(2 * lengths, lengths).astype(np.float32)
    values[schedule.starts[n:-1]] = maker.diagonal(n)
    exact = values.astype(np.promote_types(values.dtype, np.float64))
    tasks = scipy.sparse.csr_array((exact, schedule.columns, schedule.starts), (2 * n, n))
    lower, upper = tasks[np.argsort(schedule.rows[:n])], tasks[schedule.upper_tasks]
    return matrix, schedule, values, (lower + identity, upper)


def _ilu0(maker: Maker) -> Work:
    matrix, schedule, values, (lower, upper) = _factors(maker)
    # Where a matrix has entries, it equals the product of its incomplete factors.
    entries = (lower @ upper)[matrix.tocoo().coords].astype(values.dtype)
    return Work(
        {"values": entries, **schedule._asdict()},
        lambda: [Expected(values, maker.size[1])],
        function="sparse.ilu0_factor",
    )


def _ilu0_solve(maker: Maker) -> Work:
    _, schedule, values, (lower, upper) = _factors(maker)
    x, layout = maker.array(maker.size[0]), schedule._asdict()
    del layout["upper_tasks"], layout["sources"]
    return Work(
        {"b": (lower @ (upper @ x)).astype(x.dtype), "values": values, **layout},
        lambda: [Expected(x, maker.size[1])],
        traffic=values.size * (1 + _INDEX_BYTES / maker.element.size) + 2 * x.size,
        function="sparse.ilu0_solve",
    )


def _entries(n: int, mean: int, *_: int) -> int:
    return n * mean


_ROWS = Axes(("n", "entries in a row"), _entries, are_alike=False)
_COLUMNS = Axes(
    (*_ROWS.names, "columns"), lambda n, mean, columns: n * max(mean, columns), are_alike=False
)

RECIPES = {
    "csrmv": Recipe(
        _product,
        "sparse_matvec",
        _ROWS,
        (6000, 12),
        (1_000_000, 16),
        ("powerlaw", "mesh", "random", "stencil"),
        SPARSE_ELEMENTS,
        simulated=(((400, 9), "powerlaw"), ((50, 5), "stencil")),
    ),
    "csrmm": Recipe(
        _product,
        "sparse_matmul",
        _COLUMNS,
        (3000, 12, 40),
        (500_000, 16, 32),
        ("powerlaw", "stencil"),
        SPARSE_ELEMENTS,
        simulated=(((200, 9, 7), "powerlaw"), ((30, 5, 8), "stencil")),
    ),
    "cg": _solver("cg", cg),
    "bicgstab": _solver("bicgstab", bicgstab),
    "gmres": _solver("gmres", gmres, restart=_RESTART),
    **{
        name: Recipe(
            make,
            "sparse_levels",
            _ROWS,
            (2000, 12),
            (1_000_000, 7),
            ("stencil", "random"),
            SPARSE_ELEMENTS,
            simulated=(((60, 6), "random"),),
        )
        for name, make in (("ilu0", _ilu0), ("ilu0_solve", _ilu0_solve))
    },
}

"""The level schedule of ILU(0), which depends only on a matrix's pattern."""

from __future__ import annotations

import itertools
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

A = TypeVar("A")

_serial_numbers = itertools.count()
_NONE = np.empty(0, np.int32)


class Levels:
    """What the host needs for planning: how many tasks each level of L and of U has."""

    def __init__(self, lower: NDArray[Any], upper: NDArray[Any]) -> None:
        self.sizes = np.concatenate([lower, upper]).astype(np.int32)
        self.lower_count = len(lower)
        # This stands for it in the key of a kept plan.
        self.serial_number = next(_serial_numbers)


class Schedule(NamedTuple, Generic[A]):
    """The layout of the factors, as `sparse/levels.cl` describes it."""

    levels: Levels
    level_starts: A
    rows: A
    starts: A
    columns: A
    upper_tasks: A
    # Each entry's place among the matrix's values. One that it lacks is past the last.
    sources: A


def schedule_of(csr: Any, mirrored: NDArray[np.int32] = _NONE) -> Schedule[NDArray[np.int32]]:
    """The schedule of a square SciPy matrix in canonical form.

    The factors also have a full diagonal, and the transposes of the entries at `mirrored`.
    """
    import scipy.sparse

    n, count = csr.shape[0], csr.nnz
    rows = np.repeat(np.arange(n, dtype=np.int32), np.diff(csr.indptr))
    columns = csr.indices.astype(np.int32)
    absent = _all_but(n, rows[rows == columns])
    rows, columns = np.r_[rows, absent, columns[mirrored]], np.r_[columns, absent, rows[mirrored]]
    sources = np.minimum(np.arange(len(rows)), count).astype(np.int32)

    is_lower, is_upper = columns < rows, columns > rows
    lower = _levels(n, columns[is_lower], rows[is_lower])
    upper = _levels(n, n - 1 - columns[is_upper], n - 1 - rows[is_upper])[::-1]
    orders = [np.argsort(levels, kind="stable") for levels in (lower, upper)]
    lower_tasks, upper_tasks = np.argsort(orders[0]), n + np.argsort(orders[1])
    tasks = np.where(is_lower, lower_tasks[rows], upper_tasks[rows])
    factors = scipy.sparse.csr_array((sources, (tasks, columns)), (2 * n, n))
    factors.sort_indices()

    levels = Levels(np.bincount(lower), np.bincount(upper))
    level_starts = np.append(0, np.cumsum(levels.sizes))
    arrays = level_starts, np.concatenate(orders), factors.indptr, factors.indices, upper_tasks
    return Schedule(levels, *(each.astype(np.int32) for each in (*arrays, factors.data)))


def _levels(n: int, earlier: NDArray[Any], later: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the longest chain of dependencies that ends in it.

    A loop in Python would take seconds, so this is put as a problem of shortest paths. An edge
    from row j to row i weighs 2 (i - j) - 1. One that weighs 2 i + 1 leads from an added origin
    to each row i that depends on none. Any path to row i then weighs 2 i + 1, less the number of
    dependencies in it.
    """
    import scipy.sparse
    from scipy.sparse.csgraph import dijkstra

    first = _all_but(n, later)
    weights = np.append(2.0 * (later - earlier) - 1, 2.0 * first + 1)
    edges = np.append(earlier, np.full_like(first, n)), np.append(later, first)
    graph = scipy.sparse.csr_array((weights, edges), (n + 1, n + 1))
    return (2.0 * np.arange(n) + 1 - dijkstra(graph, indices=n)[:n]).astype(np.intp)  # type: ignore[no-any-return]


def _all_but(n: int, rows: NDArray[Any]) -> NDArray[np.int32]:
    return np.flatnonzero(np.bincount(rows, minlength=n) == 0).astype(np.int32)

"""Square sparse patterns of four kinds, with about a given number of entries in a row."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A node of an elastic solid has this many unknowns.
_NODE_UNKNOWNS = 3
# The share of its near nodes that a node of a mesh is joined to.
_JOINED = 0.75
# The number of rows longer than k falls as k to this power.
_TAIL = -1.25


def pattern_of(kind: str, n: int, mean: int) -> Any:
    """A canonical `csr_array` of ones."""
    return PATTERNS[kind](n, mean, np.random.default_rng(0))


def _stencil(n: int, mean: int, generator: np.random.Generator) -> Any:
    """Finite differences: 5 is Poisson's equation on a square, and 7 and 27 are on a cube."""
    return _on_grid(n, mean, None)


def _mesh(n: int, mean: int, generator: np.random.Generator) -> Any:
    """As from finite elements in a solid: dense blocks, and rows of somewhat different lengths."""
    import scipy.sparse

    side = _NODE_UNKNOWNS
    nodes = _on_grid(-(-n // side), max(1, round(mean / side / _JOINED)), generator)
    blocks = np.ones((nodes.nnz, side, side), np.int8)
    shape = (side * nodes.shape[0],) * 2
    matrix = scipy.sparse.bsr_array((blocks, nodes.indices, nodes.indptr), shape).tocsr()
    matrix.resize(n, n)
    return matrix


def _power_law(n: int, mean: int, generator: np.random.Generator) -> Any:
    """A graph with hubs: a node's degree sets its row's length, and how often its column is hit."""
    degrees = generator.permutation((np.arange(n) + 1.0) ** (1 / _TAIL))
    lengths = np.minimum(generator.poisson(degrees * (n * mean / degrees.sum())), n)
    lengths[degrees.argmax()] += 1
    return _with_rows(lengths, generator.permutation(np.repeat(np.arange(n, dtype="i"), lengths)))


def _random(n: int, mean: int, generator: np.random.Generator) -> Any:
    """Every place is as likely to have an entry as any other."""
    lengths = np.maximum(1, generator.poisson(mean, n))
    return _with_rows(lengths, generator.integers(n, size=lengths.sum(), dtype=np.int32))


def _on_grid(n: int, neighbours: int, generator: np.random.Generator | None) -> Any:
    """Each point is joined to the nearest ones, itself among them; or to a random part of those."""
    axes = 2 if neighbours <= 5 else 3
    side = math.ceil(n ** (1 / axes) - 1e-9)
    reach = math.ceil(neighbours ** (1 / axes) / 2)
    moves = np.array(list(itertools.product(range(-reach, reach + 1), repeat=axes)))
    moves = moves[np.sort(np.argsort((moves**2).sum(axis=1), kind="stable")[:neighbours])]
    points, strides = np.arange(n, dtype=np.int32), side ** np.arange(axes)[::-1]
    columns = points[:, None] + (moves @ strides).astype(np.int32)
    is_kept = columns < n
    for stride, along in zip(strides, moves.T, strict=True):
        moved = np.arange(side)[:, None] + along
        is_kept &= ((moved >= 0) & (moved < side))[points // stride % side]
    if generator:
        is_kept &= (generator.random(is_kept.shape, np.float32) < _JOINED) | ~moves.any(axis=1)
    return _with_rows(is_kept.sum(axis=1), columns[is_kept])


def _with_rows(lengths: NDArray[Any], columns: NDArray[np.int32]) -> Any:
    import scipy.sparse

    starts, n = np.append(0, np.cumsum(lengths)).astype(np.int32), len(lengths)
    matrix = scipy.sparse.csr_array((np.ones(len(columns), bool), columns, starts), (n, n))
    matrix.sum_duplicates()
    return matrix


PATTERNS = {"stencil": _stencil, "mesh": _mesh, "powerlaw": _power_law, "random": _random}

"""Recipes for eigenvalues and singular values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.core.elements import FULL_ELEMENTS
from clblas.dispatch.family import Size
from clblas.families.lapack.stack import LARGEST_SIDE
from clblas.workloads.case import Work
from clblas.workloads.maker import Maker, in_triangle
from clblas.workloads.recipe import MATRIX, Axes, Recipe
from clblas.workloads.recipes.lapack import (
    SQUARE,
    STACK,
    Matrix,
    matrices_of,
    norm_of,
    probes_for,
    ratio_of,
    worst_ratio,
)


def _orthogonality(q: Matrix) -> float:
    x = probes_for(q.shape[1], q.dtype)
    return ratio_of(((q @ x).conj().T @ q).conj().T - x, norm_of(x), max(len(q), 4))


def _residual(a: Matrix, u: Matrix, values: Matrix, vh: Matrix) -> float:
    x = probes_for(a.shape[1], a.dtype)
    expected, product = a @ x, u @ (values[:, None] * (vh @ x))
    error = ratio_of(product - expected, norm_of(expected), max(*a.shape, 4))
    return max(error, _orthogonality(u), _orthogonality(vh.T))


def _distance(values: Matrix, expected: Matrix) -> float:
    error = (values - expected).astype(values.dtype)
    return ratio_of(error[None], float(np.abs(expected).max()), max(len(values), 4))


def _eigh(maker: Maker, *, is_stack: bool = False, has_vectors: bool = True) -> Work:
    a = matrices_of(maker, is_stack=is_stack)
    a = a + a.conj().swapaxes(-1, -2)
    n, whole = a.shape[-1], a.copy() if maker.thorough else a
    maker.spoil(a, lambda: np.broadcast_to(~in_triangle(n, 1), a.shape))

    def of_one(a: Matrix, values: Matrix, v: Matrix | None = None) -> float:
        if v is None:
            return _distance(values, np.linalg.eigvalsh(a))
        return _residual(a, v, values, v.conj().T) if (np.diff(values) >= 0).all() else np.inf

    # This counts the reduction and the reflectors' way back, as LAPACK's timers do.
    flops = maker.flops_per_term * a.size * n * (2 / 3 + has_vectors)
    arguments = {"a": a, "lower": True, "has_vectors": has_vectors}
    return _work("linalg.eigh", arguments, flops, whole, of_one)


def _svd(maker: Maker, *, is_stack: bool = False, has_vectors: bool = True) -> Work:
    a = matrices_of(maker, is_stack=is_stack)

    def of_one(a: Matrix, *results: Matrix) -> float:
        if not has_vectors:
            return _distance(results[0], np.linalg.svdvals(a))
        u, values, vh = results
        return _residual(a, u, values, vh) if (np.diff([*values, 0]) <= 0).all() else np.inf

    flops = maker.flops_per_term * a.size * min(a.shape[-2:]) * (4 / 3 + 2 * has_vectors)
    return _work(
        "linalg.svd", {"a": a, "full": False, "has_vectors": has_vectors}, flops, a, of_one
    )


def _work(
    function: str, arguments: dict[str, Any], flops: float, a: Matrix, of_one: Callable[..., float]
) -> Work:
    def ratio(*results: Any) -> float:
        return worst_ratio(of_one, results[-1], a, *results[:-1])

    return Work(arguments, list, flops, 2 * a.size, function=function, residual_ratio=ratio)


def _of_matrices(
    make: Callable[..., Work], operation: str, axes: Axes, *, has_vectors: bool
) -> Recipe:
    # The smallest matrices that are not left to Jacobi's method are also those to simulate.
    sizes = (203, 171), (4096, 4096), (LARGEST_SIDE + 2,) * 2
    small, large, tiny = (size[: len(axes.names)] for size in sizes)
    own, simulated = (
        functools.partial(make, has_vectors=has_vectors),
        () if has_vectors else ((tiny, ""),),
    )
    return Recipe(own, operation, axes, small, large, ("",), FULL_ELEMENTS, simulated, tiny=tiny)


def _of_stacks(make: Callable[..., Work], simulated: Size) -> Recipe:
    own = functools.partial(make, is_stack=True)
    return Recipe(
        own, "jacobi", STACK, (21, 43), (32, 5000), ("",), FULL_ELEMENTS, ((simulated, ""),)
    )


RECIPES = {
    "eigh": _of_matrices(_eigh, "condense", SQUARE, has_vectors=True),
    "svd": _of_matrices(_svd, "condense", MATRIX, has_vectors=True),
    "eigvalsh": _of_matrices(_eigh, "condense", SQUARE, has_vectors=False),
    "svdvals": _of_matrices(_svd, "secular", MATRIX, has_vectors=False),
    "eigh_stack": _of_stacks(_eigh, (5, 19)),
    "svd_stack": _of_stacks(_svd, (11, 2)),
}

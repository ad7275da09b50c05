"""Recipes for eigenvalues and singular values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.core.elements import FULL_ELEMENTS
from clblas.dispatch.family import Size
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


def _recipe(
    make: Callable[..., Work], operation: str, axes: Axes, *sizes: Size, **options: bool
) -> Recipe:
    small, large, *simulated = sizes
    cases = tuple((size, "") for size in simulated)
    return Recipe(
        functools.partial(make, **options),
        operation,
        axes,
        small,
        large,
        ("",),
        FULL_ELEMENTS,
        cases,
    )


RECIPES = {
    "eigh": _recipe(_eigh, "condense", SQUARE, (203,), (4096,)),
    "svd": _recipe(_svd, "condense", MATRIX, (203, 171), (4096, 4096)),
    "eigvalsh": _recipe(_eigh, "condense", SQUARE, (203,), (4096,), (66,), has_vectors=False),
    "svdvals": _recipe(
        _svd, "secular", MATRIX, (171, 203), (4096, 4096), (66, 66), has_vectors=False
    ),
    "eigh_stack": _recipe(_eigh, "jacobi", STACK, (21, 43), (32, 5000), (5, 19), is_stack=True),
    "svd_stack": _recipe(_svd, "jacobi", STACK, (21, 43), (32, 5000), (11, 2), is_stack=True),
}

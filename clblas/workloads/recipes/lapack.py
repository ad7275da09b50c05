"""Recipes for factorisations. They are judged by their residuals, in LAPACK's ratios."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FULL_ELEMENTS
from clblas.families.lapack.stack import LARGEST_SIDE
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, in_triangle
from clblas.workloads.recipe import MATRIX, Axes, Recipe

SQUARE = Axes(("n",), lambda n: n * n)
STACK = Axes(("n", "batch"), lambda n, batch: batch * n * n, are_alike=False)
# A residual of a larger matrix is taken on a few random vectors, and of a stack on some members.
_WHOLE_SIDE, _PROBES, _MEMBERS = 512, 4, 40

Matrix = NDArray[Any]


def ratio_of(residual: Matrix, scale: float, length: int) -> float:
    """|residual| / (length scale epsilon), in the 1-norm."""
    size = np.abs(residual).sum(0).max(initial=0)
    return float(size and size / (length * scale * np.finfo(residual.dtype).eps))


def norm_of(a: Matrix) -> float:
    return float(np.abs(a).sum(0).max(initial=0))


def probes_for(n: int, dtype: Any) -> Matrix:
    if n <= _WHOLE_SIDE:
        return np.eye(n, dtype=dtype)
    return np.random.default_rng(0).choice([-1, 1], (n, _PROBES)).astype(dtype)


def _times_triangle(a: Matrix, x: Matrix, **flags: int) -> Matrix:
    """This copies nothing of a large matrix."""
    from scipy.linalg import get_blas_funcs

    return get_blas_funcs("trmm", (a,))(1, a, x, **flags)  # type: ignore[no-any-return]


def _times_upper(factors: Matrix, x: Matrix) -> Matrix:
    k = min(factors.shape)
    return _times_triangle(factors[:k, :k], x[:k]) + factors[:k, k:] @ x[k:]  # type: ignore[no-any-return]


def cholesky_ratio(a: Matrix, c: Matrix, lower: int) -> float:
    x = probes_for(len(a), a.dtype)
    inner = _times_triangle(c, x, lower=lower, trans_a=2 * lower)
    product = _times_triangle(c, inner, lower=lower, trans_a=2 - 2 * lower)
    expected = sum(_times_triangle(a, x, lower=lower, trans_a=trans) for trans in (0, 2))
    expected -= a.diagonal()[:, None] * x
    return ratio_of(product - expected, norm_of(np.asarray(expected)), len(a))


def lu_ratio(a: Matrix, lu: Matrix, pivots: Matrix) -> float:
    k, x = min(a.shape), probes_for(a.shape[1], a.dtype)
    inner, expected = _times_upper(lu, x), a @ x
    product = np.vstack([_times_triangle(lu[:k, :k], inner, lower=1, diag=1), lu[k:, :k] @ inner])
    if not ((np.arange(k) <= pivots) & (pivots < len(a))).all():
        return np.inf
    for row, pivot in enumerate(pivots):
        expected[[row, pivot]] = expected[[pivot, row]]
    # Partial pivoting leaves no entry of L above 1, or for complex numbers above the root of 2.
    some = np.tril(lu[:, :_WHOLE_SIDE], -1)
    is_pivoted = np.abs(some).max(initial=0) <= (1.415 if a.dtype.kind == "c" else 1.001)
    return ratio_of(product - expected, norm_of(expected), a.shape[1]) if is_pivoted else np.inf


def qr_ratio(a: Matrix, qr: Matrix, taus: Matrix) -> float:
    """The worse of the residual, and of how far any reflector is from being unitary."""
    from scipy.linalg import get_lapack_funcs

    (m, n), k = a.shape, len(taus)
    x = (
        probes_for(n, a.dtype)
        if m * n <= _WHOLE_SIDE**2
        else probes_for(2 * _WHOLE_SIDE + n, a.dtype)[:n]
    )
    inner = np.zeros((m, x.shape[1]), a.dtype, order="F")
    inner[:k], expected = _times_upper(qr, x), a @ x
    product = get_lapack_funcs("ormqr", (qr,))("L", "N", qr[:, :k], taus, inner, x.shape[1])[0]
    squares = 1 + np.array([np.vdot(qr[j + 1 :, j], qr[j + 1 :, j]).real for j in range(k)])
    defects = (np.abs(taus) ** 2 * squares - 2 * taus.real).astype(a.real.dtype)
    return max(ratio_of(product - expected, norm_of(expected), m), ratio_of(defects[None], 1, m))


def solution_ratio(a: Matrix, b: Matrix, x: Matrix) -> float:
    return ratio_of(a @ x - b, norm_of(a) * norm_of(x), len(a))


def worst_ratio(ratio: Callable[..., float], info: Any, *stacks: Matrix) -> float:
    if np.any(info):
        return np.inf
    if stacks[0].ndim == 2:
        return ratio(*stacks)
    count = len(stacks[0])
    members = {*range(min(count, _MEMBERS)), *range(max(0, count - _MEMBERS), count)}
    return float(np.max([ratio(*(each[i] for each in stacks)) for i in members]))


def matrices_of(maker: Maker, *, is_stack: bool) -> Matrix:
    if is_stack:
        n, batch = maker.size
        return maker.array(batch, n, n, order="C")
    return maker.array(maker.size[0], maker.size[-1])


def _work(maker: Maker, function: str, terms: float, ratio: Any, **arguments: Any) -> Work:
    """`terms` counts the multiplications for one matrix."""
    a = arguments["a"]
    flops = maker.flops_per_term * terms * (len(a) if a.ndim == 3 else 1)
    return Work(arguments, list, flops, 2 * a.size, function=function, residual_ratio=ratio)


def _elimination_terms(a: Matrix) -> float:
    short, long = sorted(a.shape[-2:])
    return float(short**2 * (long - short / 3) / 2)


def _potrf(maker: Maker, *, is_stack: bool = False) -> Work:
    a, lower = matrices_of(maker, is_stack=is_stack), maker.says("lower")
    n = a.shape[-1]
    # The eigenvalues of the random part lie within this shift, but for the shortest sides.
    a[..., range(n), range(n)] = min(2 * n, 8 + 4 * np.sqrt(n))
    maker.spoil(a, lambda: np.broadcast_to(~in_triangle(n, lower), a.shape))

    def ratio(c: Matrix, info: Any) -> float:
        is_clean = n > _WHOLE_SIDE or not c[..., ~in_triangle(n, lower)].any()
        return (
            worst_ratio(lambda a, c: cholesky_ratio(a, c, lower), info, a, c)
            if is_clean
            else np.inf
        )

    return _work(maker, "lapack.potrf", n**3 / 6, ratio, a=a, lower=lower)


def _getrf(maker: Maker, *, is_stack: bool = False) -> Work:
    a = matrices_of(maker, is_stack=is_stack)

    def ratio(lu: Matrix, pivots: Matrix, info: Any) -> float:
        return worst_ratio(lu_ratio, info, a, lu, pivots)

    return _work(maker, "lapack.getrf", _elimination_terms(a), ratio, a=a)


def _geqrf(maker: Maker, *, is_stack: bool = False) -> Work:
    a = matrices_of(maker, is_stack=is_stack)

    def ratio(qr: Matrix, taus: Matrix, _: Any, info: Any) -> float:
        return worst_ratio(qr_ratio, info, a, qr, taus)

    return _work(maker, "lapack.geqrf", 2 * _elimination_terms(a), ratio, a=a)


def _solve(maker: Maker, *, is_stack: bool = False) -> Work:
    n = maker.size[0]
    a = matrices_of(maker, is_stack=True) if is_stack else maker.array(n, n, order="C")
    b = maker.array(*a.shape[:-1], 1 if is_stack else maker.size[1], order="C")

    def ratio(x: Matrix, info: Any) -> float:
        return worst_ratio(solution_ratio, info, a, b, x)

    terms = _elimination_terms(a) + n * n * b.shape[-1]
    return _work(maker, "linalg.solve", terms, ratio, a=a, b=b)


def _det(maker: Maker) -> Work:
    a, n = matrices_of(maker, is_stack=True), maker.size[0]
    # Near a permutation, a determinant is well conditioned and stays in range.
    a = a / (4 * n) + np.roll(np.eye(n, dtype=a.dtype), 1, 0)

    def expected() -> list[Expected]:
        return [
            Expected(np.linalg.det(a.astype(np.result_type(a, np.float64))), n * n, term_size=0)
        ]

    flops = maker.flops_per_term * len(a) * _elimination_terms(a)
    return Work({"a": a, "in_logarithms": False}, expected, flops, a.size, function="linalg.det")


def _laswp(maker: Maker) -> Work:
    m, n, count = maker.size
    a, generator = maker.array(m, n), np.random.default_rng(0)
    pivots = generator.integers(m, size=min(m, count), dtype=np.int32)

    def expected() -> list[Expected]:
        order = np.arange(m)
        for row, pivot in enumerate(pivots):
            order[[row, pivot]] = order[[pivot, row]]
        return [Expected(a[order], 0)]

    arguments = {"a": a, "piv": pivots, "overwrite_a": 1}
    return Work(arguments, expected, 0, 4 * n * len(pivots), ("a",), function="lapack.laswp")


def _of_stacks(make: Callable[..., Work], variants: tuple[str, ...] = ("",)) -> Recipe:
    return Recipe(
        lambda maker: make(maker, is_stack=True),
        "factor_stack",
        STACK,
        (21, 43),
        (32, 5000),
        variants,
        FULL_ELEMENTS,
        simulated=(((3, 21), variants[0]), ((18, 2), variants[0])),
    )


def _of_panels(make: Callable[..., Work], operation: str, tiny: tuple[int, int]) -> Recipe:
    simulated = ((70, 37), ""), ((9, 70), "")
    sizes = (333, 301), (4096, 4096)
    return Recipe(make, operation, MATRIX, *sizes, ("",), FULL_ELEMENTS, simulated, tiny=tiny)


_TRIANGLES = "lower", "upper"
# A matrix with no side of this length goes to `factor_stack`.
_SHORTEST = LARGEST_SIDE + 1

RECIPES = {
    "potrf": Recipe(
        _potrf,
        "cholesky",
        SQUARE,
        (333,),
        (4096,),
        _TRIANGLES,
        FULL_ELEMENTS,
        simulated=(((70,), "lower"),),
        tiny=(_SHORTEST,),
    ),
    "getrf": _of_panels(_getrf, "lu", (3, _SHORTEST)),
    "geqrf": _of_panels(_geqrf, "qr", (_SHORTEST, 3)),
    "solve": Recipe(
        _solve,
        "lu",
        Axes(("n", "right-hand sides"), lambda n, count: n * max(n, count)),
        (203, 11),
        (4096, 1),
        elements=FULL_ELEMENTS,
        tiny=(_SHORTEST, 1),
    ),
    "potrf_stack": _of_stacks(_potrf, _TRIANGLES),
    "getrf_stack": _of_stacks(_getrf),
    "geqrf_stack": _of_stacks(_geqrf),
    "solve_stack": _of_stacks(_solve),
    "det": Recipe(
        _det, "read_diagonals", STACK, (21, 43), (8, 2**17), ("",), FULL_ELEMENTS, (((9, 5), ""),)
    ),
    "laswp": Recipe(
        _laswp,
        "swap_rows",
        Axes(("m", "n", "swaps"), lambda m, n, _: m * n),
        (333, 45, 300),
        (8192, 8192, 256),
        elements=FULL_ELEMENTS,
        simulated=(((90, 11, 70), ""),),
    ),
}

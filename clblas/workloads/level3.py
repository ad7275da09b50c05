"""Recipes for the routines on matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.workloads.case import (
    Expected,
    Maker,
    Recipe,
    Work,
    in_triangle,
    operated,
    rows_of_structured,
    some_of,
)

# Right-hand sides beyond these repeat them, so that making a large system is quick.
_DISTINCT_SOLUTIONS = 61


def _factor(maker: Maker, rows: int, columns: int, trans: int) -> NDArray[Any]:
    return maker.array(columns, rows) if trans else maker.array(rows, columns)


def _rows_times(
    maker: Maker, a: NDArray[Any], trans_a: int, rows: Any, b: NDArray[Any], trans_b: int
) -> Any:
    left = operated(maker.exact(a[:, rows] if trans_a else a[rows]), trans_a)
    return left @ operated(maker.exact(b), trans_b)


def _gemm(maker: Maker) -> Work:
    is_triangle = maker.routine == "gemmt"
    m, n, k = (maker.size[0], *maker.size) if is_triangle else maker.size
    trans_a, trans_b = maker.transposes(2)
    a, b, c = _factor(maker, m, k, trans_a), _factor(maker, k, n, trans_b), maker.array(m, n)
    alpha, beta, rows, lower = maker.alpha(), maker.beta(), some_of(m), maker.says("lower")

    def expected() -> Expected:
        old = maker.exact(c[rows])
        new = alpha * _rows_times(maker, a, trans_a, rows, b, trans_b) + beta * old
        return Expected(
            np.where(in_triangle(n, lower, rows), new, old) if is_triangle else new, k, rows
        )

    arguments = {"alpha": alpha, "a": a, "b": b, "beta": beta, "c": c, "overwrite_c": 1}
    arguments |= {"trans_a": trans_a, "trans_b": trans_b, **maker.precision}
    arguments |= {"lower": lower} if is_triangle else {}
    flops = m * n * k * maker.flops_per_term / (1 + is_triangle)
    return Work(arguments, expected, flops, m * k + k * n + m * n, ("c",), {"m": m, "n": n, "k": k})


def _batch(maker: Maker) -> Work:
    m, n, k, batch = maker.size
    a, b, c = (maker.array(batch, *shape, order="C") for shape in ((m, k), (k, n), (m, n)))
    alpha, beta, some = maker.alpha(), maker.beta(), some_of(batch)
    arguments: dict[str, Any] = {
        "alpha": alpha,
        "a": a,
        "b": b,
        "beta": beta,
        "c": c,
        "overwrite_c": 1,
    }
    where: Any = some
    if maker.routine == "matmul":
        arguments, alpha, beta = {"a": a, "b": b, "out": c}, 1, 0
    elif maker.routine == "gemm_batched":
        # Matrices by rows are their transposes by columns.
        arguments |= {"m": n, "n": m, "k": k, "a": b.ravel(), "b": a.ravel(), "c": c.ravel()}
        arguments |= {
            f"off{name}": range(0, array.size, array[0].size)
            for name, array in zip("bac", (a, b, c), strict=True)
        }
        where = np.arange(c.size).reshape(c.shape)[some]

    def expected() -> Expected:
        product = maker.exact(a[some]) @ maker.exact(b[some])
        return Expected(alpha * product + beta * maker.exact(c[some]), k, where)

    flops, traffic = batch * m * n * k * maker.flops_per_term, a.size + b.size + c.size
    output = "out" if maker.routine == "matmul" else "c"
    return Work(
        arguments, expected, flops, traffic, (output,), {"m": m, "n": n, "k": k, "batch": batch}
    )


def _sided(maker: Maker) -> Work:
    """symm, hemm, trmm and trsm."""
    (m, n), kind, right, lower = (
        maker.size,
        maker.routine[:2],
        maker.says("right"),
        maker.says("lower"),
    )
    order, (trans,) = n if right else m, maker.transposes()
    scale = order ** -(1 if maker.thorough else 1.5) if kind == "tr" else 1
    a = maker.spoil(maker.array(order, order, scale=scale), lambda: ~in_triangle(order, lower))
    b, alpha, beta = maker.array(m, n), maker.alpha(), maker.beta()
    arguments: dict[str, Any] = {"alpha": alpha, "a": a, "b": b, "side": right, "lower": lower}
    if kind == "tr":
        np.fill_diagonal(a, maker.diagonal(order))
        arguments |= {"trans_a": trans, "diag": maker.says("unit"), "overwrite_b": 1}
    else:
        arguments |= {"beta": beta, "c": maker.array(m, n), "overwrite_c": 1}

    def times(rows: NDArray[np.intp], columns: NDArray[Any]) -> Any:
        """Rows of op(A) columns. On the right side, everything is transposed."""
        source, half = (a.T, 1 - lower) if bool(trans) != bool(right) else (a, lower)
        part = rows_of_structured(maker, source, rows, half, kind)
        return (part.conj() if trans == 2 else part) @ maker.exact(columns)

    rows, columns = some_of(order), b.T if right else b
    if maker.routine == "trsm":
        few = columns[:, :_DISTINCT_SOLUTIONS].copy()
        repeats = np.arange(columns.shape[1]) % few.shape[1]
        columns[...] = (times(np.arange(order), few) / alpha).astype(b.dtype)[:, repeats]

    def expected() -> Expected:
        values = (
            maker.exact(few[rows][:, repeats])
            if maker.routine == "trsm"
            else alpha * times(rows, columns)
        )
        where = (..., rows) if right else rows
        values = values.T if right else values
        if kind != "tr":
            values += beta * maker.exact(arguments["c"][where])
        return Expected(values, order, where)

    flops = m * n * order * maker.flops_per_term / (2 if kind == "tr" else 1)
    output = "b" if kind == "tr" else "c"
    return Work(arguments, expected, flops, a.size / 2 + 2 * b.size, (output,), {"m": m, "n": n})


def _rank_k(maker: Maker) -> Work:
    (n, k), is_hermitian, lower = maker.size, maker.routine[0] == "h", maker.says("lower")
    mirror = 2 if is_hermitian else 1
    trans = mirror if maker.transposes()[0] else 0
    factors = {
        name: _factor(maker, n, k, trans) for name in ("ab" if "2" in maker.routine else "a")
    }
    c, rows = maker.array(n, n), some_of(n)
    alpha = maker.alpha(real=is_hermitian and len(factors) == 1)
    beta = maker.beta(real=is_hermitian)

    def expected() -> Expected:
        old, both = maker.exact(c[rows]), list(factors.values())
        scales = alpha, np.conj(alpha) if is_hermitian else alpha
        new = beta * old
        for scale, left, right in zip(scales, both, both[::-1], strict=False):
            new += scale * _rows_times(maker, left, trans, rows, right, mirror - trans)
        if is_hermitian:
            new[np.arange(len(rows)), rows] = new[np.arange(len(rows)), rows].real
        return Expected(np.where(in_triangle(n, lower, rows), new, old), k, rows)

    arguments = {
        "alpha": alpha,
        **factors,
        "beta": beta,
        "c": c,
        "trans": trans,
        "lower": lower,
        "overwrite_c": 1,
    }
    flops = n * n * k * len(factors) * maker.flops_per_term / 2
    return Work(
        arguments, expected, flops, n * k * len(factors) + n * n / 2, ("c",), {"n": n, "k": k}
    )


def _omatcopy(maker: Maker) -> Work:
    (m, n), (trans,) = maker.size, maker.transposes()
    a, b, alpha = maker.array(m, n), _factor(maker, m, n, trans), maker.alpha()
    rows = some_of(len(b))

    def expected() -> Expected:
        return Expected(
            alpha * operated(maker.exact(a[:, rows] if trans else a[rows]), trans), 1, rows
        )

    arguments = {"alpha": alpha, "a": a, "b": b, "trans": trans, "overwrite_b": 1}
    return Work(arguments, expected, 0, 2 * m * n, ("b",), {"m": m, "n": n})


_SMALL, _LARGE = (296, 280), (2048, 2048)
_TRIANGLES = ("lower", "upper c", "lower right t", "upper right unit")

RECIPES = {
    "gemm": Recipe(_gemm, "gemm", (296, 280, 328), (2048,) * 3, ("nn", "nt", "tn", "tt")),
    "gemmt": Recipe(_gemm, "gemm", _SMALL, _LARGE, ("nn lower", "ct upper")),
    **{
        name: Recipe(_batch, "gemm", (136, 152, 72, 37), (32, 32, 32, 10_000))
        for name in ("gemm_strided_batched", "gemm_batched", "matmul")
    },
    **{
        name: Recipe(_sided, "gemm", _SMALL, _LARGE, ("upper", "lower right"))
        for name in ("symm", "hemm")
    },
    "trmm": Recipe(_sided, "gemm", _SMALL, _LARGE, _TRIANGLES),
    "trsm": Recipe(_sided, "solve_matrix", _SMALL, _LARGE, _TRIANGLES),
    **{
        name: Recipe(_rank_k, "gemm", _SMALL, _LARGE, ("upper", "lower t"))
        for name in ("syrk", "herk", "syr2k", "her2k")
    },
    "omatcopy": Recipe(_omatcopy, "copy_matrix", (296, 600), (8192, 8192), ("t", "n", "c")),
}

"""Recipes for the routines on matrices."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import COMPLEX128, FLOAT64
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import (
    Maker,
    Structure,
    in_triangle,
    operated,
    rows_of_structured,
    some_of,
)
from clblas.workloads.recipe import MATRIX, PRODUCT, Axes, Benchmark, Recipe

# A system has at most this many distinct right-hand sides, so that making a large one is quick.
_DISTINCT_SOLUTIONS = 61


def _factor(maker: Maker, rows: int, columns: int, trans: int) -> NDArray[Any]:
    return maker.array(columns, rows) if trans else maker.array(rows, columns)


def _rows_times(
    maker: Maker, a: NDArray[Any], trans_a: int, rows: Any, b: NDArray[Any], trans_b: int
) -> Any:
    left = operated(maker.exact(a[:, rows] if trans_a else a[rows]), trans_a)
    return left @ operated(maker.exact(b), trans_b)


def _gemm(maker: Maker, *, is_triangle: bool = False) -> Work:
    m, n, k = (maker.size[0], *maker.size) if is_triangle else maker.size
    trans_a, trans_b = maker.transposes(2)
    a, b, c = _factor(maker, m, k, trans_a), _factor(maker, k, n, trans_b), maker.array(m, n)
    alpha, rows, lower = maker.alpha(), some_of(m), maker.says("lower")
    is_new = maker.says("new") and not is_triangle
    beta = 0.0 if is_new else maker.beta()

    def expected() -> list[Expected]:
        old = maker.exact(c[rows])
        new = alpha * _rows_times(maker, a, trans_a, rows, b, trans_b) + beta * old
        return [
            Expected(
                np.where(in_triangle(n, lower, rows), new, old) if is_triangle else new, k, rows
            )
        ]

    arguments = {"alpha": alpha, "a": a, "b": b, "beta": beta, "c": c, "overwrite_c": 1}
    arguments |= {"trans_a": trans_a, "trans_b": trans_b, **maker.precision}
    arguments |= {"lower": lower} if is_triangle else {}
    flops = m * n * k * maker.flops_per_term / (1 + is_triangle)
    if is_new:
        del arguments["c"]
    outputs = () if is_new else ("c",)
    # Tensor cores may round a sum towards zero every 16 terms, and those errors do not cancel.
    truncation = k / 16 * 2**-24 if maker.element.is_narrow else 0
    traffic, lengths = m * k + k * n + m * n, {"m": m, "n": n, "k": k}
    return Work(arguments, expected, flops, traffic, outputs, lengths, truncation=truncation)


def _ozaki_gemm(maker: Maker) -> Work:
    work = _gemm(maker)
    work.arguments["precision"], work.function = "int8", "gemm"
    return work


def _strided_batch(maker: Maker, *, is_scaled: bool = True) -> Work:
    m, n, k, batch = maker.size
    a, b, c = (maker.array(batch, *shape, order="C") for shape in ((m, k), (k, n), (m, n)))
    alpha, beta = (maker.alpha(), maker.beta()) if is_scaled else (1, 0)
    some = some_of(batch)

    def expected() -> list[Expected]:
        product = maker.exact(a[some]) @ maker.exact(b[some])
        return [Expected(alpha * product + beta * maker.exact(c[some]), k, some)]

    arguments = {"alpha": alpha, "a": a, "b": b, "beta": beta, "c": c, "overwrite_c": 1}
    flops, traffic = batch * m * n * k * maker.flops_per_term, a.size + b.size + c.size
    return Work(
        arguments, expected, flops, traffic, ("c",), {"m": m, "n": n, "k": k, "batch": batch}
    )


def _matmul(maker: Maker) -> Work:
    work = _strided_batch(maker, is_scaled=False)
    a, b, c = (work.arguments[name] for name in "abc")
    return dataclasses.replace(work, arguments={"a": a, "b": b, "out": c}, outputs=("out",))


def _batch_by_offsets(maker: Maker) -> Work:
    work, (m, n, k, _) = _strided_batch(maker), maker.size
    # A row-major product is the column-major product of its factors in the other order.
    stacks = {name: work.arguments[source] for name, source in zip("abc", "bac", strict=True)}
    arguments = work.arguments | {"m": n, "n": m, "k": k}
    for name, stack in stacks.items():
        arguments |= {name: stack.ravel(), f"off{name}": range(0, stack.size, stack[0].size)}

    def expected() -> list[Expected]:
        (stacked,), c = work.expected(), stacks["c"]
        return [stacked._replace(where=np.arange(c.size).reshape(c.shape)[stacked.where])]

    return dataclasses.replace(work, arguments=arguments, expected=expected)


def _sided(structure: Structure, maker: Maker, *, solves: bool = False) -> Work:
    """Serves symm, hemm, trmm and trsm."""
    (m, n), right, lower = maker.size, maker.says("right"), maker.says("lower")
    is_triangular = structure is Structure.TRIANGULAR
    order, trans = n if right else m, maker.transposes()[0] if is_triangular else 0
    scale = order ** -(1 if maker.thorough else 1.5) if is_triangular else 1
    a = maker.spoil(maker.array(order, order, scale=scale), lambda: ~in_triangle(order, lower))
    b, alpha, beta = maker.array(m, n), maker.alpha(), maker.beta()
    arguments: dict[str, Any] = {"alpha": alpha, "a": a, "b": b, "side": right, "lower": lower}
    if is_triangular:
        np.fill_diagonal(a, maker.diagonal(order))
        arguments |= {"trans_a": trans, "diag": maker.says("unit"), "overwrite_b": 1}
    else:
        arguments |= {"beta": beta, "c": maker.array(m, n), "overwrite_c": 1}

    def times(rows: NDArray[np.intp], columns: NDArray[Any]) -> Any:
        """Rows of op(A) columns. On the right side, everything is transposed."""
        source, half = (a.T, 1 - lower) if bool(trans) != bool(right) else (a, lower)
        part = rows_of_structured(maker, source, rows, half, structure)
        return (part.conj() if trans == 2 else part) @ maker.exact(columns)

    rows, columns = some_of(order), b.T if right else b
    if solves:
        few = columns[:, :_DISTINCT_SOLUTIONS].copy()
        repeats = np.arange(columns.shape[1]) % few.shape[1]
        columns[...] = (times(np.arange(order), few) / alpha).astype(b.dtype)[:, repeats]

    def expected() -> list[Expected]:
        values = maker.exact(few[rows][:, repeats]) if solves else alpha * times(rows, columns)
        where = (..., rows) if right else rows
        values = values.T if right else values
        if not is_triangular:
            values += beta * maker.exact(arguments["c"][where])
        # A solve is given a rounded right side, and keeps what is left of it between its blocks.
        return [Expected(values, order, where, scale, intermediate_size=2 * solves)]

    flops = m * n * order * maker.flops_per_term / (2 if is_triangular else 1)
    output = "b" if is_triangular else "c"
    return Work(arguments, expected, flops, a.size / 2 + 2 * b.size, (output,), {"m": m, "n": n})


def _rank_k(structure: Structure, names: str, maker: Maker) -> Work:
    (n, k), is_hermitian, lower = maker.size, structure is Structure.HERMITIAN, maker.says("lower")
    mirror = 2 if is_hermitian else 1
    trans = mirror if maker.transposes()[0] else 0
    factors = {name: _factor(maker, n, k, trans) for name in names}
    c, rows = maker.array(n, n), some_of(n)
    alpha = maker.alpha(real=is_hermitian and len(factors) == 1)
    beta = maker.beta(real=is_hermitian)

    def expected() -> list[Expected]:
        old, both = maker.exact(c[rows]), list(factors.values())
        scales = alpha, np.conj(alpha) if is_hermitian else alpha
        new = beta * old
        for scale, left, right in zip(scales, both, both[::-1], strict=False):
            new += scale * _rows_times(maker, left, trans, rows, right, mirror - trans)
        if is_hermitian:
            new[np.arange(len(rows)), rows] = new[np.arange(len(rows)), rows].real
        return [Expected(np.where(in_triangle(n, lower, rows), new, old), k, rows)]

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

    def expected() -> list[Expected]:
        return [
            Expected(
                alpha * operated(maker.exact(a[:, rows] if trans else a[rows]), trans), 1, rows
            )
        ]

    arguments = {"alpha": alpha, "a": a, "b": b, "trans": trans, "overwrite_b": 1}
    return Work(arguments, expected, 0, 2 * m * n, ("b",), {"m": m, "n": n})


_SMALL, _LARGE = (296, 280), (2048, 2048)
_TRIANGLES = ("lower", "upper c", "lower right t", "upper right unit")
_TRIANGLE_PRODUCT = Axes(("n", "k"), lambda n, k: n * max(n, k))
_BATCH = Axes(
    ("m", "n", "k", "batch"),
    lambda m, n, k, batch: batch * PRODUCT.largest_operand(m, n, k),
    are_alike=False,
)


def _batched(make: Callable[[Maker], Work]) -> Recipe:
    return Recipe(make, "gemm", _BATCH, (136, 152, 72, 37), (32, 32, 32, 10_000))


def _product(structure: Structure) -> Recipe:
    variants = _TRIANGLES if structure is Structure.TRIANGULAR else ("upper", "lower right")
    return Recipe(partial(_sided, structure), "gemm", MATRIX, _SMALL, _LARGE, variants)


def _update(structure: Structure, factors: str) -> Recipe:
    make = partial(_rank_k, structure, factors)
    return Recipe(make, "gemm", _TRIANGLE_PRODUCT, _SMALL, _LARGE, ("upper", "lower t"))


RECIPES = {
    "gemm": Recipe(
        _gemm,
        "gemm",
        PRODUCT,
        (296, 280, 328),
        (2048,) * 3,
        ("nn", "nt", "tn", "tt"),
        simulated=(((72, 68, 20), "tn"), ((5, 6, 515), "nt")),
        suite=(
            Benchmark("s", (5120,) * 3, (2100,) * 3, "nn"),
            Benchmark("d", (5120,) * 3, (1900,) * 3, "nt"),
            Benchmark("c", (3072,) * 3, (1100,) * 3, "tn"),
            Benchmark("z", (3072,) * 3, (900,) * 3, "nc"),
            Benchmark("h", (6144,) * 3, (1500,) * 3, "tn"),
            Benchmark("s", (640,) * 3, (640,) * 3, "nn"),
            Benchmark("d", (1280,) * 3, (768,) * 3, "tn"),
            Benchmark("s", (1537, 1539, 1535), (1537, 1539, 1535), "nt"),
            Benchmark("s", (6000, 24, 6000), (3000, 24, 3000), "nn"),
            Benchmark("s", (8, 6000, 6000), (8, 3000, 3000), "nn"),
            Benchmark("d", (6000, 6000, 48), (3000, 3000, 48), "nt"),
            Benchmark("s", (48, 48, 400_000), (48, 48, 400_000), "tn"),
        ),
    ),
    "ozaki_gemm": Recipe(
        _ozaki_gemm,
        "gemm_ozaki",
        PRODUCT,
        (168, 152, 200),
        (4096,) * 3,
        ("nn", "ct"),
        (FLOAT64, COMPLEX128),
        simulated=(((9, 21, 37), "nn"), ((18, 3, 5), "tt")),
    ),
    "gemmt": Recipe(
        partial(_gemm, is_triangle=True),
        "gemm",
        _TRIANGLE_PRODUCT,
        _SMALL,
        _LARGE,
        ("nn lower", "ct upper"),
    ),
    "gemm_strided_batched": _batched(_strided_batch)._replace(
        suite=(
            Benchmark("s", (12, 12, 12, 100_000), (12, 12, 12, 20_000)),
            Benchmark("s", (40, 40, 40, 20_000), (40, 40, 40, 4000)),
            Benchmark("d", (96, 96, 96, 3000), (96, 96, 96, 1000)),
        )
    ),
    "gemm_batched": _batched(_batch_by_offsets),
    "matmul": _batched(_matmul),
    "symm": _product(Structure.SYMMETRIC)._replace(
        suite=(Benchmark("s", (5120, 5120), (1900, 1900), "lower"),)
    ),
    "hemm": _product(Structure.HERMITIAN)._replace(
        suite=(Benchmark("z", (3072, 3072), (900, 900), "upper right"),)
    ),
    "trmm": _product(Structure.TRIANGULAR)._replace(
        simulated=(((35, 9), "lower"),),
        suite=(Benchmark("s", (5120, 5120), (1900, 1900), "upper"),),
    ),
    "trsm": Recipe(
        partial(_sided, Structure.TRIANGULAR, solves=True),
        "solve_matrix",
        MATRIX,
        _SMALL,
        _LARGE,
        _TRIANGLES,
        simulated=(((70, 9), "upper"), ((5, 11), "lower right")),
        suite=(
            Benchmark("s", (5120, 5120), (1900, 1900), "lower"),
            Benchmark("d", (5120, 5120), (1900, 1900), "upper right t"),
        ),
    ),
    "syrk": _update(Structure.SYMMETRIC, "a")._replace(
        suite=(Benchmark("d", (5120, 5120), (1900, 1900), "lower"),)
    ),
    "herk": _update(Structure.HERMITIAN, "a")._replace(
        suite=(Benchmark("c", (3072, 3072), (1100, 1100), "upper c"),)
    ),
    "syr2k": _update(Structure.SYMMETRIC, "ab")._replace(
        suite=(Benchmark("s", (5120, 3072), (1900, 1500), "upper"),)
    ),
    "her2k": _update(Structure.HERMITIAN, "ab")._replace(
        suite=(Benchmark("z", (3072, 2048), (900, 700), "lower"),)
    ),
    "omatcopy": Recipe(
        _omatcopy,
        "copy_matrix",
        MATRIX,
        (296, 600),
        (8192, 8192),
        ("t", "n", "c"),
        simulated=(((40, 36), "t"), ((9, 7), "n")),
        suite=(Benchmark("s", (16000, 16000), (8000, 8000), "t"),),
    ),
}

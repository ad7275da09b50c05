"""Finds the recipe's call that poses an operation the same problem as a program's call has."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from clblas.core.elements import Element
from clblas.core.formats import FORMATS
from clblas.core.lines import Lines
from clblas.core.views import LOWER, MIRRORED, TRIANGLE, View
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, elements_of

# A routine, its size and its variant.
_Like = tuple[str, tuple[int, ...], str]
# A recipe with two axes gets rows of this length, where only the count of entries matters.
_ROW = 1024


def case_like(operation: str, problem: Any) -> Case | None:
    """Sizes and transposes carry over, but not the gaps between rows, nor offsets or epilogues."""
    if (like := _LIKE.get(operation)) is None:
        return None
    routine, size, variant = like(problem)
    element: Element = problem.element
    if element not in elements_of(routine) or min(size) < 1:
        return None
    return Case(routine, element, size, variant or RECIPES[routine].variants[0])


def _letter(view: View) -> str:
    return "n" if view.runs_along_rows else "t"


def _product(problem: Any, precision: str = "") -> _Like:
    # The recipes' matrices are by columns, so kernels see the transpose of their product.
    m, n, k, batch = problem.size
    if batch > 1:
        return "gemm_strided_batched", problem.size, precision
    if problem.c.flags & TRIANGLE and m == n:
        return (
            "syrk",
            (n, k),
            f"{'lower t' if problem.a.runs_along_rows else 'upper'} {precision}".strip(),
        )
    return "gemm", (n, m, k), f"{_letter(problem.b)}{_letter(problem.a)} {precision}".strip()


def _stored(lines: Lines, full: str, banded: str, packed: str) -> _Like:
    """For a triangle of a matrix, as the recipes store it by columns."""
    width, variant = lines.before + lines.after, "upper" if lines.before else "lower"
    if width < lines.length - 1:
        return banded, (lines.lines, max(width, 1)), variant
    return packed if lines.curve else full, (lines.lines,), variant


def _matrix_vector(problem: Any) -> _Like:
    lines = problem.a
    if lines.flags & MIRRORED:
        names = ("hemv", "hbmv", "hpmv") if lines.element.is_complex else ("symv", "sbmv", "spmv")
        return _stored(lines, *names)
    if not (lines.before and lines.after):
        routine, size, variant = _stored(lines, "trmv", "tbmv", "tpmv")
        return routine, size, variant + " t" * lines.are_rows
    if (width := lines.before + lines.after) < lines.length - 1:
        return "gbmv", (lines.lines, width // 2), "nt"[lines.are_rows]
    return "gemv", (lines.length, lines.lines), "nt"[lines.are_rows]


def _rank_update(problem: Any) -> _Like:
    lines = problem.a
    if lines.before and lines.after:
        return "ger", (lines.length, lines.lines), ""
    return _stored(lines, "syr", "syr", "spr")


def _systems(problem: Any) -> _Like:
    (n, count), is_lower = problem.size, bool(problem.a.flags & LOWER)
    if problem.b.runs_along_rows:
        return "trsm", (count, n), f"{'upper' if is_lower else 'lower'} right"
    return "trsm", (n, count), "lower" if is_lower else "upper"


def _along_axis(routine: str, problem: Any) -> _Like:
    length, placing = problem.size
    others = problem.x.size // length
    return (routine, (others, length), "n") if placing == 1 else (routine, (length, others), "t")


def _reduction(problem: Any) -> _Like:
    same = {"max": "max_along", "min": "max_along", "argmin": "argmax"}
    routine = same.get(problem.kind, problem.kind)
    is_known = routine in RECIPES and RECIPES[routine].operation == "along_axis"
    return _along_axis(routine if is_known else "sum_along", problem)


def _lines_of(routine: str, problem: Any) -> _Like:
    length = problem.size[0]
    return routine, (problem.x.size // length, length), ""


def _entries(routine: str) -> Callable[[Any], _Like]:
    def like(problem: Any) -> _Like:
        count, is_matrix = problem.size[0], len(RECIPES[routine].small) == 2
        return routine, (max(count // _ROW, 1), min(count, _ROW)) if is_matrix else (count,), ""

    return like


def _sized(routine: str) -> Callable[[Any], _Like]:
    """For a recipe whose lengths are the first of the problem's."""
    return lambda problem: (routine, problem.size[: len(RECIPES[routine].small)], "")


def _convolution(problem: Any) -> _Like:
    """One square image with as many pixels, whose filters have as many terms."""
    is_by_filters = not problem.a.flags
    m, n, terms, groups = problem.size
    filters, pixels = (m, n) if is_by_filters else (n, m)
    kernel = next((side for side in (3, 7, 5) if terms % side**2 == 0), 2)
    size = 1, max(terms // kernel**2, 1), round(math.sqrt(pixels * groups)), filters, kernel
    return "conv2d", size, ""


def _sliding(problem: Any) -> _Like:
    """Square images and windows, of the same areas."""
    windows, (images, channels) = problem.windows, problem.images.shape[:2]
    side, kernel = (round(math.sqrt(math.prod(pair))) for pair in (windows.image, windows.kernel))
    stride, layout = windows.stride[1], "nhwc" if problem.is_channels_last else "nchw"
    if problem.group_channels == problem.group_filters == 1:
        routine = {"max": "max_pool2d", "mean": "avg_pool2d"}.get(problem.kind, "depthwise_conv2d")
        return routine, (images, channels, side, kernel, stride), layout
    if problem.groups == 1:
        return "conv2d", (images, channels, side // stride, problem.group_filters, kernel), layout
    size = images, problem.groups, problem.group_channels, side, kernel, stride
    return "grouped_conv2d", size, layout


def _quantized(problem: Any) -> _Like:
    name = next(name for name, codes in FORMATS.items() if codes is problem.w.element)
    return "quantized_linear", problem.size[:3], name


_LIKE: dict[str, Callable[[Any], _Like]] = {
    "gemm": _product,
    "gemm_tf32": lambda problem: _product(problem, "tf32"),
    "gemm_tf32x3": lambda problem: _product(problem, "tf32x3"),
    "gemm_ozaki": _sized("ozaki_gemm"),
    "gemm_int8": _sized("int8_linear"),
    "gemm_float8": _sized("float8_linear"),
    "quantized": _quantized,
    "conv": _convolution,
    "sliding": _sliding,
    "attention": lambda p: (
        "attention",
        (math.prod(p.q.shape[:-2]), *p.size),
        "causal" * p.is_causal,
    ),
    "matvec": _matrix_vector,
    "rank_update": _rank_update,
    "solve_vector": lambda problem: _stored(problem.a, "trsv", "tbsv", "tpsv"),
    "solve_matrix": _systems,
    "copy_matrix": lambda p: (
        ("omatcopy", p.size[::-1], "n") if p.a.runs_along_rows else ("omatcopy", p.size, "t")
    ),
    "vector_map": _sized("axpy"),
    "vector_reduce": lambda p: ("dot" if p.size[1] == 1 else "iamax", p.size[:1], ""),
    "elementwise": _sized("relu"),
    "along_axis": _reduction,
    "scan": lambda problem: _along_axis("cumulative_sum", problem),
    "map_reduce": lambda problem: ("squared_distances", problem.size[::-1], ""),
    "sort": lambda problem: _lines_of("sort", problem),
    "normalize": lambda problem: _lines_of("layer_norm", problem),
    "binary_search": lambda p: ("searchsorted", (p.ordered.size, *p.size), ""),
    "compact": _sized("flatnonzero"),
    "philox": _sized("uniform"),
    "take": _entries("take"),
    "fold_at": _entries("add_at"),
    "filter_axis": _entries("gaussian_filter"),
    "histogram": _entries("percentiles"),
    "quantize_blocks": _entries("quantize"),
    "rotary": lambda p: ("rotary", (1, p.x.size // p.x.columns, p.x.columns), ""),
    "unfold": lambda p: ("im2col", (1, 1, math.isqrt(p.size[0] // 9), 3), ""),
    "fft": lambda problem: ("fft", problem.size[::-1], _letter(problem.x)),
    "cholesky": _sized("potrf"),
    "lu": _sized("getrf"),
    "qr": _sized("geqrf"),
    "swap_rows": lambda problem: ("laswp", (problem.a.rows, *problem.size[::-1]), ""),
    "read_diagonals": _sized("det"),
    "factor_stack": lambda p: (
        {"cholesky": "potrf_stack", "qr": "geqrf_stack"}.get(p.method, "getrf_stack"),
        p.size,
        "",
    ),
    "jacobi": lambda p: ("svd_stack" if p.is_singular else "eigh_stack", p.size, ""),
    "condense": lambda p: (
        ("eigvalsh", p.size[:1], "") if p.diagonal else ("svd", p.size[:1] * 2, "")
    ),
    "secular": lambda problem: ("svdvals", problem.size[:1] * 2, ""),
    "sparse_matvec": lambda p: ("csrmv", p.size[:2], "powerlaw" if p.size[2] > 8 else "random"),
    "sparse_matmul": lambda p: (
        "csrmm",
        (*p.size[:2], p.size[3]),
        "powerlaw" if p.size[2] > 8 else "stencil",
    ),
}

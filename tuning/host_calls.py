"""Calls on host arrays of any size, which SciPy's routines and ours both take."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clblas.interop.forms import Form
from clblas.routines.blas.standard import Diagonals, Kind, value_of
from clblas.workloads.trial import seconds_per_call

_DIAGONALS = 32
# For a banded product, OpenBLAS puts a vector for each thread in one buffer of a fixed size, and
# crashes if they do not fit. So those bands grow wider, and not longer than this.
_LONGEST_BAND = 2**14
# With these, outputs neither overflow nor vanish as a call is repeated in place.
_ENTRY = 2.0**-20
_NUMBERS = {"a": -1.0, "alpha": -1.0, "beta": 1.0, "c": 0.6, "s": 0.8}
_ROTATION = -1.0, 0.6, -0.8, 0.8, 0.6

# A dominant diagonal makes a matrix definite, and keeps the inverse of a triangle finite.
_NEED_DOMINANCE = "potrf", "potrs", "posv", "potri", "getrs", "getri", "trtri", "trtrs"
# By default SciPy gives these too little work space for LAPACK's blocks.
_NEED_WORK_SPACE, _BLOCK = ("getri", "geqrf", "orgqr", "ormqr", "gels"), 64

_TIMINGS, _ENOUGH_SECONDS = 5, 0.1


def even_lengths(form: Form, work: float) -> dict[str, int]:
    """Lengths for about this much work, all alike but for a band's width."""
    signature = form.signature
    if isinstance(signature.work[0], Diagonals):
        widths = signature.work[0].names
        diagonals = _DIAGONALS if form.stem == "tbsv" else max(_DIAGONALS, work / _LONGEST_BAND)
        n = round(work / (diagonals + 1))
        return {"m": n, "n": n} | dict.fromkeys(widths, int(diagonals / len(widths)))
    side = round(work ** (1 / signature.level))
    # A routine that also factors is mostly given one right-hand side.
    return dict.fromkeys(("m", "n", "k", "k2"), side) | {
        "nrhs": side if "nrhs" in signature.work else 1
    }


def thin_lengths(form: Form, long: int, thin: int) -> dict[str, int] | None:
    """The lengths of a call of level 3 whose last one is short, unless it only takes squares."""
    work = form.signature.work
    last = next((name for name in ("nrhs", "k") if name in work), "n" if "m" in work else None)
    return dict.fromkeys("mnk", long) | {"nrhs": 1, last: thin} if last else None


def problem_name(form: Form, lengths: Mapping[str, int]) -> str:
    own = (lengths[name] for name, kind in form.signature.arguments if kind is Kind.LENGTH)
    return f"{form.name} {'x'.join(map(str, own))}"


def host_arguments(form: Form, lengths: Mapping[str, int], order: Any = "F") -> dict[str, Any]:
    """`order` is that of the matrices that are only read."""
    if form.is_lapack:
        return _lapack_arguments(form, lengths, order)
    given: dict[str, Any] = {}
    signature, dtype = form.signature, form.element.dtype
    for name, kind in signature.arguments:
        shape = [value_of(extent, lengths) for extent in signature.shapes.get(name, ())]
        match kind:
            case Kind.LENGTH:
                given[name] = lengths[name]
            case Kind.SCALAR | Kind.REAL_SCALAR:
                given[name] = _NUMBERS[name]
            case Kind.ROTATION:
                given[name] = np.array(_ROTATION, dtype)
            case Kind.PACKED_MATRIX:
                given[name] = np.full(math.comb(shape[0] + 1, 2), _ENTRY, dtype)
            case Kind.VECTOR | Kind.MATRIX:
                is_output = name in signature.outputs
                given[name] = np.full(shape, _ENTRY, dtype, "F" if is_output else order)
            case Kind.DIAGONAL:
                given[name] = 1
    return form.in_place_arguments(given)


def _lapack_arguments(form: Form, lengths: Mapping[str, int], order: Any) -> dict[str, Any]:
    signature, generator = form.signature, np.random.default_rng(0)
    m, n, nrhs = (lengths[name] for name in ("m", "n", "nrhs"))
    given: dict[str, Any] = {}
    for name in form.operands:
        shape = [value_of(extent, lengths) for extent in signature.shapes[name]]
        if name == "piv":
            given[name] = generator.integers(np.arange(shape[0]), shape[0], dtype=np.int32)
            continue
        own: Any = "F" if name in signature.outputs else order
        given[name] = generator.uniform(-1, 1, shape).astype(form.element.dtype, own)
        if name == "tau":
            given[name] /= m
        elif name != "b" and form.stem in _NEED_DOMINANCE:
            np.fill_diagonal(given[name], n)
    if form.stem == "ormqr":
        given |= {"side": "L", "trans": "N"}
    if form.stem == "gelsd":
        *sizes, _ = form._replace(name=f"{form.name}_lwork").scipys(m, n, nrhs)
        names = ["lwork", *["size_rwork"] * form.element.is_complex, "size_iwork"]
        given |= {name: int(size.real) + 1 for name, size in zip(names, sizes, strict=True)}
    elif form.stem in _NEED_WORK_SPACE:
        given["lwork"] = _BLOCK * (m + n + 2 * _BLOCK)
    return form.in_place_arguments(given | {"full_matrices": 0})


def best_seconds(form: Form, routine: Callable[..., Any], arguments: Mapping[str, Any]) -> float:
    """The least time of a few calls, after one that builds kernels and wakes threads."""
    # A factorisation spoils its operand for the next call.
    spoilt = arguments.keys() & form.signature.outputs if form.is_lapack else ()
    given = {**arguments, **{name: arguments[name].copy("F") for name in spoilt}}
    routine(**given)
    times: list[float] = []
    while len(times) < _TIMINGS and sum(times) < _ENOUGH_SECONDS:
        for name in spoilt:
            given[name][...] = arguments[name]
        times.append(seconds_per_call(lambda: routine(**given), lambda: None, 1))
    return min(times)

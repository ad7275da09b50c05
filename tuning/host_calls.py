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

_TIMINGS, _ENOUGH_SECONDS = 5, 0.1


def even_lengths(form: Form, work: float) -> dict[str, int]:
    """Lengths for about this much work, all alike but for a band's width."""
    signature = form.signature
    if isinstance(signature.work[0], Diagonals):
        widths = signature.work[0].names
        diagonals = _DIAGONALS if form.stem == "tbsv" else max(_DIAGONALS, work / _LONGEST_BAND)
        n = round(work / (diagonals + 1))
        return {"m": n, "n": n} | dict.fromkeys(widths, int(diagonals / len(widths)))
    return dict.fromkeys("mnk", round(work ** (1 / signature.level)))


def thin_lengths(form: Form, long: int, thin: int) -> dict[str, int]:
    """The lengths of a call of level 3 whose last one is short."""
    last = "k" if "k" in form.signature.work else "n"
    return dict.fromkeys("mnk", long) | {last: thin}


def problem_name(form: Form, lengths: Mapping[str, int]) -> str:
    own = (lengths[name] for name, kind in form.signature.arguments if kind is Kind.LENGTH)
    return f"{form.name} {'x'.join(map(str, own))}"


def host_arguments(form: Form, lengths: Mapping[str, int], order: Any = "F") -> dict[str, Any]:
    """`order` is that of the matrices that are only read."""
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


def best_seconds(routine: Callable[..., Any], arguments: Mapping[str, Any]) -> float:
    """The least time of a few calls, after one that builds kernels and wakes threads."""
    routine(**arguments)
    times: list[float] = []
    while len(times) < _TIMINGS and sum(times) < _ENOUGH_SECONDS:
        times.append(seconds_per_call(lambda: routine(**arguments), lambda: None, 1))
    return min(times)

"""Finds a routine's form by dtype, as SciPy's functions of the same names do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import describe
from clblas.calls.forms import ROUTINES
from clblas.core.elements import BFLOAT16, Element, common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError

_ALIASES = {
    "cnrm2": "scnrm2",
    "znrm2": "dznrm2",
    "casum": "scasum",
    "zasum": "dzasum",
    "cdot": "cdotc",
    "zdot": "zdotc",
    "cger": "cgerc",
    "zger": "zgerc",
    **{f"{prefix}dot{kind}": f"{prefix}dot" for prefix in "sdh" for kind in "cu"},
}


def find_best_blas_type(
    arrays: Sequence[Any] = (), dtype: DTypeLike | None = None
) -> tuple[str, np.dtype[Any], bool]:
    """The prefix and dtype that suit `arrays`, or else `dtype`, and whether they are by columns."""
    element = _element(arrays, dtype)
    leading = next((array for array in arrays if array.dtype == element.dtype), None)
    return element.prefix, element.dtype, leading is not None and bool(leading.flags.f_contiguous)


def get_blas_funcs(
    names: str | Sequence[str],
    arrays: Sequence[Any] = (),
    dtype: DTypeLike | None = None,
    ilp64: bool | str = False,
) -> Any:
    """The forms of the routines `names` that suit `arrays`, or else `dtype`.

    `ilp64` changes nothing: sizes always have 64 bits.
    """
    if isinstance(ilp64, str) and ilp64 != "preferred":
        raise ArgumentValueError(f"get_blas_funcs: ilp64 is {ilp64!r}, not a bool or 'preferred'")
    element = _element(arrays, dtype)
    if isinstance(names, str):
        return _routine(names, element)
    return [_routine(name, element) for name in names]


def _element(arrays: Sequence[Any], dtype: DTypeLike | None) -> Element:
    try:
        dtypes = [array.dtype for array in arrays] or [np.dtype(dtype)]
    except (AttributeError, TypeError):
        raise ArgumentTypeError(
            f"get_blas_funcs: {describe(arrays)} and {describe(dtype)} must be arrays and a dtype"
        ) from None
    element = common_element(dtypes)
    # SciPy computes float16 in float32, and a program that swaps it for clblas must get the same.
    on_host = all(isinstance(array, np.ndarray) for array in arrays)
    return element.wide if on_host and element is not BFLOAT16 else element


def _routine(name: str, element: Element) -> Any:
    prefix = "" if element is BFLOAT16 else element.prefix
    for spelling in (_ALIASES.get(prefix + name, prefix + name), f"{name[:1]}{prefix}{name[1:]}"):
        routine = ROUTINES.get(spelling)
        if routine and getattr(routine, "prefix", "") == prefix:
            return routine
    raise ArgumentValueError(f"get_blas_funcs: there is no routine {name!r} for {element}")

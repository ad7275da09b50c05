"""Finds a routine's form by dtype, as SciPy's functions of the same names do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import describe
from clblas.calls.plain_arrays import is_on_device
from clblas.calls.registry import ROUTINES
from clblas.core.elements import BFLOAT16, Element, common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.blas.names import standard_name


def find_best_blas_type(
    arrays: Sequence[Any] = (), dtype: DTypeLike | None = None
) -> tuple[str, np.dtype[Any], bool]:
    """The prefix and dtype that suit `arrays`, or else `dtype`, and whether they are by columns."""
    operands = _operands("find_best_blas_type", arrays)
    element = _element("find_best_blas_type", operands, dtype)
    leading: Any = next((array for array in operands if array.dtype == element.dtype), None)
    by_columns = (isinstance(leading, np.ndarray) or is_on_device(leading)) and bool(
        leading.flags.f_contiguous
    )
    return element.prefix, element.dtype, by_columns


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
    element = _element("get_blas_funcs", _operands("get_blas_funcs", arrays), dtype)
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [_routine(name, element) for name in names]
    return _routine(names, element)


def _operands(caller: str, arrays: Sequence[Any]) -> list[Any]:
    """The arrays, each with a numpy dtype. A CPU tensor has one once numpy has wrapped it."""
    try:
        return [each if isinstance(each.dtype, np.dtype) else np.asarray(each) for each in arrays]
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise ArgumentTypeError(
            f"{caller}: arrays is {describe(arrays)}, but must be a sequence of arrays: {error}"
        ) from None


def _element(caller: str, arrays: list[Any], dtype: DTypeLike | None) -> Element:
    try:
        dtypes = [array.dtype for array in arrays] or [np.dtype(dtype)]
    except (TypeError, ValueError):
        raise ArgumentTypeError(
            f"{caller}: dtype is {describe(dtype)}, but must be a numpy dtype"
        ) from None
    element = common_element(dtypes)
    # SciPy computes float16 in float32, and a program that swaps it for clblas must get the same.
    on_host = all(isinstance(array, np.ndarray) for array in arrays)
    return element.wide if on_host and element is not BFLOAT16 else element


def _routine(name: object, element: Element) -> Any:
    if not isinstance(name, str):
        raise ArgumentTypeError(f"get_blas_funcs: a name is {describe(name)}, but must be a string")
    # bfloat16 has no forms of its own; the unprefixed ones serve it.
    is_unprefixed = element is BFLOAT16
    routine = ROUTINES.get(name if is_unprefixed else standard_name(name, element))
    if routine and getattr(routine, "prefix", "") == ("" if is_unprefixed else element.prefix):
        return routine
    raise ArgumentValueError(f"get_blas_funcs: there is no routine {name!r} for {element}")

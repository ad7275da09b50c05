"""Finds a routine's form by dtype, as SciPy's functions of the same names do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import describe
from clblas.calls.plain_arrays import is_on_device
from clblas.calls.registry import ROUTINES
from clblas.core.elements import BFLOAT16, Element, common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.blas.names import standard_name

_COMPLEX_STEMS = {"orgqr": "ungqr", "ormqr": "unmqr"}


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
    return _look_up("get_blas_funcs", _blas_routine, names, arrays, dtype, ilp64)


def get_lapack_funcs(
    names: str | Sequence[str],
    arrays: Sequence[Any] = (),
    dtype: DTypeLike | None = None,
    ilp64: bool | str = False,
) -> Any:
    """As `clblas.get_blas_funcs`, for the routines of `clblas.lapack`."""
    return _look_up("get_lapack_funcs", _lapack_routine, names, arrays, dtype, ilp64)


def _look_up(
    caller: str,
    find: Callable[[str, Element], Any],
    names: str | Sequence[str],
    arrays: Sequence[Any],
    dtype: DTypeLike | None,
    ilp64: bool | str,
) -> Any:
    if isinstance(ilp64, str) and ilp64 != "preferred":
        raise ArgumentValueError(f"{caller}: ilp64 is {ilp64!r}, not a bool or 'preferred'")
    element = _element(caller, _operands(caller, arrays), dtype)

    def routine(name: object) -> Any:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"{caller}: a name is {describe(name)}, but must be a string")
        if (found := find(name, element)) is None:
            raise ArgumentValueError(f"{caller}: there is no routine {name!r} for {element}")
        return found

    if isinstance(names, Iterable) and not isinstance(names, str):
        return [routine(name) for name in names]
    return routine(names)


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


def _blas_routine(name: str, element: Element) -> Any:
    # bfloat16 has no forms of its own; the unprefixed ones serve it.
    is_unprefixed = element is BFLOAT16
    routine = ROUTINES.get(name if is_unprefixed else standard_name(name, element))
    is_right = getattr(routine, "prefix", "") == ("" if is_unprefixed else element.prefix)
    # A name with a dot is that of another module's routine.
    return routine if is_right and "." not in name else None


def _lapack_routine(name: str, element: Element) -> Any:
    stem = _COMPLEX_STEMS.get(name, name) if element.is_complex else name
    routine = ROUTINES.get(f"lapack.{element.wide.prefix}{stem}")
    return routine if hasattr(routine, "prefix") else None

"""Questions about dtypes."""

from __future__ import annotations

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from clblas.array.functions.conversion import asarray, device_array, has_float64, queue_among
from clblas.calls.arguments import Queue, element_for
from clblas.core.elements import STORED
from clblas.core.errors import ArgumentValueError
from clblas.core.promotion import DEFAULTS, promoted
from clblas.routines.arrays.resolution import computable

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]


class FloatInfo(NamedTuple):
    """Its numbers are Python's, and so never widen an array that they are combined with."""

    dtype: np.dtype[Any]
    bits: int
    nmant: int
    nexp: int
    minexp: int
    maxexp: int
    precision: int
    eps: float
    epsneg: float
    max: float
    min: float
    resolution: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float


def _dtype_of(value: Any) -> np.dtype[Any]:
    is_array = hasattr(value, "dtype") and not isinstance(value, type)
    return element_for(value.dtype if is_array else value, STORED).dtype


def astype(x: Any, dtype: DTypeLike, /, *, copy: bool = True, device: Queue = None) -> Any:
    """x as `dtype`. Without `copy`, an array that has it is returned as it is."""
    return (device_array(x) if device is None else asarray(x, device=device)).astype(
        dtype, copy=copy
    )


def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> bool:
    """Whether numpy's rule `casting` allows the conversion."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(dtype: Any, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of an array's."""
    if (own := _dtype_of(dtype)).kind in "biu":
        raise ArgumentValueError(f"finfo: the dtype is {own}, but must be a floating-point one")
    info = ml_dtypes.finfo(own)
    values = [getattr(info, name) for name in FloatInfo._fields]
    return FloatInfo(values[0], *map(int, values[1:7]), *map(float, values[7:]))


def iinfo(dtype: Any, /) -> Any:
    """The limits of an integer dtype, or of an array's."""
    return np.iinfo(_dtype_of(dtype))


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether a dtype is of a kind, such as "real floating", or of one of several."""
    kinds = kind if isinstance(kind, tuple) else (kind,)
    if (element := element_for(dtype, STORED)).is_narrow:
        # numpy knows neither bfloat16 nor float8.
        own = "real floating", "numeric"
        return any(
            each in own if isinstance(each, str) else each == element.dtype for each in kinds
        )
    return bool(np.isdtype(element.dtype, kind))


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype that arrays, dtypes and numbers have in common."""
    if not arrays_and_dtypes:
        raise ArgumentValueError("result_type: it needs an array or a dtype")
    weak = [DEFAULTS[type(each)] for each in arrays_and_dtypes if type(each) in DEFAULTS]
    others = [each for each in arrays_and_dtypes if type(each) not in DEFAULTS]
    element = promoted([element_for(_dtype_of(each), STORED) for each in others], weak)
    if element.is_double:
        element = computable(element, has_float64(queue_among(others)))
    return element.dtype

"""The number types that routines work on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np


@dataclass(frozen=True, eq=False)
class Element:
    """How the entries of an array are stored, and in what type they are computed."""

    name: str
    prefix: str
    dtype: np.dtype[Any]
    size: int
    is_complex: bool = False

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Elements compare by identity, which must survive the trip to a tuning worker.
        return element_named, (self.name,)

    @property
    def is_narrow(self) -> bool:
        return self.size == 2

    @property
    def is_double(self) -> bool:
        return self.real is FLOAT64

    @property
    def wide(self) -> Element:
        """The element that arithmetic is done in."""
        return FLOAT32 if self.is_narrow else self

    @property
    def real(self) -> Element:
        if not self.is_complex:
            return self
        return FLOAT32 if self is COMPLEX64 else FLOAT64

    @property
    def parts(self) -> int:
        """How many reals make one number."""
        return 2 if self.is_complex else 1

    @property
    def epsilon(self) -> float:
        return float(ml_dtypes.finfo(self.real.dtype).eps)

    @property
    def tiny(self) -> float:
        """The least normal number."""
        return float(ml_dtypes.finfo(self.real.dtype).tiny)


FLOAT32 = Element("float32", "s", np.dtype(np.float32), 4)
FLOAT64 = Element("float64", "d", np.dtype(np.float64), 8)
COMPLEX64 = Element("complex64", "c", np.dtype(np.complex64), 8, is_complex=True)
COMPLEX128 = Element("complex128", "z", np.dtype(np.complex128), 16, is_complex=True)
FLOAT16 = Element("float16", "h", np.dtype(np.float16), 2)
BFLOAT16 = Element("bfloat16", "b", np.dtype(ml_dtypes.bfloat16), 2)
# Only results have these.
INDEX = Element("int64", "", np.dtype(np.int64), 8)
BOOLEAN = Element("bool", "", np.dtype(np.bool_), 1)

ELEMENTS = (FLOAT32, FLOAT64, COMPLEX64, COMPLEX128, FLOAT16, BFLOAT16)
REALS = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)

BY_DTYPE = {element.dtype: element for element in ELEMENTS}
BY_PREFIX = {element.prefix: element for element in ELEMENTS}
BY_NAME = {element.name: element for element in ELEMENTS}


def element_named(name: str) -> Element:
    return BY_NAME[name]


def common_element(dtypes: list[np.dtype[Any]]) -> Element:
    """The smallest element that holds all of `dtypes`; integers count as in SciPy."""
    native = {dtype.newbyteorder("=") if dtype.kind in "fc" else dtype for dtype in dtypes}
    if len(native) == 1 and (only := BY_DTYPE.get(next(iter(native)))):
        return only
    is_double = (
        any(dtype.itemsize > {"f": 4, "c": 8}.get(dtype.kind, 2) for dtype in native) or not native
    )
    if any(dtype.kind == "c" for dtype in native):
        return COMPLEX128 if is_double else COMPLEX64
    return FLOAT64 if is_double else FLOAT32

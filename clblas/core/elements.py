"""The number types that routines work on."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np


class Kind(enum.Enum):
    BOOLEAN = enum.auto()
    INTEGER = enum.auto()
    REAL = enum.auto()
    COMPLEX = enum.auto()


@dataclass(frozen=True, eq=False)
class Element:
    """How the entries of an array are stored, and in what type they are computed."""

    name: str
    dtype: np.dtype[Any]
    kind: Kind
    # In bytes.
    size: int
    # The OpenCL C type that holds the bits of an entry, or of each part of a complex one.
    c_type: str
    # The letter that stands for it in routines' names and in the commands' options, if any.
    prefix: str = ""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Elements compare by identity, which must survive the trip to a tuning worker.
        return element_named, (self.name,)

    @cached_property
    def is_complex(self) -> bool:
        return self.kind is Kind.COMPLEX

    @property
    def is_in_blocks(self) -> bool:
        """Whether entries share scales, and so have no addresses of their own."""
        return False

    @cached_property
    def is_narrow(self) -> bool:
        """Whether it is a floating-point type for storage only, which is computed in float32."""
        return self.kind is Kind.REAL and self.wide is not self

    @cached_property
    def is_double(self) -> bool:
        """Whether it is computed in double precision."""
        return self.wide.real is FLOAT64

    @cached_property
    def wide(self) -> Element:
        """The element that floating-point arithmetic on it is done in."""
        if self.kind is Kind.INTEGER:
            return FLOAT64 if self.size >= FLOAT32.size else FLOAT32
        return FLOAT32 if self.size < FLOAT32.size else self

    @cached_property
    def exact(self) -> Element:
        """The element that a kernel holds its values in, with nothing lost."""
        return self.wide if self.kind is Kind.REAL else self

    @cached_property
    def real(self) -> Element:
        if not self.is_complex:
            return self
        return FLOAT32 if self is COMPLEX64 else FLOAT64

    @cached_property
    def parts(self) -> int:
        """How many reals make one number."""
        return 2 if self.is_complex else 1

    @cached_property
    def tuned_as(self) -> Element:
        """The element whose database entries serve it: its own, or those of the nearest size."""
        return self if self in ELEMENTS else {4: FLOAT32, 8: FLOAT64}.get(self.size, FLOAT16)

    @property
    def epsilon(self) -> float:
        return float(ml_dtypes.finfo(self.real.dtype).eps)

    @property
    def tiny(self) -> float:
        """The least normal number."""
        return float(ml_dtypes.finfo(self.real.dtype).tiny)


def _element(scalar_type: Any, kind: Kind, c_type: str, prefix: str = "") -> Element:
    dtype = np.dtype(scalar_type)
    return Element(dtype.name, dtype, kind, dtype.itemsize, c_type, prefix)


FLOAT32 = _element(np.float32, Kind.REAL, "float", "s")
FLOAT64 = _element(np.float64, Kind.REAL, "double", "d")
COMPLEX64 = _element(np.complex64, Kind.COMPLEX, "float", "c")
COMPLEX128 = _element(np.complex128, Kind.COMPLEX, "double", "z")
FLOAT16 = _element(np.float16, Kind.REAL, "ushort", "h")
BFLOAT16 = _element(ml_dtypes.bfloat16, Kind.REAL, "ushort", "b")
FLOAT8_E4M3 = _element(ml_dtypes.float8_e4m3fn, Kind.REAL, "uchar")
FLOAT8_E5M2 = _element(ml_dtypes.float8_e5m2, Kind.REAL, "uchar")
BOOLEAN = _element(np.bool_, Kind.BOOLEAN, "uchar")
INT8 = _element(np.int8, Kind.INTEGER, "char")
UINT8 = _element(np.uint8, Kind.INTEGER, "uchar")
INT32 = _element(np.int32, Kind.INTEGER, "int")
UINT32 = _element(np.uint32, Kind.INTEGER, "uint")
INDEX = _element(np.int64, Kind.INTEGER, "long")
INTEGERS = (
    INT8,
    UINT8,
    _element(np.int16, Kind.INTEGER, "short"),
    _element(np.uint16, Kind.INTEGER, "ushort"),
    INT32,
    UINT32,
    INDEX,
    _element(np.uint64, Kind.INTEGER, "ulong"),
)

# The elements that routines compute in.
ELEMENTS = (FLOAT32, FLOAT64, COMPLEX64, COMPLEX128, FLOAT16, BFLOAT16)
# LAPACK has routines for these.
FULL_ELEMENTS = ELEMENTS[:4]
REALS = (FLOAT32, FLOAT64, FLOAT16, BFLOAT16)
# All that an operand can be stored as.
STORED = (*ELEMENTS, FLOAT8_E4M3, FLOAT8_E5M2, BOOLEAN, *INTEGERS)

# By its size, an element that can carry any other's bits.
BITS = {element.size: element for element in INTEGERS if element.dtype.kind == "u"}

BY_DTYPE = {element.dtype: element for element in ELEMENTS}
BY_PREFIX = {element.prefix: element for element in ELEMENTS}
BY_NAME = {element.name: element for element in ELEMENTS}
STORED_BY_DTYPE = {element.dtype: element for element in STORED}


def element_named(name: str) -> Element:
    return next(element for element in STORED if element.name == name)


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

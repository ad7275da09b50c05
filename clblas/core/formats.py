"""The formats of quantised arrays, and how the rows of the block formats lie in memory.

GGUF keeps each block's scales beside its codes, so that neither is aligned. Here a row has the
same numbers in planes, one after another, and is padded to a multiple of 16 bytes:

- `codes`: a byte for each entry, or 16 bytes for each 32 entries, with the low four bits of the
  first 16 in their low halves and of the others in their high halves.
- `high`: 16 bytes for each 64 entries, with two more bits of each, 16 entries at a time.
- `scales`: two bytes for each 32 entries. They are a float16; or in Q4_K the multiples of its
  scale and its minimum; or in Q6_K the multiple of its scale for each 16 entries.
- `super_scales`: two float16 for each 256 entries, which those multiples are of.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clblas.core.elements import FLOAT8_E4M3, FLOAT8_E5M2, INT8, UINT8, Element, Kind

# Entries share scales in blocks of this many, and in the K formats in super-blocks too.
BLOCK, SUPER_BLOCK = 32, 256
ROW_ALIGNMENT = 16


class Plane(NamedTuple):
    """Its place in a row, in bytes for each SUPER_BLOCK entries that the row has."""

    start: int
    size: int

    def bytes_in(self, length: int) -> slice:
        return slice(*(length * at // SUPER_BLOCK for at in (self.start, self.start + self.size)))


@dataclass(frozen=True, eq=False, repr=False)
class Blocks(Element):
    """The element of a view whose shape counts entries, but whose offset and strides count bytes.

    Its blocks run along the axis with a stride of 1, along which it cannot be sliced.
    """

    bits: int = 8
    # The code that stands for zero. Codes of eight bits are signed instead.
    zero: int = 0
    # The length of a row is a multiple of this.
    multiple: int = BLOCK
    has_minimums: bool = False

    @property
    def is_in_blocks(self) -> bool:
        return True

    @cached_property
    def planes(self) -> dict[str, Plane]:
        sizes = {
            "codes": 256 if self.bits == 8 else 128,
            "high": 64 if self.bits == 6 else 0,
            "scales": 16,
            "super_scales": 4 if self.multiple == SUPER_BLOCK else 0,
        }
        starts = np.cumsum([0, *sizes.values()]).tolist()
        return {
            name: Plane(start, size)
            for start, (name, size) in zip(starts, sizes.items(), strict=False)
            if size
        }

    def row_bytes(self, length: int) -> int:
        return -(-length * self._size // (SUPER_BLOCK * ROW_ALIGNMENT)) * ROW_ALIGNMENT

    def row_length(self, row_bytes: int) -> int:
        return row_bytes * SUPER_BLOCK // self._size // self.multiple * self.multiple

    @cached_property
    def _size(self) -> int:
        return sum(plane.size for plane in self.planes.values())


def _blocks(name: str, bits: int, zero: int, multiple: int, has_minimums: bool = False) -> Blocks:
    return Blocks(
        name, UINT8.dtype, Kind.INTEGER, 1, "uchar", "", bits, zero, multiple, has_minimums
    )


Q8_0 = _blocks("q8_0", 8, 0, BLOCK)
Q4_0 = _blocks("q4_0", 4, 8, BLOCK)
Q4_K = _blocks("q4_k", 4, 0, SUPER_BLOCK, has_minimums=True)
Q6_K = _blocks("q6_k", 6, 32, SUPER_BLOCK)

FLOAT8S = (FLOAT8_E4M3, FLOAT8_E5M2)
# What NVIDIA's instructions call the codes that they take.
PTX_TYPES = {FLOAT8_E4M3: "e4m3", FLOAT8_E5M2: "e5m2", INT8: "s8"}
# Each format's name, and the element of its codes.
FORMATS: dict[str, Element] = {
    "float8_e4m3": FLOAT8_E4M3,
    "float8_e5m2": FLOAT8_E5M2,
    **{element.name: element for element in (INT8, UINT8, Q8_0, Q4_0, Q4_K, Q6_K)},
}


def planes_of(codes: Element) -> dict[str, Plane]:
    return codes.planes if isinstance(codes, Blocks) else {"codes": Plane(0, SUPER_BLOCK)}


def bits_of(codes: Element) -> int:
    return codes.bits if isinstance(codes, Blocks) else 8

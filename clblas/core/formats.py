"""The formats of quantised arrays. Loading, decoding, products and tests follow from this table.

GGUF keeps each block's scales beside its codes, so that neither is aligned. Here a row has the
same numbers in planes, one after another, and each plane is padded to a multiple of 16 bytes:

- `codes`: the low 8, 4 or 2 bits of each entry. Each run of 16 bytes has its first 16 entries in
  its lowest bits, the next 16 above them, and so on.
- `high`: two more bits of each entry in the same way, or one more in runs of 4 bytes.
- `scales`: the scale of each group of 16 or 32 entries, and after it any minimum. They are float16;
  or a byte with an exponent; or, where there are super-scales, whole multiples of those.
- `super_scales`: a float16 scale and minimum for each 256 entries.

An entry is (code - zero) * scale - minimum, or table[code] * scale.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FLOAT8_E4M3, FLOAT8_E5M2, INT8, UINT8, Element, Kind

Bytes = NDArray[np.uint8]

# Entries share scales in blocks of this many, and in the K formats in super-blocks too.
BLOCK, SUPER_BLOCK = 32, 256
ROW_ALIGNMENT = 16


class Plane(NamedTuple):
    """A part of each row."""

    # Its bytes for each SUPER_BLOCK entries.
    size: int
    # Whether there are rows in which it ends short of a multiple of ROW_ALIGNMENT.
    needs_padding: bool = False

    @property
    def bits(self) -> int:
        return 8 * self.size // SUPER_BLOCK

    @property
    def run(self) -> int:
        """The bytes in a run of codes or high bits. No run is longer than the shortest row."""
        return 4 if self.bits == 1 else 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Blocks(Element):
    """The element of a view whose shape counts entries, but whose offset and strides count bytes.

    Its blocks run along the axis with a stride of 1, along which it cannot be sliced.
    """

    # The entries in one of GGUF's blocks. The length of a row is a multiple of this.
    multiple: int
    # The bytes of each part of such a block, in the file's order.
    in_file: Mapping[str, int]
    # The bytes in a run of the file's codes, and of its high bits.
    runs: tuple[int, ...] = (16,)
    # The code that stands for zero. Codes of eight bits are signed instead.
    zero: int = 0
    # The integer that each code stands for, where they are not evenly spaced. Each half of the
    # table has one sign, and magnitudes under 128.
    table: tuple[int, ...] = ()
    # The entries that share a scale.
    group: int = BLOCK
    has_minimums: bool = False
    # From the file's scales to those of the plane, with a row for each block.
    unpack_scales: Callable[[Bytes], Bytes] = np.asarray

    @property
    def is_in_blocks(self) -> bool:
        return True

    @property
    def bits(self) -> int:
        return 8 * (self.in_file["codes"] + self.in_file.get("high", 0)) // self.multiple

    @property
    def has_super_scales(self) -> bool:
        return "super_scales" in self.in_file

    @property
    def scale_bits(self) -> int:
        """The bits of each scale in its plane, and of each minimum."""
        return self.planes["scales"].size * 8 * self.group // SUPER_BLOCK >> self.has_minimums

    @cached_property
    def planes(self) -> dict[str, Plane]:
        sizes = {
            "codes": self.in_file["codes"],
            "high": self.in_file.get("high", 0),
            "scales": self.unpack_scales(np.zeros((1, self.in_file["scales"]), np.uint8)).size,
            "super_scales": 4 * self.has_super_scales,
        }
        return {
            name: Plane(size * SUPER_BLOCK // self.multiple, size % ROW_ALIGNMENT > 0)
            for name, size in sizes.items()
            if size
        }

    def places(self, length: int) -> dict[str, slice]:
        """The bytes of each plane in a row of so many entries, or in a part of one in a stage."""
        places, start = {}, 0
        for name, (size, needs_padding) in self.planes.items():
            places[name] = slice(start, stop := start + length // BLOCK * size // 8)
            start = _padded(stop) if needs_padding else stop
        return places

    def row_bytes(self, length: int) -> int:
        *_, last = self.places(length).values()
        return _padded(last.stop)

    def row_length(self, row_bytes: int) -> int:
        size = sum(plane.size for plane in self.planes.values())
        length = row_bytes * SUPER_BLOCK // size // self.multiple * self.multiple
        # The padding of two planes may be as long as a block.
        return length - self.multiple if self.row_bytes(length) > row_bytes else length

    def rearrange(self, blocks: Bytes, rows: Bytes) -> None:
        """Fill the planes of `rows` from GGUF's blocks for them."""
        blocks = blocks.reshape(-1, sum(self.in_file.values()))
        ends = np.cumsum(list(self.in_file.values()))
        parts = dict(zip(self.in_file, np.split(blocks, ends[:-1], axis=1), strict=True))
        for name, run in zip(("codes", "high"), self.runs, strict=False):
            if run != (plane := self.planes[name]).run:
                parts[name] = _packed(fields(parts[name], run, plane.bits), plane.run, plane.bits)
        parts["scales"] = self.unpack_scales(parts["scales"])
        if self.has_super_scales and not self.has_minimums:
            parts["super_scales"] = np.pad(parts["super_scales"], ((0, 0), (0, 2)))
        for name, place in self.places(self.row_length(rows.shape[1])).items():
            rows[:, place] = parts[name].reshape(len(rows), -1)


def _padded(size: int) -> int:
    return (size + ROW_ALIGNMENT - 1) // ROW_ALIGNMENT * ROW_ALIGNMENT


def fields(packed: Bytes, run: int, bits: int) -> Bytes:
    """Unpack runs of so many bytes, each of which has its first entries in its lowest bits."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    shifted = packed.reshape(len(packed), -1, 1, run) >> shifts & np.uint8(2**bits - 1)
    return np.reshape(shifted, (len(packed), -1))


def _packed(entries: Bytes, run: int, bits: int) -> Bytes:
    """The inverse of `fields`."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    packed: Bytes = np.bitwise_or.reduce(entries.reshape(-1, len(shifts), run) << shifts, axis=1)
    return packed


def _added_minimums(scales: Bytes) -> Bytes:
    """GGUF adds these minimums, and subtracts all others. So they change their sign."""
    return scales ^ np.array([0, 0, 0, 0x80], np.uint8)


def _six_bit_pairs(scales: Bytes) -> Bytes:
    # Eight bytes hold the first four scales and minimums in their low six bits. The other four of
    # each have their top two bits there too, and their low four in the remaining bytes.
    first, rest = scales[:, :8].reshape(-1, 2, 4), fields(scales[:, 8:], 4, 4).reshape(-1, 2, 4)
    multiples = np.concatenate([first & 63, rest | first >> 6 << 4], axis=2)
    return multiples.swapaxes(1, 2).reshape(len(scales), -1).astype(np.uint8)


def _signed_six_bits(low: Bytes, high: Bytes) -> Bytes:
    return ((low | high << 4) - np.uint8(32)).astype(np.uint8)


def _q3_k_scales(scales: Bytes) -> Bytes:
    return _signed_six_bits(fields(scales[:, :8], 8, 4), fields(scales[:, 8:], 4, 2))


def _iq4_xs_scales(scales: Bytes) -> Bytes:
    return _signed_six_bits(fields(scales[:, 2:], 1, 4), fields(scales[:, :2], 1, 2))


def _blocks(name: str, multiple: int, in_file: Mapping[str, int], **more: Any) -> Blocks:
    return Blocks(
        name, UINT8.dtype, Kind.INTEGER, 1, "uchar", multiple=multiple, in_file=in_file, **more
    )


_NON_LINEAR = -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
# These are twice the float4 numbers, so a scale is 2 ** (exponent - 128).
_FLOAT4 = 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12
_WITH_HALVES: dict[str, Any] = {"has_minimums": True, "unpack_scales": _added_minimums}
_WITH_SIX_BITS: dict[str, Any] = {"has_minimums": True, "unpack_scales": _six_bit_pairs}

# fmt: off
BLOCK_FORMATS = (
    Q8_0 := _blocks("q8_0", 32, {"scales": 2, "codes": 32}),
    Q4_0 := _blocks("q4_0", 32, {"scales": 2, "codes": 16}, zero=8),
    _blocks("q4_1", 32, {"scales": 4, "codes": 16}, **_WITH_HALVES),
    _blocks("q5_0", 32, {"scales": 2, "high": 4, "codes": 16}, runs=(16, 1), zero=16),
    _blocks("q5_1", 32, {"scales": 4, "high": 4, "codes": 16}, runs=(16, 1), **_WITH_HALVES),
    _blocks("q2_k", 256, {"scales": 16, "codes": 64, "super_scales": 4},
            runs=(32,), group=16, has_minimums=True),
    _blocks("q3_k", 256, {"high": 32, "codes": 64, "scales": 12, "super_scales": 2},
            runs=(32, 32), zero=4, group=16, unpack_scales=_q3_k_scales),
    _blocks("q4_k", 256, {"super_scales": 4, "scales": 12, "codes": 128},
            runs=(32,), **_WITH_SIX_BITS),
    _blocks("q5_k", 256, {"super_scales": 4, "scales": 12, "high": 32, "codes": 128},
            runs=(32, 32), **_WITH_SIX_BITS),
    _blocks("q6_k", 256, {"codes": 128, "high": 64, "scales": 16, "super_scales": 2},
            runs=(64, 32), zero=32, group=16),
    _blocks("iq4_nl", 32, {"scales": 2, "codes": 16}, table=_NON_LINEAR),
    _blocks("iq4_xs", 256, {"super_scales": 2, "scales": 6, "codes": 128},
            table=_NON_LINEAR, unpack_scales=_iq4_xs_scales),
    _blocks("mxfp4", 32, {"scales": 1, "codes": 16}, table=_FLOAT4),
)
# fmt: on

FLOAT8S = (FLOAT8_E4M3, FLOAT8_E5M2)
# What NVIDIA's instructions call the codes that they take.
PTX_TYPES = {FLOAT8_E4M3: "e4m3", FLOAT8_E5M2: "e5m2", INT8: "s8"}
# Each format's name, and the element of its codes.
FORMATS: dict[str, Element] = {
    "float8_e4m3": FLOAT8_E4M3,
    "float8_e5m2": FLOAT8_E5M2,
    **{element.name: element for element in (INT8, UINT8, *BLOCK_FORMATS)},
}


def planes_of(codes: Element) -> dict[str, Plane]:
    return codes.planes if isinstance(codes, Blocks) else {"codes": Plane(SUPER_BLOCK)}


def bits_of(codes: Element) -> int:
    return codes.bits if isinstance(codes, Blocks) else 8

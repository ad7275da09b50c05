"""Tensors of GGUF files, with their blocks rearranged into the planes of `core/formats.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clblas.array.creation import asarray
from clblas.array.quantized.array import Quantized
from clblas.calls.arguments import Queue, describe, element_for
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.formats import Q4_0, Q4_K, Q6_K, Q8_0, Blocks
from clblas.routines.quantized.operands import DENSE
from clblas.runtime.driver_errors import errors_of

Bytes = NDArray[np.uint8]

# The blocks that are rearranged at a time, which bounds the host's memory for that.
_CHUNK = 2**14


def _simple_planes(blocks: Bytes) -> dict[str, Bytes]:
    return {"scales": blocks[:, :2], "codes": blocks[:, 2:]}


def _q4_k_planes(blocks: Bytes) -> dict[str, Bytes]:
    # Eight bytes hold the first four scales and minimums in their low six bits. The other four of
    # each have their top two bits there too, and their low four in the remaining bytes.
    first, rest = blocks[:, 4:12].reshape(-1, 2, 4), _fields(blocks[:, 12:16], 4, 4)
    multiples = np.concatenate([first & 63, rest.reshape(-1, 2, 4) | first >> 6 << 4], axis=2)
    return {
        "codes": _packed(_fields(blocks[:, 16:], 32, 4), 4),
        "scales": multiples.swapaxes(1, 2).astype(np.uint8),
        "super_scales": blocks[:, :4],
    }


def _q6_k_planes(blocks: Bytes) -> dict[str, Bytes]:
    return {
        "codes": _packed(_fields(blocks[:, :128], 64, 4), 4),
        "high": _packed(_fields(blocks[:, 128:192], 32, 2), 2),
        "scales": blocks[:, 192:208],
        "super_scales": np.pad(blocks[:, 208:], ((0, 0), (0, 2))),
    }


def _fields(packed: Bytes, run: int, bits: int) -> Bytes:
    """Unpack runs of so many bytes, each of which has its first entries in its lowest bits."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    fields: Bytes = packed.reshape(len(packed), -1, 1, run) >> shifts & np.uint8(2**bits - 1)
    return fields


def _packed(fields: Bytes, bits: int) -> Bytes:
    """The inverse of `_fields`, for runs of 16 bytes."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    packed: Bytes = np.bitwise_or.reduce(fields.reshape(-1, len(shifts), 16) << shifts, axis=1)
    return packed


# By the name of a type in GGUF: its format, the bytes of a block, and how to take blocks apart.
_TYPES: dict[str, tuple[Blocks, int, Callable[[Bytes], dict[str, Bytes]]]] = {
    "Q4_0": (Q4_0, 18, _simple_planes),
    "Q8_0": (Q8_0, 34, _simple_planes),
    "Q4_K": (Q4_K, 144, _q4_k_planes),
    "Q6_K": (Q6_K, 210, _q6_k_planes),
}


def from_gguf(tensor: Any, dtype: DTypeLike = np.float32, *, queue: Queue = None) -> Quantized:
    """A Q4_0, Q8_0, Q4_K or Q6_K tensor of `gguf.GGUFReader`, on the device.

    It has numpy's order of axes, which for a layer is (outputs, inputs), and stands for `dtype`.
    """
    with errors_of("from_gguf"):
        try:
            name, kind, lengths = tensor.name, tensor.tensor_type.name, np.asarray(tensor.shape)
        except AttributeError:
            raise ArgumentTypeError(
                f"tensor is {describe(tensor)}, but must be one of a GGUFReader's `tensors`"
            ) from None
        if kind not in _TYPES:
            is_dense = tensor.data.dtype != np.uint8
            advice = "pass its `data` to clblas.asarray" if is_dense else "use gguf.dequantize"
            raise ArgumentTypeError(
                f"{name!r} is of type {kind}, but must be of {', '.join(_TYPES)}; {advice}"
            )
        if not lengths.dtype.isnative:
            raise ArgumentValueError(
                f"{name!r} is from a file of the other byte order; "
                "convert that with gguf-convert-endian"
            )
        (codes, block_bytes, take_apart), element = _TYPES[kind], element_for(dtype, DENSE)
        length, *outer = lengths.tolist()
        if length % codes.multiple:
            raise ArgumentValueError(
                f"{name!r} has rows of {length}, which do not divide into {kind}'s blocks of "
                f"{codes.multiple}"
            )
        rows = np.zeros((*outer[::-1], codes.row_bytes(length)), np.uint8)
        if rows.size:
            targets, in_row = rows.reshape(-1, rows.shape[-1]), length // codes.multiple
            blocks = np.asarray(tensor.data).reshape(len(targets), in_row, block_bytes)
            step = max(1, _CHUNK // in_row)
            for top in range(0, len(targets), step):
                part = targets[top : top + step]
                planes = take_apart(blocks[top : top + step].reshape(-1, block_bytes))
                for plane, values in planes.items():
                    part[:, codes.planes[plane].bytes_in(length)] = values.reshape(len(part), -1)
        return Quantized(codes.name, element.dtype, len(outer), asarray(rows, queue=queue))

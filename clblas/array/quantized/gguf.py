"""Tensors of GGUF files, with their blocks rearranged into the planes of `core/formats.py`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.array.quantized.array import Quantized
from clblas.calls.arguments import Queue, describe, element_for
from clblas.core.elements import BFLOAT16, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.formats import FORMATS, Blocks, Bytes
from clblas.routines.quantized.operands import DENSE
from clblas.runtime.driver_errors import errors_of

# The bytes that are converted at a time, which bounds the host's memory for that.
_CHUNK = 2**20


def from_gguf(
    tensor: Any, dtype: DTypeLike = np.float32, *, queue: Queue = None
) -> Quantized | Array:
    """A tensor of `gguf.GGUFReader` on the device, with numpy's order of axes.

    Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K to Q6_K, IQ4_NL, IQ4_XS and MXFP4 give a `Quantized` that
    stands for `dtype`. F32, F16, BF16 and the other plain types give an array of that type. Any
    other is decoded by the `gguf` package to an array of `dtype`, with a warning.
    """
    with errors_of("from_gguf"):
        try:
            name, kind, lengths = tensor.name, tensor.tensor_type.name, np.asarray(tensor.shape)
        except AttributeError:
            raise ArgumentTypeError(
                f"tensor is {describe(tensor)}, but must be one of a GGUFReader's `tensors`"
            ) from None
        if not lengths.dtype.isnative:
            raise ArgumentValueError(
                f"{name!r} is from a file of the other byte order; "
                "convert that with gguf-convert-endian"
            )
        element, data = element_for(dtype, DENSE), np.asarray(tensor.data)
        if kind == "BF16" or data.dtype != np.uint8:
            return asarray(data.view(BFLOAT16.dtype) if kind == "BF16" else data, queue=queue)
        length = int(lengths[0])
        if not isinstance(codes := FORMATS.get(kind.lower()), Blocks):
            return asarray(_decoded(tensor, length, element), queue=queue)
        if length % codes.multiple:
            raise ArgumentValueError(
                f"{name!r} has rows of {length}, which do not divide into {kind}'s blocks of "
                f"{codes.multiple}"
            )
        rows = _converted(data, codes.row_bytes(length), codes, codes.rearrange)
        return Quantized(codes.name, element.dtype, rows.ndim - 1, asarray(rows, queue=queue))


def _decoded(tensor: Any, length: int, element: Element) -> NDArray[Any]:
    import gguf

    def decode(rows: Bytes, target: NDArray[Any]) -> None:
        target[...] = gguf.dequantize(rows, kind)

    kind = tensor.tensor_type
    try:
        values = _converted(np.asarray(tensor.data), length, element, decode)
    except NotImplementedError:
        raise ArgumentTypeError(
            f"{tensor.name!r} is of type {kind.name}, which neither clblas nor the gguf package "
            "decodes; use a file of another type, such as Q4_K_M"
        ) from None
    entries, size = gguf.GGML_QUANT_SIZES[kind]
    # The words are the same for all tensors of a type, so Python shows them once for a model.
    warnings.warn(
        f"from_gguf: {kind.name} has no kernels, so its tensors are loaded dense. In {element}, "
        f"each MB of the file takes {entries * element.size / size:.1f} MB of memory",
        stacklevel=3,
    )
    return values


def _converted(
    data: Bytes, length: int, element: Element, convert: Callable[[Bytes, Any], None]
) -> NDArray[Any]:
    """Rows of this length, which `convert` fills from a few of the file's at a time."""
    result = np.zeros((*data.shape[:-1], length), element.dtype)
    if result.size:
        rows, targets = data.reshape(-1, data.shape[-1]), result.reshape(-1, length)
        step = max(1, _CHUNK // data.shape[-1])
        for top in range(0, len(rows), step):
            convert(rows[top : top + step], targets[top : top + step])
    return result

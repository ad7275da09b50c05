"""`Quantized`, the array of codes and scales that users hold."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.calls.arguments import Queue
from clblas.calls.operands import as_host_array
from clblas.calls.plain_arrays import is_on_device
from clblas.core import dlpack
from clblas.core.errors import ArgumentIndexError, ArgumentTypeError, ArgumentValueError
from clblas.core.formats import FORMATS, Blocks
from clblas.routines.arrays.matmul import matmul
from clblas.routines.quantized.operands import QuantizedOperand, element_on_host


@dataclass(frozen=True, eq=False, repr=False)
class Quantized(QuantizedOperand):
    """A quantised array on the device, from `quantize`, `from_codes` or `from_gguf`.

    An entry is (code - zero_point) * scale, where those broadcast. In a block format `codes` has
    the bytes of the scales too, and `axis` is the one that the blocks run along.
    """

    format: str
    # The dtype that it stands for, which `dequantize` gives.
    dtype: np.dtype[Any]
    axis: int | None
    codes: Array
    scale: Array | None = None
    zero_point: Array | None = None

    # This makes numpy leave `x @ quantized` to `__rmatmul__`.
    __array_ufunc__ = None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        lengths, element = list(self.codes.shape), FORMATS[self.format]
        if isinstance(element, Blocks) and self.axis is not None:
            lengths[self.axis] = element.row_length(lengths[self.axis])
        return tuple(lengths)

    @property
    def ndim(self) -> int:
        return self.codes.ndim

    @property
    def nbytes(self) -> int:
        return sum(int(part.nbytes) for part in self.parts[:3] if part is not None)

    @cached_property
    def parts(self) -> tuple[Any, ...]:
        return self.codes, self.scale, self.zero_point, self.format, self.axis

    @cached_property
    def T(self) -> Quantized:  # noqa: N802
        """A view with the axes reversed."""
        if self._is_in_blocks and self.ndim > 2:
            raise ArgumentValueError(
                f"the array has shape {self.shape}, but in {self.format} only a matrix has a "
                "transpose; index it first"
            )
        codes, scale, zero_point = (None if part is None else part.T for part in self.parts[:3])
        axis = None if self.axis is None else self.ndim - 1 - self.axis
        return Quantized(self.format, self.dtype, axis, codes, scale, zero_point)  # type: ignore[arg-type]

    def __getitem__(self, rows: Any) -> Quantized:
        """The rows that an integer, a slice or an array picks along the first axis."""
        rows = np.asarray(rows) if isinstance(rows, list) and rows else rows
        is_wide_mask = getattr(rows, "dtype", None) == np.dtype(bool) and rows.ndim > 1
        takes_more_axes = isinstance(rows, tuple) or rows is ... or is_wide_mask
        if takes_more_axes or (self._is_in_blocks and self.axis == 0):
            raise ArgumentIndexError(
                "a quantised array takes one index, for its first axis, and its blocks must not "
                "run along that; dequantize it first"
            )
        codes = self.codes[rows]
        # The index leaves this many axes in place of the first.
        new = codes.ndim - self.ndim + 1

        def picked(part: Array | None) -> Any:
            if part is None or not part.ndim:
                return part
            return part[rows] if len(part) == len(self.codes) else part[(0, *[None] * new)]

        axis = None if self.axis is None or self.axis + new == 0 else self.axis + new - 1
        scale, zero_point = picked(self.scale), picked(self.zero_point)
        return Quantized(self.format, self.dtype, axis, codes, scale, zero_point)

    @property
    def _is_in_blocks(self) -> bool:
        return FORMATS[self.format].is_in_blocks

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise ArgumentTypeError(
            "it is quantised, which only the factors of nn.linear and matmul may be; "
            "dequantize it first"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantized, (self.format, self.dtype, self.axis, *self.parts[:3])

    def __repr__(self) -> str:
        return f"<Quantized {self.format} {self.shape}, of {self.dtype}>"


def on_device(name: str, value: Any, queue: Queue) -> Array:
    """An array to quantise. On the host, any real dtype but the 16-bit ones becomes float32."""
    if is_on_device(value):
        return asarray(value, queue=queue)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        # Only DLPack carries another library's bfloat16.
        with contextlib.suppress(BufferError, RuntimeError, TypeError):
            value = dlpack.from_dlpack(value)
    host = as_host_array(name, value)
    if host.dtype.kind == "c":
        raise ArgumentTypeError(f"{name} is of {host.dtype}, but must be real")
    return asarray(host, element_on_host(host.dtype).dtype, queue)

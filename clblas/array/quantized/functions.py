"""The functions that make quantised arrays, and turn them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.array.quantized.array import Quantized, on_device
from clblas.array.quantized.calibrator import Calibrator
from clblas.calls.arguments import Events, Operand, Queue, describe, element_for
from clblas.calls.operands import as_host_array
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import FLOAT32, UINT8, Element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.formats import FORMATS, Q4_0, Q8_0
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.joining import concat as concat_arrays
from clblas.routines.quantized.conversion import DEQUANTIZE, FAKE_QUANTIZE, QUANTIZE
from clblas.routines.quantized.operands import DENSE, scale_shape
from clblas.runtime.driver_errors import errors_of

_WRITABLE = [
    name for name, codes in FORMATS.items() if codes in (Q8_0, Q4_0) or not codes.is_in_blocks
]


def quantize(
    x: Operand,
    format: str,
    axis: int | None = None,
    *,
    calibration: Calibrator | None = None,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Quantized:
    """x on the device as "q4_0", "q8_0", "int8", "uint8", "float8_e4m3" or "float8_e5m2".

    The first two have a scale for each 32 entries of a row. The others have one for each place
    along `axis`, or one for all. It fits the finite entries of x, or the range of `calibration`,
    or is given as `scale`, with a `zero_point` for uint8.

    Entries round to the nearest code, ties to even, or in blocks as GGUF does. Those beyond the
    range saturate, as infinities do. NaN stays NaN in float8, and becomes zero in the others.
    """
    with errors_of("quantize"):
        array = on_device("x", x, queue)
        axis, *settings = _settings(array.shape, format, axis, calibration, scale, zero_point)
    parts = QUANTIZE(array, format, axis, *settings, queue, wait_for)
    return Quantized(format, array.dtype, array.ndim - 1 if len(parts) == 1 else axis, *parts)


def fake_quantize(
    x: Operand,
    format: str,
    axis: int | None = None,
    *,
    calibration: Calibrator | None = None,
    scale: Operand | None = None,
    zero_point: Operand | None = None,
    return_mask: bool = False,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The values of `dequantize(quantize(x, ...))`, on the host if all operands are.

    With `return_mask` it also returns a boolean array, which is false where an entry saturated or
    is not finite. The straight-through gradient is the incoming one times that.
    """
    with errors_of("fake_quantize"):
        array = _as_array("x", x)
        settings = _settings(array.shape, format, axis, calibration, scale, zero_point)
    return FAKE_QUANTIZE(array, format, *settings, bool(return_mask), queue, wait_for)


def dequantize(
    x: Quantized, dtype: DTypeLike | None = None, *, queue: Queue = None, wait_for: Events = None
) -> Array:
    """The numbers that x stands for, on the device, in its own dtype or in this one."""
    if not isinstance(x, Quantized):
        raise ArgumentTypeError(f"dequantize: x is {describe(x)}, but must be a quantised array")
    result: Array = DEQUANTIZE(*x.parts, x.dtype if dtype is None else dtype, queue, wait_for)
    return result


def from_codes(
    codes: Operand,
    scale: Operand = 1.0,
    zero_point: Operand | None = None,
    *,
    axis: int | None = None,
    dtype: DTypeLike = np.float32,
    queue: Queue = None,
) -> Quantized:
    """An array that is quantised already, from its int8, uint8 or float8 codes.

    `scale` and `zero_point` are numbers, or have one for each place along `axis`. `dtype` is the
    one that it stands for. Device arrays are shared, and not copied.
    """
    with errors_of("from_codes"):
        given = _as_array("codes", codes)
        formats = {e.dtype: name for name, e in FORMATS.items() if not e.is_in_blocks}
        if given.dtype not in formats:
            raise ArgumentTypeError(
                f"codes is of {given.dtype}, but must be of one of {', '.join(map(str, formats))}"
            )
        format, element = formats[given.dtype], element_for(dtype, DENSE)
        axis, _, _, *parts = _settings(given.shape, format, axis, None, scale, zero_point)
        array, vectors = asarray(given, queue=queue), [part for part in parts if part is not None]
        shape = scale_shape(array.shape, axis)
        scales = [
            asarray(part, queue=array.queue).reshape(shape if part.size > 1 else [1] * len(shape))
            for part in vectors
        ]
        return Quantized(format, element.dtype, axis, array, *scales)


def concat(arrays: Sequence[Quantized]) -> Quantized:
    """The rows of matrices in one block format, so that one product serves several layers."""
    parts = list(arrays) if isinstance(arrays, list | tuple) else []
    if not (parts and all(isinstance(part, Quantized) for part in parts)):
        raise ArgumentTypeError(
            f"concat: arrays is {describe(arrays)}, but must be a list of quantised arrays"
        )
    kinds = {(part.format, part.dtype, part.axis, part.shape[1:]) for part in parts}
    first = parts[0]
    if (
        len(kinds) > 1
        or not FORMATS[first.format].is_in_blocks
        or (first.ndim, first.axis) != (2, 1)
    ):
        raise ArgumentValueError(
            f"concat: arrays is {parts}, but must have matrices of one block format, dtype and "
            "length of rows, whose blocks run along the rows"
        )
    return Quantized(first.format, first.dtype, 1, concat_arrays([part.codes for part in parts]))


def _settings(
    shape: tuple[int, ...], format: Any, axis: Any, calibration: Any, scale: Any, zero_point: Any
) -> tuple[Any, ...]:
    """The axis, the range's two ends, the scale and the zero point, for an array of this shape."""
    if not isinstance(format, str) or format not in _WRITABLE:
        raise ArgumentValueError(
            f"format is {describe(format)}, but must be one of {', '.join(_WRITABLE)}"
        )
    codes = FORMATS[format]
    options = {"axis": axis, "calibration": calibration, "scale": scale, "zero_point": zero_point}
    given = [name for name, value in options.items() if value is not None]
    if codes.is_in_blocks and given:
        raise ArgumentValueError(
            f"{format} finds a scale for each block of a row, and takes no {given[0]}"
        )
    if zero_point is not None and (codes is not UINT8 or scale is None):
        raise ArgumentValueError("zero_point is only for uint8, together with scale")
    axis = None if axis is None else one_axis(axis, shape)
    if calibration is not None:
        if not isinstance(calibration, Calibrator):
            raise ArgumentTypeError(
                f"calibration is {describe(calibration)}, but must be a Calibrator"
            )
        if scale is not None:
            raise ArgumentValueError("calibration and scale are both given; leave one out")
        return *calibration._range_for(shape, axis, is_symmetric=codes is not UINT8), None, None
    if scale is None:
        return axis, None, None, None, None
    length = 1 if axis is None else shape[axis]
    scale = _vector("scale", scale, FLOAT32, length)
    if codes is UINT8:
        zero_point = _vector("zero_point", 0 if zero_point is None else zero_point, UINT8, length)
    return axis, None, None, scale, zero_point


def _vector(name: str, value: Any, element: Element, length: int) -> Any:
    """Scales or zero points. Those on the device are not fetched to check their values."""
    array = _as_array(name, value)
    if array.size not in (1, length) or array.size != max(array.shape, default=1):
        raise ArgumentValueError(
            f"{name} has shape {array.shape}, but must be a number, or have one for each place "
            "along axis"
        )
    if is_on_device(array):
        if array.dtype != element.dtype:
            raise ArgumentTypeError(f"{name} is of {array.dtype}, but must be of {element}")
        return asarray(array).reshape(-1)
    if array.dtype.kind != "c":
        numbers = array.astype(np.float64).ravel()
        if element is UINT8:
            is_valid = np.isin(numbers, np.arange(256))
        else:
            is_valid = (numbers >= FLOAT32.tiny) & (numbers <= np.finfo(np.float32).max)
        if is_valid.all():
            # A recording can hold a number, which has no axes.
            return numbers.astype(element.dtype).reshape(-1 if array.ndim else ())
    need = "whole numbers from 0 to 255" if element is UINT8 else "positive, normal float32 numbers"
    raise ArgumentValueError(f"{name} is {describe(value)}, but must hold {need}")


def _as_array(name: str, value: Any) -> Any:
    return value if is_on_device(value) else as_host_array(name, value)

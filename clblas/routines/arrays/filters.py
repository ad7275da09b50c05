"""The definitions of the separable filters in `clblas.image`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.calls.call import Call
from clblas.calls.forms import DeviceRoutine, Outcome, P
from clblas.calls.keys import FLAG_TYPES, NUMBER_TYPES, describe_numbers_by_value
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import FLOAT32, FLOAT64, REALS, element_named
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.filter_axis import FILTER_AXIS, MODES, Filtering
from clblas.routines.arrays.axes import one_axis

MODULE = "clblas.image"
UINT8 = element_named("uint8")
PIXELS = (UINT8, *REALS)
MAX_RADIUS = 2**16

_MODE_SYNONYMS = {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}
# SciPy leaves an axis alone up to this sigma.
_NO_BLUR = 1e-15
# Without float64, the weights of a uint8 blur are enlarged by this factor, which outweighs the
# rounding of a sum. A region of one value then keeps it, where it could be cut to the next below.
_UPWARDS = 1 + 2**-19


class _Pass(NamedTuple):
    axis: int
    # From the centre back.
    weights: NDArray[np.float64]
    is_symmetric: bool = True


class _FilterRoutine(DeviceRoutine[P]):
    _flags = FLAG_TYPES - NUMBER_TYPES
    _describe = staticmethod(describe_numbers_by_value)


def _gaussian_filter(
    call: Call,
    x: Operand,
    sigma: float | Sequence[float],
    mode: str | Sequence[str] = "reflect",
    *,
    cval: float = 0.0,
    truncate: float = 4.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """A Gaussian blur of a uint8 or floating-point array, as in `scipy.ndimage`.

    `sigma` and `mode` may have a value for each axis; a sigma of 0 leaves its axis alone. The
    filter ends at `truncate` sigmas. `cval` lies outside the array in the mode "constant".
    """
    call.begin(queue, wait_for, x=OwnType(x))
    truncate, passes = _extent("truncate", truncate), []
    for axis, value in enumerate(_for_each_axis(call, "sigma", sigma)):
        if (spread := _extent("sigma", value)) <= _NO_BLUR:
            continue
        if truncate * spread > MAX_RADIUS:
            raise ArgumentValueError(
                f"sigma times truncate is {truncate * spread:g}, but the limit is {MAX_RADIUS:,}"
            )
        radius = int(truncate * spread + 0.5)
        weights = np.exp(-0.5 / (spread * spread) * np.arange(-radius, radius + 1) ** 2)
        passes.append(_Pass(axis, (weights / weights.sum())[radius::-1]))
    return _filter(call, passes, mode, cval, has_whole_weights=False)


def _sobel(
    call: Call,
    x: Operand,
    axis: int = -1,
    mode: str | Sequence[str] = "reflect",
    *,
    cval: float = 0.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The Sobel derivative along `axis`, smoothed along all other axes, as in `scipy.ndimage`.

    The result has the dtype of x, so for uint8 it wraps round modulo 256.
    """
    call.begin(queue, wait_for, x=OwnType(x))
    shape = call.shape("x")
    along = one_axis(axis, shape)
    passes = [_Pass(along, np.array([0.0, -1.0]), is_symmetric=False)]
    passes += (_Pass(other, np.array([2.0, 1.0])) for other in range(len(shape)) if other != along)
    return _filter(call, passes, mode, cval, has_whole_weights=True)


def _filter(
    call: Call, passes: list[_Pass], mode: Any, cval: Any, *, has_whole_weights: bool
) -> Result:
    call.scalar_names.update(("sigma", "cval", "truncate"))
    plan, pixel = call.plan, call.own_element("x", PIXELS)
    modes = [_mode(each) for each in _for_each_axis(call, "mode", mode)]
    outside, element, factor = _real("cval", cval), pixel, 1.0
    if pixel is UINT8:
        # Sums of small whole numbers are exact in float32.
        is_exact = has_whole_weights and outside.is_integer() and abs(outside) < 2**16
        element = FLOAT64 if plan.device.has_float64 and not is_exact else FLOAT32
        factor = 1.0 if is_exact or element is FLOAT64 else _UPWARDS

    x = call.array("x", pixel)
    order = "F" if _is_dense(x, "F") and not _is_dense(x, "C") else "C"
    y = call.new(x.shape, order, pixel)
    if y.size == 0:
        return Result(y)
    is_copied = not (passes and _is_dense(x, order))
    steps = len(passes) + is_copied
    spare = plan.scratch(pixel, y.shape)._replace(strides=y.strides) if steps > 1 else y
    targets = ([spare, y] * steps)[-steps:]
    if is_copied:
        copy_array(plan, x, targets[0])
        x = targets.pop(0)
    for (axis, weights, is_symmetric), target in zip(passes, targets, strict=True):
        with np.errstate(over="ignore"):
            table = plan.upload(np.append(weights * factor, outside).astype(element.wide.dtype))
        n, inner = y.shape[axis], y.strides[axis]
        shape = y.size // (n * inner), n, inner
        views = [view._replace(shape=shape, strides=dense_strides(shape)) for view in (x, target)]
        taps = table, len(weights) - 1, is_symmetric, modes[axis]
        FILTER_AXIS(plan, Filtering(views[0], views[1], element, *taps))
        x = target
    return Result(y)


def _is_dense(x: View, order: str) -> bool:
    _, (own, dense) = merge_axes(x.shape, [x.strides, dense_strides(x.shape, order)])
    return own == dense


def _for_each_axis(call: Call, name: str, value: Any) -> list[Any]:
    shape = call.shape("x")
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, list | tuple):
        return [value] * len(shape)
    if len(value) != len(shape):
        raise ArgumentValueError(
            f"{name} has {len(value)} values, but x has shape {shape}; give one for each axis"
        )
    return list(value)


def _real(name: str, value: Any) -> float:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be a real number")
    return float(value)


def _extent(name: str, value: Any) -> float:
    if not 0 <= (extent := _real(name, value)) < math.inf:
        raise ArgumentValueError(f"{name} is {value}, but must be finite and not negative")
    return extent


def _mode(value: Any) -> str:
    if not isinstance(value, str) or value not in (*MODES, *_MODE_SYNONYMS):
        raise ArgumentValueError(f"mode is {describe(value)}, but must be one of {MODES}")
    return _MODE_SYNONYMS.get(value, str(value))


gaussian_filter = _FilterRoutine(_gaussian_filter, "gaussian_filter", PIXELS, MODULE)
sobel = _FilterRoutine(_sobel, "sobel", PIXELS, MODULE)

"""The definitions of the separable filters in `clblas.image`.

A plan holds a filter's weights, but the key that it is kept under tells no floats apart. So each
public function checks its settings, and passes them to its routine as text.
"""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import Events, Operand, Queue, describe
from clblas.calls.call import Call
from clblas.calls.forms import ROUTINES, Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import FLOAT32, FLOAT64, REALS, element_named
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.copy_array import copy_array
from clblas.families.arrays.filter_axis import FILTER_AXIS, MODES, Filtering
from clblas.routines.arrays.indexing import axis_index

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


def gaussian_filter(
    x: Operand,
    sigma: float | Sequence[float],
    mode: str | Sequence[str] = "reflect",
    *,
    cval: float = 0.0,
    truncate: float = 4.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """A Gaussian blur of a uint8 or floating-point array, as in `scipy.ndimage`.

    `sigma` and `mode` may have a value for each axis; a sigma of 0 leaves its axis alone. The
    filter ends at `truncate` sigmas. `cval` lies outside the array in the mode "constant".
    """
    settings = _as_text("gaussian_filter", sigma=sigma, mode=mode, cval=cval, truncate=truncate)
    return _gaussian_routine(x, settings, queue, wait_for)


def sobel(
    x: Operand,
    axis: int = -1,
    mode: str | Sequence[str] = "reflect",
    *,
    cval: float = 0.0,
    queue: Queue = None,
    wait_for: Events = None,
) -> Any:
    """The Sobel derivative along `axis`, smoothed along all other axes, as in `scipy.ndimage`.

    The result has the dtype of x, so for uint8 it wraps round modulo 256.
    """
    return _sobel_routine(x, axis, _as_text("sobel", mode=mode, cval=cval), queue, wait_for)


def _gaussian(call: Call, x: Operand, settings: str, queue: Queue, wait_for: Events) -> Outcome:
    call.begin(queue, wait_for, x=OwnType(x))
    given = json.loads(settings)
    truncate, passes = _extent("truncate", given["truncate"]), []
    for axis, value in enumerate(_for_each_axis(call, "sigma", given["sigma"])):
        if (sigma := _extent("sigma", value)) <= _NO_BLUR:
            continue
        if truncate * sigma > MAX_RADIUS:
            raise ArgumentValueError(
                f"sigma times truncate is {truncate * sigma:g}, but the limit is {MAX_RADIUS:,}"
            )
        radius = int(truncate * sigma + 0.5)
        weights = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1) ** 2)
        passes.append(_Pass(axis, (weights / weights.sum())[radius::-1]))
    return _filter(call, passes, given, has_whole_weights=False)


def _sobel(
    call: Call, x: Operand, axis: int, settings: str, queue: Queue, wait_for: Events
) -> Outcome:
    call.begin(queue, wait_for, x=OwnType(x))
    shape = call.shape("x")
    along = axis_index(axis, shape)
    passes = [_Pass(along, np.array([0.0, -1.0]), is_symmetric=False)]
    passes += (_Pass(other, np.array([2.0, 1.0])) for other in range(len(shape)) if other != along)
    return _filter(call, passes, json.loads(settings), has_whole_weights=True)


def _filter(
    call: Call, passes: list[_Pass], given: dict[str, Any], *, has_whole_weights: bool
) -> Result:
    plan, pixel = call.plan, call.own_element("x", PIXELS)
    modes = [_mode(each) for each in _for_each_axis(call, "mode", given["mode"])]
    outside, element, factor = _real("cval", given["cval"]), pixel, 1.0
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


def _as_text(routine: str, **settings: Any) -> str:
    def as_plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise ArgumentTypeError(
            f"{routine}: {', '.join(settings)} take numbers, names or sequences of those, "
            f"but one has {describe(value)}"
        )

    return json.dumps(settings, default=as_plain)


def _for_each_axis(call: Call, name: str, value: Any) -> list[Any]:
    shape = call.shape("x")
    if not isinstance(value, list):
        return [value] * len(shape)
    if len(value) != len(shape):
        raise ArgumentValueError(
            f"{name} has {len(value)} values, but x has shape {shape}; give one for each axis"
        )
    return value


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be a real number")
    return float(value)


def _extent(name: str, value: Any) -> float:
    if not 0 <= (extent := _real(name, value)) < math.inf:
        raise ArgumentValueError(f"{name} is {value}, but must be finite and not negative")
    return extent


def _mode(value: Any) -> str:
    if value not in (*MODES, *_MODE_SYNONYMS):
        raise ArgumentValueError(f"mode is {describe(value)}, but must be one of {MODES}")
    return _MODE_SYNONYMS.get(value, str(value))


_gaussian_routine = form(_gaussian, "gaussian_filter", *PIXELS, module=MODULE)
_sobel_routine = form(_sobel, "sobel", *PIXELS, module=MODULE)
ROUTINES.update({"image.gaussian_filter": gaussian_filter, "image.sobel": sobel})

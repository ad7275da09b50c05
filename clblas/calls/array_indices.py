"""Indexing a `clblas.Array` by an array, and assigning through one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import Array

from clblas.calls.arguments import Events, Queue, describe
from clblas.calls.registry import ROUTINES
from clblas.core.errors import ArgumentIndexError
from clblas.core.indexing import axes_left_out, is_integer


class _Selection(NamedTuple):
    """An index as a view, and an array of indices along one of its axes."""

    view: Any
    indices: Any
    axis: int


def gathered(array: Array, index: tuple[Any, ...]) -> Any:
    return ROUTINES["arrays.take"](*_selection(array, index))


def scatter(
    array: Array, index: tuple[Any, ...], value: Any, queue: Queue, wait_for: Events
) -> None:
    options = {"queue": queue, "wait_for": wait_for}
    if len(index) == 1 and (mask := _as_array(index[0])).dtype == bool and not np.ndim(value):
        if mask.shape != array.shape[: mask.ndim]:
            raise ArgumentIndexError(f"a mask of shape {mask.shape} does not fit {array.shape}")
        mask = mask.reshape(mask.shape + (1,) * (array.ndim - mask.ndim))
        ROUTINES["elementwise.where"](
            mask, _as_values(array, value, options), array, array, **options
        )
        return
    view, indices, axis = _selection(array, index)
    ROUTINES["arrays.put"](view, indices, _as_values(array, value, options), axis, **options)


def _as_values(array: Array, value: Any, options: dict[str, Any]) -> Any:
    """On the device and of the array's dtype, by a step that can be recorded."""
    if isinstance(value, Array) and value.dtype == array.dtype:
        return value
    values = ROUTINES["empty"](np.shape(value), array.dtype, queue=options["queue"] or array.queue)
    return ROUTINES["Array.assign"](value, values, **options)


def _as_array(entry: Any) -> Any:
    if isinstance(entry, Array | np.ndarray):
        return entry
    try:
        array = np.asarray(entry)
    except ValueError as error:
        raise ArgumentIndexError(f"the index has {describe(entry)}: {error}") from None
    return array if array.size else array.astype(np.int64)


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is Ellipsis or isinstance(entry, slice)


def _selection(array: Array, index: tuple[Any, ...]) -> _Selection:
    advanced = [place for place, entry in enumerate(index) if not _is_basic(entry)]
    place, *others = [place for place in advanced if not is_integer(index[place])]
    indices = _as_array(index[place])
    is_mask = indices.dtype == bool
    if is_mask and not (isinstance(indices, np.ndarray) and indices.ndim == 1):
        raise ArgumentIndexError(
            "a boolean mask on the device, or of other than one axis, serves only as the whole "
            "index in x[mask] = number; use clblas.elementwise.where, or select on the host, as "
            "in x.get()[np.asarray(mask)]"
        )
    if indices.dtype.kind not in "biu" or others:
        raise ArgumentIndexError(
            f"the index has {describe(index[(others or [place])[0]])}, but may have only "
            "integers, slices, None, an ellipsis and one array of integers"
        )
    view = array[(*index[:place], slice(None), *index[place + 1 :])]
    axis = sum(
        axes_left_out(array.shape, index) if entry is Ellipsis else _is_basic(entry)
        for entry in index[:place]
    )
    if is_mask:
        if indices.size != view.shape[axis]:
            raise ArgumentIndexError(
                f"a mask of length {indices.size} does not fit a length of {view.shape[axis]}"
            )
        indices = np.flatnonzero(indices)
    if isinstance(indices, np.ndarray) and indices.size:
        for extreme in int(indices.min()), int(indices.max()):
            if not -view.shape[axis] <= extreme < view.shape[axis]:
                raise ArgumentIndexError(
                    f"index {extreme} is outside a length of {view.shape[axis]}"
                )
    if advanced[-1] - advanced[0] >= len(advanced):
        # In numpy the indices' axes come first if a slice parts them from an integer.
        rest = [other for other in range(view.ndim) if other != axis]
        view, axis = view.transpose((axis, *rest)), 0
    return _Selection(view, indices, axis)

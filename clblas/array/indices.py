"""Indexing a `clblas.Array` by an array, and assigning through one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.calls.arguments import describe
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import as_array, as_host_array
from clblas.calls.plain_arrays import is_on_device, plain_class
from clblas.core.errors import ArgumentIndexError, ArgumentTypeError
from clblas.core.indexing import axes_left_out, indexed, is_integer
from clblas.core.layouts import Layout
from clblas.routines.arrays.elementwise import where
from clblas.routines.arrays.indexing import put, take


def with_integers(index: tuple[Any, ...], value_of: Callable[[Any], int]) -> tuple[Any, ...]:
    """The index, with a number in the place of each integer that lies on the device."""
    return tuple(
        value_of(e) if isinstance(e, DeviceArray) and not e.ndim and e.dtype.kind in "iu" else e
        for e in index
    )


def layout_like(array: DeviceArray, index: tuple[Any, ...]) -> Layout | None:
    """The layout but for its offset, if the index has no arrays other than single integers."""
    return indexed(array.layout, with_integers(index, lambda _: 0))


def has_one_array(index: tuple[Any, ...]) -> bool:
    return sum(not (_is_basic(entry) or is_integer(entry)) for entry in index) == 1


def gathered(array: Any, index: tuple[Any, ...]) -> Any:
    return take(*_selection(array, index))


def scatter(array: Any, index: tuple[Any, ...], values: Any) -> None:
    """The values are on the device, and of the array's dtype."""
    if len(index) == 1 and (mask := _as_indices(index[0])).dtype == bool and not values.ndim:
        if mask.shape != array.shape[: mask.ndim]:
            raise ArgumentIndexError(f"a mask of shape {mask.shape} does not fit {array.shape}")
        mask = mask.reshape(mask.shape + (1,) * (array.ndim - mask.ndim))
        where(mask, values, array, array)
        return
    view, indices, axis = _selection(array, index)
    # numpy lets a value have more axes than its target, if they are of length 1.
    while values.ndim >= view.ndim + indices.ndim and values.shape[0] == 1:
        values = values[0, ...]
    put(view, indices, values, axis)


def _as_indices(entry: Any) -> Any:
    if isinstance(entry, plain_class()) and entry.dtype == np.int8:
        raise ArgumentIndexError(
            "the index is a pyopencl array of int8, which may be a mask from a comparison or "
            "hold indices; wrap it with clblas.asarray, and for a mask add .astype(bool)"
        )
    if is_on_device(entry):
        return as_array("the index", entry)
    try:
        array = as_host_array("the index", entry)
    except ArgumentTypeError as error:
        raise ArgumentIndexError(str(error)) from None
    return array if array.size or array is entry else array.astype(np.int64)


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is Ellipsis or isinstance(entry, slice)


def _selection(array: Any, index: tuple[Any, ...]) -> tuple[Any, Any, int]:
    """An index as a view, an array of indices, and the view's axis that those run along."""
    advanced = [place for place, entry in enumerate(index) if not _is_basic(entry)]
    place, *others = [place for place in advanced if not is_integer(index[place])]
    indices = _as_indices(index[place])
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
    if advanced[-1] - advanced[0] >= len(advanced):
        # In numpy the indices' axes come first if a slice parts them from an integer.
        rest = [other for other in range(view.ndim) if other != axis]
        view, axis = view.transpose((axis, *rest)), 0
    return view, indices, axis

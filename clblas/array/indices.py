"""Indexing a `clblas.Array` by arrays and masks, to read, to assign and to update."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.array import creation
from clblas.array.functions.conversion import has_float64, on_host_or_device
from clblas.calls.arguments import describe, element_for
from clblas.calls.device_array import DeviceArray
from clblas.calls.keys import NUMBER_TYPES
from clblas.calls.operands import as_array, as_host_array
from clblas.calls.plain_arrays import is_on_device, plain_class
from clblas.core.elements import STORED, Kind
from clblas.core.errors import ArgumentIndexError, ArgumentTypeError, ArgumentValueError
from clblas.core.functions import FUNCTIONS
from clblas.core.indexing import indexed, is_basic, is_integer, reshaped
from clblas.core.layouts import Layout
from clblas.core.promotion import casts_within_kind
from clblas.routines.arrays import reductions
from clblas.routines.arrays.broadcasting import unfit_output
from clblas.routines.arrays.elementwise import where
from clblas.routines.arrays.indexing import select
from clblas.routines.arrays.resolution import Typed, common, resolved
from clblas.routines.arrays.searching import true_places
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.recorder import refuse_in_recording

_WHOLE = slice(None)
# These give the same integers whether a value wraps round before them or their result after them.
_MODULAR = "add", "subtract", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor"


def with_integers(index: tuple[Any, ...], value_of: Callable[[Any], int]) -> tuple[Any, ...]:
    """The index, with a number in the place of each integer that lies on the device."""
    return tuple(
        value_of(e) if isinstance(e, DeviceArray) and not e.ndim and e.dtype.kind in "iu" else e
        for e in index
    )


def layout_like(array: DeviceArray, index: tuple[Any, ...]) -> Layout | None:
    """The layout but for its offset, if the index has no arrays other than single integers."""
    return indexed(array.layout, with_integers(index, lambda _: 0))


def gathered(array: Any, index: tuple[Any, ...]) -> Any:
    view, axis, arrays = _selection(array, index)
    view, arrays = _as_integers(view, axis, arrays)
    return select(view, axis, None, "take", *arrays)


def scatter(array: Any, index: tuple[Any, ...], value: Any) -> None:
    view, axis, arrays = _selection(array, index)
    if len(arrays) == 1 and (mask := arrays[0]).dtype == bool and not np.shape(value):
        # This needs no count of the true entries, and so does not wait.
        number: Any = value if isinstance(value, DeviceArray) else _like(array, value)
        number = number if number.dtype == array.dtype else number.astype(array.dtype)
        where(mask[(..., *[None] * (view.ndim - axis - mask.ndim))], number, view, view)
    else:
        _write(view, axis, arrays, value, "put")


def update(array: Any, index: Any, value: Any, function: str) -> None:
    """What `ufunc.at` does, for the element-wise function of this name."""
    entries = index if isinstance(index, tuple) else (index,)
    if (layout := indexed(array.layout, entries)) is None:
        view, axis, arrays = _selection(array, entries)
    else:
        view, axis, arrays = (
            array._view(layout)[None],
            0,
            [creation.zeros((), int, queue=array.queue)],
        )
    with errors_of(f"{function}.at"):
        value = value if type(value) in NUMBER_TYPES else as_array("b", on_host_or_device(value))
        is_number, own = type(value) in NUMBER_TYPES, array.layout.element
        other = Typed.of_number(value) if is_number else Typed(element_for(value.dtype, STORED))
        operands = [Typed(own), other][: FUNCTIONS[function].inputs]
        element = resolved(function, operands, has_float64(array.queue)).element
        if not casts_within_kind(element, own) and element.kind is not own.kind:
            raise unfit_output(element, own)
        wide = common(operands, has_float64(array.queue))
    if wide is not own and wide.kind is own.kind is Kind.INTEGER and function not in _MODULAR:
        update(widened := array.astype(wide.dtype), index, value, function)
        array.fill(widened)
    else:
        _write(view, axis, arrays, value, function)


def true_indices(mask: Any) -> Any:
    """The indices, in C order, of the true entries of a mask on a device."""
    refuse_in_recording("counting the true entries of a mask")
    return true_places(mask, int(reductions.sum(mask)))


def unravelled(flat: Any, shape: tuple[int, ...]) -> list[Any]:
    """Indices in C order as an array for each axis."""
    found = []
    for length in shape[:0:-1]:
        flat, rest = flat // max(1, length), flat % max(1, length)
        found.append(rest)
    return [flat, *found[::-1]]


def _write(view: Any, axis: int, arrays: list[Any], value: Any, function: str) -> None:
    view, arrays = _as_integers(view, axis, arrays)
    is_ready = isinstance(value, DeviceArray) and value.dtype == view.dtype
    values = value if is_ready else _like(view, value)
    # numpy lets a value have more axes than its target, if they are of length 1.
    rank = view.ndim - len(arrays) + max(each.ndim for each in arrays)
    while values.ndim > rank and values.shape[0] == 1:
        values = values[0, ...]
    select(view, axis, values, function, *arrays)


def _like(array: Any, value: Any) -> Any:
    """The value on the device of an array and in its dtype. Unlike `asarray`, it is recorded."""
    value = on_host_or_device(value)
    try:
        shape = np.shape(value)
    except ValueError as error:
        raise ArgumentValueError(
            f"value is {describe(value)}, which is no array: {error}"
        ) from None
    return creation.empty(shape, array.dtype, queue=array.queue).fill(value)


def _as_indices(entry: Any) -> Any:
    if isinstance(entry, plain_class()) and entry.dtype == np.int8:
        raise ArgumentIndexError(
            "the index is a pyopencl array of int8, which may be a mask from a comparison or "
            "hold indices; wrap it with clblas.asarray, and for a mask add .astype(bool)"
        )
    if is_on_device(entry := on_host_or_device(entry)):
        array = as_array("the index", entry)
    else:
        try:
            array = as_host_array("the index", entry)
        except ArgumentTypeError as error:
            raise ArgumentIndexError(str(error)) from None
        array = array if array.size or array is entry else array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise ArgumentIndexError(
            f"the index has {describe(entry)}, but may have only integers, slices, None, an "
            "ellipsis, and arrays of integers or booleans"
        )
    return array


def _selection(array: Any, index: tuple[Any, ...]) -> tuple[Any, int, list[Any]]:
    """An index as a view, and arrays of indices and masks for its axes from one of them on."""
    entries = [e if is_basic(e) else _as_indices(e) for e in index]
    basic: list[Any] = []
    # Each array, with the place in the basic index of what stands for its first axis.
    arrays: list[tuple[int, Any]] = []
    for entry in entries:
        if is_basic(entry):
            basic.append(entry)
            continue
        is_mask = entry.dtype == bool
        # A single truth value is a mask for a new axis of length 1.
        arrays.append((len(basic), entry[None] if is_mask and not entry.ndim else entry))
        basic += ([_WHOLE] * entry.ndim or [None]) if is_mask else [_WHOLE]
    has_ellipsis = any(entry is Ellipsis for entry in basic)
    view = array[(*basic,) if has_ellipsis else (*basic, ...)]
    made = [int(entry is not Ellipsis and not is_integer(entry)) for entry in basic]
    made = [view.ndim - sum(made) if e is Ellipsis else n for e, n in zip(basic, made, strict=True)]
    own: list[int] = []
    for place, each in arrays:
        axis, is_mask = sum(made[:place]), each.dtype == bool
        if is_mask and each.shape != (lengths := view.shape[axis : axis + each.ndim]):
            raise ArgumentIndexError(f"a mask of shape {each.shape} does not fit {lengths}")
        own += range(axis, axis + (each.ndim if is_mask else 1))
    # In numpy the indices' axes come first if a slice parts any two of them or of the integers.
    advanced = [
        place for place, entry in enumerate(entries) if is_integer(entry) or not is_basic(entry)
    ]
    if advanced[-1] - advanced[0] < len(advanced):
        return view, own[0], [each for _, each in arrays]
    rest = [axis for axis in range(view.ndim) if axis not in own]
    return view.transpose(own + rest), 0, [each for _, each in arrays]


def _as_integers(view: Any, axis: int, arrays: list[Any]) -> tuple[Any, list[Any]]:
    """With indices in the place of masks. A mask's axes become one where the strides allow it."""
    found: list[Any] = []
    for each in arrays:
        if each.dtype != bool:
            found.append(each)
            continue
        flat = true_indices(each) if isinstance(each, DeviceArray) else np.flatnonzero(each)
        first, (_, shape, strides, _) = axis + len(found), view.layout
        merged = (*shape[:first], each.size, *shape[first + each.ndim :])
        if reshaped(shape, strides, merged, "C")[1] is None:
            found += unravelled(flat, each.shape)
        else:
            view = view.reshape(merged)
            found.append(flat)
    return view, found

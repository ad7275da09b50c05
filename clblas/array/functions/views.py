"""The functions that give views. numpy's own work on an outline of the array, with no data."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.array.functions.conversion import device_array, device_arrays
from clblas.calls.device_array import DeviceArray
from clblas.core.errors import ArgumentAxisError, ArgumentTypeError, ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.overlap import BASE_ADDRESS, outline
from clblas.runtime.transfers import address_of

# fmt: off
__all__ = [
    "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to",
    "diagonal", "dsplit", "expand_dims", "flip", "fliplr", "flipud", "hsplit", "imag",
    "iscomplexobj", "isrealobj", "matrix_transpose", "may_share_memory", "moveaxis", "ndim",
    "permute_dims", "ravel", "real", "reshape", "rollaxis", "rot90", "shape", "shares_memory",
    "size", "split", "squeeze", "swapaxes", "transpose", "unstack", "vsplit",
]
# fmt: on


def _viewing(function: Any, *, is_read_only: bool = False) -> Callable[..., Any]:
    def viewing(a: Any, /, *args: Any, **kwargs: Any) -> Any:
        array = device_array(a)
        # A scalar gives an array of its own, which may be written to.
        array = (
            array.reshape(()) if isinstance(array, DeviceArray.scalar) and not array.ndim else array
        )
        # It would give a scalar, which it would read from the outline.
        if function is np.flip and not array.ndim:
            return array[...]
        args, kwargs = (*map(_for_numpy, args),), {n: _for_numpy(e) for n, e in kwargs.items()}
        try:
            made = function(_outline(array), *args, **kwargs)
        except (ValueError, TypeError) as error:
            kind: Any = ArgumentValueError if isinstance(error, ValueError) else ArgumentTypeError
            kind = ArgumentAxisError if isinstance(error, np.exceptions.AxisError) else kind
            raise kind(f"{function.__name__}: {error}") from None
        return _views_of(array, made, array._is_writeable and not is_read_only)

    viewing.__name__ = viewing.__qualname__ = function.__name__
    viewing.__doc__ = f"As numpy's `{function.__name__}`, with no copy."
    with contextlib.suppress(ValueError):
        viewing.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    return viewing


def _for_numpy(argument: Any) -> Any:
    """numpy would hand the call to any other kind of array, which would read from the outline."""
    return np.asarray(argument) if hasattr(argument, "__array_function__") else argument


def _views_of(array: Any, made: Any, is_writeable: bool) -> Any:
    if isinstance(made, list | tuple):
        return type(made)([_views_of(array, each, is_writeable) for each in made])
    element, size = array.layout.element, made.itemsize
    offset = (address_of(made) - BASE_ADDRESS - array.storage.start) // size if made.size else 0
    layout = Layout(element, made.shape, tuple([s // size for s in made.strides]), offset)
    return DeviceArray.public(layout, array.storage, array.queue, is_writeable)


def _outline(array: Any) -> Any:
    typestr = array.dtype.str if array.dtype.kind in "biufc" else f"|V{array.itemsize}"
    return outline(typestr, array.storage.start + array.offset, array.shape, array.strides)


def _for_each(function: Callable[[Any], Any]) -> Callable[..., Any]:
    def for_each(*arrays: Any) -> Any:
        views = tuple(map(function, device_arrays(*arrays)))
        return views[0] if len(views) == 1 else views

    for_each.__name__, for_each.__doc__ = function.__name__, function.__doc__
    return for_each


def _sharing(function: Any) -> Callable[..., bool]:
    def sharing(a: Any, b: Any, /, max_work: int | None = None) -> bool:
        """Whether two arrays on a device overlap, as numpy would judge it."""
        if not (isinstance(a, DeviceArray) and isinstance(b, DeviceArray)):
            return False
        return a.storage.root == b.storage.root and bool(
            function(_outline(a), _outline(b), max_work)
        )

    sharing.__name__ = function.__name__
    return sharing


array_split, split = _viewing(np.array_split), _viewing(np.split)
hsplit, vsplit, dsplit = _viewing(np.hsplit), _viewing(np.vsplit), _viewing(np.dsplit)
flip, fliplr, flipud = _viewing(np.flip), _viewing(np.fliplr), _viewing(np.flipud)
moveaxis, rollaxis, rot90 = _viewing(np.moveaxis), _viewing(np.rollaxis), _viewing(np.rot90)
expand_dims, squeeze = _viewing(np.expand_dims), _viewing(np.squeeze)
swapaxes, matrix_transpose = _viewing(np.swapaxes), _viewing(np.matrix_transpose)
broadcast_to = _viewing(np.broadcast_to, is_read_only=True)
diagonal = _viewing(np.diagonal, is_read_only=True)
sliding_window_view = _viewing(np.lib.stride_tricks.sliding_window_view, is_read_only=True)
atleast_1d = _for_each(_viewing(np.atleast_1d))
atleast_2d = _for_each(_viewing(np.atleast_2d))
atleast_3d = _for_each(_viewing(np.atleast_3d))
shares_memory, may_share_memory = _sharing(np.shares_memory), _sharing(np.may_share_memory)


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    """Views of one shape. Those that repeat entries are read-only."""
    given = device_arrays(*arrays)
    common = np.broadcast_shapes(*(each.shape for each in given))
    return tuple(each if each.shape == common else broadcast_to(each, common) for each in given)


def transpose(a: Any, axes: Any = None) -> Any:
    """A view with the axes in this order, or else reversed."""
    return device_array(a).transpose(axes)


permute_dims = transpose


def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    """A view if the strides allow one, and otherwise a copy."""
    return device_array(a).reshape(shape, order=order, copy=copy)


def ravel(a: Any, order: str = "C") -> Any:
    """The entries as a contiguous vector, which is a view if it can be."""
    return device_array(a).ravel(order)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    """A view for each index along an axis."""
    moved = moveaxis(x, axis, 0)
    return tuple(moved[index, ...] for index in range(len(moved)))


def real(val: Any) -> Any:
    """A view of the real parts."""
    return device_array(val).real


def imag(val: Any) -> Any:
    """A view of the imaginary parts."""
    return device_array(val).imag


def _described(a: Any) -> Any:
    return a if isinstance(a, DeviceArray) else np.asarray(a)


def shape(a: Any) -> Any:
    """The length of each axis."""
    return _described(a).shape


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: Any = None) -> int:
    """The number of entries, in all or along an axis."""
    return np.size(np.broadcast_to(0, shape(a)), axis)


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is a complex one."""
    return bool(_described(x).dtype.kind == "c")


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not a complex one."""
    return not iscomplexobj(x)

"""What numpy's own functions do with a `clblas.Array`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.array.operators import ROUTINE_OF
from clblas.calls.device_array import DeviceArray
from clblas.core.errors import ArgumentValueError
from clblas.core.layouts import Layout
from clblas.core.overlap import BASE_ADDRESS, outline
from clblas.runtime.transfers import address_of

# These look only at where the entries of their first argument lie, and give views or facts.
_OF_LAYOUT = """
    array_split atleast_1d atleast_2d atleast_3d broadcast_to diagonal dsplit expand_dims flip
    fliplr flipud hsplit iscomplexobj isrealobj matrix_transpose moveaxis rollaxis rot90
    size split squeeze swapaxes transpose unstack vsplit
"""
_LAYOUT_FUNCTIONS = {getattr(np, name, None) for name in _OF_LAYOUT.split()}
_LAYOUT_FUNCTIONS |= {np.lib.stride_tricks.sliding_window_view, np.linalg.matrix_transpose}
# numpy's views from these are read-only.
_READ_ONLY = np.broadcast_to, np.diagonal, np.lib.stride_tricks.sliding_window_view
_METHODS: dict[Any, Callable[..., Any]] = {
    np.ravel: lambda a, order="C": a.ravel(order),
    np.reshape: lambda a, shape, order="C", copy=None: a.reshape(shape, order=order, copy=copy),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
}


def array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Views stay on the device. Any other function gets read-only copies on the host, so that a
    write to an argument, or through a view of one, raises and is not lost."""
    if function in _METHODS:
        return _METHODS[function](*args, **kwargs)
    if function in _LAYOUT_FUNCTIONS and args and args[0] is self:
        if len(args) > 1 and function.__name__.startswith("atleast"):
            return tuple(map(function, args))
        return view_by(function, *args, **kwargs)
    if function in (np.shares_memory, np.may_share_memory):
        first, second = args[:2]
        is_one = all(isinstance(each, DeviceArray) for each in (first, second))
        is_one = is_one and first.storage.root == second.storage.root
        return is_one and function(_outline(first), _outline(second), *args[2:], **kwargs)
    implementation = getattr(function, "__wrapped__", function)
    return implementation(*_on_host(args), **{k: _on_host(v) for k, v in kwargs.items()})


def view_by(function: Callable[..., Any], array: Any, *args: Any, **kwargs: Any) -> Any:
    """numpy's function works on an outline of the array, whose views are then made real."""
    # These would give a scalar, which they would read from the outline.
    if function is np.flip and not array.ndim:
        return array
    if function.__name__ == "unstack" and array.ndim == 1:
        return tuple(array)
    try:
        made = function(_outline(array), *_on_host(args), **kwargs)
    except ValueError as error:
        raise ArgumentValueError(f"{function.__name__}: {error}") from None
    return _views_of(array, made, array._is_writeable and function not in _READ_ONLY)


def _views_of(array: Any, made: Any, is_writeable: bool) -> Any:
    if isinstance(made, list | tuple):
        return type(made)([_views_of(array, each, is_writeable) for each in made])
    if not isinstance(made, np.ndarray):
        return made
    element, size = array.layout.element, made.itemsize
    offset = (address_of(made) - BASE_ADDRESS - array.storage.start) // size if made.size else 0
    layout = Layout(element, made.shape, tuple([s // size for s in made.strides]), offset)
    return DeviceArray.public(layout, array.storage, array.queue, is_writeable)


def array_ufunc(self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """An operator with numpy's array or scalar on its left comes here, and runs on the device.

    Any other of numpy's ufuncs gets copies on the host.
    """
    outputs = options.get("out", ())
    if ufunc in ROUTINE_OF and method == "__call__" and options.keys() <= {"out"}:
        # numpy has turned a scalar that it compares into an array.
        operands = (x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs)
        result = ROUTINE_OF[ufunc](*operands, *outputs)
        return outputs[0] if outputs else result
    written = inputs[:1] if method == "at" else outputs
    if any(isinstance(each, DeviceArray) for each in written):
        return NotImplemented
    options = {name: _on_host(each) for name, each in options.items()}
    return getattr(ufunc, method)(*_on_host(inputs), **options)


def _outline(array: Any) -> Any:
    typestr = array.dtype.str if array.dtype.kind in "biufc" else f"|V{array.itemsize}"
    return outline(typestr, array.storage.start + array.offset, array.shape, array.strides)


def _on_host(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    if not isinstance(value, DeviceArray.public):
        return value
    copy = value.get()
    copy.flags.writeable = False
    return copy

"""The key under which a call's plan is kept.

A plan depends on the arrays' dtypes, shapes, strides and offsets, on which of them share memory,
on the flags, and on which scalars are zero or one. Every microsecond here shows in a small call,
so arguments go by their positions and few functions are called.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import copysign
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import Buffer
from pyopencl.array import Array

from clblas.calls.array import Array as OwnArray
from clblas.calls.host_memory import places_of
from clblas.calls.operands import PARENT, SIZE, origin_of
from clblas.calls.tokens import token_for
from clblas.core.elements import STORED
from clblas.runtime.in_place import window_alignment
from clblas.runtime.memory import PooledBuffer
from clblas.runtime.selection import default_queue
from clblas.runtime.workspaces import workspace_of

REAL_TYPES = frozenset((float, np.float32, np.float64))
SCALAR_TYPES = REAL_TYPES | {complex, np.complex64, np.complex128}
NUMBER_TYPES = frozenset((bool, int, float, complex, *(each.dtype.type for each in STORED)))

_FLAG_TYPES = frozenset((int, bool, str, type(None), type, np.int32, np.int64, np.bool_))
# Outside these limits, rounding to single precision may give zero, infinity or one.
_TINY, _HUGE, _CLOSE = 1e-37, 1e38, 1e-7
# A longer sequence of integers is data, and is unlikely to come again.
_LONGEST_FLAG = 8
_ONE, _ZERO, _NEGATIVE_ZERO = object(), object(), object()


def describe_call(given: Sequence[Any], key: list[Any]) -> cl.CommandQueue | None:
    """Add a call's arguments to `key`, and return its queue; None if no key can describe it."""
    queue, on_host = None, None
    roots: list[object] = []
    buffer: Any
    root: object
    extent: object
    for value in given:
        kind = type(value)
        if kind is OwnArray and (layout := value._layout_token):
            root = value.base_data.int_ptr
            roots.append(root)
            key.append(layout)
            key.append(roots.index(root))
            value = value.queue
        elif kind in _FLAG_TYPES:
            key.append(value)
            continue
        elif kind in REAL_TYPES:
            if value == 1.0:
                key.append(_ONE)
            elif value == 0.0:
                # Zeros of either sign are equal, so only the key can tell them apart.
                key.append(_ZERO if copysign(1.0, value) > 0.0 else _NEGATIVE_ZERO)
            elif _TINY < abs(value) < _HUGE and abs(value - 1) > _CLOSE:
                key.append(float)
            else:
                return None
            continue
        elif isinstance(value, Array):
            buffer = value.base_data
            if (buffer_kind := type(buffer)) is PooledBuffer:
                root, extent = buffer.int_ptr, buffer.capacity
            elif buffer_kind is Buffer and buffer.get_info(PARENT) is None:
                root, extent = buffer.int_ptr, buffer.get_info(SIZE)
            else:
                root, start, size = origin_of(buffer)
                extent = start, size, value.allocator is None
            layout = value.dtype, value.shape, value.strides, value.offset, extent
            if kind is OwnArray and buffer_kind is PooledBuffer:
                layout = value.__dict__["_layout_token"] = token_for(
                    value.__dict__, buffer.capacity
                )
            roots.append(root)
            key.append(layout)
            key.append(roots.index(root))
            value = value.queue
        elif kind is cl.CommandQueue:
            key.append((kind,))
        elif isinstance(value, np.ndarray):
            key.append((value.dtype, value.shape, value.strides, value.flags.writeable))
            on_host = [*(on_host or ()), value]
            continue
        elif (other := _describe_other(value)) is not None:
            key.append(other)
            continue
        else:
            return None
        # Sharing one queue shows, at little cost, that the arrays share its context.
        if value is not queue:
            if value is None or (queue is not None and value != queue):
                return None
            queue = value
        elif value is None:
            return None
    if on_host:
        queue = queue or default_queue()
        alignment = window_alignment(workspace_of(queue).device)
        # Different arrays that each own their memory are apart and aligned, wherever they lie.
        owners = {id(array) for array in on_host if array.flags.owndata}
        if alignment > 1 or len(owners) < len(on_host):
            key += places_of(on_host, alignment)
    return queue


def describe_numbers_by_type(given: Sequence[Any], key: list[Any]) -> cl.CommandQueue | None:
    """Like `describe_call`, for a routine that passes every number on as a `Literal`."""
    others = []
    for value in given:
        kind = type(value)
        if kind in NUMBER_TYPES:
            # Only uint64 holds the largest integers.
            key.append(kind is int and value >= 2**63)
            value = kind
        others.append(value)
    return describe_call(others, key)


def describe_numbers_by_value(given: Sequence[Any], key: list[Any]) -> cl.CommandQueue | None:
    """Like `describe_call`, for a routine whose plan holds its numbers, such as a filter's."""
    others = []
    for value in given:
        values = value if type(value) in (list, tuple) else [value]
        is_setting = all(type(each) in NUMBER_TYPES or type(each) is str for each in values)
        # Unlike equality, a repr tells the two zeros apart, and finds NaN again.
        others.append(repr(value) if is_setting and 0 < len(values) <= _LONGEST_FLAG else value)
    return describe_call(others, key)


def _describe_other(value: Any) -> object:
    kind = type(value)
    if kind in SCALAR_TYPES:
        return _describe_complex(complex(value))
    if isinstance(value, np.dtype):
        return (np.dtype, value)
    if kind is list or kind is tuple:
        if all(isinstance(each, cl.Event) for each in value):
            return (cl.Event, bool(value))
        if len(value) <= _LONGEST_FLAG and all(type(each) is int for each in value):
            return (kind, *value)
    return None


def _describe_complex(value: complex) -> Hashable | None:
    signs = copysign(1, value.real), copysign(1, value.imag)
    if value == 0 or value == 1:
        return complex, value, signs
    parts = abs(value.real), abs(value.imag)
    if _TINY < max(parts) < _HUGE and abs(value - 1) > _CLOSE:
        return complex, value.imag != 0, *signs
    return None

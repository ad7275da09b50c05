"""The key under which a call's plan is kept.

A plan depends on the arrays' layouts, on which of them share memory, on the flags, and on which
scalars are zero or one. A key starts with one entry for each argument. Every microsecond here
shows in a small call, so arguments go by their positions and few functions are called.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import copysign
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.calls.device_array import DeviceArray
from clblas.calls.host_memory import mapped_arrays, places_of
from clblas.core.elements import STORED
from clblas.runtime.in_place import window_alignment
from clblas.runtime.selection import default_queue
from clblas.runtime.workspaces import workspace_of

REAL_TYPES = frozenset((float, np.float32, np.float64))
SCALAR_TYPES = REAL_TYPES | {complex, np.complex64, np.complex128}
NUMBER_TYPES = frozenset((bool, int, float, complex, *(each.dtype.type for each in STORED)))

FLAG_TYPES = frozenset((int, bool, str, type(None), type, np.int32, np.int64, np.bool_))
# Outside these limits, rounding to single precision may give zero, infinity or one.
_TINY, _HUGE, _CLOSE = 1e-37, 1e38, 1e-7
# A longer sequence of integers is data, and is unlikely to come again.
_LONGEST_FLAG = 8
_ONE, _ZERO, _NEGATIVE_ZERO, _UNKNOWN, _QUEUE, _ON_HOST = (object() for _ in range(6))


def describe_call(
    given: Sequence[Any], key: list[Any], flags: frozenset[Any], describe: Callable[[Any], object]
) -> cl.CommandQueue | None:
    """Add a call's arguments to `key`, and return its queue; None if no key can describe it.

    Values of the types in `flags` are their own entries, and `describe` gives those of the rest.
    """
    queue, on_host, roots, is_unusual, is_shared = None, None, [], False, False
    for value in given:
        if type(value) in flags:
            key.append(value)
            continue
        if isinstance(value, DeviceArray):
            storage, own = value.storage, value.queue
            key.append(value.layout)
            if storage.root in roots:
                is_shared = True
            roots.append(storage.root)
            if storage.start:
                is_unusual = True
            if own is queue and own is not None:
                continue
        elif (entry := describe(value)) is _QUEUE:
            key.append(entry)
            own = value
        elif entry is _ON_HOST:
            key.append((value.dtype, value.shape, value.strides, value.flags.writeable))
            on_host = [*(on_host or ()), value]
            continue
        elif entry is _UNKNOWN:
            return None
        else:
            key.append(entry)
            continue
        # Sharing one queue shows, at little cost, that the arrays share its context.
        if own is None or (queue is not None and own != queue):
            return None
        queue = own
    if is_shared:
        key.append(tuple(map(roots.index, roots)))
    if is_unusual:
        storages = [value.storage for value in given if isinstance(value, DeviceArray)]
        key += [(each.start, each.is_virtual, each.allocator is None) for each in storages]
    if on_host:
        queue = queue or default_queue()
        alignment = window_alignment(workspace_of(queue).device)
        # Different arrays that each own their memory are apart and aligned, wherever they lie.
        owners = {id(array) for array in on_host if array.flags.owndata}
        if alignment > 1 or len(owners) < len(on_host):
            if len(mapped_arrays(on_host)) > 1:
                return None
            key += places_of(on_host, alignment)
    return queue


def describe_argument(value: Any) -> object:
    """The entry for anything but a flag or an array on a device."""
    kind = type(value)
    if kind in REAL_TYPES:
        if value == 1.0:
            return _ONE
        if value == 0.0:
            # Zeros of either sign are equal, so only the key can tell them apart.
            return _ZERO if copysign(1.0, value) > 0.0 else _NEGATIVE_ZERO
        is_ordinary = _TINY < abs(value) < _HUGE and abs(value - 1) > _CLOSE
        return float if is_ordinary else _UNKNOWN
    if kind is cl.CommandQueue:
        return _QUEUE
    if isinstance(value, np.ndarray):
        return _ON_HOST if kind is np.ndarray or not np.ma.isMaskedArray(value) else _UNKNOWN
    if kind in SCALAR_TYPES:
        return _describe_complex(complex(value))
    if isinstance(value, np.dtype):
        return np.dtype, value
    if kind is list or kind is tuple:
        if all(isinstance(each, cl.Event) for each in value):
            return cl.Event, bool(value)
        if len(value) <= _LONGEST_FLAG and all(type(each) is int for each in value):
            return kind, *value
    return _UNKNOWN


def describe_number_by_type(value: Any) -> object:
    """Like `describe_argument`, for a routine that passes every number on as a `Literal`."""
    if (kind := type(value)) in NUMBER_TYPES:
        # Only uint64 holds the largest integers.
        return kind, kind is int and value >= 2**63
    return describe_argument(value)


def describe_numbers_by_value(value: Any) -> object:
    """Like `describe_argument`, for a routine whose plan holds its numbers, such as a filter's."""
    values = value if type(value) in (list, tuple) else [value]
    is_setting = all(type(each) in NUMBER_TYPES or type(each) is str for each in values)
    # Unlike equality, a repr tells the two zeros apart, and finds NaN again.
    is_short = 0 < len(values) <= _LONGEST_FLAG
    return repr(value) if is_setting and is_short else describe_argument(value)


def _describe_complex(value: complex) -> object:
    signs = copysign(1, value.real), copysign(1, value.imag)
    if value == 0 or value == 1:
        return complex, value, signs
    parts = abs(value.real), abs(value.imag)
    if _TINY < max(parts) < _HUGE and abs(value - 1) > _CLOSE:
        return complex, value.imag != 0, *signs
    return _UNKNOWN

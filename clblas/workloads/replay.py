"""A routine's call as JSON, without its arrays' entries, and that call again on zeros."""

from __future__ import annotations

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clblas.array.array import Array
from clblas.array.creation import zeros
from clblas.calls.device_array import DeviceArray
from clblas.calls.registry import ROUTINES
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.errors import ArgumentValueError
from clblas.core.layouts import Layout

_DTYPES = {element.name: dtype for dtype, element in STORED_BY_DTYPE.items()}


class _IndescribableError(Exception):
    """An argument is more than numbers, words and arrays, as a fused function is."""


def described(
    routine: Any, names: Sequence[str], given: Sequence[Any], count: int
) -> dict[str, Any] | None:
    """A call, if zeros can stand for its arrays. The first `count` were given by position."""
    path = f"{routine.__module__}.{routine.__name__}".removeprefix("clblas.")
    # Zeros are no valid pattern of a sparse matrix.
    if ROUTINES.get(path) is not routine or path.startswith("sparse."):
        return None
    memories: list[object] = []

    def describe(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, DeviceArray):
            (element, shape, strides, offset), root = value.layout, value.storage.root
            memories.extend([root] * (root not in memories))
            return {"device": [element.name, shape, strides, offset, memories.index(root)]}
        if isinstance(value, np.ndarray):
            return {"host": [name_of(value.dtype), value.shape, value.strides]}
        if isinstance(value, np.generic):
            return {"number": [name_of(value.dtype), describe(value.item())]}
        if isinstance(value, np.dtype | type):
            return {"dtype": [name_of(np.dtype(value))]}
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if type(value) in (list, tuple):
            return {type(value).__name__: [describe(each) for each in value]}
        raise _IndescribableError

    def name_of(dtype: np.dtype[Any]) -> str:
        if dtype not in STORED_BY_DTYPE:
            raise _IndescribableError
        return STORED_BY_DTYPE[dtype].name

    try:
        values = [
            None if name in ("queue", "wait_for") else describe(value)
            for name, value in zip(names, given, strict=True)
        ]
    except _IndescribableError:
        return None
    keywords = dict(zip(names[count:], values[count:], strict=True))
    return {"function": path, "args": values[:count], "kwargs": keywords}


def replay(queue: cl.CommandQueue, function: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Make a call that was described. Arrays that shared memory do so again."""
    if function not in ROUTINES:
        raise ArgumentValueError(f"there is no function {function!r}")
    sizes: dict[int, int] = {}
    arrays: list[tuple[Array, int]] = []

    def on_device(dtype: str, shape: Any, strides: Any, offset: int, memory: int) -> Array:
        element, (low, high) = STORED_BY_DTYPE[_DTYPES[dtype]], _reach(shape, strides)
        if offset + low < 0:
            raise ArgumentValueError(f"an array of {function} starts before its memory")
        sizes[memory] = max(sizes.get(memory, 0), (offset + high + 1) * element.size)
        # It gets its storage once all that share that are known.
        array = Array(Layout(element, tuple(shape), tuple(strides), offset), unknown, queue)
        arrays.append((array, memory))
        return array

    def made(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, parts),) = value.items()
        return makers[kind](*map(made, parts))

    makers: dict[str, Any] = {
        "device": on_device,
        "host": _on_host,
        "number": lambda dtype, number: _DTYPES[dtype].type(number),
        "dtype": _DTYPES.__getitem__,
        "complex": complex,
        "list": lambda *parts: list(parts),
        "tuple": lambda *parts: parts,
    }
    unknown = zeros(0, np.uint8, queue=queue).storage
    routine, keywords = ROUTINES[function], {name: made(each) for name, each in kwargs.items()}
    bound = inspect.signature(routine).bind(*map(made, args), **keywords)
    storages = {key: zeros(size, np.uint8, queue=queue).storage for key, size in sizes.items()}
    for array, memory in arrays:
        array.storage = storages[memory]
    if "queue" in bound.signature.parameters:
        bound.arguments["queue"] = queue
    routine(*bound.args, **bound.kwargs)


def _on_host(dtype: str, shape: Any, strides: Any) -> Any:
    low, high = _reach(shape, strides)
    memory = np.zeros(high - low + _DTYPES[dtype].itemsize, np.uint8)
    return np.ndarray(shape, _DTYPES[dtype], memory, -low, strides)


def _reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """How far an array's entries lie before its first, and after it."""
    if not all(type(each) is int for each in (*shape, *strides)) or min(shape, default=0) < 0:
        raise ArgumentValueError(f"no array has the shape {shape} and the strides {strides}")
    ends = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True) if math.prod(shape)]
    return sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)

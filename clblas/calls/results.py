"""How a routine's results reach its caller."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from clblas.core.views import View
from clblas.runtime.workspaces import Workspace


class Result(NamedTuple):
    """An array that a call returns."""

    view: View
    # The argument that is written in place, if one is. Otherwise `view` is all of a new buffer.
    argument: str | None = None
    # Of a vector on the host, the part that the call changes: the rest may be another operand's.
    changed: slice | None = None


def allocate(workspace: Workspace, view: View, allocator: Any) -> Any:
    """The buffer of a new result. Like pyopencl's own operations, it uses the operands' pool."""
    size = view.size * view.element.size
    if allocator is None or size == 0:
        return workspace.allocate_result(size)
    workspace.check_fits(size)
    return allocator(size)


def blank_array(workspace: Workspace, view: View) -> Array:
    """A pattern for `filled`: an array with no memory of its own."""
    dtype, strides = view.element.dtype, _byte_strides(view)
    return Array(workspace.context, view.shape, dtype, data=workspace.counter, strides=strides)


def filled(
    blank: Array, queue: cl.CommandQueue, buffer: Any, allocator: Any, event: cl.Event
) -> Array:
    """Copying an array takes a fraction of the time that pyopencl needs to construct one."""
    array = copy.copy(blank)
    array.queue, array.allocator, array.events = queue, allocator, [event]
    array.base_data = buffer if array.size else None
    return array


def host_array(queue: cl.CommandQueue, view: View, buffer: Any, event: cl.Event) -> NDArray[Any]:
    flat = np.empty(view.size, view.element.dtype)
    if view.size:
        cl.enqueue_copy(queue, flat.view(np.uint8), buffer, wait_for=[event])
    return np.ndarray(view.shape, flat.dtype, flat.view(np.uint8), strides=_byte_strides(view))


def write_back(target: NDArray[Any], values: NDArray[Any], changed: slice | None) -> None:
    if changed is None or target.ndim != 1:
        target[...] = values
    else:
        target[changed] = values[changed]


def record_event(arrays: Iterable[Array], awaited: list[cl.Event], event: cl.Event) -> None:
    """Note on arrays that `event` comes last. It follows `awaited`, so those can go.

    pyopencl's `add_event` would keep them, and blocks once it has a dozen.
    """
    done = set(map(id, awaited))
    for array in arrays:
        # Views of one array share this list.
        array.events[:] = [*(other for other in array.events if id(other) not in done), event]


def _byte_strides(view: View) -> tuple[int, ...]:
    return tuple(stride * view.element.size for stride in view.strides)

"""How a routine's results reach its caller."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clblas.core.views import View
from clblas.runtime.timeline import ArrayEvents
from clblas.runtime.workspaces import Workspace


class Result(NamedTuple):
    """An array that a call returns."""

    view: View
    # The argument that is written in place, if one is. Otherwise `view` is all of a new buffer.
    argument: str | None = None


Outcome: TypeAlias = Result | tuple[Result, ...]

_array_attributes: dict[str, Any] = {}


def attributes_of(workspace: Workspace, view: View) -> dict[str, Any]:
    """Those of a device array for `view`, but for its memory and events.

    Copying them takes a fraction of the time that pyopencl needs to construct an array.
    """
    if not _array_attributes:
        empty = Array(workspace.context, (0,), np.float32)
        _array_attributes.update(vars(empty), context=None)
    size = view.size
    return {
        **_array_attributes,
        "context": workspace.context,
        "queue": workspace.queue,
        "shape": view.shape,
        "strides": view.byte_strides,
        "dtype": view.element.dtype,
        "size": size,
        "nbytes": size * view.element.size,
    }


def replace_events(array: Array, event: cl.Event) -> None:
    """Note that `event` follows all that the array's events stood for. They stay private."""
    events = array.__dict__["events"]
    events[:] = (event,)
    if isinstance(events, ArrayEvents):
        events.span = None


def record_event(arrays: Iterable[Array], awaited: list[cl.Event], event: cl.Event) -> None:
    """Note on arrays that `event` comes last. It follows `awaited`, so those can go.

    pyopencl's `add_event` would keep them, and blocks once it has a dozen.
    """
    done = set(map(id, awaited))
    for array in arrays:
        # Views of one array share this list.
        array.events[:] = [*(other for other in array.events if id(other) not in done), event]

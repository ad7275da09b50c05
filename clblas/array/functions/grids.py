"""What numpy builds from the slices in square brackets: `r_`, `c_`, `mgrid` and `ogrid`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from clblas.array.functions import joining, making
from clblas.array.functions.conversion import asarray, device_array, queue_among
from clblas.array.functions.dtypes import result_type
from clblas.calls.arguments import Queue
from clblas.calls.keys import NUMBER_TYPES

__all__ = ["c_", "mgrid", "ogrid", "r_"]


class Indexed:
    """A function that is called with square brackets."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __getitem__(self, index: Any) -> Any:
        return self._function(index)


def _line(entry: slice, queue: Queue = None) -> Any:
    """An imaginary step is a count of points, the last of which is the stop."""
    start = 0 if entry.start is None else entry.start
    if isinstance(entry.step, complex):
        return making.linspace(start, entry.stop, int(abs(entry.step)), device=queue)
    return making.arange(start, entry.stop, entry.step, device=queue)


def _parts(index: Any) -> list[Any]:
    """Arrays of one dtype, which Python's numbers take from the others."""
    queue = queue_among(entries := index if isinstance(index, tuple) else (index,))
    parts = [_line(each, queue) if isinstance(each, slice) else each for each in entries]
    parts = [each if type(each) in NUMBER_TYPES else device_array(each, queue) for each in parts]
    dtype = result_type(*parts)
    return [making.array(asarray(each, dtype, device=queue), copy=None, ndmin=1) for each in parts]


def _open_grid(index: Any) -> Any:
    if not isinstance(index, tuple):
        return _line(index)
    return making.meshgrid(*_parts(index), copy=False, sparse=True, indexing="ij")


def _dense_grid(index: Any) -> Any:
    if not isinstance(index, tuple):
        return _line(index)
    return joining.stack(making.meshgrid(*_parts(index), copy=False, indexing="ij"))


def _columns(index: Any) -> Any:
    return joining.concatenate([a if a.ndim > 1 else a[:, None] for a in _parts(index)], -1)


r_, c_ = Indexed(lambda index: joining.concatenate(_parts(index))), Indexed(_columns)
mgrid, ogrid = Indexed(_dense_grid), Indexed(_open_grid)

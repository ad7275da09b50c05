"""Whether views share memory."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.symbols import of_sizes
from clblas.core.views import View

# The exact problem is NP-hard. Past this effort the answer is "they may".
_MAX_WORK = 10_000
# numpy refuses a null address, and nothing is ever read from this one.
BASE_ADDRESS = 1 << 12


def overlap(first: View, second: View) -> bool:
    """Whether the views have a byte in common. Interleaved rows or blocks do not."""
    if first.memory.root != second.memory.root or first.size == 0 or second.size == 0:
        return False
    return bool(_outlines_overlap(*_numbers(first), *_numbers(second)))


@of_sizes
def _outlines_overlap(*numbers: int) -> bool:
    """The arguments are the `_numbers` of two views. Those of a new shape come here each time."""
    split = 3 + 2 * numbers[0]
    return arrays_overlap(_outline(*numbers[:split]), _outline(*numbers[split:]))


def arrays_overlap(first: NDArray[Any], second: NDArray[Any]) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def same_elements(first: View, second: View) -> bool:
    """Whether each index leads to the same element in both."""
    return first.memory.root == second.memory.root and _numbers(first) == _numbers(second)


def overlaps_itself(view: View) -> bool:
    """Whether two indices lead to one element."""
    if view.size == 0:
        return False
    reach = 0
    for stride, length in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if length > 1 and stride <= reach:
            return _axes_collide(view)
        reach += (length - 1) * stride
    return False


def _axes_collide(view: View) -> bool:
    # Two colliding indices differ first on some axis; shift one of them to 0 on that axis.
    for axis, length in enumerate(view.shape):
        if overlap(view.sliced(axis, 0, 1), view.sliced(axis, 1, length - 1)):
            return True
        view = view.sliced(axis, 0, 1)
    return False


def _numbers(view: View) -> tuple[int, ...]:
    size = view.element.size
    start = view.memory.start + view.offset * size
    return len(view.shape), size, start, *view.shape, *view.byte_strides


def _outline(rank: int, size: int, start: int, *axes: int) -> NDArray[Any]:
    return outline(f"|V{size}", start, axes[:rank], axes[rank:])


def outline(
    typestr: str, start: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> NDArray[Any]:
    """A numpy array whose addresses count from `start`, with no memory behind them."""
    place = {"data": (BASE_ADDRESS + start, True), "shape": shape, "strides": strides}
    interface = {"version": 3, "typestr": typestr, **place}
    return np.asarray(SimpleNamespace(__array_interface__=interface))

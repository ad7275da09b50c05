"""The steps of a plan that bring host memory to the device and back.

They name host arrays by their places in a list, so that a kept plan runs on other arrays.
"""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_size_t
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

HostArrays = Sequence[NDArray[Any]]


class Part(NamedTuple):
    """Some entries of a host array, in the order that the device's copy has them."""

    array: int
    axes: tuple[int, ...]
    # It applies after the axes are permuted. A lone slice counts through all axes as one.
    selection: tuple[Any, ...] | slice
    # Whether numpy can give these entries as a view.
    is_view: bool = True

    def of(self, arrays: HostArrays) -> NDArray[Any]:
        array: NDArray[Any] = arrays[self.array]
        if array.ndim > 1:
            array = array.transpose(self.axes)
        if not isinstance(self.selection, slice):
            return array[self.selection]  # type: ignore[no-any-return]
        return array.reshape(-1)[self.selection] if self.is_view else array.flat[self.selection]

    def assign(self, arrays: HostArrays, values: NDArray[Any]) -> None:
        """`values` is flat."""
        if self.is_view:
            target = self.of(arrays)
            target[...] = values.reshape(target.shape)
        else:
            arrays[self.array].transpose(self.axes).flat[self.selection] = values


class Transfer(NamedTuple):
    """A dense copy in a buffer of its own, which is filled before the launches that use it, or
    emptied after them, or both."""

    slot: int
    dtype: np.dtype[Any]
    # In bytes: where the entries start in the buffer, and how much they take.
    start: int
    size: int
    source: Part | None
    target: Part | None
    # Whether the target is a new array, with the layout of the copy.
    makes_result: bool = False


class Window(NamedTuple):
    """Host memory that the device uses where it lies. Operands that overlap share a window."""

    slot: int
    # The window starts `lead` bytes before the first entry of this array.
    array: int
    lead: int
    size: int
    # The bytes that the launches may write.
    written: tuple[range, ...] = ()


def address_of(array: NDArray[Any]) -> int:
    # numpy's ABI puts the pointer straight after the object's header. Its Python interfaces take
    # ten times as long to give it.
    return c_size_t.from_address(id(array) + object.__basicsize__).value


def aligned_bytes(size: int, alignment: int) -> NDArray[np.uint8]:
    """The memory goes on to the next multiple of `alignment`."""
    spare = np.empty(size + 2 * alignment, np.uint8)
    start = -address_of(spare) % alignment
    return spare[start : start + size]


def raw_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The bytes of a contiguous array, in the order of memory."""
    return array.ravel("K").view(np.uint8)

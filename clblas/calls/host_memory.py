"""Which host arrays share memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from clblas.core.overlap import arrays_overlap
from clblas.runtime.transfers import HostArrays, Part, address_of


class Place(NamedTuple):
    """Where an array lies in the range of addresses that it shares with those it may overlap."""

    # The first of those arrays.
    owner: int
    # In bytes: from the start of the range to the array's first entry, and the whole range.
    lead: int
    size: int
    # Whether its address is a multiple of its item size.
    is_aligned: bool


def places_of(arrays: Sequence[NDArray[Any]], alignment: int) -> list[Place]:
    """Each range starts at a multiple of `alignment`."""
    addresses = [address_of(array) for array in arrays]
    spans = []
    for index, (array, address) in enumerate(zip(arrays, addresses, strict=True)):
        low, high = (address, address + array.nbytes) if array.flags.forc else byte_bounds(array)
        spans.append((low - low % alignment, high, index))
    ranges: list[tuple[int, int, list[int]]] = []
    for low, high, index in sorted(spans):
        if ranges and low < ranges[-1][1]:
            start, end, members = ranges.pop()
            ranges.append((start, max(end, high), [*members, index]))
        else:
            ranges.append((low, high, [index]))
    places: list[Any] = [None] * len(arrays)
    for start, end, members in ranges:
        for index in members:
            address = addresses[index]
            is_aligned = address % (arrays[index].itemsize or 1) == 0
            places[index] = Place(min(members), address - start, end - start, is_aligned)
    return places


def parts_overlap(first: Part, second: Part, arrays: HostArrays) -> bool:
    if first.is_view and second.is_view:
        return arrays_overlap(first.of(arrays), second.of(arrays))
    return bool(np.isin(_addresses(first, arrays), _addresses(second, arrays)).any())


def parts_coincide(first: Part, second: Part, arrays: HostArrays) -> bool:
    """Whether two vectors have the same entries, in the same order."""
    return np.array_equal(_addresses(first, arrays), _addresses(second, arrays))


def _addresses(vector: Part, arrays: HostArrays) -> NDArray[np.intp]:
    assert isinstance(vector.selection, slice)
    array = np.atleast_1d(arrays[vector.array].transpose(vector.axes))
    indices = np.unravel_index(np.arange(*vector.selection.indices(array.size)), array.shape)
    return address_of(array) + np.tensordot(array.strides, indices, 1)

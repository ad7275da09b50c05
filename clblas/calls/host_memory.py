"""Which host arrays share memory."""

from __future__ import annotations

import mmap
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
    """Each range starts and ends at a multiple of `alignment`."""
    places, spans = [], []
    for index, array in enumerate(arrays):
        address = address_of(array)
        low, high = (address, address + array.nbytes) if array.flags.forc else byte_bounds(array)
        low, high = low - low % alignment, high + -high % alignment
        places.append(Place(index, address - low, high - low, address % (array.itemsize or 1) == 0))
        spans.append((low, high, index))
    spans.sort()
    start, end, first = 0, 0, 0
    for last, (low, high, _) in enumerate(spans):
        if low >= end:
            start, end, first = low, high, last
            continue
        end, members = max(end, high), spans[first : last + 1]
        owner = min(index for _, _, index in members)
        for _, _, index in members:
            lead = address_of(arrays[index]) - start
            places[index] = Place(owner, lead, end - start, places[index].is_aligned)
    return places


def mapped_arrays(arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Those that lie in memory maps, which may share their bytes at different addresses."""
    return [array for array in arrays if isinstance(array.base, np.memmap | mmap.mmap)]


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

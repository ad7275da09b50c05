"""Where in a file an array lies. Two maps of one file share memory at different addresses."""

from __future__ import annotations

import mmap
import os
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.overlap import arrays_overlap, outline


class FilePlace(NamedTuple):
    # None is a file with no name, which may be any other.
    file: Hashable | None
    # Of the array's first entry, in bytes.
    offset: int
    is_writable: bool


def file_place(array: NDArray[Any]) -> FilePlace | None:
    """None if the array is not in a mapped file. Only Linux tells of maps other than numpy's."""
    owner: Any = array
    while not isinstance(base := getattr(owner, "base", None), mmap.mmap | None):
        owner = base
    if not array.size or (isinstance(owner, np.ndarray) and owner.flags.owndata):
        return None
    if sys.platform == "linux":
        return _place_of_address(array.ctypes.data)
    return _place_in_memmap(array, owner) if isinstance(owner, np.memmap) else None


def overlap_in_a_file(first: NDArray[Any], second: NDArray[Any]) -> bool:
    if not ((one := file_place(first)) and (other := file_place(second))):
        return False
    if one.file and other.file and one.file != other.file:
        return False
    return arrays_overlap(_at_offset(first, one.offset), _at_offset(second, other.offset))


def _place_of_address(address: int) -> FilePlace | None:
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, offset, device, inode, *_ = line.split()
        start, end = (int(each, 16) for each in span.split(b"-"))
        if start <= address < end and int(inode):
            offset_in_file = int(offset, 16) + address - start
            return FilePlace((device, inode), offset_in_file, b"w" in permissions)
    return None


def _place_in_memmap(array: NDArray[Any], whole: np.memmap[Any, Any]) -> FilePlace:
    file = None
    if whole.filename and os.path.exists(whole.filename):
        status = os.stat(whole.filename)
        file = status.st_dev, status.st_ino
    return FilePlace(file, whole.offset + array.ctypes.data - whole.ctypes.data, whole.mode != "r")


def _at_offset(array: NDArray[Any], offset: int) -> NDArray[Any]:
    return outline(f"|V{array.itemsize}", offset, array.shape, array.strides)

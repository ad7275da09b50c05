"""A product whose operands and result stay on the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import BY_DTYPE, Element
from clblas.core.errors import OutOfMemoryError
from clblas.core.file_maps import overlap_in_a_file
from clblas.core.functions import Function
from clblas.core.overlap import arrays_overlap

HostArray = NDArray[Any]
# A slice for each axis of C.
Tile = tuple[slice, ...]


class HostProduct(NamedTuple):
    """C = activation(alpha (A1 B1 + A2 B2 + ...) + beta initial + bias).

    All are matrices, or stacks of them with the same leading axes. The inputs may have any dtype,
    and are cast to `element` on their way. C is of `element`, or of its wide form.
    """

    element: Element
    pairs: Sequence[tuple[HostArray, HostArray]]
    c: HostArray
    alpha: complex = 1
    beta: complex = 0
    # It is None if beta is zero, and may be C itself.
    initial: HostArray | None = None
    conjugates: tuple[bool, bool] = (False, False)
    # A vector, which is added to each row or else to each column.
    bias: HostArray | None = None
    bias_is_row: bool = True
    activation: Function | None = None
    precision: str = "strict"

    @property
    def output(self) -> Element:
        return BY_DTYPE[self.c.dtype]

    @property
    def depth(self) -> int:
        """The terms in each sum."""
        return sum(a.shape[-1] for a, _ in self.pairs)


def new_result(shape: tuple[int, ...], element: Element, order: Any = "C") -> HostArray:
    try:
        return np.empty(shape, element.dtype, order)
    except (MemoryError, ValueError):
        raise OutOfMemoryError(
            f"the host has no memory for a result of shape {shape} and dtype {element}; have it "
            "written to a numpy.memmap, or split the problem into blocks"
        ) from None


def apart_from(output: HostArray, operand: HostArray) -> HostArray:
    """The operand as it is now, since tiles of the output are written while it is still read."""
    is_shared = arrays_overlap(operand, output) or overlap_in_a_file(output, operand)
    return snapshot(operand) if is_shared else operand


def snapshot(array: HostArray) -> HostArray:
    """A read-only copy, in which an axis that is broadcast still takes no memory."""
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    try:
        return np.broadcast_to(distinct.copy("K"), array.shape)
    except MemoryError:
        raise OutOfMemoryError(
            f"the host has no memory to copy an operand of shape {array.shape}, which could change "
            "while it is read; put it in a file of its own, and map that with mode 'r'"
        ) from None

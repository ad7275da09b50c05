"""`Array.flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from clblas.array.functions import making, selecting


class Flat:
    """An array's entries in C order, whatever its strides, to read and to assign."""

    __slots__ = ("base",)

    def __init__(self, array: Any) -> None:
        self.base = array

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.base.reshape(-1))

    def __getitem__(self, index: Any) -> Any:
        return self.base.reshape(-1)[index].copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        """As in `put`, the values are repeated if they are too few."""
        queue = self.base.queue
        if isinstance(index, slice):
            places = making.arange(*index.indices(len(self)), device=queue)
        else:
            places = making.arange(len(self), device=queue)[index]
        selecting.put(self.base, places, values)

"""Where the entries of an array lie in its memory."""

from __future__ import annotations

import math
from typing import NamedTuple

from clblas.core.elements import Element


class Layout(NamedTuple):
    """Strides and the offset count entries."""

    element: Element
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.element.size

    def is_dense(self, order: str) -> bool:
        """Whether it is contiguous in C or in Fortran order, as numpy judges that."""
        step, way = 1, -1 if order == "C" else 1
        for length, stride in zip(self.shape[::way], self.strides[::way], strict=True):
            if length > 1 and stride != step:
                return 0 in self.shape
            step *= length
        return True

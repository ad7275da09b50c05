"""The problem that GEMM families solve, and the arguments that their kernels share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.elements import Element
from clblas.families.family import Size
from clblas.runtime.plan import Argument, Plan
from clblas.scalars import Scalar
from clblas.views import TRIANGLE, View

# Waking another of a CPU's cores takes about as long as this many multiplications.
SMALLEST_CPU_TASK = 2**18


class Table(NamedTuple):
    """A row for each product of a batch."""

    # What to add to the offsets of A, B and C.
    offsets: NDArray[np.int64]
    # Its own alpha and beta.
    scalars: NDArray[Any] | None = None


class Product(NamedTuple):
    """C = alpha A B + beta C, for matrices or for batches of them.

    A or B may be structured. If C has a triangle, only that is computed.
    """

    alpha: Scalar
    a: View
    b: View
    beta: Scalar
    c: View
    table: Table | None = None
    # The sum is cut into slices of this many terms, each with its own matrix in C's batch.
    slice_depth: int = 0

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def depth(self) -> int:
        """The length of the sums that one work-group computes."""
        return self.slice_depth or self.a.columns

    @property
    def size(self) -> Size:
        return self.c.rows, self.c.columns, self.depth, self.c.batch

    @property
    def has_triangular_operand(self) -> bool:
        return bool(self.a.zero_triangle or self.b.zero_triangle)

    @property
    def is_uneven(self) -> bool:
        """Whether some tiles of C take much less work than others."""
        return bool(self.c.flags & TRIANGLE) or self.has_triangular_operand

    def transposed(self) -> Product:
        """The same work, as C' = B' A'."""
        table = self.table and self.table._replace(offsets=self.table.offsets[:, [1, 0, 2]])
        return self._replace(
            a=self.b.transposed(), b=self.a.transposed(), c=self.c.transposed(), table=table
        )

    def arguments(self, plan: Plan) -> list[Argument]:
        """The values of PRODUCT_ARGUMENTS in `gemm/product.cl`."""
        tables = [
            None if table is None else plan.upload(np.ascontiguousarray(table))
            for table in self.table or (None, None)
        ]
        return [
            *(self.a.memory, self.a.layout()),
            *(self.b.memory, self.b.transposed().layout()),
            *self.output_arguments(),
            *(*tables, self.c.batch // self.a.batch, self.depth),
        ]

    def output_arguments(self) -> list[Argument]:
        return [self.c.memory, self.c.layout(), self.alpha, self.beta]

    def output_constants(self) -> dict[str, Hashable]:
        """What `write_matrix.cl` needs."""
        return {"output": self.c.element}

"""The problem that GEMM families solve, and the arguments that their kernels share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import BFLOAT16, ELEMENTS, FLOAT16, FLOAT32, Element, common_element
from clblas.core.functions import Function
from clblas.core.scalars import Scalar
from clblas.core.symbols import packed
from clblas.core.views import TRIANGLE, View
from clblas.core.windows import divisor
from clblas.dispatch.family import Size
from clblas.families.common.simd import strided_arguments
from clblas.runtime.plan import Argument, Plan


class Table(NamedTuple):
    """What differs between the products of a batch. Each array has a row for each product."""

    # A row is added to the offsets of A, B and C.
    offsets: NDArray[np.int64]
    # A row holds the product's own alpha and beta.
    scalars: NDArray[Any] | None = None


class Epilogue(NamedTuple):
    """What happens to each entry of C as it is stored."""

    bias: View | None = None
    # Whether the bias has an entry for each column, rather than for each row.
    along_rows: bool = True
    activation: Function | None = None
    # Each product of a batch has its bias this many entries further on.
    batch_step: int = 0
    # If C's columns lie in segments, this is their length and the stride between them.
    segments: tuple[int, int] | None = None
    # These float32 vectors first multiply each row and each column, in every product of a batch.
    scales: tuple[View | None, View | None] = None, None
    # This uint32 vector has a word for each product of a batch. The device skips a product whose
    # word is zero, and those come last.
    gates: View | None = None
    # Whether the words are moduli, and C gets the residues of int8 operands' sums. It is then of
    # uint8, with rows that are aligned and padded to 16 bytes.
    reduces: bool = False

    def transposed(self) -> Epilogue:
        return self._replace(along_rows=not self.along_rows, scales=self.scales[::-1])

    def rows(self, start: int, count: int) -> Epilogue:
        bias, (of_rows, of_columns) = self.bias, self.scales
        return self._replace(
            bias=bias.sliced(0, start, count) if bias and not self.along_rows else bias,
            scales=(of_rows and of_rows.sliced(0, start, count), of_columns),
        )

    def constants(self) -> dict[str, Hashable]:
        bias = None if self.bias is None else "rows" if self.along_rows else "columns"
        activation = self.activation.real if self.activation else None
        scales = tuple(view and ("each" if view.strides[0] else "one") for view in self.scales)
        used = [name for name, it in (("gated", self.gates), ("reduces", self.reduces)) if it]
        return {
            "epilogue": (bias, activation, bool(self.segments)),
            "bias_element": self.bias and self.bias.element,
            "scales": scales,
            **dict.fromkeys(used, "yes"),
        }

    def arguments(self) -> list[Argument]:
        memory, offset, stride = strided_arguments(self.bias)
        length, between = self.segments or (1, 0)
        fields = offset, stride, self.batch_step * stride, between, *divisor(length)
        arguments: list[Argument] = [memory, packed("4q3I4x", *fields)]
        if any(self.scales):
            rows, columns = map(strided_arguments, self.scales)
            arguments += rows[0], columns[0], packed("4q", *rows[1:], *columns[1:])
        if self.gates:
            arguments += self.gates.memory, packed("2q", self.gates.offset, *self.gates.strides)
        return arguments


class Product(NamedTuple):
    """C = alpha A B + beta C, for matrices or for batches of them.

    A or B may be structured. If C has a triangle, only that is computed. If they are all
    real, each of A, B and C may have any stored element. The scalars are of `element`.
    """

    alpha: Scalar
    a: View
    b: View
    beta: Scalar
    c: View
    table: Table | None = None
    # Split-K cuts the sum into slices of this many terms, each with its own matrix in C's batch.
    slice_depth: int = 0
    epilogue: Epilogue | None = None
    # This is the kernels' `Geometry` struct, for an operand that has a WINDOWS flag.
    geometry: bytes | None = None

    @property
    def element(self) -> Element:
        """The element of A and B, or if they are mixed, the one that holds the entries of both."""
        if self.is_mixed:
            return common_element([self.a.element.wide.dtype, self.b.element.wide.dtype])
        return self.a.element

    @property
    def is_mixed(self) -> bool:
        """Whether the operands are stored in a way that only the load and store seams can serve."""
        a, b, c = self.a.element, self.b.element, self.c.element
        return not (a is b and a in ELEMENTS and c in (a, a.wide))

    @property
    def mixes_plain_reals(self) -> bool:
        """Whether each of A, B and C is of float32 or of a 16-bit type, with no scales."""
        elements = {self.a.element, self.b.element, self.c.element}
        has_scales = self.epilogue and any(self.epilogue.scales)
        return elements <= {FLOAT32, FLOAT16, BFLOAT16} and not has_scales

    @property
    def depth(self) -> int:
        """The length of the sums that one work-group computes."""
        return self.slice_depth or self.a.columns

    @property
    def size(self) -> Size:
        shape, depth = self.c.shape, self.slice_depth or self.a.shape[-1]
        return shape[-2], shape[-1], depth, shape[0] if len(shape) == 3 else 1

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
        epilogue = self.epilogue and self.epilogue.transposed()
        a, b, c = self.b.transposed(), self.a.transposed(), self.c.transposed()
        return Product(
            self.alpha, a, b, self.beta, c, table, self.slice_depth, epilogue, self.geometry
        )

    def rows(self, start: int, count: int) -> Product:
        """The work for these rows of C. No operand may have a triangle."""
        epilogue = self.epilogue and self.epilogue.rows(start, count)
        a, c = (view.sliced(-2, start, count) for view in (self.a, self.c))
        return self._replace(a=a, c=c, epilogue=epilogue)

    def member(self, index: int) -> Product:
        """One product of a batch that has no table, with one bias for all."""
        a, b, c = (
            view.sliced(0, index, 1)._replace(shape=view.shape[1:], strides=view.strides[1:])
            if len(view.shape) == 3
            else view
            for view in (self.a, self.b, self.c)
        )
        epilogue = self.epilogue
        if epilogue and epilogue.gates:
            epilogue = epilogue._replace(gates=epilogue.gates.sliced(0, index, 1))
        return self._replace(a=a, b=b, c=c, epilogue=epilogue)

    def arguments(self, plan: Plan) -> list[Argument]:
        """The values of PRODUCT_ARGUMENTS in `gemm/product.cl`."""
        a, b = self.a, self.b
        arguments: list[Argument] = [a.memory, a.layout(), b.memory, b.transposed().layout()]
        arguments += *self.output_arguments(), self.c.batch // a.batch, self.depth
        if table := self.table:
            arguments += (
                None if each is None else plan.upload(np.ascontiguousarray(each)) for each in table
            )
        return [*arguments, self.geometry] if self.geometry else arguments

    def output_arguments(self) -> list[Argument]:
        epilogue = self.epilogue.arguments() if self.epilogue else []
        return [self.c.memory, self.c.layout(), self.alpha, self.beta, *epilogue]

    def seam_constants(self) -> dict[str, Hashable]:
        """The constants of the load and store seams. An optional one is left out if unused."""
        constants: dict[str, Hashable] = {
            "inputs": (("a", self.a.element), ("b", self.b.element)),
            "output": self.c.element,
        }
        if self.epilogue:
            constants |= self.epilogue.constants()
        if self.table:
            constants["has_table"] = True
        if self.geometry:
            constants["convolves"] = True
        return constants

"""The rules for the shapes of a product's operands: BLAS's, and numpy's."""

from __future__ import annotations

from clblas.core.errors import ArgumentValueError
from clblas.core.views import broadcast_shapes

Shape = tuple[int, ...]


def check_inner_sizes(a: Shape, b: Shape) -> None:
    if a[-1] != b[-2]:
        raise ArgumentValueError(
            f"op(a) is {a} and op(b) is {b}, but op(b) must have as many rows as op(a) has columns"
        )


def matmul_shapes(a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """The leading axes of a @ b, along which it is a stack of matrices, and its whole shape."""
    terms = b[-2:][:1]
    if not (a and b):
        fault = "but neither may be a scalar"
    elif a[-1:] != terms:
        fault = f"but {a[-1]} and {terms[0]} must be equal"
    elif (stack := broadcast_shapes(a[:-2], b[:-2])) is None:
        fault = "whose leading axes do not broadcast"
    else:
        return stack, (*stack, *a[-2:-1], *b[1:][-1:])
    raise ArgumentValueError(f"a has shape {a} and b has shape {b}, {fault}")

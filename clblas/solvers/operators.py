"""Whatever a solver is given as A or as M, behind one interface."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clblas.array import creation as dense_arrays
from clblas.array.array import Array
from clblas.array.sparse import matrix as sparse
from clblas.array.sparse.matrix import SparseMatrix, dense_operand
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays.matmul import matmul as dense_matmul
from clblas.solvers.preconditioners import Jacobi, Preconditioner


class Operator(NamedTuple):
    # It writes the product with its first argument to its second.
    apply: Callable[[Array, Array], object]
    # A user's function may do anything, such as work on the host, so each iteration calls it.
    can_be_recorded: bool = True
    diagonal: Array | None = None


def accepted(name: str, given: Any) -> Any:
    """A matrix of any kind, with a dense one as an array."""
    import scipy.sparse

    if scipy.sparse.issparse(given) or hasattr(given, "matvec"):
        return given
    return dense_operand(name, given)


def lies_on_device(given: Any) -> bool:
    return isinstance(given, SparseMatrix | Preconditioner | Array)


def operator_for(name: str, given: Any, dtype: np.dtype[Any], queue: cl.CommandQueue) -> Operator:
    if isinstance(given, Preconditioner):
        own = given.astype(dtype)
        diagonal = own.values if isinstance(own, Jacobi) else None
        return Operator(own.apply, diagonal=diagonal)
    if isinstance(given, np.ndarray | Array):
        dense = dense_arrays.asarray(given, dtype, queue)
        return Operator(lambda x, out: dense_matmul(dense, x, out))
    if isinstance(given, SparseMatrix) or not hasattr(given, "matvec"):
        matrix = sparse.to_device(given, dtype, None if isinstance(given, SparseMatrix) else queue)
        return Operator(lambda x, out: sparse.matmul(matrix, x, out))

    def apply(x: Array, out: Array) -> None:
        product = dense_operand(f"what {name}.matvec returned", given.matvec(x))
        if product.shape not in (out.shape, (*out.shape, 1)):
            raise ArgumentValueError(
                f"{name}.matvec returned the shape {product.shape}, but must return {out.shape}"
            )
        if product.dtype.kind == "c" and dtype.kind != "c":
            raise ArgumentTypeError(
                f"{name}.matvec returned {product.dtype} in a real system; make b complex"
            )
        out[...] = product.reshape(out.shape)

    return Operator(apply, can_be_recorded=False)

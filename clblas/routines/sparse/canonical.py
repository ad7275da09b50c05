"""Checks a SciPy matrix, and brings it into CSR form with sorted rows and no repeats."""

from __future__ import annotations

from typing import Any

import numpy as np

from clblas.calls.arguments import describe
from clblas.calls.operands import as_host_array
from clblas.core.errors import ArgumentTypeError, ArgumentValueError

# Kernels count the steps of a merge path in 32 bits, and may look a little past its end.
MAX_STEPS = 2**31 - 2**20


def canonical_csr(matrix: Any) -> Any:
    """A `csr_array` that shares no memory with `matrix`, and keeps its explicit zeros."""
    import scipy.sparse

    if not scipy.sparse.issparse(matrix):
        matrix = as_host_array("the matrix", matrix)
    if len(matrix.shape) != 2:
        raise ArgumentValueError(f"the matrix has shape {matrix.shape}, but must have two axes")
    if matrix.dtype.kind not in "biufc":
        raise ArgumentTypeError(f"the matrix is {describe(matrix)}, but must hold numbers")
    if isinstance(matrix, np.ndarray):
        # SciPy's formats take neither float16 nor the other byte order.
        matrix = scipy.sparse.coo_array(matrix.astype(np.promote_types(matrix.dtype, np.float32)))
    if max(matrix.shape) + matrix.nnz > MAX_STEPS:
        raise ArgumentValueError(
            f"the matrix has shape {matrix.shape} and {matrix.nnz:,} entries, but its longer side "
            f"and its entries may together number at most {MAX_STEPS:,}"
        )
    try:
        # SciPy's conversions trust the indices, as our kernels do.
        csr = _checked(scipy.sparse.csr_array(_checked(matrix.copy())))
    except ValueError as error:
        raise ArgumentValueError(
            f"the indices do not describe a matrix of shape {matrix.shape}: {error}"
        ) from None
    csr.sum_duplicates()
    return csr


def _checked(matrix: Any) -> Any:
    """A COO matrix needs nothing here, since copying it has checked its indices."""
    if matrix.format in ("csr", "csc", "bsr"):
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)
    return matrix

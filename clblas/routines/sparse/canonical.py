"""Checks a SciPy matrix, and brings it into CSR form with sorted rows and no repeats."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.calls.arguments import describe, element_for
from clblas.calls.operands import as_host_array
from clblas.core.elements import common_element
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.sparse.product import SPARSE_ELEMENTS

# Kernels count the steps of a merge path in 32 bits, and may look a little past its end.
MAX_STEPS = 2**31 - 2**20
_COMPRESSED = "csr", "csc", "bsr"


def canonical_csr(matrix: Any, dtype: DTypeLike | None = None) -> Any:
    """A `csr_array` that shares no memory with `matrix`, and keeps its explicit zeros.

    Its dtype is the one asked for, or else the least that devices take and that holds the values.
    """
    import scipy.sparse

    if not scipy.sparse.issparse(matrix):
        matrix = as_host_array("the matrix", matrix)
    if len(matrix.shape) != 2:
        raise ArgumentValueError(f"the matrix has shape {matrix.shape}, but must have two axes")
    if matrix.dtype.kind not in "biufc":
        raise ArgumentTypeError(f"the matrix is {describe(matrix)}, but must hold numbers")
    stored = dtype_for(matrix.dtype, dtype)
    # Repeated entries are added up in this. Integers would wrap round in their own dtype.
    wide = np.promote_types(stored, matrix.dtype if matrix.dtype.kind in "fc" else np.float64)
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
        copy = _checked(matrix.copy())
        # Only these formats can repeat an entry. Their `astype` would sort, which is slow for COO.
        if copy.format in ("coo", *_COMPRESSED):
            copy.data = copy.data.astype(wide, copy=False)
        csr = _checked(scipy.sparse.csr_array(copy))
    except ValueError as error:
        raise ArgumentValueError(
            f"the indices do not describe a matrix of shape {matrix.shape}: {error}"
        ) from None
    csr.sum_duplicates()
    return csr.astype(stored, copy=False)


def dtype_for(given: np.dtype[Any], wanted: DTypeLike | None) -> np.dtype[Any]:
    if wanted is None:
        return common_element([given, np.dtype(np.float32)]).dtype
    element = element_for(wanted, SPARSE_ELEMENTS)
    if given.kind == "c" and not element.is_complex:
        raise ArgumentTypeError(f"dtype is {element}, but the values are complex")
    return element.dtype


def _checked(matrix: Any) -> Any:
    """A COO matrix needs nothing here, since copying it has checked its indices."""
    if matrix.format in _COMPRESSED:
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)
    return matrix

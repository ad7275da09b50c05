"""The products of a user's own matrix, from a Matrix Market file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from clblas.core.elements import BY_PREFIX, COMPLEX128, FLOAT64
from clblas.core.errors import ArgumentValueError
from clblas.routines.sparse.canonical import canonical_csr
from clblas.routines.sparse.matrix_market import read_matrix_market
from clblas.routines.sparse.product import SPARSE_ELEMENTS
from clblas.workloads.case import Case, Work
from clblas.workloads.maker import Maker
from clblas.workloads.recipes import check_size
from clblas.workloads.recipes.sparse import product_work

_COLUMNS = 32


def products_of(path: Path, precisions: Sequence[str]) -> Iterator[tuple[Case, Work]]:
    """With a vector and with a dense matrix; by default in double precision."""
    given = read_matrix_market(path)
    # CSR form takes memory for each row, so the size is checked first.
    check_size("csrmm", (max(1, *given.shape), 1, _COLUMNS))
    matrix = canonical_csr(given)
    if not matrix.nnz or not np.isfinite(matrix.data).all():
        raise ArgumentValueError(f"{path} must have entries to time, and only finite ones")
    is_complex = matrix.dtype.kind == "c"
    # The check of the result expects entries of about 1.
    matrix = matrix / np.abs(matrix.data).max()
    mean = max(1, round(matrix.nnz / matrix.shape[0]))
    for element in [BY_PREFIX[p] for p in precisions] or [COMPLEX128 if is_complex else FLOAT64]:
        if element not in SPARSE_ELEMENTS or (is_complex and not element.is_complex):
            raise ArgumentValueError(f"{path} cannot be timed in {element}")
        for routine, columns in ("csrmv", ()), ("csrmm", (_COLUMNS,)):
            case = Case(routine, element, (matrix.shape[0], mean, *columns))
            work = product_work(Maker(case), matrix.astype(element.dtype), columns)
            yield case._replace(variant=path.name), work

"""Dense linear algebra on the device, with the interfaces of `numpy.linalg` and `scipy.linalg`."""

from clblas.core.errors import LinAlgError
from clblas.solvers.dense.factors import (
    cho_factor,
    cho_solve,
    lu_factor,
    lu_solve,
    solve_triangular,
)
from clblas.solvers.dense.norms import matrix_norm, norm, vector_norm
from clblas.solvers.dense.systems import cholesky, det, inv, matrix_power, qr, slogdet, solve

__all__ = [
    "LinAlgError",
    "cholesky",
    "qr",
    "solve",
    "inv",
    "det",
    "slogdet",
    "matrix_power",
    "norm",
    "matrix_norm",
    "vector_norm",
    "cho_factor",
    "cho_solve",
    "lu_factor",
    "lu_solve",
    "solve_triangular",
]

"""Sparse matrices on a device, and SciPy's iterative solvers for them."""

from clblas.array.sparse.matrix import SparseMatrix, asarray, matmul
from clblas.routines.sparse.matrix_market import read_matrix_market
from clblas.solvers.krylov import bicgstab, cg, gmres
from clblas.solvers.preconditioners import ilu0, jacobi, reverse_cuthill_mckee

__all__ = [
    "SparseMatrix",
    "asarray",
    "bicgstab",
    "cg",
    "gmres",
    "ilu0",
    "jacobi",
    "matmul",
    "read_matrix_market",
    "reverse_cuthill_mckee",
]

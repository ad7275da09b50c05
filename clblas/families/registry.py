"""Every operation, for the code that looks families up by name or goes through them all."""

from __future__ import annotations

from typing import Any

from clblas.families.copy_matrix import COPY_MATRIX
from clblas.families.family import Family
from clblas.families.gemm import GEMM
from clblas.families.operation import Operation
from clblas.families.matvec import MATVEC
from clblas.families.rank_update import RANK_UPDATE
from clblas.families.solve_matrix import SOLVE_MATRIX
from clblas.families.solve_vector import SOLVE_VECTOR
from clblas.families.vector_map import VECTOR_MAP
from clblas.families.vector_reduce import VECTOR_REDUCE

OPERATIONS: tuple[Operation[Any], ...] = (GEMM, COPY_MATRIX, VECTOR_MAP, VECTOR_REDUCE, MATVEC, RANK_UPDATE, SOLVE_VECTOR, SOLVE_MATRIX)

FAMILIES: dict[str, tuple[Operation[Any], Family[Any]]] = {
    family.name: (operation, family) for operation in OPERATIONS for family in operation.families
}

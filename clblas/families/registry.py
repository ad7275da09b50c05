"""Every operation, for the code that looks families up by name or goes through them all."""

from __future__ import annotations

from typing import Any

from clblas.families.copy_matrix import COPY_MATRIX
from clblas.families.family import Family
from clblas.families.gemm import GEMM
from clblas.families.operation import Operation

OPERATIONS: tuple[Operation[Any], ...] = (GEMM, COPY_MATRIX)

FAMILIES: dict[str, tuple[Operation[Any], Family[Any]]] = {
    family.name: (operation, family) for operation in OPERATIONS for family in operation.families
}

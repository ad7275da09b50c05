"""Every operation, for the code that looks families up by name or goes through them all."""

from __future__ import annotations

from typing import Any

from clblas.core.elements import BY_NAME
from clblas.database.entries import Entry
from clblas.dispatch.family import Family
from clblas.dispatch.operation import Operation
from clblas.families.arrays.along_axis import ALONG_AXIS
from clblas.families.arrays.apply_function import APPLY_FUNCTION
from clblas.families.arrays.copy_matrix import COPY_MATRIX
from clblas.families.gemm.multiply import GEMM, LOOSE_GEMMS
from clblas.families.gemm.solve_matrix import SOLVE_MATRIX
from clblas.families.level1.map import VECTOR_MAP
from clblas.families.level1.reduce import VECTOR_REDUCE
from clblas.families.level2.matvec import MATVEC
from clblas.families.level2.rank_update import RANK_UPDATE
from clblas.families.level2.solve_vector import SOLVE_VECTOR
from clblas.families.nn.attention import ATTENTION
from clblas.families.nn.convolution import CONVOLUTION
from clblas.families.nn.unfold import UNFOLD
from clblas.runtime.devices import Device

OPERATIONS: tuple[Operation[Any], ...] = (
    GEMM,
    *LOOSE_GEMMS.values(),
    COPY_MATRIX,
    VECTOR_MAP,
    VECTOR_REDUCE,
    MATVEC,
    RANK_UPDATE,
    SOLVE_VECTOR,
    SOLVE_MATRIX,
    APPLY_FUNCTION,
    ALONG_AXIS,
    CONVOLUTION,
    UNFOLD,
    ATTENTION,
)

FAMILIES: dict[str, tuple[Operation[Any], Family[Any]]] = {
    family.name: (operation, family) for operation in OPERATIONS for family in operation.families
}
BY_OPERATION = {operation.name: operation for operation in OPERATIONS}


def entry_fault(entry: Entry, device: Device) -> str | None:
    """Why a stored entry cannot be used on a device, if it cannot."""
    if entry.dtype not in BY_NAME:
        return f"its dtype must be one of {', '.join(BY_NAME)}"
    if entry.family in FAMILIES:
        family, element = FAMILIES[entry.family][1], BY_NAME[entry.dtype]
        return family.fault(
            {**family.defaults(device, element), **entry.parameters}, device, element
        )
    if entry.family not in BY_OPERATION:
        return "this clblas has no such family"
    names = [family.name for family in BY_OPERATION[entry.family].families]
    return None if entry.parameters.get("family") in names else f"its family must be one of {names}"

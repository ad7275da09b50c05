"""Every operation, for the code that looks families up by name or goes through them all."""

from __future__ import annotations

from typing import Any

from clblas.database.entries import Entry
from clblas.elements import BY_NAME
from clblas.families.along_axis import ALONG_AXIS
from clblas.families.apply_function import APPLY_FUNCTION
from clblas.families.attention import ATTENTION
from clblas.families.convolution import CONVOLUTION
from clblas.families.copy_matrix import COPY_MATRIX
from clblas.families.family import Family
from clblas.families.gemm import GEMM, LOOSE_GEMMS
from clblas.families.matvec import MATVEC
from clblas.families.operation import Operation
from clblas.families.rank_update import RANK_UPDATE
from clblas.families.solve_matrix import SOLVE_MATRIX
from clblas.families.solve_vector import SOLVE_VECTOR
from clblas.families.unfold import UNFOLD
from clblas.families.vector_map import VECTOR_MAP
from clblas.families.vector_reduce import VECTOR_REDUCE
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


def is_of_use_at(entry: Entry, level: str) -> bool:
    """The defaults for a type of device have no use for one vendor's families."""
    name = entry.family if entry.family in FAMILIES else str(entry.parameters.get("family"))
    return name in FAMILIES and (level != "default" or FAMILIES[name][1].portable)

"""Every operation, for the code that looks families up by name or goes through them all."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path
from typing import Any

from clblas.core.elements import BY_NAME, ELEMENTS
from clblas.database.crossovers import crossover_fault, is_crossover
from clblas.database.entries import Entry
from clblas.dispatch.family import Family
from clblas.dispatch.operation import Operation
from clblas.dispatch.self_check import SelfCheck
from clblas.families.common.local_memory import largest_local_memory_check
from clblas.runtime.devices import Device


def _declared_operations() -> tuple[Operation[Any], ...]:
    """Every `Operation` that has a name at the top of a module in this package."""
    folder = str(Path(__file__).parent)
    names = [module.name for module in pkgutil.walk_packages([folder], f"{__package__}.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    return tuple(dict.fromkeys(value for value in values if isinstance(value, Operation)))


OPERATIONS = _declared_operations()
FAMILIES: dict[str, tuple[Operation[Any], Family[Any]]] = {
    family.name: (operation, family) for operation in OPERATIONS for family in operation.families
}
BY_OPERATION = {operation.name: operation for operation in OPERATIONS}


def self_checks_for(device: Device) -> list[SelfCheck]:
    """The checks of every instruction set that the device has, and of its most local memory."""
    checks = [
        family.self_check(element)
        for _, family in FAMILIES.values()
        for element in ELEMENTS
        if not family.lacks(device, element)
    ]
    return list(dict.fromkeys(filter(None, [*checks, largest_local_memory_check(device)])))


def entry_fault(entry: Entry, device: Device) -> str | None:
    """Why a stored entry cannot be used on a device, if it cannot."""
    if entry.dtype not in BY_NAME:
        return f"its dtype must be one of {', '.join(BY_NAME)}"
    if is_crossover(entry):
        return crossover_fault(entry)
    if entry.family in FAMILIES:
        family, element = FAMILIES[entry.family][1], BY_NAME[entry.dtype]
        return family.fault(
            {**family.defaults(device, element), **entry.parameters}, device, element
        )
    if entry.family not in BY_OPERATION:
        return "this clblas has no such family"
    names = [family.name for family in BY_OPERATION[entry.family].families]
    return None if entry.parameters.get("family") in names else f"its family must be one of {names}"

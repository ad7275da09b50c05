"""The entries that say from what size a call on host memory is faster on the device."""

from __future__ import annotations

import math
from typing import NamedTuple

from clblas.database.entries import Entry

_FAMILY_PREFIX = "crossover_"
# One entry covers every size of its routine.
_SHAPE_CLASS = "1"
_LARGEST = 2**63


class Crossover(NamedTuple):
    """The costs of using the device, as amounts of the host's work that would take as long."""

    # For each call. It is infinite if the device never wins.
    overhead: float
    # For each entry that travels.
    entry_cost: float = 0

    def is_passed(self, work: float, entries: float) -> bool:
        return work >= self.overhead + self.entry_cost * entries

    @property
    def parameters(self) -> dict[str, int]:
        if self.overhead == math.inf:
            return {"never": 1}
        return {"overhead": round(self.overhead), "entry_cost": round(self.entry_cost)}

    def entry(self, stem: str, dtype: str, seconds: float, problem: str, driver: str) -> Entry:
        key = crossover_family(stem), dtype, _SHAPE_CLASS
        return Entry(*key, self.parameters, seconds, problem, driver)

    @classmethod
    def of(cls, entry: Entry) -> Crossover:
        """The entry must have no `crossover_fault`."""
        values = {name: int(value) for name, value in entry.parameters.items()}
        return NEVER if "never" in values else cls(**values)


NEVER = Crossover(math.inf)


def crossover_family(stem: str) -> str:
    return _FAMILY_PREFIX + stem


def is_crossover(entry: Entry) -> bool:
    return entry.family.startswith(_FAMILY_PREFIX)


def crossover_fault(entry: Entry) -> str | None:
    given = entry.parameters
    are_costs = all(isinstance(cost, int) and 0 <= cost < _LARGEST for cost in given.values())
    is_whole = "overhead" in given and set(given) <= set(Crossover._fields)
    if given == NEVER.parameters or (are_costs and is_whole):
        return None
    return 'its parameters must be "overhead" and "entry_cost", from 0 up, or else "never": 1'

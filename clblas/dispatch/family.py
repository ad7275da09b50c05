"""What a kernel family declares. The library and the tuner both work from this alone."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, Generic, Protocol, Self, TypeVar

from clblas.core.elements import Element
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

Space = Mapping[str, tuple[int, ...]]
Size = tuple[int, ...]
# Each is what must hold, in words, and whether it does. They are read up to the first that fails.
Constraints = Iterator[tuple[str, bool]]


class Parameters(dict[str, int]):
    """A value for each of a family's parameters, readable as attributes."""

    def __getattr__(self, name: str) -> int:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def without(self, *names: str) -> dict[str, int]:
        return {name: value for name, value in self.items() if name not in names}


class Problem(Protocol):
    """The operands of one piece of work."""

    @property
    def element(self) -> Element: ...

    @property
    def size(self) -> Size: ...


P_contra = TypeVar("P_contra", bound=Problem, contravariant=True)


class Family(ABC, Generic[P_contra]):
    """A kernel design with its tunable parameters."""

    name: str
    # Stored entries name these values, so a value may be added but never taken away.
    space: ClassVar[Space]
    # Whether it is plain OpenCL C 1.2.
    portable: ClassVar[bool] = True

    def renamed(self, name: str) -> Self:
        """The same design, with database entries of its own."""
        family = copy.copy(self)
        family.name = name
        return family

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @abstractmethod
    def defaults(self, device: Device, element: Element) -> Parameters:
        """Parameters that work on any device the family supports."""

    @abstractmethod
    def run(self, plan: Plan, problem: P_contra, p: Parameters) -> None:
        """Add the launches that solve `problem`."""

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        """What a point of the space must satisfy to run correctly on the device."""
        yield from ()

    def search_space(self, device: Device, element: Element) -> Space:
        """The values that are worth trying on this device."""
        return self.space

    def is_promising(self, p: Parameters, device: Device, element: Element) -> bool:
        """False for a valid point that is sure to be slow, to spare the tuner building it."""
        return True

    def missing(self, device: Device, element: Element) -> str | None:
        """What the device lacks to run this family at all, if anything."""
        return None

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        """Whether this design could be the fastest for such a problem."""
        return True

    def accepts(self, problem: P_contra, device: Device) -> bool:
        """Whether it can compute this problem."""
        return True

    def foreign_value(self, values: Mapping[str, object]) -> str | None:
        """What among these values is outside the space, if anything."""
        for name, value in values.items():
            if name not in self.space:
                return f"{self.name} has no parameter {name!r}; it has {', '.join(self.space)}"
            if value not in self.space[name]:
                return f"{name} is {value!r}, but must be one of {self.space[name]}"
        return None

    def fault(self, values: Mapping[str, object], device: Device, element: Element) -> str | None:
        """Why these values are not usable parameters, if they are not."""
        if foreign := self.foreign_value(values):
            return foreign
        constraints = self.constraints(Parameters(values), device, element)  # type: ignore[arg-type]
        return next((f"it needs {need}" for need, holds in constraints if not holds), None)


def powers_of_two(smallest: int, largest: int) -> tuple[int, ...]:
    return tuple(1 << shift for shift in range(smallest.bit_length() - 1, largest.bit_length()))


def power_of_two_from(length: int) -> int:
    """The least that is no less than `length`."""
    return 1 << (length - 1).bit_length()


def ceil_div(length: int, step: int) -> int:
    return -(-length // step)


def round_up(length: int, step: int) -> int:
    return ceil_div(length, step) * step


def largest_group(device: Device, wanted: int) -> int:
    """`wanted`, or the largest power of two that the device allows."""
    return min(wanted, 1 << (device.max_group_size.bit_length() - 1))


def useful_group(device: Device, wanted: int) -> int:
    """Like `largest_group`, but 1 where work-items run one after another."""
    return largest_group(device, wanted) if device.profile.has_warps else 1


def groups_worth_trying(device: Device, smallest: int, largest: int) -> tuple[int, ...]:
    """The sizes of work-group in this range that fill a warp, or 1 where there are no warps."""
    profile = device.profile
    return powers_of_two(max(smallest, profile.warp_size), largest) if profile.has_warps else (1,)


def fits_group(threads: int, device: Device) -> tuple[str, bool]:
    return f"a work-group of at most {device.max_group_size}", threads <= device.max_group_size


def fits_local_memory(size: int, device: Device) -> tuple[str, bool]:
    return f"at most {device.local_bytes} bytes of local memory", size <= device.local_bytes

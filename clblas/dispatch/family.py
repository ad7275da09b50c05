"""What a kernel family declares. The library and the tuner both work from this alone."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from clblas.core.elements import Element
from clblas.dispatch.self_check import SelfCheck
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

Space = Mapping[str, tuple[int, ...]]
Size = tuple[int, ...]
# A constraint is what must hold, in words, and whether it does. The first to fail ends the list.
Constraints = Iterator[tuple[str, bool]]


class Parameters(dict[str, int]):
    """A value for each of a family's parameters, readable as attributes."""

    def __init__(self, values: Mapping[str, int] | None = None, /, **changes: int) -> None:
        super().__init__(values or (), **changes)
        # Planning reads them often, and this is many times as quick as `__getattr__`.
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameters, (dict(self),)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...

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
    # Whether it has an instruction that devices of one name may have or lack. A choice that was
    # made without it then says nothing, so only the user's own comes before it.
    precedes_shipped_choices: ClassVar[bool] = False
    # Whether it has no kernel, and only hands its problems on. Those operations are tuned instead.
    delegates: ClassVar[bool] = False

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

    def modelled(self, device: Device, element: Element, size: Size) -> Parameters:
        """The parameters for a class of sizes that no entry serves.

        They may follow from the device's architecture. If the driver refuses them, the defaults
        are tried next.
        """
        return self.defaults(device, element)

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

    def lacks(self, device: Device, element: Element) -> str | None:
        """What the hardware lacks to run this family at all, if anything."""
        return None

    def self_check(self, element: Element) -> SelfCheck | None:
        """What must pass first, if the family relies on more than the driver promises."""
        return None

    def accepts(self, problem: P_contra, device: Device) -> bool:
        """Whether it can compute this problem. Preferences belong in the next four methods."""
        return True

    def suits_hardware(self, device: Device, element: Element) -> bool:
        """Whether the device is good at what this design does.

        If not, only an override or an entry that was tuned on this very device chooses it.
        """
        return True

    def suits(self, device: Device, element: Element, size: Size) -> bool:
        """Whether it could be the fastest at this size. An entry for the shape class skips this."""
        return True

    def is_quick_at(self, problem: P_contra, device: Device) -> bool:
        """False for a layout that it is slow at. Entries do not tell layouts apart."""
        return True

    def takes(self, problem: P_contra, device: Device, *, must_be_quick: bool = True) -> bool:
        """Whether it keeps a problem that it is offered, and does not leave it to the next."""
        return self.accepts(problem, device) and (
            not must_be_quick or self.is_quick_at(problem, device)
        )

    def failed_check(self, device: Device, element: Element) -> SelfCheck | None:
        check = self.self_check(element)
        return check if check and check.failure(device) else None

    def missing(self, device: Device, element: Element) -> str | None:
        """What keeps this family from running on the device: its hardware, or a self-check."""
        if lacking := self.lacks(device, element):
            return lacking
        failed = self.failed_check(device, element)
        return f"{failed.name}, which is off" if failed else None

    def could_win(self, device: Device, element: Element, size: Size) -> bool:
        """Whether it is worth tuning for such a problem."""
        return (
            not self.delegates
            and self.suits_hardware(device, element)
            and self.suits(device, element, size)
            and not self.missing(device, element)
        )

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
    """The least power of two that is no less than `length`."""
    return 1 << (length - 1).bit_length()


def ceil_div(length: int, step: int) -> int:
    return -(-length // step)


def round_up(length: int, step: int) -> int:
    return -(-length // step) * step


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


def square_side(threads: int) -> int:
    """The side of the largest square of work-items, a power of two, within `threads`."""
    return 1 << (threads.bit_length() - 1) // 2


def fits_group(threads: int, device: Device) -> tuple[str, bool]:
    return f"a work-group of at most {device.max_group_size}", threads <= device.max_group_size


def fits_local_memory(size: int, device: Device) -> tuple[str, bool]:
    return f"at most {device.local_bytes} bytes of local memory", size <= device.local_bytes

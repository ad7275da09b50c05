"""An operation is a job that one or several families can do. This picks one, with parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError, DeviceError
from clblas.database.entries import shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters, Problem, Size
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.trace import Launch
from clblas.runtime.workspaces import forget_plans

P = TypeVar("P", bound=Problem)


class Override(NamedTuple):
    operation: str
    family: Family[Any]
    element: Element | None
    parameters: tuple[tuple[str, int], ...]


class Sample(NamedTuple):
    """A call that the tuner times, and how much its speed matters beside the others."""

    routine: str
    size: Size
    weight: float = 1.0
    # Variants of the call, as in `workloads.Case`. The first is searched on; a winner is timed
    # on all.
    variants: tuple[str, ...] = ("",)
    # Other sizes that the entry will serve. A winner is timed on these too, so that it does not
    # win by fitting one size exactly.
    neighbours: tuple[Size, ...] = ()


# The innermost first.
active_overrides: ContextVar[tuple[Override, ...]] = ContextVar("clblas_overrides", default=())

_catalogues: dict[Device, Catalogue] = {}


@contextlib.contextmanager
def overriding(override: Override) -> Iterator[None]:
    token = active_overrides.set((override, *active_overrides.get()))
    try:
        yield
    finally:
        active_overrides.reset(token)


def catalogue_of(device: Device) -> Catalogue:
    if device not in _catalogues:
        _catalogues[device] = Catalogue(device.identity)
    return _catalogues[device]


def set_catalogue(device: Device, catalogue: Catalogue) -> None:
    _catalogues[device] = catalogue
    forget_plans()


def forget_catalogues() -> None:
    _catalogues.clear()


@dataclass(frozen=True, eq=False)
class Operation(Generic[P]):
    name: str
    # Where the database is silent, the first that suits a problem serves it.
    families: tuple[Family[P], ...]
    # How much a doubling of each length of a problem's size changes which parameters are best.
    weights: tuple[float, ...]
    large_size: Size
    samples: Callable[[Device, Element], Iterable[Sample]]

    def __call__(self, plan: Plan, problem: P) -> None:
        device, element, size = plan.device, problem.element, problem.size
        ranked = self.ranked_families(device, element, size, catalogue_of(device))
        family = next(family for family in ranked if family.accepts(problem, device))
        parameters, origin = self.parameters(family, device, element, size)
        with plan.scope(Launch(family.name, parameters, origin, shape_class_of(size))):
            family.run(plan, problem, parameters)

    def ranked_families(
        self, device: Device, element: Element, size: Size, catalogue: Catalogue
    ) -> Iterator[Family[P]]:
        """The families that the device can run, the best guess first, with repeats."""
        for override in active_overrides.get():
            if override.operation == self.name and override.element in (None, element):
                if missing := override.family.missing(device, element):
                    raise DeviceError(f"{override.family.name} is forced, but it needs {missing}")
                yield override.family
        by_name = {family.name: family for family in self.families}
        if len(by_name) > 1:
            shape_class = shape_class_of(size)
            for found in catalogue.ranked(self.name, element.name, shape_class, self.weights):
                family = by_name.get(str(found.entry.parameters.get("family")))
                if family is None:
                    catalogue.reject(found, f"its family must be one of {', '.join(by_name)}")
                elif not family.missing(device, element) and (
                    # A choice is borrowed from another shape only where it makes sense.
                    found.entry.shape_class == shape_class or family.suits(device, element, size)
                ):
                    yield family
        for must_suit in (True, False):
            for family in self.families:
                suitable = not must_suit or family.suits(device, element, size)
                if suitable and not family.missing(device, element):
                    yield family

    def parameters(
        self, family: Family[P], device: Device, element: Element, size: Size
    ) -> tuple[Parameters, str]:
        """The parameters that `family` runs with for this size, and their origin."""
        stored, origin = self.stored_parameters(family, device, element, size, catalogue_of(device))
        for override in active_overrides.get():
            if override.family == family and override.element in (None, element):
                merged = Parameters({**stored, **dict(override.parameters)})
                if fault := family.fault(merged, device, element):
                    raise ArgumentValueError(
                        f"the override of {family.name} gives {merged} for {element}: {fault}"
                    )
                return merged, "override"
        return stored, origin

    def stored_parameters(
        self, family: Family[P], device: Device, element: Element, size: Size, catalogue: Catalogue
    ) -> tuple[Parameters, str]:
        defaults = family.defaults(device, element)
        for found in catalogue.ranked(
            family.name, element.name, shape_class_of(size), self.weights
        ):
            merged = {**defaults, **found.entry.parameters}
            if fault := family.fault(merged, device, element):
                catalogue.reject(found, fault)
            else:
                return Parameters(merged), found.origin  # type: ignore[arg-type]
        return defaults, "default"

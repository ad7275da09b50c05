"""An operation is a job that one or several families can do. This picks one, with parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from clblas.core.elements import Element
from clblas.core.errors import BuildError, DeviceError
from clblas.core.symbols import decided, of_sizes
from clblas.database.entries import nearest_power_of_two, shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters, Problem, Size
from clblas.dispatch.settings import Forced, Settings
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.programs import RefusedKernelError
from clblas.runtime.trace import Launch
from clblas.runtime.workspaces import forget_plans

P = TypeVar("P", bound=Problem)


class Override(NamedTuple):
    operation: str
    family: Family[Any]
    element: Element | None
    parameters: tuple[tuple[str, int], ...]
    # A tuner's candidate leaves a layout that it is slow at to the next family, as it would in use.
    acts_as_entry: bool = False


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


class _Rank(NamedTuple):
    family: Family[Any]
    # Whether the family's own judgement of the problem's size, and of its layout, is heeded.
    must_suit: bool
    must_be_quick: bool = True


class _Choices:
    """A device's catalogue, and what has been worked out from it.

    Overrides are applied on top of these at each call, so they outdate nothing here.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        # The keys are an operation's name, an element and a shape class.
        self.rankings: dict[tuple[str, Element, Size], list[_Rank]] = {}
        # The keys are a family's name and an element.
        self.settings: dict[tuple[str, Element], Settings] = {}


# The innermost first.
active_overrides: ContextVar[tuple[Override, ...]] = ContextVar("clblas_overrides", default=())

_choices: dict[Device, _Choices] = {}


@contextlib.contextmanager
def overriding(override: Override) -> Iterator[None]:
    token = active_overrides.set((override, *active_overrides.get()))
    try:
        yield
    finally:
        active_overrides.reset(token)


def _choices_for(device: Device) -> _Choices:
    return _choices.get(device) or _choices.setdefault(device, _Choices(Catalogue(device.identity)))


def catalogue_of(device: Device) -> Catalogue:
    return _choices_for(device).catalogue


def set_catalogue(device: Device, catalogue: Catalogue) -> None:
    """Call this after a change to the catalogue in use, too."""
    _choices[device] = _Choices(catalogue)
    forget_plans()


def forget_catalogues() -> None:
    _choices.clear()


@dataclass(frozen=True, eq=False)
class Operation(Generic[P]):
    name: str
    # Where the database is silent, the first that suits a problem serves it.
    families: tuple[Family[P], ...]
    # How much a doubling of each length of a problem's size changes which parameters are best.
    weights: tuple[float, ...]
    large_size: Size
    samples: Callable[[Device, Element], Iterable[Sample]]
    # It takes a problem that none of these families can.
    otherwise: Operation[P] | None = None

    def __call__(self, plan: Plan, problem: P) -> None:
        """Add the launches of the best family whose kernels the driver takes."""
        device, size = plan.workspace.device, problem.size
        choices, classes = _choices_for(device), size_class_of(size)
        refusals: dict[str, RefusedKernelError] = {}
        for family in self._serving(problem, device, size, classes):
            if family.name not in refusals:
                try:
                    self._run(plan, problem, family, choices, classes)
                    return plan.note_solved(self.name, problem)
                except RefusedKernelError as refusal:
                    refusals[family.name] = refusal
        if self.otherwise:
            return self.otherwise(plan, problem)
        causes = "".join(f"\n{name}: {refusal}" for name, refusal in refusals.items())
        raise BuildError(
            f"{device.driver} takes no kernel for {self.name} on {device.name}, even with the "
            f"smallest parameters. Try a newer driver, or another device.{causes}"
        )

    def family_for(self, problem: P, device: Device) -> Family[P]:
        """The family that serves a problem, unless the driver then refuses its kernels."""
        size = problem.size
        return next(self._serving(problem, device, size, size_class_of(size)))

    def parameters(
        self, family: Family[P], device: Device, element: Element, size: Size
    ) -> tuple[Parameters, str]:
        """The parameters that `family` is given for this size, and their origin."""
        settings = self._settings(family, device, element, _choices_for(device))
        forced = _forced_on(family, element)
        return settings.substitute(settings.wanted(size_class_of(size), forced), forced)[:2]

    def stored_parameters(
        self, family: Family[P], device: Device, element: Element, size: Size, catalogue: Catalogue
    ) -> tuple[Parameters, str]:
        """As `parameters`, from this catalogue and with no override."""
        settings = Settings(family, element, device, catalogue, self.weights)
        return settings.wanted(size_class_of(size))[:2]

    def _serving(
        self, problem: P, device: Device, size: Size, classes: Size
    ) -> Iterator[Family[P]]:
        """The families that can compute a problem, the best guess first, with repeats."""
        element = problem.element
        for override in overrides_of(element, self):
            family = override.family
            if missing := family.missing(device, element):
                raise DeviceError(f"{family.name} is forced, but it needs {missing}")
            if family.takes(problem, device, must_be_quick=override.acts_as_entry):
                yield family
        for family, must_suit, must_be_quick in decided(self._ranks, device, element, classes):
            if (
                (not must_suit or family.suits(device, element, size))
                and family.takes(problem, device, must_be_quick=must_be_quick)
                # This comes last, because it may have to run a self-check.
                and not family.failed_check(device, element)
            ):
                yield family

    def _ranks(self, device: Device, element: Element, classes: Size) -> list[_Rank]:
        choices, key = _choices_for(device), (self.name, element, classes)
        if (ranking := choices.rankings.get(key)) is None:
            ranking = self._ranking(device, element, choices.catalogue, classes)
            choices.rankings[key] = ranking
        return ranking

    def _ranking(
        self, device: Device, element: Element, catalogue: Catalogue, classes: Size
    ) -> list[_Rank]:
        able = [family for family in self.families if not family.lacks(device, element)]
        fitting = [family for family in able if family.suits_hardware(device, element)]
        shape_class = shape_class_of(classes)
        by_name = {family.name: family for family in self.families}
        ranks: list[_Rank] = []
        if len(by_name) > 1:
            for found in catalogue.ranked(self.name, element.name, shape_class, self.weights):
                if (found.origin, found.entry.dtype) != ("user", element.name):
                    ranks += (
                        _Rank(f, must_suit=True) for f in fitting if f.precedes_shipped_choices
                    )
                family = by_name.get(str(found.entry.parameters.get("family")))
                # A choice that was made for another shape, or on another device, is borrowed
                # only where it makes sense.
                is_this_shape = found.entry.shape_class == shape_class
                is_measured = is_this_shape and found.origin in ("user", "device")
                if family is None:
                    catalogue.reject(found, f"its family must be one of {', '.join(by_name)}")
                elif family in (able if is_measured else fitting):
                    ranks.append(_Rank(family, must_suit=not is_this_shape))
        ranks += (_Rank(family, must_suit) for must_suit in (True, False) for family in fitting)
        ranks += (_Rank(family, False, must_be_quick=False) for family in fitting + able)
        return list(dict.fromkeys(ranks))

    def _run(
        self, plan: Plan, problem: P, family: Family[P], choices: _Choices, classes: Size
    ) -> None:
        """Add a family's launches, with smaller parameters if the driver refuses the first."""
        element, outer = problem.element, plan.device
        settings = self._settings(family, plan.workspace.device, element, choices)
        forced = _forced_on(family, element)
        wanted = decided(settings.wanted, classes, forced)
        setting = settings.substitute(wanted, forced)
        while True:
            parameters, origin, plan.device = setting
            try:
                with plan.scope(Launch(family.name, parameters, origin), classes):
                    family.run(plan, problem, parameters)
                break
            except RefusedKernelError as refusal:
                setting = settings.after(refusal, setting, classes, forced)
            finally:
                plan.device = outer
        if setting is not wanted:
            settings.remember(wanted, forced, setting)

    def _settings(
        self, family: Family[P], device: Device, element: Element, choices: _Choices
    ) -> Settings:
        key = family.name, element
        if key not in choices.settings:
            choices.settings[key] = Settings(
                family, element, device, choices.catalogue, self.weights
            )
        return choices.settings[key]


def size_class_of(size: Size) -> Size:
    return tuple(map(_class_of, size))


_class_of = of_sizes(nearest_power_of_two)


def overrides_of(element: Element, *operations: Operation[Any]) -> list[Override]:
    """Those in force for any of these operations, the innermost first."""
    return [
        override
        for override in active_overrides.get()
        if override.element in (None, element)
        and any(override.operation == operation.name for operation in operations)
    ]


def is_forced(family: str, *parameters: str) -> bool:
    """Whether a caller has asked for a value of one of these parameters."""
    return any(
        name in parameters
        for override in active_overrides.get()
        if override.family.name == family and not override.acts_as_entry
        for name, _ in override.parameters
    )


def _forced_on(family: Family[Any], element: Element) -> Forced:
    for override in active_overrides.get():
        if override.family == family and override.element in (None, element):
            return override.parameters
    return None

"""What there is to tune on a device, the most valuable first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from clblas.core.elements import BY_PREFIX, ELEMENTS, Element
from clblas.core.errors import ArgumentValueError
from clblas.dispatch.family import Family, Size
from clblas.dispatch.operation import Operation, Sample
from clblas.families.registry import BY_OPERATION, FAMILIES, OPERATIONS
from clblas.runtime.devices import Device
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, check_size, elements_of, parse_routine


class Task(NamedTuple):
    """Find the fastest way for an operation to serve a sample call."""

    operation: Operation[Any]
    element: Element
    sample: Sample
    # The families to try, if not all that suit the call.
    families: tuple[Family[Any], ...] = ()
    # Whether other tasks have the call's other variants, so that its name must list its own.
    is_part: bool = False

    @property
    def cases(self) -> list[Case]:
        routine, size, _, variants, neighbours = self.sample
        cases = [Case(routine, self.element, size, variant) for variant in variants]
        return cases + [cases[0]._replace(size=neighbour) for neighbour in neighbours]

    def __str__(self) -> str:
        first, *others = self.cases
        if self.is_part:
            return str(first._replace(variant=", ".join(self.sample.variants)))
        shared = [
            word
            for word in first.variant.split()
            if all(word in case.variant.split() for case in others)
        ]
        return str(first._replace(variant=" ".join(shared)))


def as_served(task: Task, servers: Sequence[tuple[str, str]]) -> list[Task]:
    """A task for each entry that a call looks up, given each variant's operation and shape class.

    A product with one row, say, goes to `matvec`, which files its transposed form separately.
    """
    variants: dict[tuple[str, str], list[str]] = {}
    for variant, server in zip(task.sample.variants, servers, strict=True):
        variants.setdefault(server, []).append(variant)
    return [
        task._replace(
            operation=task.operation if task.families else BY_OPERATION[name],
            sample=task.sample._replace(variants=tuple(own)),
            is_part=len(variants) > 1,
        )
        for (name, _), own in variants.items()
    ]


def select_tasks(
    device: Device,
    routines: Sequence[str] = (),
    precisions: Sequence[str] = (),
    sizes: Sequence[Size] = (),
    families: Sequence[str] = (),
) -> list[Task]:
    elements = [_known(BY_PREFIX, "precision", prefix) for prefix in precisions] or ELEMENTS
    wanted = [_known(FAMILIES, "family", name)[1] for name in families]
    tasks: list[Task] = []
    for name in routines or ["gemm" if sizes else ""]:
        routine, own = parse_routine(name) if name else ("", None)
        for element in [own] if own else elements:
            if device.has_float64 or not element.is_double:
                tasks += _tasks_for(device, routine, element, sizes)
    if wanted:
        tasks = [
            task._replace(families=own_families)
            for task in tasks
            if (
                own_families := tuple(
                    f
                    for f in wanted
                    if f in task.operation.families and not f.missing(device, task.element)
                )
            )
        ]
    if not tasks:
        raise ArgumentValueError(f"{device.name} can run nothing that matches these options")
    tasks = sorted(dict.fromkeys(tasks), key=lambda task: -task.sample.weight)
    # A run knows its tasks by name, so those that differ only in their variants must list them.
    names = Counter(map(str, tasks))
    return [task._replace(is_part=names[str(task)] > 1) for task in tasks]


def _tasks_for(
    device: Device, routine: str, element: Element, sizes: Sequence[Size]
) -> Iterator[Task]:
    if not routine:
        for operation in OPERATIONS:
            yield from (Task(operation, element, s) for s in operation.samples(device, element))
    elif element in elements_of(routine):
        recipe = RECIPES[routine]
        operation = BY_OPERATION[recipe.operation]
        # Routines share their operation's entries, and the samples that those are tuned on.
        samples = list(operation.samples(device, element))
        if sizes:
            samples = [
                Sample(routine, check_size(routine, size), 1, recipe.variants) for size in sizes
            ]
        yield from (Task(operation, element, sample) for sample in samples)


def _known(options: dict[str, Any], what: str, name: str) -> Any:
    if name not in options:
        raise ArgumentValueError(f"{what} is {name!r}, but must be one of {', '.join(options)}")
    return options[name]

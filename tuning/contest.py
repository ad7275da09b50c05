"""Tunes one task: searches each family's space, and times finalists against the current entry."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clblas.core.elements import BY_NAME, Element
from clblas.database.entries import Entry, shape_class_of, size_of_class
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters
from clblas.runtime.devices import Device
from clblas.tuning.jobs import OUT_OF_TIME, Candidate, Failure, candidate
from clblas.tuning.journal import Journal
from clblas.tuning.measure import PREPARE_SECONDS, compare_finalists, final_rounds, time_candidates
from clblas.tuning.pool import Pool
from clblas.tuning.results import Measurement, Outcome
from clblas.tuning.space import Point, SearchSpace
from clblas.tuning.strategies import Search
from clblas.tuning.tasks import Task

# A challenger must be this much faster, and faster in most rounds, to count as really faster.
_MARGIN = 0.01
# A family that starts this many times slower than another is not searched.
_OUTCLASSED = 2.5
# The families that end within this factor of the best become finalists.
_CONTENDING = 1.3
# A candidate has hung if it takes these seconds, and this many times as long as the first did.
LEAST_PATIENCE, PATIENCE_FACTOR = 15.0, 10.0


@dataclass
class Context:
    """What the tasks of one run share."""

    device: Device
    pool: Pool
    catalogue: Catalogue
    journal: Journal
    strategy: Callable[[Search], None]
    generator: np.random.Generator
    measured: Callable[[str, Measurement], None]


class OutOfTimeError(Exception):
    """The budget ran out before the task had an outcome."""


class Contest:
    def __init__(self, context: Context, task: Task) -> None:
        self._context, self._task, self._name = context, task, str(task)
        self._device, self._element, self._operation = context.device, task.element, task.operation
        self._families = {family.name: family for family in task.operation.families + task.families}
        self._times: dict[Candidate, float] = {}
        self._limit = PREPARE_SECONDS
        self._shape_class = ""
        for family, parameters, seconds, _ in context.journal.measurements[self._name]:
            self._times[self._candidate(self._families[family], parameters)] = seconds or math.inf

    def run(self, seconds: float) -> Outcome:
        """Take about `seconds`, or as much longer as one look at each family needs."""
        context, start = self._context, time.monotonic()
        outcome = Outcome(self._name, measurements=context.journal.measurements[self._name])
        problem = context.pool.workers[0].ask(
            "probe", self._task.cases[0], self._operation.name, limit=PREPARE_SECONDS
        )
        if problem == OUT_OF_TIME:
            raise OutOfTimeError
        if isinstance(problem, Failure):
            outcome.note = problem.cause
            return outcome
        current, self._shape_class = problem
        size = size_of_class(self._shape_class)
        families = self._task.families or [
            family
            for family in self._operation.families
            if family.name == current or family.could_win(self._device, self._element, size)
        ]
        holders = {
            name: self._holder(self._families[name])
            for name in [current, *(f.name for f in families)]
        }
        looked = time.monotonic()
        self._measure(list(holders.values()))
        look = time.monotonic() - looked
        self._limit = min(PREPARE_SECONDS, LEAST_PATIENCE + PATIENCE_FACTOR * look)

        # The final builds other variants of each finalist, and times every one several times.
        best = min(self._times.values(), default=math.inf)
        runs = 3 * len(self._task.cases) * (final_rounds(self._task.cases) + 2)
        final = 2 * look + 0.5 + (runs * best if best < math.inf else 0)
        # A final that the deadline cuts short stores nothing, so there it gets ample room.
        latest = context.pool.deadline - max(1.3 * final, min(0.35 * seconds, 20))
        end = min(start + max(seconds - final, 0.6 * seconds), latest)
        contenders = [
            family
            for family in families
            if self._task.families or not self._is_outclassed(holders[family.name], best)
        ]
        for done, family in enumerate(contenders):
            self._search(
                family, holders[family.name], (end - time.monotonic()) / (len(contenders) - done)
            )
        self._decide(outcome, holders, current)
        return outcome

    def _candidate(self, family: Family[Any], parameters: dict[str, int]) -> Candidate:
        return candidate(self._operation.name, family, parameters)

    def _holder(self, family: Family[Any]) -> Candidate:
        """The parameters that a family runs with now."""
        size = size_of_class(self._shape_class)
        stored = self._operation.stored_parameters(
            family, self._device, self._element, size, self._context.catalogue
        )
        return self._candidate(family, stored[0])

    def _is_outclassed(self, holder: Candidate, best: float) -> bool:
        if not _OUTCLASSED * best < self._times[holder] < math.inf:
            return False
        # The family's entry may be borrowed from a very different shape, so its defaults get a try.
        defaults = holder.family.defaults(self._device, self._element)
        return self._measure([self._candidate(holder.family, defaults)])[0] > _OUTCLASSED * best

    def _measure(self, candidates: Sequence[Candidate]) -> list[float]:
        def arrived(measured: Candidate, answer: float | Failure) -> None:
            if answer == OUT_OF_TIME:
                raise OutOfTimeError
            self._record(measured, answer)

        new = [each for each in dict.fromkeys(candidates) if each not in self._times]
        best = min(self._times.values(), default=math.inf)
        time_candidates(self._context.pool, new, self._task.cases[0], best, self._limit, arrived)
        return [self._times[each] for each in candidates]

    def _record(self, measured: Candidate, answer: float | Failure) -> None:
        seconds, failure = (None, answer.cause) if isinstance(answer, Failure) else (answer, None)
        measurement = Measurement(measured.family.name, dict(measured.parameters), seconds, failure)
        self._times[measured] = seconds or math.inf
        self._context.journal.add_measurement(self._name, measurement)
        self._context.measured(self._name, measurement)

    def _search(self, family: Family[Any], holder: Candidate, seconds: float) -> None:
        device, element, context = self._device, self._element, self._context
        space = space_of(family, device, element)
        known = {
            point: cost
            for each, cost in self._times.items()
            if each.family == family and (point := space.point(dict(each.parameters)))
        }
        defaults, size = family.defaults(device, element), size_of_class(self._shape_class)
        # What won for similar shapes, and for the other elements, is a good place to start.
        guesses = [dict(holder.parameters), defaults] + [
            {**defaults, **found.entry.parameters}
            for dtype in dict.fromkeys([element.name, *BY_NAME])
            for found in itertools.islice(
                context.catalogue.ranked(
                    family.name, dtype, shape_class_of(size), self._operation.weights
                ),
                2 if dtype == element.name else 1,
            )
        ]
        starts = [
            point for guess in guesses if (point := space.point(guess)) and space.is_valid(point)
        ]

        def cost(points: Sequence[Point]) -> list[float]:
            return self._measure([self._candidate(family, space.parameters(p)) for p in points])

        start = time.monotonic()
        width = len(context.pool.workers)
        context.strategy(
            Search(
                space,
                cost,
                context.generator,
                lambda _: (time.monotonic() - start) / seconds if seconds > 0 else 1,
                list(dict.fromkeys(starts))[: max(4, width // 2)],
                width,
                known,
            )
        )

    def _finalists(self, holders: dict[str, Candidate], current: str) -> list[Candidate]:
        ranked = [
            each
            for each in sorted(self._times, key=self._times.__getitem__)
            if self._times[each] < math.inf
        ]
        leaders = {each.family.name: each for each in reversed(ranked)}
        finalists = [holders[current], *ranked[:2]]
        for name, leader in leaders.items():
            if name in holders and (
                self._task.families or self._times[leader] <= _CONTENDING * self._times[ranked[0]]
            ):
                finalists += leader, holders[name]
        finalists += (
            holders[each.family.name] for each in ranked[:2] if each.family.name in holders
        )
        return [each for each in dict.fromkeys(finalists) if self._times[each] < math.inf]

    def _decide(self, outcome: Outcome, holders: dict[str, Candidate], current: str) -> None:
        rounds: dict[Candidate, list[float]] = {}
        while finalists := self._finalists(holders, current):
            verdicts = compare_finalists(
                self._context.pool, finalists, self._task.cases, list(holders.values())
            )
            if OUT_OF_TIME in verdicts.values():
                raise OutOfTimeError
            rounds = {each: v for each, v in verdicts.items() if not isinstance(v, Failure)}
            failures = {each: v for each, v in verdicts.items() if isinstance(v, Failure)}
            for each, failure in failures.items():
                self._record(each, failure)
            # If every challenger fell, the next best get their turn.
            if not failures or set(rounds) - set(holders.values()):
                break
        if not rounds:
            outcome.note = f"nothing ran: {outcome.measurements[0].failure}"
            return

        def winner(holder: Candidate, challengers: list[Candidate]) -> Candidate:
            fastest = min(challengers, key=lambda each: statistics.median(rounds[each]))
            return (
                fastest
                if holder not in rounds or _is_faster(rounds[fastest], rounds[holder])
                else holder
            )

        names = dict.fromkeys(each.family.name for each in rounds)
        champions = {
            name: winner(holders[name], [e for e in rounds if e.family.name == name])
            for name in names
        }
        overall = winner(champions.get(current, holders[current]), list(champions.values()))
        outcome.before = (
            statistics.median(rounds[holders[current]]) if holders[current] in rounds else None
        )
        outcome.after, outcome.family = statistics.median(rounds[overall]), overall.family.name

        # A holder that was borrowed from another shape or device is pinned here too. Otherwise
        # the next entry for a neighbouring shape would take its place, unmeasured.
        settled = [
            (each.family.name, dict[str, int | str](each.parameters), each)
            for each in champions.values()
        ]
        if len(self._operation.families) > 1:
            settled.append((self._operation.name, {"family": overall.family.name}, overall))
        for name, parameters, each in settled:
            seconds = float(f"{statistics.median(rounds[each]):.3g}")
            entry = Entry(
                name,
                self._element.name,
                self._shape_class,
                parameters,
                seconds,
                self._name,
                self._device.driver,
            )
            if not self._context.catalogue.has_own(entry):
                outcome.entries.append(entry)


def space_of(family: Family[Any], device: Device, element: Element) -> SearchSpace:
    """The points of a family that the device can run and that are worth building."""

    def is_valid(values: dict[str, int]) -> bool:
        parameters = Parameters(values)
        fits = all(holds for _, holds in family.constraints(parameters, device, element))
        return fits and family.is_promising(parameters, device, element)

    return SearchSpace(family.search_space(device, element), is_valid)


def _is_faster(challenger: list[float], holder: list[float]) -> bool:
    ratios = sorted(mine / theirs for mine, theirs in zip(challenger, holder, strict=True))
    return statistics.median(ratios) < 1 - _MARGIN and ratios[-2] < 1

"""One turn of a task: times what is in use, tries other candidates, and settles on the winners."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clblas.core.elements import Element
from clblas.database.entries import Entry, size_of_class
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters
from clblas.runtime.devices import Device
from clblas.tuning.final import MARGIN, Final, timings_in_final
from clblas.tuning.guesses import guesses
from clblas.tuning.jobs import OUT_OF_TIME, Candidate, Failure, candidate
from clblas.tuning.measure import PREPARE_SECONDS, compare, time_candidates
from clblas.tuning.pool import Team
from clblas.tuning.results import Measurement, Outcome
from clblas.tuning.schedule import Turn, Visit
from clblas.tuning.space import Point, SearchSpace
from clblas.tuning.strategies import Search, climb, particle_swarm
from clblas.tuning.tasks import Task

# A family that starts this many times slower than another is not searched.
_OUTCLASSED = 2.5
# A family within this factor of the best gets a full share of a search, and may enter the final.
_CONTENDING = 1.3
# A problem is finished by a search that leaves it with this many candidates measured.
_ENOUGH_CANDIDATES = 6
# A candidate has hung if it takes these seconds, and this many times as long as the first did.
LEAST_PATIENCE, PATIENCE_FACTOR = 15.0, 10.0


@dataclass
class Context:
    """What a turn works with. None of it is shared with turns that run at the same time."""

    device: Device
    team: Team
    # The entries from before the run, and those that it has settled on since.
    initial: Catalogue
    settled: Sequence[Entry]
    strategy: Callable[[Search], None]
    generator: np.random.Generator
    measured: Callable[[Measurement], None]


class OutOfTimeError(Exception):
    """The budget ran out before the turn had an outcome."""


class Contest:
    def __init__(self, context: Context, task: Task, earlier: Outcome, judged: int) -> None:
        """Of the `earlier` measurements, the first `judged` have had their chance in a final."""
        self._context, self._task, self._team = context, task, context.team
        self._device, self._element, self._operation = context.device, task.element, task.operation
        self._families = {family.name: family for family in task.operation.families + task.families}
        self._outcome = dataclasses.replace(earlier, measurements=list(earlier.measurements))
        self._catalogue = context.initial.preferring(context.settled)
        self._limit, self._shape_class = PREPARE_SECONDS, ""
        measured = [
            (self._candidate(self._families[m.family], m.parameters), m.seconds or math.inf)
            for m in earlier.measurements
        ]
        self._times = dict(measured)
        self._judged = {each for each, _ in measured[:judged]}

    def run(self, turn: Turn) -> tuple[Outcome, Visit]:
        """Take about the turn's time, or as much longer as one look at each family needs."""
        outcome, start = self._outcome, time.monotonic()
        self._team.begin(self._catalogue)
        entrants = self._entrants()
        if isinstance(entrants, Failure):
            outcome.note, outcome.is_finished = entrants.cause, True
            return outcome, Visit(turn.is_search, time.monotonic() - start, is_last=True)
        holders, current, families = entrants
        self._time_holders(list(holders.values()))
        look = time.monotonic() - start
        self._limit = min(PREPARE_SECONDS, LEAST_PATIENCE + PATIENCE_FACTOR * look)

        # The final builds other variants of each finalist, and times every one several times.
        cases, best = self._task.cases, min(self._times.values())
        final = (1 + len(cases)) * min(look, 2) + 3 * timings_in_final(cases) * min(best, look)
        # A final that the deadline cuts short stores nothing, so there it gets ample room.
        latest = self._team.deadline - max(1.3 * final, min(0.35 * turn.seconds, 20))
        end = min(start + max(turn.seconds - final, 0.7 * turn.seconds), latest)
        shares = {family: self._share(family, turn) for family in families}
        is_exhausted = turn.is_search
        for family in sorted(filter(shares.get, families), key=shares.__getitem__):
            seconds = (end - time.monotonic()) * shares[family] / sum(shares.values())
            is_exhausted &= self._explore(family, turn, seconds)
            del shares[family]

        earlier_gain = outcome.gain or 1
        self._decide(holders, current, 2 if turn.is_search else 1)
        gain = (outcome.gain or earlier_gain) / earlier_gain
        is_searched = turn.is_search and len(self._times) >= _ENOUGH_CANDIDATES
        outcome.is_finished |= is_exhausted or is_searched
        return outcome, Visit(turn.is_search, time.monotonic() - start, gain, is_exhausted)

    def _entrants(self) -> tuple[dict[str, Candidate], str, list[Family[Any]]] | Failure:
        """Each family's parameters in use, the family in use, and the families to explore.

        What the run has found for other shapes is not yet in use here: it has to win first.
        """
        context, operation, element = self._context, self._operation, self._element
        probe = "probe", self._task.cases[0], operation.name, context.initial
        (answer,) = self._team.in_parallel(
            lambda worker, request: worker.ask(*request, limit=PREPARE_SECONDS), [probe]
        )
        if answer == OUT_OF_TIME:
            raise OutOfTimeError
        if isinstance(answer, Failure):
            return answer
        served_by, current, self._shape_class, declining = answer
        if served_by != operation.name:
            return Failure(f"{operation.name} has no part in it")
        own = [e for e in context.settled if e.key[1:] == (element.name, self._shape_class)]
        choices = [e.choice for e in own if e.family == operation.name]
        current = next((c for c in choices if c in self._families), current)
        size, catalogue = size_of_class(self._shape_class), context.initial.preferring(own)
        families = list(self._task.families) or [
            family
            for family in operation.families
            if family.name == current
            or (family.name not in declining and family.could_win(self._device, element, size))
        ]
        holders = {
            family.name: self._candidate(
                family,
                operation.stored_parameters(family, self._device, element, size, catalogue)[0],
            )
            for family in [self._families[current], *families]
        }
        return holders, current, families

    def _time_holders(self, holders: list[Candidate]) -> None:
        """Times from an earlier turn are stale, and whatever lost then must not lead now."""
        stale = [each for each in holders if self._times.get(each, math.inf) < math.inf]
        self._measure(holders)
        if stale:
            for each, verdict in compare(self._team, stale, self._task.cases[:1], 2).items():
                if isinstance(verdict, Failure):
                    self._record(each, verdict)
                else:
                    self._times[each] = min(verdict)
        floors = {each.family: self._times[each] for each in holders}
        for each in self._judged.difference(holders):
            if (floor := floors.get(each.family, math.inf)) < math.inf:
                self._times[each] = max(self._times[each], floor * (1 + MARGIN))

    def _share(self, family: Family[Any], turn: Turn) -> float:
        """How much of the turn a family deserves, beside the others."""
        best = min(self._times.values())
        if self._task.families or self._best_of(family) == math.inf:
            return 1
        if turn.is_search and self._best_of(family) > _OUTCLASSED * best:
            # The family's entry may be borrowed from a very different shape.
            self._measure([self._candidate(family, family.defaults(self._device, self._element))])
        if self._best_of(family) <= _CONTENDING * best:
            return 1
        return 0.3 if turn.is_search and self._best_of(family) <= _OUTCLASSED * best else 0

    def _explore(self, family: Family[Any], turn: Turn, seconds: float) -> bool:
        """Try winners from nearby, and in a search new points too. True if none is left."""
        device, element, context = self._device, self._element, self._context
        space, start = space_of(family, device, element), time.monotonic()
        width = len(self._team.workers)
        known = {
            point: cost
            for each, cost in self._times.items()
            if each.family == family and (point := space.point(dict(each.parameters)))
        }
        about = self._shape_class, self._operation.weights, self._catalogue
        points = dict.fromkeys(map(space.point, guesses(family, device, element, *about)))
        starts = [p for p in points if p and p not in known and space.is_valid(p)]
        starts = starts[: max(4 if turn.is_search else 2, width // 2)]

        def cost(points: Sequence[Point]) -> list[float]:
            return self._measure([self._candidate(family, space.parameters(p)) for p in points])

        def spent(_: int) -> float:
            return (time.monotonic() - start) / seconds if seconds > 0 else 1

        search = Search(space, cost, context.generator, spent, starts, width, known)
        if not turn.is_search:
            search.measure(starts)
        elif turn.is_brief and context.strategy is particle_swarm:
            climb(search)
        else:
            context.strategy(search)
        return turn.is_search and search.spent < 1

    def _candidate(self, family: Family[Any], parameters: dict[str, int]) -> Candidate:
        return candidate(self._operation.name, family, parameters)

    def _best_of(self, family: Family[Any]) -> float:
        return min((t for e, t in self._times.items() if e.family == family), default=math.inf)

    def _measure(self, candidates: Sequence[Candidate]) -> list[float]:
        def would_lead(each: Candidate, seconds: float) -> bool:
            return seconds < self._best_of(each.family)

        if new := [each for each in dict.fromkeys(candidates) if each not in self._times]:
            best, case = min(self._times.values(), default=math.inf), self._task.cases[0]
            answers = time_candidates(self._team, new, case, best, self._limit, would_lead)
            for each, answer in zip(new, answers, strict=True):
                self._record(each, answer)
        return [self._times[each] for each in candidates]

    def _record(self, measured: Candidate, answer: float | Failure) -> None:
        if answer == OUT_OF_TIME:
            raise OutOfTimeError
        seconds, failure = (None, answer.cause) if isinstance(answer, Failure) else (answer, None)
        measurement = Measurement(measured.family.name, dict(measured.parameters), seconds, failure)
        self._times[measured] = seconds or math.inf
        self._outcome.measurements.append(measurement)
        self._context.measured(measurement)

    def _challengers(
        self, holders: dict[str, Candidate], current: str, most: int
    ) -> list[Candidate]:
        """The fastest few that seem to beat the parameters in use, and so for each family."""
        times, best = self._times, min(self._times.values())

        def beats(each: Candidate, name: str) -> bool:
            return times[each] < (1 - 2 * MARGIN) * times[holders[name]]

        ranked = sorted((e for e in times if e.family.name in holders), key=times.__getitem__)
        leaders = {each.family.name: each for each in reversed(ranked)}
        improved = [
            each
            for name, each in leaders.items()
            if beats(each, name) and (self._task.families or times[each] <= _CONTENDING * best)
        ]
        return list(dict.fromkeys([*(e for e in ranked[:most] if beats(e, current)), *improved]))

    def _decide(self, holders: dict[str, Candidate], current: str, most: int) -> None:
        """Fill in the outcome, after a final if there is any challenger."""
        outcome, times, incumbent = self._outcome, self._times, holders[current]
        final = Final(self._team, self._task.cases, self._record)

        def working(each: dict[str, Candidate]) -> dict[str, Candidate]:
            return {name: one for name, one in each.items() if times[one] < math.inf}

        champions, chosen = working(holders), current
        while challengers := self._challengers(holders, current, most):
            champions, chosen = final.champions(working(holders), current, challengers)
            # If every challenger failed, the next best get their turn.
            if any(times[each] < math.inf for each in challengers):
                break
        champions = working(champions)
        if not (winner := champions.get(chosen)):
            causes = (m.failure for m in outcome.measurements if m.failure)
            outcome.note = f"nothing ran: {next(causes)}"
            return
        # The first measurement of all is of the parameters that were in use before any tuning.
        first = outcome.measurements[0]
        original = self._candidate(self._families[first.family], first.parameters)
        gain = None
        is_new = winner != incumbent or outcome.after is None
        if is_new and winner != original and times[original] < math.inf:
            gain = final.gain(original, winner)
        if gain and gain.is_loss and winner != incumbent and times[incumbent] < math.inf:
            champions, winner, gain = working(holders), incumbent, None
            is_new = outcome.after is None
        outcome.note, outcome.family = "", winner.family.name
        if is_new:
            outcome.before, outcome.after, outcome.spread = gain or (None, times[winner], None)
            if winner == original:
                outcome.before = outcome.after
        self._settle(working(champions), winner)

    def _settle(self, champions: dict[str, Candidate], winner: Candidate) -> None:
        # A holder that was borrowed from another shape or device is pinned here too. Otherwise
        # the next entry for a neighbouring shape would take its place, unmeasured.
        settled = [
            (name, dict[str, int | str](each.parameters), each) for name, each in champions.items()
        ]
        if len(self._operation.families) > 1 and winner in champions.values():
            settled.append((self._operation.name, {"family": winner.family.name}, winner))
        entries = {entry.key: entry for entry in self._outcome.entries}
        for name, parameters, each in settled:
            entry = Entry(
                name,
                self._element.name,
                self._shape_class,
                parameters,
                float(f"{self._times[each]:.3g}"),
                self._outcome.problem,
                self._device.driver,
            )
            if not self._catalogue.has_own(entry):
                entries[entry.key] = entry
        self._outcome.entries = list(entries.values())


def space_of(family: Family[Any], device: Device, element: Element) -> SearchSpace:
    """The points of a family that the device can run and that are worth building."""

    def is_valid(values: dict[str, int]) -> bool:
        parameters = Parameters(values)
        fits = all(holds for _, holds in family.constraints(parameters, device, element))
        return fits and family.is_promising(parameters, device, element)

    return SearchSpace(family.search_space(device, element), is_valid)

"""Decides whether challengers replace the parameters in use, and measures what that gained."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clblas.tuning.jobs import Candidate, Failure
from clblas.tuning.measure import compare, fault_on_small_cases
from clblas.tuning.pool import Team
from clblas.workloads.case import Case

# A challenger must be this much faster, and faster in most rounds, to count as really faster.
MARGIN = 0.01
_HEAT_ROUNDS, _FRESH_ROUNDS = 3, 5


def final_rounds(cases: Sequence[Case]) -> int:
    """A round over several cases already averages out some noise."""
    return {1: 7, 2: 5, 3: 4}.get(len(cases), 3)


def timings_in_final(cases: Sequence[Case]) -> int:
    """How often one finalist is timed, at most."""
    return _HEAT_ROUNDS + len(cases) * final_rounds(cases) + _FRESH_ROUNDS


def is_faster(challenger: Sequence[float], holder: Sequence[float]) -> bool:
    ratios = sorted(mine / theirs for mine, theirs in zip(challenger, holder, strict=True))
    return statistics.median(ratios) < 1 - MARGIN and ratios[-2] < 1


class Gain(NamedTuple):
    before: float
    after: float
    # The least and the greatest speed-up in any round.
    spread: tuple[float, float]

    @property
    def is_loss(self) -> bool:
        """Only a loss in every round counts, or the gains that remain would flatter the tuner."""
        return self.spread[1] < 1


@dataclass
class Final:
    team: Team
    cases: Sequence[Case]
    # It is told of each candidate that fails.
    failed: Callable[[Candidate, Failure], None]

    def champions(
        self, holders: Mapping[str, Candidate], current: str, challengers: Sequence[Candidate]
    ) -> tuple[dict[str, Candidate], str]:
        """Each family's best, and the best family. `holders` are in use, and `current` serves.

        A holder may be among the challengers, for the place of the current family.
        """
        trusted = list(holders.values())

        def rivals(each: Candidate) -> list[Candidate]:
            names = each.family.name, current
            return [holders[name] for name in names if holders.get(name, each) != each]

        def field(entrants: Sequence[Candidate]) -> list[Candidate]:
            return list(dict.fromkeys([*(r for each in entrants for r in rivals(each)), *entrants]))

        # Most challengers owe their place to one lucky timing, which a short heat shows cheaply.
        heat = self._compare(field(challengers), self.cases[:1], _HEAT_ROUNDS)
        medians = {each: statistics.median(times) for each, times in heat.items()}
        finalists = [
            each
            for each in challengers
            if each in heat
            and (
                current not in holders
                or any(
                    r not in heat or medians[each] < (1 - MARGIN) * medians[r] for r in rivals(each)
                )
            )
        ]
        if not finalists:
            return dict(holders), current
        doubted = [each for each in finalists if each not in trusted]
        rounds = self._compare(field(finalists), self.cases, final_rounds(self.cases), doubted)

        def winner(holder: Candidate | None, entrants: list[Candidate]) -> Candidate | None:
            for each in sorted(entrants, key=lambda each: statistics.median(rounds[each])):
                if holder in rounds and not is_faster(rounds[each], rounds[holder]):
                    break
                if each in trusted or self._passes(each):
                    trusted.append(each)
                    return each
            return holder

        champions = dict(holders)
        for name in dict.fromkeys(each.family.name for each in rounds):
            if best := winner(holders.get(name), [e for e in rounds if e.family.name == name]):
                champions[name] = best
        overall = winner(champions.get(current), [e for e in champions.values() if e in rounds])
        return champions, overall.family.name if overall else current

    def gain(self, original: Candidate, winner: Candidate) -> Gain | None:
        """From timings that decide nothing: those that chose the winner flatter it."""
        rounds = self._compare([original, winner], self.cases[:1], _FRESH_ROUNDS)
        if len(rounds) < 2:
            return None
        ratios = [old / new for old, new in zip(rounds[original], rounds[winner], strict=True)]
        after = statistics.median(rounds[winner])
        return Gain(after * statistics.median(ratios), after, (min(ratios), max(ratios)))

    def _passes(self, candidate: Candidate) -> bool:
        if failure := fault_on_small_cases(self.team, candidate, self.cases):
            self.failed(candidate, failure)
        return not failure

    def _compare(
        self,
        candidates: Sequence[Candidate],
        cases: Sequence[Case],
        rounds: int,
        doubted: Collection[Candidate] = (),
    ) -> dict[Candidate, list[float]]:
        times = {}
        for each, verdict in compare(self.team, candidates, cases, rounds, doubted).items():
            if isinstance(verdict, Failure):
                self.failed(each, verdict)
            else:
                times[each] = verdict
        return times

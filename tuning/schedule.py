"""Decides which problem gets the next turn, and for how long. It knows no device and no clock.

A look times the parameters in use and what has won nearby. A search tries new points as well.
One problem of each kind gets a look first. Searches then go where most is to be gained, until
the time that is left just pays for looks at all the others, which inherit the winners.
"""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

# What a look is taken to cost, in seconds, until one has been made.
_FIRST_GUESS = 2.0
# A search is worth starting with the time of this many looks, and normally gets that of this many.
_SHORTEST_SEARCH, _USUAL_SEARCH = 2, 12
# A search that is shorter than this many usual ones has too few evaluations for a swarm.
_BRIEF = 2
# The closing looks may take this share of the budget. With winners to try, each costs about this
# many times as much as an opening one.
_MOST_FOR_LOOKS, _DEARER = 0.5, 2.0
# The logarithm of the speed-up that is expected of an operation before any search.
_PRIOR_GAIN = 0.1


class Item(NamedTuple):
    """A problem, as far as the schedule cares."""

    name: str
    weight: float
    operation: str
    dtype: str
    routine: str


class Turn(NamedTuple):
    name: str
    seconds: float
    is_search: bool = False
    is_brief: bool = True


class Visit(NamedTuple):
    """What came of a turn."""

    is_search: bool
    seconds: float
    # The speed-up over the parameters that the turn began with.
    gain: float = 1.0
    # Whether nothing is left to try.
    is_last: bool = False


History = Mapping[str, Sequence[Visit]]


class Schedule:
    """Shares `budget` seconds on each of `lanes`, which work on different problems at once."""

    def __init__(self, items: Sequence[Item], lanes: int, budget: float) -> None:
        self._items = sorted(items, key=lambda item: -item.weight)
        self._lanes, self._budget = lanes, budget
        kinds = {(i.operation, i.dtype, i.routine): i for i in reversed(self._items)}
        # Every operation and dtype has one look before any has a second.
        seen, places = Counter[tuple[str, str]](), {}
        for item in filter(set(kinds.values()).__contains__, self._items):
            places[item] = seen[item.operation, item.dtype]
            seen[item.operation, item.dtype] += 1
        self._leaders = sorted(places, key=places.__getitem__)

    def next_turn(self, history: History, running: Collection[str], left: float) -> Turn | None:
        """None if nothing is worth starting in the `left` seconds."""
        if left <= 0:
            return None
        looks = [v.seconds for visits in history.values() for v in visits if not v.is_search]
        look = statistics.median(looks or [_FIRST_GUESS])
        idle = [item for item in self._items if item.name not in running]
        unseen = [item for item in idle if not history.get(item.name)]
        for item in self._leaders:
            if item.name not in running and not history.get(item.name):
                return Turn(item.name, 0)
        unseen += self._heirs(history, running)
        needed = _DEARER * statistics.fmean(looks or [look]) * len(unseen) / self._lanes
        spare = left - min(needed, _MOST_FOR_LOOKS * self._budget)
        open_items = [i for i in idle if not any(v.is_last for v in history.get(i.name, ()))]
        if open_items and spare >= (_USUAL_SEARCH if unseen else _SHORTEST_SEARCH) * look:
            return self._search(open_items, history, spare, _USUAL_SEARCH * look)
        if unseen:
            return Turn(unseen[0].name, left * self._lanes / len(unseen))
        return None

    def _heirs(self, history: History, running: Collection[str]) -> list[Item]:
        """Problems whose only look came before searches found something for their operation."""
        improved = {
            item.operation
            for item in self._items
            if any(visit.is_search and visit.gain > 1 for visit in history.get(item.name, ()))
        }
        return [
            item
            for item in self._leaders
            if item.operation in improved
            and item.name not in running
            and [(v.is_search, v.is_last) for v in history[item.name]] == [(False, False)]
        ]

    def _search(self, items: Sequence[Item], history: History, spare: float, usual: float) -> Turn:
        searches = {i: [v for v in history.get(i.name, ()) if v.is_search] for i in self._items}
        gains = defaultdict[str, list[float]](lambda: [_PRIOR_GAIN])
        for item, visits in searches.items():
            gains[item.operation] += (math.log(max(v.gain, 1)) for v in visits)
        expected = {operation: statistics.fmean(each) for operation, each in gains.items()}

        def value(item: Item) -> float:
            """What searches have gained for the operation, corrected by the problem's own."""
            own = [math.log(max(v.gain, 1)) for v in searches[item]]
            return item.weight * statistics.fmean([expected[item.operation], *own])

        # The distance from the optimum shrinks about as 1 / t, so its slope is 1 / t^2, and the
        # best shares are as the square roots of the values.
        chosen = max(
            items, key=lambda i: value(i) / (usual + sum(v.seconds for v in searches[i])) ** 2
        )
        rivals = [item for item in items if len(searches[item]) <= len(searches[chosen])]
        share = math.sqrt(value(chosen)) / sum(math.sqrt(value(item)) for item in rivals)
        # A slow problem needs longer to try as many candidates.
        looks = [v.seconds for v in history.get(chosen.name, ()) if not v.is_search]
        least = min(max(usual, _USUAL_SEARCH / 2 * min(looks, default=0)), 1.5 * usual)
        seconds = min(spare, max(least, share * spare * self._lanes))
        return Turn(chosen.name, seconds, True, seconds < _BRIEF * usual)

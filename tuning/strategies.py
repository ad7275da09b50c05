"""Ways to search: pure functions of a space, a cost, a random generator and a budget."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clblas.tuning.space import Point, SearchSpace

# Seconds for each point, and infinity for one that failed or was not reached.
Cost = Callable[[Sequence[Point]], Sequence[float]]
# The share of the budget that is gone, after so many evaluations.
Budget = Callable[[int], float]


def evaluations(count: int) -> Budget:
    return lambda done: done / count


@dataclass
class Search:
    """What a strategy works with. No point is measured twice."""

    space: SearchSpace
    cost: Cost
    generator: np.random.Generator
    budget: Budget
    # Points to begin with: the current entry, and other good guesses.
    starts: Sequence[Point] = ()
    # How many points can be prepared at once.
    width: int = 1
    costs: dict[Point, float] = field(default_factory=dict)

    @property
    def spent(self) -> float:
        return self.budget(len(self.costs))

    @property
    def best(self) -> Point:
        return min(self.costs, key=self.costs.__getitem__)

    def measure(self, points: Iterable[Point]) -> None:
        new = [point for point in dict.fromkeys(points) if point not in self.costs]
        for first in range(0, len(new), self.width):
            if self.spent < 1:
                batch = new[first : first + self.width]
                self.costs.update(zip(batch, self.cost(batch), strict=True))

    def random_points(self, count: int, besides: Iterable[Point] = ()) -> list[Point]:
        taken, points = {*self.costs, *besides}, list[Point]()
        while len(points) < count and (point := self.space.random(self.generator, taken)):
            points.append(point)
            taken.add(point)
        return points


class SwarmSettings(NamedTuple):
    """Chosen on one recording and judged on another, as docs/tuning.md describes."""

    particles: int = 5
    inertia: float = 0.3
    own_pull: float = 1.0
    swarm_pull: float = 1.5
    # The chance that a particle jumps to a random value on an axis.
    jump: float = 0.15
    # The share of the budget that the swarm gets; a local search has the rest.
    share: float = 0.5


def particle_swarm(search: Search, settings: SwarmSettings = SwarmSettings()) -> None:  # noqa: B008
    """Particles move over value indices, and land on the nearest valid point not yet measured."""
    space, generator, costs = search.space, search.generator, search.costs
    size = max(settings.particles, search.width)
    known = sorted(costs, key=costs.__getitem__)[: size // 2]
    places = list(dict.fromkeys([*search.starts, *known]))[:size]
    places += search.random_points(size - len(places), places)
    search.measure(places)
    if not costs:
        return
    bests = list(places)
    velocities = generator.uniform(-0.25, 0.25, (len(places), len(space.lengths))) * space.lengths

    # Particles move as many at a time as can be prepared, and so follow the newest best.
    turns = itertools.cycle(range(len(places)))
    while search.spent < settings.share:
        moved: dict[Point, int] = {}
        for particle in itertools.islice(turns, min(search.width, len(places))):
            place = np.array(places[particle])
            own, swarm, jumps = generator.random((3, len(place)))
            velocities[particle] *= settings.inertia
            velocities[particle] += settings.own_pull * own * (bests[particle] - place)
            velocities[particle] += settings.swarm_pull * swarm * (search.best - place)
            target = np.where(
                jumps < settings.jump,
                generator.integers(space.lengths),
                place + velocities[particle],
            )
            taken = {*costs, *moved}
            if point := space.nearest(target.tolist(), taken) or space.random(generator, taken):
                moved[point] = particle
        if not moved:
            return
        search.measure(moved)
        for point, particle in moved.items():
            places[particle] = point
            if costs.get(point, math.inf) < costs.get(bests[particle], math.inf):
                bests[particle] = point
    local_search(search)


def local_search(search: Search) -> None:
    """Try the neighbours of the best point that still has any, until the budget is gone."""
    space, costs = search.space, search.costs
    while search.spent < 1:
        ranked = sorted(costs, key=costs.__getitem__)
        near = (
            point for centre in ranked for point in _steps_from(space, centre) if point not in costs
        )
        batch = list(itertools.islice(near, search.width)) or search.random_points(search.width)
        if not batch:
            return
        search.measure(batch)


def climb(search: Search) -> None:
    """For a handful of evaluations: the starts, and then random steps from the best point.

    A step that gains is tried again in the same direction.
    """
    space, costs = search.space, search.costs
    search.measure(search.starts)
    onward: list[Point] = []
    while costs and search.spent < 1:
        centre = search.best
        steps = sorted({*_steps_from(space, centre)} - {*costs})
        if not steps:
            break
        order = search.generator.permutation(len(steps))
        batch = [*(point for point in onward if point in steps), *(steps[i] for i in order)]
        search.measure(batch[: search.width])
        onward = [tuple(2 * new - old for new, old in zip(search.best, centre, strict=True))]
    local_search(search)


def _steps_from(space: SearchSpace, centre: Point) -> Iterable[Point]:
    """Where a step along one axis is invalid, a second along another may mend it."""
    steps = list(space.neighbours(centre))
    yield from filter(space.is_valid, steps)
    for step in itertools.filterfalse(space.is_valid, steps):
        yield from filter(space.is_valid, space.neighbours(step))


def random_search(search: Search) -> None:
    search.measure(search.starts)
    while search.spent < 1 and (points := search.random_points(search.width)):
        search.measure(points)


def exhaustive_search(search: Search) -> None:
    search.measure(search.starts)
    remaining = (point for point in search.space if point not in search.costs)
    while search.spent < 1 and (points := list(itertools.islice(remaining, search.width))):
        search.measure(points)


STRATEGIES: Mapping[str, Callable[[Search], None]] = {
    "pso": particle_swarm,
    "random": random_search,
    "exhaustive": exhaustive_search,
}

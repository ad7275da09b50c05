import math
from pathlib import Path

import numpy as np
import pytest

from clblas.tuning.recordings import Timings
from clblas.tuning.space import SearchSpace
from clblas.tuning.strategies import STRATEGIES, Search, climb, evaluations

SPACE = SearchSpace(dict.fromkeys("abcd", range(8)), lambda p: (p["a"] + p["b"]) % 3 != 0)
START = (0, 1, 0, 0)


def run(strategy, seed, budget=100, space=SPACE, width=1):
    measured = []

    def cost(points):
        measured.extend(points)
        return [
            math.inf if p[-1] == 7 else 1 + math.dist(p, (5, 2, 6, 3)[: len(p)]) for p in points
        ]

    starts = [START] if space is SPACE else []
    search = Search(space, cost, np.random.default_rng(seed), evaluations(budget), starts, width)
    STRATEGIES[strategy](search)
    return search, measured


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("width", [1, 4])
def test_only_valid_points_are_measured_and_each_once(strategy, width):
    _, measured = run(strategy, 0, width=width)
    assert measured[0] == START
    assert all(map(SPACE.is_valid, measured))
    assert 100 <= len(set(measured)) == len(measured) < 100 + width
    assert run(strategy, 0, width=width)[1] == measured


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("values", [[0], range(5)])
def test_a_small_space_is_used_up(strategy, values):
    space = SearchSpace({"a": values, "b": [0]}, lambda p: True)
    assert len(run(strategy, 0, space=space)[1]) == len(values)


def test_the_swarm_finds_the_bottom_of_a_bowl():
    assert [run("pso", seed)[0].best for seed in range(10)] == [(5, 2, 6, 3)] * 10


def test_repair_goes_to_the_nearest_valid_point():
    assert SPACE.nearest((2.9, 0.2, 1, 9), ()) == (3, 1, 1, 7)
    assert SPACE.nearest((2.9, 0.2, 1, 9), {(3, 1, 1, 7)}) == (2, 0, 1, 7)


def test_the_swarm_earns_its_place_on_a_recorded_space():
    recording = Timings.load(Path(__file__).parent / "recordings" / "h100.json")
    assert len(recording.seconds) >= 1000
    swarm, at_random = (
        np.median(recording.excess(STRATEGIES[name], 100, 21)) for name in ("pso", "random")
    )
    assert swarm < min(0.03, at_random)


@pytest.mark.parametrize("file", ["cpu.json", "h100.json"])
def test_eight_steps_from_a_fair_start_close_a_third_of_the_gap(file):
    space, seconds = Timings.load(Path(__file__).parent / "recordings" / file)
    ranked = sorted(seconds, key=seconds.get)
    before, after = [], []
    for seed, start in enumerate(ranked[len(ranked) // 50 : len(ranked) // 8]):
        generator, known = np.random.default_rng(seed), {start: seconds[start]}
        search = Search(
            space,
            lambda points: [seconds[p] for p in points],
            generator,
            evaluations(9),
            costs=known,
        )
        climb(search)
        before.append(seconds[start] - seconds[ranked[0]])
        after.append(seconds[search.best] - seconds[ranked[0]])
    assert sum(after) < 2 / 3 * sum(before)

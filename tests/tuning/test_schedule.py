"""The schedule, on a model of a device."""

import heapq
import math
from collections import defaultdict

import numpy as np
import pytest

from clblas.tuning.schedule import Item, Schedule, Visit

OPERATIONS = {"gemm": 22, "matvec": 11, "conv": 4, "sort": 3, **dict.fromkeys("abcdefghij", 1)}
DTYPES = {"float32": 1, "float64": 0.6, **dict.fromkeys("czhb", 0.3)}


def problems(copies=1):
    return [
        Item(
            f"{operation} {copy} {dtype} {shape}",
            weight * (20 if (operation, shape) == ("gemm", 0) else 1.5),
            f"{operation}{copy or ''}",
            dtype,
            operation,
        )
        for copy in range(copies)
        for operation, shapes in OPERATIONS.items()
        for dtype, weight in DTYPES.items()
        for shape in range(shapes)
    ]


def simulate(items, lanes, budget, look, gain=lambda item: 1.0, history=None):
    """Looks vary in cost, and cost more when they try something. Searches overrun."""
    generator, by_name = np.random.default_rng(0), {item.name: item for item in items}
    schedule, history = Schedule(items, lanes, budget), history or defaultdict(list)
    now, running, turns = 0, [], []
    while True:
        while len(running) < lanes and (
            turn := schedule.next_turn(history, [name for _, name, _ in running], budget - now)
        ):
            seconds = look * generator.lognormal(0, 0.5)
            if turn.is_search:
                seconds = min(max(seconds, 1.1 * turn.seconds), budget - now)
            elif 0.7 * turn.seconds > seconds:
                seconds *= 2
            visit = Visit(
                turn.is_search, seconds, gain(by_name[turn.name]) if turn.is_search else 1
            )
            heapq.heappush(running, (now + seconds, turn.name, visit))
            turns.append(turn)
        if not running:
            return history, turns, now
        now, name, visit = heapq.heappop(running)
        if now <= budget:
            history[name].append(visit)


def searched(history, prefix=""):
    return sum(
        visit.seconds
        for name, visits in history.items()
        for visit in visits
        if visit.is_search and name.startswith(prefix)
    )


@pytest.mark.parametrize(("lanes", "look"), [(2, 0.8), (2, 1.5), (16, 4), (16, 10)])
def test_ten_minutes_reach_every_problem_and_leave_time_to_search(lanes, look):
    items = problems()
    history, _, end = simulate(items, lanes, 600, look, lambda item: 1.1)
    assert all(history[item.name] for item in items)
    assert searched(history) > 0.2 * 600 * lanes
    assert end > 0.9 * 600


def test_with_far_too_many_problems_every_kind_is_still_measured():
    items = problems(copies=5)
    history, _, _ = simulate(items, 2, 600, 1.5)
    reached = {(item.operation, item.dtype) for item in items if history[item.name]}
    assert reached == {(item.operation, item.dtype) for item in items}


def test_time_goes_where_searches_have_gained():
    def gaining(operation):
        gain = lambda item: 1.4 if item.operation == operation else 1  # noqa: E731
        return searched(simulate(problems(), 2, 600, 0.8, gain)[0], "matvec")

    assert gaining("matvec") > 3 * gaining("gemm")


def test_a_problem_that_had_an_early_look_inherits_later_winners():
    history, _, _ = simulate(problems(), 2, 600, 0.8, lambda i: 1.2 if i.operation == "a" else 1)
    for dtype in DTYPES:
        visits = history[f"a 0 {dtype} 0"]
        assert len(visits) > 1 or visits[0].is_search


def test_a_second_run_searches_problems_that_the_first_only_looked_at():
    def count(history):
        return sum(any(visit.is_search for visit in visits) for visits in history.values())

    history, _, _ = simulate(problems(), 2, 600, 0.8)
    first = count(history)
    assert count(simulate(problems(), 2, 600, 0.8, history=history)[0]) > 1.5 * first


def test_a_single_problem_gets_the_whole_budget_in_one_search():
    _, (look, search), _ = simulate(problems()[:1], 1, 120, 1)
    assert not look.is_search
    assert not search.is_brief
    assert math.isclose(search.seconds, 120, rel_tol=0.05)


def test_a_space_that_is_used_up_gets_no_more_turns():
    (item,) = items = problems()[:1]
    history = {item.name: [Visit(False, 1), Visit(True, 5, is_last=True)]}
    assert Schedule(items, 1, 600).next_turn(history, [], 500) is None

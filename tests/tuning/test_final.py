"""Finals, with a worker whose timings come from a model."""

import dataclasses
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from clblas.core.elements import FLOAT32
from clblas.database.lookup import Catalogue
from clblas.dispatch.operation import Sample
from clblas.families.level1.map import VECTOR_MAP
from clblas.families.registry import FAMILIES
from clblas.tuning.contest import Contest, Context
from clblas.tuning.final import Final, is_faster
from clblas.tuning.gate import Gate
from clblas.tuning.jobs import Failure, Probe, candidate
from clblas.tuning.pool import Team
from clblas.tuning.results import Outcome
from clblas.tuning.schedule import Turn
from clblas.tuning.strategies import STRATEGIES
from clblas.tuning.tasks import Task
from clblas.workloads.case import Case
from tests.tuning.faulty import FaultyMap

HOLDER, *OTHERS = (candidate("vector_map", FaultyMap(), {"fault": n}) for n in range(4))
NAME = FaultyMap.name


def final_on(threads, seconds, is_wrong=lambda job: False):
    def ask(request, job, *_, limit):
        if request == "time":
            return seconds(job.candidate)
        return Failure("wrong") if request == "verify" and is_wrong(job) else None

    team = Team(SimpleNamespace(threads=threads), [SimpleNamespace(ask=ask)], Gate(1))
    return Final(team, [Case("axpy", FLOAT32, (1000,))], lambda *_: None)


def contest_on(device, ask, task, turn):
    with ThreadPoolExecutor(1) as threads:
        pool = SimpleNamespace(threads=threads, deadline=time.monotonic() + 600)
        team = Team(pool, [SimpleNamespace(ask=ask)], Gate(1))
        team.begin = lambda _: None
        catalogue, generator = Catalogue(device.identity), np.random.default_rng(0)
        context = Context(
            device, team, catalogue, [], STRATEGIES["exhaustive"], generator, lambda _: None
        )
        return Contest(context, task, Outcome(turn.name), 0).run(turn)[0]


def test_a_winner_must_be_faster_in_nearly_every_round():
    assert is_faster([0.9] * 4 + [1.1], [1.0] * 5)
    assert not is_faster([0.9] * 3 + [1.1] * 2, [1.0] * 5)
    assert not is_faster([0.995] * 5, [1.0] * 5)


def test_winners_that_were_only_lucky_report_no_gain():
    generator, gains = np.random.default_rng(0), []
    with ThreadPoolExecutor(1) as threads:
        final = final_on(threads, lambda _: generator.lognormal(0, 0.2))
        for _ in range(1500):
            winner = final.champions({NAME: HOLDER}, NAME, OTHERS)[0][NAME]
            if winner != HOLDER:
                gain = final.gain(HOLDER, winner)
                assert gain.spread[0] <= gain.before / gain.after <= gain.spread[1]
                gains.append(gain.before / gain.after)
    assert len(gains) > 50
    assert 0.96 < statistics.geometric_mean(gains) < 1.04


def test_the_fastest_that_is_right_on_small_cases_wins():
    times = dict(zip([HOLDER, *OTHERS], [1.0, 0.5, 0.7, 0.8], strict=True))
    with ThreadPoolExecutor(1) as threads:
        final = final_on(
            threads, times.get, lambda job: job.case.thorough and job.candidate == OTHERS[0]
        )
        assert final.champions({NAME: HOLDER}, NAME, OTHERS) == ({NAME: OTHERS[1]}, NAME)


def test_nothing_else_passes_the_gate_during_a_timing():
    gate, inside, seen = Gate(6), [], []

    def work():
        for turn in range(60):
            is_timing = turn % 3 == 0
            with gate.alone() if is_timing else gate.shared():
                inside.append(is_timing)
                time.sleep(1e-4)
                seen.append(list(inside))
                inside.remove(is_timing)

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 360
    assert all(each == [True] for each in seen if True in each)


@pytest.mark.parametrize(("fresh", "kept"), [(0.5, OTHERS[0]), (1.5, HOLDER)])
def test_a_winner_that_loses_every_fresh_round_is_not_stored(device, monkeypatch, fresh, kept):
    times = {HOLDER: 1.0, OTHERS[0]: 0.5}
    measure_gain = Final.gain

    def gain(final, original, winner):
        times[winner] = fresh
        return measure_gain(final, original, winner)

    def ask(request, job, *_, limit):
        if request == "probe":
            return Probe("vector_map", NAME, "1024")
        return times.get(job.candidate, 9.0) if request == "time" else None

    monkeypatch.setattr(Final, "gain", gain)
    task = Task(VECTOR_MAP, FLOAT32, Sample("axpy", (1000,)), (HOLDER.family,))
    outcome = contest_on(device, ask, task, Turn("saxpy", 60, True))
    stored = [entry.parameters for entry in outcome.entries if entry.family == NAME]
    assert stored == [dict(kept.parameters)]
    assert outcome.gain == max(1, 1 / fresh)


@pytest.mark.parametrize("declines", [False, True])
def test_a_family_that_declines_the_case_is_not_entered(device, declines):
    def ask(request, *_, limit):
        if request == "probe":
            return Probe("matvec", "matvec_direct", "32x32x1", ("matvec_streamed",) * declines)
        return 1.0 if request == "time" else None

    cpu = dataclasses.replace(device, is_cpu=True)
    task = Task(FAMILIES["matvec_direct"][0], FLOAT32, Sample("gemv", (32, 32)), ())
    outcome = contest_on(cpu, ask, task, Turn("sgemv", 0))
    assert any(m.family == "matvec_streamed" for m in outcome.measurements) != declines

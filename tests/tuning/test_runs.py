"""Whole tuning runs, with real workers and real faults."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import clblas
from clblas import tuning
from clblas.core.elements import FLOAT32, FLOAT64
from clblas.database.entries import Entry
from clblas.database.lookup import Catalogue, user_file
from clblas.dispatch.operation import Sample
from clblas.families.level1.map import VECTOR_MAP
from clblas.tuning import contest, measure
from clblas.tuning.guesses import guesses
from clblas.tuning.jobs import Failure, Job, candidate
from clblas.tuning.journal import Journal
from clblas.tuning.pool import Pool
from clblas.tuning.report import write_report
from clblas.tuning.run import run_tasks
from clblas.tuning.schedule import Item, Schedule, Turn
from clblas.tuning.tasks import Task, select_tasks
from clblas.workloads.case import Case
from tests.families.real_devices import CARDS, as_card
from tests.tuning import faulty

TUNE = [sys.executable, "-c", "from clblas.cli.tune import tune; tune()"]


@pytest.mark.slow
def test_faults_cost_only_their_candidates(device, monkeypatch):
    if not device.is_cpu:
        pytest.skip("a kernel that never ends is not for a GPU")
    monkeypatch.setattr(contest, "LEAST_PATIENCE", 6)
    monkeypatch.setattr(contest, "PATIENCE_FACTOR", 0)
    task = Task(VECTOR_MAP, FLOAT32, Sample("axpy", (80_000,)), (faulty.FaultyMap(),))
    results = run_tasks(
        device, [task], time.monotonic() + 300, "exhaustive", 0, None, tuning.Progress()
    )

    (outcome,) = results.outcomes
    failures = {m.parameters["fault"]: m.failure for m in outcome.measurements if m.failure}
    assert faulty.NONE not in failures
    assert "wrong on saxpy 80000" in failures[faulty.WRONG]
    assert "wrong on saxpy 70007" in failures[faulty.WRONG_WHEN_ODD]
    assert "wrong on saxpy 80000" in failures[faulty.WRONG_WHEN_FITTED]
    assert "did not finish" in failures[faulty.HANGS]
    assert "died with status 1" in failures[faulty.DIES]
    assert "died with signal" in failures[faulty.CRASHES]
    assert "failed to build" in failures[faulty.FAILS_TO_BUILD]
    assert [e.parameters for e in outcome.entries if e.family == "faulty_map"] == [
        {"fault": faulty.NONE}
    ]


@pytest.mark.parametrize("seconds", [0.0, -1.0, float("nan")])
def test_an_impossible_time_is_rejected(seconds):
    class Worker:
        def ask(self, *arguments, limit):
            return seconds

    assert isinstance(measure._time(Worker(), None, 1, 1, 1), Failure)


@pytest.mark.slow
def test_from_python_nothing_is_written_until_asked(database, device, capfd):
    slow = {"vector_width": 1, "items_m": 2, "vectors_n": 1, "unroll": 1, "block_k": 32}
    entry = {
        "family": "gemm_packed",
        "dtype": "float32",
        "shape_class": "512x16x64x1",
        "parameters": slow,
    }
    choice = entry | {"family": "gemm", "parameters": {"family": "gemm_packed"}}
    path = user_file(device.identity, database)
    path.write_text(json.dumps({"format": 1, "entries": [entry, choice]}))
    before = path.read_bytes()

    results = tuning.tune(routines="sgemm", sizes=[(16, 500, 64)], budget=25)
    assert (list(database.iterdir()), path.read_bytes(), capfd.readouterr()) == (
        [path],
        before,
        ("", ""),
    )
    (outcome,) = results.outcomes
    assert outcome.after < outcome.before
    winner = next(entry for entry in results.entries if entry.family == outcome.family)

    for use in results.apply, lambda: (results.save(), clblas.clear_cache()):
        use()
        with clblas.trace() as launches:
            assert (clblas.sgemm(1, np.ones((16, 64)), np.ones((64, 500))) == 64).all()
        assert (launches[-1].origin, launches[-1].parameters) == ("user", winner.parameters)


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interrupted_run_resumes_and_leaves_no_worker(database, tmp_path, ending):
    command = [*TUNE, "--routine", "saxpy", "--size", "5000", "--budget"]

    def journalled():
        lines = [
            line for path in database.glob("*.journal") for line in path.read_text().splitlines()
        ]
        return [line for line in lines if '"measurement"' in line]

    with subprocess.Popen(
        [*command, "100"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as first:
        wait_until(lambda: len(journalled()) >= 3)
        workers = children_of(first)
        os.kill(first.pid, ending)
        assert (b"resumes" in first.communicate()[1]) == (ending == signal.SIGINT)
    assert workers
    wait_until(lambda: not any(map(is_running, workers)), 10)

    earlier = [json.loads(line)["measurement"] for line in journalled()]
    results = tuning.tune(routines=["saxpy"], sizes=[[5000]], budget=12, database=database)
    measured = [list(measurement) for measurement in results.outcomes[0].measurements]
    assert measured[: len(earlier)] == earlier
    assert len({str(each[1]) for each in measured}) == len(measured)
    assert not journalled()


def test_a_journal_outlives_a_cut_line_but_not_a_change_of_kernels(tmp_path):
    path, measurement = tmp_path / "journal", tuning.Measurement("family", {"unroll": 1}, 0.5)
    Journal(path, "old").add_measurement("problem", measurement)
    path.write_bytes(path.read_bytes() + b'\n{"problem": "pro')
    Journal(path, "old").add_measurement("problem", measurement)
    assert Journal(path, "old").measurements["problem"] == [measurement] * 2
    assert not Journal(path, "new").measurements


def test_the_command_stores_reports_and_says_what_it_left(database, tmp_path):
    report = tmp_path / "report.html"
    sizes = [f"--size={size}" for size in range(3000, 3500)]
    command = [*TUNE, "--routine", "axpy", *sizes, "--budget", "15", "--report", report]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "\x1b" not in output
    summary = output[output.index("Only a quick look") :].splitlines()
    assert "Not reached: " in summary[0]
    assert len(summary[0]) < 200
    assert summary[1].startswith("Overall speed-up: ")
    assert "clblas db export" in summary[-1]
    assert "<h2>saxpy 3000</h2>" in report.read_text()
    script = """import clblas
with clblas.trace() as launches:
    clblas.saxpy([1] * 3000, [1] * 3000)
print(launches[0].origin)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "user\n"


def test_a_quick_look_does_not_finish_a_problem(database, monkeypatch):
    def tune_with(turn):
        turns = iter([turn])
        monkeypatch.setattr(Schedule, "next_turn", lambda *_: next(turns, None))
        return tuning.tune(routines=["saxpy"], sizes=[[5000]], database=database)

    (looked,) = tune_with(Turn("saxpy 5000", 0)).outcomes
    assert (len(looked.measurements), looked.is_finished, looked.gain) == (1, False, 1)
    (journal,) = database.glob("*.journal")
    header = json.loads(journal.read_text().splitlines()[0])
    visits = Journal(journal, header["fingerprint"]).visits
    monkeypatch.undo()
    schedule = Schedule([Item("saxpy 5000", 1, "vector_map", "float32", "axpy")], 1, 600)
    assert schedule.next_turn(visits, [], 600).is_search


@pytest.mark.slow
def test_a_product_with_one_row_tunes_the_matrix_vector_kernels(database, tmp_path):
    results = tuning.tune(routines=["sgemm"], sizes=[(1, 600, 300)], budget=15)
    assert [outcome.problem for outcome in results.outcomes] == [
        "sgemm 1x600x300 nn, tn",
        "sgemm 1x600x300 nt, tt",
    ]
    results.apply()
    for order in "CF":
        with clblas.trace() as launches:
            c = clblas.sgemm(1, np.ones((1, 300), "f"), np.ones((300, 600), "f", order))
        assert (c == 300).all()
        assert launches[-1].family.startswith("matvec")
        assert launches[-1].origin == "user"
    write_report(results, tmp_path / "report.html")
    assert "data:image/png" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_problem_whose_entries_are_gone_starts_afresh(database, device, monkeypatch):
    def tune_with(*turns):
        remaining = iter(turns)
        monkeypatch.setattr(Schedule, "next_turn", lambda *_: next(remaining, None))
        return tuning.tune(routines=["saxpy"], sizes=[[5000]], database=database)

    tune_with(Turn("saxpy 5000", 0))
    assert tune_with().unreached == []
    user_file(device.identity, database).unlink()
    assert tune_with().unreached == ["saxpy 5000"]
    assert len(tune_with(Turn("saxpy 5000", 0)).entries) == 1
    assert len(tune_with().outcomes[0].measurements) == 1


def test_a_dead_worker_gives_its_signal_and_last_words(device):
    job = Job(
        candidate("vector_map", faulty.FaultyMap(), {"fault": faulty.ABORTS}),
        Case("axpy", FLOAT32, (100,)),
    )
    with Pool(device, math.inf) as pool:
        failure = pool.workers[0].ask("prepare", job, True, limit=60)
    heading, *words = failure.cause.splitlines()
    assert words[-1].strip() == "the driver's last words"
    assert heading.startswith("its process died with ")
    assert sys.platform == "win32" or f"signal {signal.SIGABRT.value}" in heading


def test_a_winner_carries_its_departures_from_the_defaults_to_other_dtypes(device):
    family = VECTOR_MAP.families[0]
    single, double = (family.defaults(device, element) for element in (FLOAT32, FLOAT64))
    name, value = next((n, v) for n in family.space for v in family.space[n] if v != single[n])
    won = Entry(family.name, "float32", "1024", {**single, name: value})
    catalogue = Catalogue(device.identity, origins=()).preferring([won])
    assert list(guesses(family, device, FLOAT64, "4096", (1,), catalogue)) == [
        {**double, name: value},
        double,
    ]


@pytest.mark.parametrize("card", [None, *CARDS])
def test_every_task_has_a_name_of_its_own(device, card):
    names = list(map(str, select_tasks(as_card(device, card) if card else device)))
    assert len(set(names)) == len(names)
    assert any(name.endswith("q4_0, q4_k") for name in names)


def test_everything_is_tuned_and_sgemm_first(device):
    tasks = select_tasks(device)
    assert str(tasks[0]).startswith("sgemm")
    assert {task.operation.name for task in tasks} >= {
        "gemm",
        "matvec",
        "solve_matrix",
        "vector_reduce",
    }

"""Whole tuning runs, with real workers and real faults."""

import contextlib
import json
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
from clblas.core.elements import FLOAT32
from clblas.database.lookup import user_file
from clblas.dispatch.operation import Sample
from clblas.families.level1.map import VECTOR_MAP
from clblas.tuning import contest, measure
from clblas.tuning.jobs import Failure
from clblas.tuning.journal import Journal
from clblas.tuning.run import run_tasks
from clblas.tuning.tasks import Task, select_tasks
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
    assert "wrong on saxpy 70008" in failures[faulty.WRONG]
    assert "wrong on saxpy 70007" in failures[faulty.WRONG_WHEN_ODD]
    assert "wrong on saxpy 80000" in failures[faulty.WRONG_WHEN_FITTED]
    assert "did not finish" in failures[faulty.HANGS]
    assert "died" in failures[faulty.DIES]
    assert "died" in failures[faulty.CRASHES]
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


def test_a_winner_must_be_faster_in_nearly_every_round():
    assert contest._is_faster([0.9] * 4 + [1.1], [1.0] * 5)
    assert not contest._is_faster([0.9] * 3 + [1.1] * 2, [1.0] * 5)
    assert not contest._is_faster([0.995] * 5, [1.0] * 5)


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
        return [line for line in lines if "measurement" in line]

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
    sizes = [f"--size={size}" for size in range(3000, 3100)]
    command = [*TUNE, "--routine", "axpy", *sizes, "--budget", "15", "--report", report]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "\x1b" not in output
    assert "speed-up" in output
    assert "Not reached: " in output
    assert report.read_text().count("data:image/png") == output.count(" measured, ")
    script = """import clblas
with clblas.trace() as launches:
    clblas.saxpy([1] * 3000, [1] * 3000)
print(launches[0].origin)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "user\n"


def test_everything_is_tuned_and_sgemm_first(device):
    tasks = select_tasks(device)
    assert str(tasks[0]).startswith("sgemm")
    assert len(set(map(str, tasks))) == len(tasks)
    assert {task.operation.name for task in tasks} >= {
        "gemm",
        "matvec",
        "solve_matrix",
        "vector_reduce",
    }

"""Tuning the calls that a program makes."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import clblas
from clblas.cli.tune import tune
from clblas.database.entries import shape_class_of
from clblas.runtime.plan import Plan
from clblas.tuning.program import read_calls, run_program
from clblas.workloads.case import Case
from clblas.workloads.likeness import case_like
from clblas.workloads.recipes import RECIPES
from tests.families.real_devices import planned

SCRIPT = """
import os, clblas, numpy as np
a, b = clblas.asarray(np.full((70, 50), 0.125, "f")), clblas.asarray(np.ones((50, 90), "f"))
for rows in 70, 70, 70, 69:
    c = a[:rows] @ b
with clblas.record() as step:
    clblas.sdot(b[0], b[1])
for _ in range(5):
    step.run()
print(float(c[0, 0]), flush=True)
os._exit(0)
"""
GEMM = {"routine": "gemm", "dtype": "float32", "size": [90, 70, 50], "flags": ["nn"], "count": 4}
# The steps of an iterative solver and the levels of a preconditioner depend on the matrix itself.
UNTUNED = "krylov_step", "sparse_levels"
# These recipes cannot be given every problem's own lengths.
APPROXIMATE = "conv", "unfold", "sparse_matvec", "sparse_matmul"


def posed_by(case, monkeypatch):
    """For each problem of a call, its operation, its shape class and the case that is like it."""
    posed = []

    def place_of(operation, problem):
        posed.append((operation, shape_class_of(problem.size), case_like(operation, problem)))

    monkeypatch.setattr(Plan, "tally", SimpleNamespace(place_of=place_of))
    planned(case)
    return posed


@pytest.mark.parametrize("routine", [n for n, r in RECIPES.items() if r.operation not in UNTUNED])
def test_the_case_like_a_problem_looks_up_the_same_entry(routine, monkeypatch):
    recipe = RECIPES[routine]
    for variant in recipe.variants:
        case = Case(routine, recipe.elements[0], recipe.small, variant)
        for operation, shape_class, like in posed_by(case, monkeypatch):
            assert like or operation != recipe.operation, case
            again = [each[:2] for each in posed_by(like, monkeypatch)] if like else []
            if like and operation not in APPROXIMATE and operation == recipe.operation:
                assert (operation, shape_class) in again, (case, like)


@pytest.mark.parametrize("variant", ["nn", "nt", "tn", "tt"])
def test_a_product_keeps_its_transposes(variant, monkeypatch):
    case = Case("gemm", RECIPES["gemm"].elements[0], (90, 70, 50), variant)
    assert [like for _, _, like in posed_by(case, monkeypatch)] == [case]


def test_calls_are_counted_by_entry_with_no_data(capfd):
    status, calls = run_program([sys.executable, "-c", SCRIPT], {})
    assert (status, capfd.readouterr().out) == (0, "6.25\n")
    listed = json.loads(calls)["calls"]
    assert GEMM in listed
    assert [(row["size"], row["count"]) for row in listed if row["routine"] == "dot"] == [([90], 5)]


def test_a_program_that_fails_keeps_its_status_and_stores_nothing(database):
    result = CliRunner().invoke(tune, ["--", sys.executable, "-c", "exit(7)"])
    assert (result.exit_code, list(database.iterdir())) == (7, [])
    assert "ran nothing" in CliRunner().invoke(tune, ["--", sys.executable, "-V"]).output
    assert "cannot run 'absent'" in CliRunner().invoke(tune, ["--", "absent"]).output
    assert "no other option" in CliRunner().invoke(tune, ["--size", "9", "--", "true"]).output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_opens_as_an_editor_saves_it(encoding, tmp_path):
    text = json.dumps({"format": 1, "calls": [GEMM]}, indent=1)
    (path := tmp_path / "my.calls").write_text(text, encoding, newline="\r\n")
    assert [(str(task), task.sample.weight) for task in read_calls(path)] == [
        ("sgemm 90x70x50 nn", 4)
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"routine": "gem"}, "no routine 'gem'"),
        ({"dtype": "int8"}, "does not take 'int8'"),
        ({"size": [2**20] * 3}, "too much memory"),
        ({"count": 0.5}, "positive integers"),
        ({"flags": "nn"}, "must be a list"),
        ({"flags": ["x"]}, "not a flag"),
        ({"extra": 1}, "it must be"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(changes, message, tmp_path):
    (path := tmp_path / "my.calls").write_text(json.dumps({"format": 1, "calls": [GEMM | changes]}))
    with pytest.raises(clblas.Error, match=message):
        read_calls(path)


@pytest.mark.slow
def test_the_command_tunes_a_program_and_leaves_its_output_alone(database):
    command = sys.executable, "-P", "-c", "from clblas.cli.tune import tune; tune()"
    program = "--budget", "60", "--", sys.executable, "-c", SCRIPT
    done = subprocess.run([*command, *program], capture_output=True, text=True, check=True)
    assert done.stdout == "6.25\n"
    assert "Speed-up of the program's calls together" in done.stderr
    (saved,) = database.glob("programs/*.calls")
    assert f"--like {saved}" in done.stderr
    assert "sgemm 90x70x50 nn" in next(database.glob("*.json")).read_text()

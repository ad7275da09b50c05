import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from clblas.cli import report
from clblas.database.files import read_file, read_identity
from tests.cli.test_commands import ENTRY, run


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ('File "/srv/ann/lib/clblas/plan.py", line 3', 'File "plan.py", line 3'),
        (r"cannot open C:\Users\ann\AppData\k.cl:7", "cannot open k.cl:7"),
        ("see /home/Ann Lee/.cache/k.cl and /home/Ann Lee", "see k.cl and ~"),
        ("gemm/tiled.cl:3: error, at 12 GB/s for 1 / 2", None),
    ],
)
def test_folders_are_left_out(said, kept, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: Path("/home/Ann Lee"))
    assert report._without_paths(said) == (kept or said)


def test_a_crash_is_reported_and_the_entries_can_be_imported(
    device, database, tmp_path, monkeypatch
):
    crash = SimpleNamespace(returncode=-11, stdout="fault in /srv/ann/driver.so")
    monkeypatch.setattr(report, "subprocess", SimpleNamespace(**vars(report.subprocess)))
    monkeypatch.setattr(report.subprocess, "run", lambda *_, **__: crash)
    monkeypatch.setattr(report.tuning, "tune", lambda **_: SimpleNamespace(entries=[ENTRY]))
    path = tmp_path / "report.json"
    assert "The check failed" in run("report", path)
    parts = read_file(path).header["report"]
    for part in "check", "untuned", "tuned":
        assert parts[part]["failure"].startswith("signal 11")
        assert parts[part]["output"] == ["fault in driver.so"]
    assert read_identity(path) == device.identity
    assert not list(database.iterdir())
    assert "merged 1 entries" in run("db", "import", path)


def test_an_unknown_routine_is_refused_before_any_work(tmp_path):
    assert "no routine" in run("report", tmp_path / "report.json", "--routine", "nothing", status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_whole_report(device, database, tmp_path):
    path = tmp_path / "report.json"
    assert "The check passed" in run("report", path, "--routine", "sdot", "--budget", 20)
    parts = json.loads(path.read_text())["report"]
    assert parts["device"]["name"] == device.name
    assert "1 passed and 0 failed" in parts["check"]["output"][-1]
    for part in "untuned", "tuned":
        assert parts[part]["cases"][0]["seconds"]["clblas"] > 0
    assert {entry.family for entry in read_file(path).entries()[0]} <= {"vector_reduce"}
    assert str(Path.home()) not in path.read_text()
    assert not list(database.iterdir())

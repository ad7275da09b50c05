"""`clblas bench --figures`, on a few small cases in the place of its own."""

import dataclasses
import re

import pytest
from click.testing import CliRunner

from clblas.cli.benchmark import figures, side_by_side
from clblas.cli.benchmark.suite import further_cases_for
from clblas.cli.main import main
from clblas.core.elements import FLOAT32
from clblas.runtime.selection import all_devices
from clblas.workloads.case import Case, check_variant
from clblas.workloads.recipes import check_size
from tests.families.real_devices import as_card


def test_the_further_cases_are_well_formed(device):
    for case in further_cases_for(device) + further_cases_for(as_card(device, "H100")):
        assert check_size(case.routine, case.size) == case.size
        assert check_variant(case.variant) == case.variant


def test_only_a_page_is_overwritten(tmp_path):
    done = CliRunner().invoke(main, ["bench", "--figures", str(tmp_path / "plot.png")])
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])


@pytest.mark.slow
def test_the_page_has_every_section_and_its_plot(tmp_path, monkeypatch):
    small = [Case("gemm", FLOAT32, (side,) * 3, "nn") for side in (64, 600)]
    for name in "suite_for", "further_cases_for", "host_suite_for":
        monkeypatch.setattr(figures, name, lambda _: small)
    monkeypatch.setattr(figures, "_RANDOM", {"sgemm": 3})
    for name in "arrays_table", "programs_table":
        monkeypatch.setattr(figures, name, lambda *_, name=name: name)
    page = tmp_path / "own.md"
    done = CliRunner().invoke(main, ["bench", "--figures", str(page), "--rounds", "1"])
    assert done.exit_code == 0, done.output
    text = page.read_text()
    assert text.count("\n## ") == done.output.count("wrote") == 7
    assert re.search(r"^sgemm +3 +\d\.\d\d ", text, re.M)
    assert "](own.png)" in text
    assert page.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_gpus_cases_are_prepared_by_a_team(queue, device, monkeypatch):
    card = dataclasses.replace(device, is_cpu=False, memory_bytes=2**34)
    monkeypatch.setattr(side_by_side, "describe", lambda _: card)
    monkeypatch.setattr(
        side_by_side, "all_devices", lambda: [None] * all_devices().index(device) + [card]
    )
    monkeypatch.setattr(side_by_side, "time_case", None)
    cases = [Case("axpy", FLOAT32, (1000 + n,)) for n in range(5)]
    with side_by_side.Team(queue) as team:
        rows = team.timed(cases, ("clblast",), 1)
    assert [row.case for row in rows] == cases
    assert all(row.ratios and "CLBlast" not in row.ratios for row in rows)

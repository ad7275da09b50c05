"""Measuring where calls on host memory are faster."""

import pytest
from click.testing import CliRunner

from clblas.cli import tune as command
from clblas.cli.main import main
from clblas.cli.tune import tune
from clblas.database.crossovers import NEVER
from clblas.interop.forms import SCIPY_FORMS
from clblas.interop.sides import cost_of, crossover_for
from clblas.tuning.crossovers import Timing, find_crossover, forms_to_measure

FORMS = {form.name: form for form in SCIPY_FORMS}


def machine(latency, seconds_per_entry, speed_up):
    """Its host does 1e11 multiply-adds a second."""

    def timing(form, lengths):
        work, entries = cost_of(form.signature, lengths, reads_output=True)
        host = work / 1e11
        return Timing(work, entries, host, latency + entries * seconds_per_entry + host / speed_up)

    return timing


@pytest.mark.parametrize("name", ["sgemm", "zgemm", "dsyrk", "dtrsm", "dgetrs", "dormqr"])
def test_it_finds_the_costs_of_a_known_machine(name):
    crossover, _ = find_crossover(FORMS[name], machine(4e-4, 2e-10, speed_up=5))
    assert crossover == pytest.approx((4e-4 * 1e11 / 0.8, 2e-10 * 1e11 / 0.8))


def test_a_routine_on_squares_has_only_an_overhead(database, device):
    crossover, _ = find_crossover(FORMS["dpotrf"], machine(4e-4, 0, speed_up=5))
    assert crossover == pytest.approx((4e-4 * 1e11 / 0.8, 0))
    chosen = forms_to_measure(device, database, ["syevd", "sgetri", "dot"], ["c"])
    assert [form.name for form in chosen] == ["sgetri", "cheevd", "cdotc"]


def test_a_device_that_only_has_latency_and_one_that_never_wins():
    crossover, _ = find_crossover(FORMS["sgemv"], machine(1e-5, 0, speed_up=2))
    assert crossover == pytest.approx((2e6, 0))
    assert find_crossover(FORMS["sgemv"], machine(0, 1e-10, speed_up=100))[0] == NEVER


@pytest.mark.parametrize("name", ["sgbmv", "dsbmv", "zhbmv", "dtbmv"])
def test_no_banded_product_is_long_enough_to_crash_openblas(name):
    def timing(form, lengths):
        assert lengths["n"] <= 2**14
        return machine(0, 0, speed_up=2)(form, lengths)

    assert find_crossover(FORMS[name], timing)[0] != NEVER


def test_the_command_stores_a_crossover_that_is_used_shared_and_measured_last(database, device):
    def first(*routines):
        return forms_to_measure(device, database, routines, ["s"])[0].name

    assert (first(), first("dot", "copy")) == ("sgemm", "scopy")
    result = CliRunner().invoke(tune, ["--crossovers", "--routine", "scopy"])
    assert "Stored 1 of 1 crossovers" in result.output
    assert crossover_for(device, FORMS["scopy"])[1] == "user"
    assert first("dot", "copy") == "sdot"
    assert '"family": "crossover_copy"' in CliRunner().invoke(main, ["db", "export"]).output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--size 9", "takes no --size"),
        ("--routine hgemm", "no routine"),
        ("--budget 0", "positive"),
    ],
)
def test_options_that_make_no_sense_are_refused(database, options, message):
    result = CliRunner().invoke(tune, ["--crossovers", *options.split()])
    assert result.exit_code
    assert message in result.output


@pytest.mark.parametrize(
    ("options", "expected"),
    [("", [510, 90]), ("--precision d", [510, 90]), ("--budget 60", [60]), ("--size 99", [600])],
)
def test_a_long_run_for_everything_ends_with_them(database, monkeypatch, options, expected):
    budgets = []
    monkeypatch.setattr(command, "_tune_kernels", lambda *given: budgets.append(given[2]["budget"]))
    monkeypatch.setattr(command, "_tune_crossovers", lambda *given: budgets.append(given[3]))
    assert CliRunner().invoke(tune, options.split()).exit_code == 0
    assert budgets == pytest.approx(expected)


@pytest.mark.slow
def test_the_benchmark_shows_a_side_for_each_case():
    rows = CliRunner().invoke(main, ["bench-auto", "--routine", "sgemv"]).output.splitlines()[3:]
    assert [row.split()[0] for row in rows] == ["sgemv"] * 4
    assert "by rows" in rows[-1]
    assert "device" in rows[-1].split()

import ctypes.util
import dataclasses
import json
import os
import stat

import pytest
from click.testing import CliRunner

from clblas.cli.benchmark.random_shapes import random_cases
from clblas.cli.benchmark.suite import suite_for
from clblas.cli.main import main
from clblas.cli.tune import _summarise, tune
from clblas.core.elements import FLOAT32
from clblas.database.entries import Entry
from clblas.database.files import read_file, store_entries
from clblas.database.lookup import user_file
from clblas.dispatch.self_check import SelfCheck
from clblas.families.registry import self_checks_for
from clblas.runtime.selection import find_device
from clblas.tuning import Outcome, Results
from clblas.workloads.recipes import RECIPES, check_size
from clblas.workloads.trial import Trial
from tests.families.real_devices import CARDS

ENTRY = Entry("vector_map", "float32", "2", {"unroll": 8}, 0.5, "saxpy 2", "a driver")


def run(*arguments, command=main, status=0, given=None):
    result = CliRunner().invoke(command, list(map(str, arguments)), given, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_devices(device):
    assert f"{device.name} (default)" in run("devices")


def test_self_checks_are_run_by_check_and_not_by_a_listing(device, monkeypatch):
    card, ran = dataclasses.replace(device, **CARDS["RTX 4090"].properties()), []
    checks = self_checks_for(card)
    monkeypatch.setattr(SelfCheck, "failure", lambda check, _: ran.append(check) or "it is wrong")
    monkeypatch.setattr("clblas.cli.devices.all_devices", lambda: [card])
    assert f"{len(checks)}; clblas check --device 0 runs them" in run("devices")
    assert not ran
    monkeypatch.setattr("clblas.cli.check.self_checks_for", lambda _: checks)
    assert run("check", "--routine", "scopy").count("off: it is wrong") == len(checks) > 0


def test_the_help_names_the_tuner():
    assert "clblas-tune" in run("--help")


@pytest.mark.parametrize("entries", [[], [ENTRY]])
def test_a_busy_tuner_advises_a_reset_only_if_it_stored_something(entries, capsys, tmp_path):
    results = Results(None, [Outcome("a problem", entries=entries)], was_busy=True)
    _summarise(results, tmp_path, "")
    warning = capsys.readouterr().err
    assert "busy" in warning
    assert ("db reset" in warning) == bool(entries)


def test_bench_writes_ratios_and_a_plot(tmp_path):
    pytest.importorskip("matplotlib")
    options = "--size 64 --flags nt --routine sgemm --routine cherk --rounds 1 --peer openblas"
    files = "--json", tmp_path / "out.json", "--plot", tmp_path / "out.png"
    table = run("bench", *options.split(), *files)
    assert "sgemm 64x64x64 nt" in table
    assert "vs OpenBLAS: geometric mean" in table
    for case in json.loads((tmp_path / "out.json").read_text())["cases"]:
        assert case["ratios"] == {
            "OpenBLAS": case["seconds"]["OpenBLAS"] / case["seconds"]["clblas"]
        }
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_random_shapes_are_plotted_by_their_time(tmp_path):
    pytest.importorskip("matplotlib")
    options = "--random 2 --seed 3 --rounds 1 --peer openblas --plot"
    run("bench", *options.split(), tmp_path / "out.svg")
    assert "sgemm, OpenBLAS" in (tmp_path / "out.svg").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not ctypes.util.find_library("clblast"), reason="CLBlast is not installed")
@pytest.mark.parametrize(("routine", "size"), [("saxpy", 1000), ("sconv2d", "2x3x6x4x3")])
def test_bench_beside_clblast(routine, size):
    assert "vs CLBlast" in run(
        "bench", "--routine", routine, "--size", size, "--peer", "clblast", "--rounds", 1
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "speed over device arrays"),
        ("--parts 2", "speed over the first"),
        ("--dask", "over it"),
    ],
)
def test_bench_tiles(options, words, device):
    if options == "--parts 2" and device.handle.partition_max_sub_devices < 2:
        pytest.skip("the device cannot be parted")
    if options == "--dask":
        pytest.importorskip("dask.array")
    assert words in run("bench-tiles", "--size", 400, "--rounds", 1, *options.split())


def test_bench_does_not_time_a_wrong_result(monkeypatch):
    monkeypatch.setattr(Trial, "fault", lambda _: "it is off by one")
    assert "wrong, so it was not timed" in run("bench", "--size", 8, "--peer", "none", status=1)


def test_the_suite_is_well_formed(device):
    cases = suite_for(device)
    assert len(cases) >= 25
    assert all(check_size(case.routine, case.size) == case.size for case in cases)


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        (main, "bench --routine sgemn", "no routine 'sgemn'"),
        (main, "bench --size 4x4", "like 2048x2048x2048"),
        (main, "bench-tiles --device 0 --device 0", "named twice"),
        (main, "bench-tiles --dask --parts 2", "CLBLAS_DEVICE"),
        (main, "bench --size big", "not a size"),
        (main, "bench --flags sideways", "not a flag"),
        (main, "bench --suite --size 4", "choose one"),
        (main, "bench --json no/such/folder.json", "does not exist"),
        (main, "bench --json -", "cannot go to standard output"),
        (main, "bench --size 9999999 --peer none", "memory"),
        (tune, "--budget 0", "positive number"),
        (tune, "--budget nan", "positive number"),
        (tune, "--device 99", "no device matches"),
        (tune, "--size 0x4x4", "positive lengths"),
        (tune, "--size 9999999", "memory"),
        (tune, "--family gemm_tilde", "must be one of"),
        (tune, "--precision q", "not one of"),
    ],
)
def test_bad_options(command, arguments, message):
    result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.output


def test_the_tuner_will_not_start_over_a_damaged_file(database, device):
    path = user_file(device.identity, database)
    path.write_text("{")
    assert "left as it is" in run(command=tune, status=1)
    assert path.read_text() == "{"


def test_export_reset_and_import(database, device, tmp_path):
    path, shared = user_file(device.identity, database), tmp_path / "shared.json"
    store_entries(path, device.identity, [ENTRY])
    assert "unroll=8" in next(line for line in run("db", "show").splitlines() if " user " in line)
    run("db", "export", shared)
    assert run("db", "export") == shared.read_text()

    assert "moved" in run("db", "reset")
    assert " user " not in run("db", "show")
    assert read_file(next(database.glob("*.old1"))).entries()[0] == [ENTRY]
    run("db", "import", shared)
    assert ENTRY in read_file(path).entries()[0]


def test_a_dash_is_a_standard_stream(database, device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store_entries(user_file(device.identity, database), device.identity, [ENTRY])
    text = run("db", "export", "-")
    assert (text, list(tmp_path.iterdir())) == (run("db", "export"), [database])
    run("db", "import", "-", "--database", "other", given=text)
    assert ENTRY in read_file(user_file(device.identity, tmp_path / "other")).entries()[0]


@pytest.mark.skipif(os.name != "posix", reason="it makes a FIFO and a terminal")
@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR], ids=["FIFO", "device"])
def test_export_writes_into_what_is_not_a_file(database, device, tmp_path, monkeypatch, kind):
    # With no shipped entries, the text fits a pipe's buffer.
    monkeypatch.setattr("clblas.database.lookup.SHIPPED_FOLDER", tmp_path)
    store_entries(user_file(device.identity, database), device.identity, [ENTRY])
    if kind == stat.S_IFIFO:
        os.mkfifo(path := tmp_path / "fifo")
        ends = [os.open(path, os.O_RDONLY | os.O_NONBLOCK)]
    else:
        ends = os.openpty()
        path = os.ttyname(ends[1])
    try:
        run("db", "export", path)
        assert stat.S_IFMT(os.stat(path).st_mode) == kind
        received = b""
        while not received.endswith(b"]}"):
            received += b"".join(os.read(ends[0], 4096).split()) or pytest.fail("it was cut short")
        assert received.decode() == "".join(run("db", "export").split())
    finally:
        for end in ends:
            os.close(end)


def test_show_lists_the_users_entries_first(database, device):
    # The shipped entries of the first one's family would come between the two.
    own = [ENTRY, Entry("vector_reduce", "float32", "2", {"unroll": 8})]
    store_entries(user_file(device.identity, database), device.identity, own)
    first = run("db", "show").splitlines()[4:6]
    assert all(" user " in line for line in first)


def test_show_lists_an_entry_as_someone_typed_it(database, device):
    typed = ENTRY.to_json() | {"family": "Vector_Map", "dtype": "Float32", "seconds": 10**400}
    user_file(device.identity, database).write_text(json.dumps({"format": 1, "entries": [typed]}))
    rows = [line.split() for line in run("db", "show", "--family", "VECTOR_map").splitlines()]
    assert ["vector_map", "float32", "2", "user", "-", "unroll=8"] in rows


def test_import_checks_the_device_and_the_entries(database, device, tmp_path, caplog):
    other = tmp_path / "other.json"
    broken = Entry("vector_map", "float32", "4", {"unroll": 3})
    store_entries(other, device.identity._replace(device="another-chip"), [ENTRY, broken])
    assert "tuned on another-chip" in run("db", "import", other, status=1)
    assert "merged 1 entries" in run("db", "import", other, "--force")
    assert "unroll is 3" in caplog.text
    other.write_text("not JSON")
    assert "not valid JSON" in run("db", "import", other, status=1)


def test_derive(device, tmp_path):
    store_entries(tmp_path / "devices" / "chip.json", device.identity, [ENTRY])
    before = sorted(tmp_path.rglob("*"))
    rows = [line.split() for line in run("db", "derive", tmp_path).splitlines()]
    assert ["vendor", device.identity.vendor, "1", "chip.json"] in rows
    assert sorted(tmp_path.rglob("*")) == before
    assert "nvidia-sm90" in run("db", "derive")
    (tmp_path / "devices" / "cut.json").write_text("{")
    assert "cut.json: it is not valid JSON" in run("db", "derive", tmp_path, status=1)


def test_check_passes_and_prints_what_a_report_needs(device):
    output = run("check", "--routine", "axpy", "--routine", "sgemv")
    assert device.driver in output
    assert "3 passed and 0 failed" in output


def test_check_runs_from_a_checkout_that_is_not_installed(monkeypatch):
    monkeypatch.setattr("importlib.metadata.Distribution.discover", lambda **_: iter(()))
    output = run("check", "--routine", "saxpy")
    assert "clblas (not installed)" in output
    assert "1 passed and 0 failed" in output


@pytest.mark.slow
def test_check_fails_when_the_driver_does(monkeypatch, device):
    if "Portable" not in device.driver:
        pytest.skip("it breaks the build with a setting of PoCL's")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Dscale_add=42")
    output = run("check", "--routine", "saxpy", status=1)
    assert "FAILED axpy in float32" in output


def test_bench_on_host_arrays_and_on_random_shapes():
    assert "vs OpenBLAS" in run("bench", "--host", "--size", 40, "--flags", "nt new", "--rounds", 1)
    assert "takes no host arrays" in run("bench", "--host", "--peer", "clblast", status=1)
    device = find_device()
    first, again, other = (random_cases(device, "gemm", FLOAT32, 50, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert all(side % 8 == 0 for case in first[::2] for side in case.size)
    assert all(16 <= side <= 16384 for case in first for side in case.size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "row"),
    [
        ("--latency", "recorded"),
        ("--growth", "col2im"),
        ("--arrays", "Gram-Schmidt"),
        ("--programs", "monte carlo"),
        ("--random 2 --precision s --precision h", "sgemm vs OpenBLAS: geometric mean"),
        ("--random 2 --routine dgemv", "dgemv vs OpenBLAS: geometric mean"),
    ],
)
def test_the_other_benchmarks(options, row):
    assert row in run("bench", *options.split(), "--rounds", 1, "--peer", "openblas")


def test_every_routine_has_random_shapes_of_a_size_that_it_takes(device):
    for routine in RECIPES:
        sizes = {case.size for case in random_cases(device, routine, FLOAT32, 20, 0)}
        assert len(sizes) > 10, routine
        assert all(check_size(routine, size) == size for size in sizes)

"""The C library, as programs meet it."""

import ctypes
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from clblas.cli.main import main
from clblas.database.crossovers import Crossover
from clblas.database.files import store_entries
from clblas.database.lookup import user_file
from clblas.interop.cblas import build
from clblas.interop.forms import STANDARD_FORMS
from clblas.interop.sides import cost_of
from clblas.routines.blas.standard import SIGNATURES
from tests.interop.conftest import PROGRAMS

EXAMPLE = Path(__file__).parents[2] / "examples" / "dgemm.c"
CLBLAS = sys.executable, "-P", "-c", "from clblas.cli.main import main; main()"


@pytest.fixture(scope="module")
def sides(c_library):
    return c_library.compile(PROGRAMS / "sides.c", c_library.host)


def test_it_has_the_standards_symbols(c_library):
    library, header = ctypes.CDLL(c_library.path), c_library.path.with_name("cblas.h").read_text()
    declared = re.findall(r"\bcblas_\w+(?=\()", header)
    # The reference BLAS 3.11 has this many, with `cblas_xerbla`.
    assert len(set(declared)) == 149
    fortran = [name.removeprefix("cblas_").removesuffix("_sub") + "_" for name in declared]
    assert [name for name in [*declared, *fortran, "lsame_"] if not hasattr(library, name)] == []
    assert {f"{form.name}_" for form in STANDARD_FORMS} < set(fortran)


def test_with_no_other_blas_all_calls_run_on_the_device(c_library):
    done = c_library.run(c_library.alone(PROGRAMS / "alone.c"), preload=False)
    assert (done.stdout, done.stderr) == ("passed\n", "")


def test_the_example(c_library):
    program = c_library.compile(EXAMPLE, c_library.host)
    done = c_library.run(program, "200", CLBLAS_OFFLOAD="always", CLBLAS_TRACE="1")
    assert done.stdout.startswith("dgemm 200 is right")
    work, entries = cost_of(SIGNATURES["gemm"], dict.fromkeys("mnk", 200), reads_output=False)
    assert set(done.stderr.splitlines()) == {
        f"clblas: cblas_dgemm runs on the device (work {work}, entries {entries})"
    }


def test_small_calls_never_start_python(c_library, sides):
    assert c_library.run(sides, "2", "100", "2").stdout == "10 host c\n" * 3
    assert c_library.run(sides, "2", CLBLAS_OFFLOAD="Never").stdout == "10 host c\n"


@pytest.mark.slow
def test_the_crossovers_of_the_build_serve_until_python_brings_the_present_ones(
    c_library, sides, database, device, tmp_path
):
    def store(size):
        entry = Crossover(size**3).entry("gemm", "float64", 1.0, "dgemm", "a driver")
        store_entries(user_file(device.identity), device.identity, [entry])

    store(180)
    result = CliRunner().invoke(main, ["cblas", "build", str(tmp_path / "new folder")])
    assert result.exit_code == 0, result.output
    assert sorted(path.name for path in (tmp_path / "new folder").iterdir()) == [
        build.HEADER,
        build.LIBRARY,
        build.CLBLAST,
    ]
    store(200)
    variables = {"LD_LIBRARY_PATH": tmp_path / "new folder", "LD_PRELOAD": build.LIBRARY}
    done = c_library.run(sides, "179", "180", "199", "200", "2", **variables)
    assert done.stdout.splitlines() == [
        "10 host c",
        *["10 host python"] * 2,
        "10 device python",
        "10 host python",
    ]


def test_threads_a_child_signals_and_the_locale(c_library, tmp_path):
    program = c_library.compile(PROGRAMS / "process.c", c_library.host)
    # A compiler installs its handlers only if it has something to build.
    variables = {"CLBLAS_OFFLOAD": "always", "LC_ALL": "C.UTF-8", "POCL_CACHE_DIR": tmp_path}
    done = c_library.run(program, **variables)
    assert (done.stdout, done.stderr) == ("passed\n", "")


def in_python(c_library, *failure, status=0):
    command = sys.executable, PROGRAMS / "in_python.py", c_library.path, c_library.host, *failure
    return c_library.run(*command, status=status, CLBLAS_OFFLOAD="always")


def test_in_a_process_that_is_python_already(c_library):
    done = in_python(c_library)
    assert (done.stdout.split(), done.stderr) == (["0", "1"], "")


def test_a_python_that_lacks_clblas_stays_on_the_host_and_exits(c_library):
    script = (
        f"from ctypes import *; dot = CDLL(None).cblas_ddot; CDLL({str(c_library.host)!r}); "
        "x = (c_double * 2)(1, 2); dot.restype = c_double; print(dot(2, x, 1, x, 1))"
    )
    done = c_library.run(sys.executable, "-I", "-S", "-c", script, CLBLAS_OFFLOAD="always")
    assert done.stdout == "5.0\n"
    assert "cannot import clblas" in done.stderr


def test_a_failure_before_anything_is_written_is_redone_on_the_host(c_library):
    done = in_python(c_library, "before")
    assert done.stdout == "2\n"
    assert done.stderr.count("caught fire") == 1


def test_a_later_failure_stops_the_program_if_the_output_was_needed(c_library):
    done = in_python(c_library, "after", status=1)
    assert done.stdout == "1\n"
    assert "cblas_dgemm failed on the device, and may have written part" in done.stderr


def test_with_no_device_the_host_serves_after_one_warning(c_library, sides):
    done = c_library.run(sides, "2", "3", CLBLAS_OFFLOAD="always", CLBLAS_DEVICE="absent")
    assert done.stdout == "10 host python\n" * 2
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("clblas: BLAS calls stay on the host: no device matches 'absent'")


def test_with_neither_side_the_program_stops(c_library):
    done = c_library.run(c_library.alone(EXAMPLE), "2", status=1, CLBLAS_DEVICE="absent")
    assert "this process has no other BLAS" in done.stderr


def test_bad_arguments_go_to_the_handler(c_library):
    source = PROGRAMS / "bad_arguments.c"
    done = c_library.run(c_library.alone(source), status=1)
    assert (done.stdout, done.stderr) == ("", "clblas: argument 6 of DGEMV  has an illegal value\n")
    with_handler = "-Wl,--no-as-needed", c_library.path, c_library.host
    done = c_library.run(c_library.compile(source, *with_handler), status=1)
    assert done.stdout == "the library's handler: 'DGEMV ' 6\n7\n"
    assert "argument 9 of cblas_zgemm has an illegal value" in done.stderr


def test_the_hosts_blas_judges_arguments_and_may_pass_the_report_back(c_library):
    host = c_library.compile(PROGRAMS / "lenient_blas.c", "-shared", "-fPIC", name="liblenient.so")
    done = c_library.run(c_library.compile(PROGRAMS / "bad_arguments.c", host))
    assert done.stdout == "7\nthe host's handler: cblas_zgemm 9\nthe program went on\n"
    assert done.stderr == "clblas: argument 6 of DGEMV  has an illegal value\n"


@pytest.mark.parametrize("offload", ["never", "always"])
def test_complex_dots_reach_each_callers_own_blas_in_its_convention(c_library, offload):
    plugins = [
        c_library.compile(PROGRAMS / "complex_dots.c", "-shared", "-fPIC", f"-D{name}", name=name)
        for name in ("BY_VALUE", "BY_ADDRESS")
    ]
    script = """if True:
        import ctypes, sys
        result = (ctypes.c_double * 2)()
        for plugin in map(ctypes.CDLL, sys.argv[1:] * 2):
            for name in "cdotu_", "cdotc_", "zdotu_", "zdotc_":
                plugin["call_" + name](result)
                print(complex(*result))
    """
    done = c_library.run(sys.executable, "-c", script, *plugins, CLBLAS_OFFLOAD=offload)
    assert list(map(complex, done.stdout.split())) == [3 + 5j, 3 - 1j] * 8


def test_the_process_ends_with_the_programs_last_thread(c_library):
    done = c_library.run(c_library.alone(PROGRAMS / "main_thread_exits.c"), preload=False)
    assert (done.stdout, done.stderr) == ("5\nthe other thread has ended\n5\n", "")


def test_a_wrong_setting_is_refused(c_library, sides):
    done = c_library.run(sides, "2", status=1, CLBLAS_OFFLOAD="yes")
    assert "CLBLAS_OFFLOAD is 'yes', but must be auto, always or never" in done.stderr
    result = CliRunner().invoke(main, ["cblas", "run", "true"], env={"CLBLAS_OFFLOAD": "yes"})
    assert (result.exit_code, "must be auto, always or never" in result.output) == (1, True)


def test_build_names_what_is_missing(c_library, tmp_path, monkeypatch):
    def refusal(**variables):
        result = CliRunner().invoke(main, ["cblas", "build", str(tmp_path / "out")], env=variables)
        assert result.exit_code == 1
        return result.output

    assert "needs a C compiler, and none was found" in refusal(PATH=str(tmp_path), CC=None)
    assert "CC names 'no-cc', which was not found" in refusal(CC="no-cc -O1")
    assert "could not build the C library" in refusal(CC="cc --no-such-option")
    monkeypatch.setitem(sysconfig.get_config_vars(), "LDVERSION", "2.0")
    assert "needs a shared libpython, and there is no libpython2.0.so.1.0" in refusal()
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
def test_run_gives_the_programs_arguments_and_status(c_library, sides):
    def run(*command, status=0):
        variables = {"XDG_CACHE_HOME": c_library.cache, "CLBLAS_OFFLOAD": "always"}
        command = *CLBLAS, "cblas", "run", *command
        return c_library.run(*command, preload=False, status=status, **variables)

    assert run("--", sides, "2").stdout == "10 device python\n"
    assert run("sh", "-c", 'echo "$0"; exit 7', "--help", status=7).stdout == "--help\n"
    assert "cannot run 'no-such-program'" in run("no-such-program", status=1).stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_octave_gives_the_same_answers(c_library):
    command = "octave-cli", "--norc", "--no-history", PROGRAMS / "script.m"
    plain = c_library.run(*command, preload=False)
    ours = c_library.run(*command, CLBLAS_OFFLOAD="always", CLBLAS_TRACE="1")
    assert {"dgemm_", "dsyrk_", "dgemv_"} <= set(re.findall(r"(\w+) runs on the dev", ours.stderr))
    assert "on the host" not in ours.stderr
    got, expected = (np.array(done.stdout.split(), float) for done in (ours, plain))
    assert len(expected) == 750
    np.testing.assert_allclose(got, expected, rtol=1e-13, atol=1e-16)

"""`clblas cblas run`, above all on Python with the wheels of numpy and SciPy."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clblas.cli import supervisor
from clblas.interop.forms import LAPACK_FORMS
from tests.interop.conftest import PROGRAMS

on_wheels = pytest.mark.skipif(
    not list(Path(np.__file__).parents[1].glob("numpy.libs/libscipy_openblas64_*")),
    reason="this numpy is not from a wheel with OpenBLAS",
)


def supervised(c_library, *command, mode="report", **options):
    words = sys.executable, "-I", "-S", supervisor.__file__, c_library.path, mode, *command
    return c_library.run(*words, preload=False, **options)


def calls_in(done):
    """For each routine in the report, its calls on the device and on the host."""
    rows = map(str.split, done.stderr.rpartition("seconds\n")[2].splitlines())
    return {name: (int(on_device), int(on_host)) for name, on_device, _, on_host, _ in rows}


def test_every_routine_has_four_names(c_library):
    library = ctypes.CDLL(c_library.path)
    names = ["cblas_zdotc_sub", "idamax_", *(f"{form.name}_" for form in LAPACK_FORMS)]
    decorated = [f"{a}{name}{b}" for name in names for a in ("", "scipy_") for b in ("", "64_")]
    assert [name for name in decorated if not hasattr(library, name)] == []


@on_wheels
def test_a_script_runs_on_the_device_and_the_report_says_so(c_library):
    done = supervised(c_library, sys.executable, PROGRAMS / "unchanged.py", CLBLAS_OFFLOAD="always")
    residuals = np.array(done.stdout.split(), float)
    assert len(residuals) == 11
    assert np.abs(residuals).max() < 1e-12
    calls = calls_in(done)
    # A forked child has no driver, and so stays on the host.
    assert (calls["dgesv"], calls["dsyevr"]) == ((7, 2), (1, 0))
    assert calls["dgemm"][0] >= 7


@on_wheels
def test_a_cpu_takes_nothing_from_openblas_by_default(c_library, device):
    if not device.is_cpu:
        pytest.skip("the device is not a CPU")
    script = "import numpy, sys; a = numpy.ones((1400, 1400)); a @ (a + 1)"
    script += "; print('clblas' in sys.modules)"
    done = supervised(c_library, sys.executable, "-c", script)
    assert (done.stdout, calls_in(done)["dgemm"]) == ("False\n", (0, 1))


@on_wheels
def test_a_run_that_no_call_reached_warns_once(c_library):
    done = supervised(
        c_library, "sh", "-c", f"{sys.executable} -c 'import numpy'; exit 7", status=7
    )
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("clblas: no call reached the library")
    script = "import numpy; numpy.ones(3) @ numpy.ones(3)"
    assert supervised(c_library, sys.executable, "-c", script, mode="quiet").stderr == ""


def test_a_static_program_is_named_as_the_likely_cause(c_library, tmp_path):
    (source := tmp_path / "static.c").write_text("int main(void) { return 0; }")
    assert "linked statically" in supervised(c_library, c_library.compile(source, "-static")).stderr


def test_signals_reach_the_program_and_its_end_is_passed_on(c_library):
    supervised(c_library, "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    script = "trap 'exit 5' TERM; echo ready; while :; do sleep 0.05; done"
    words = sys.executable, supervisor.__file__, "", "quiet", "sh", "-c", script
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait(20) == 5
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.kill()
        # The pipe ends only when the program has.
        assert process.communicate(timeout=20)[0] == b""


@on_wheels
@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "share", "routines"),
    [
        ("numpy.linalg.tests.test_linalg", "TestCholesky or TestQR or TestEigh", "dgeqrf zheevd"),
        ("scipy.linalg.tests.test_basic", "TestLstsq or TestSolveTriangular", "dgelsd dtrtrs"),
        ("scipy.linalg.tests.test_decomp", "TestSVD_GESDD or TestEigh", "dgesdd dsyevr"),
    ],
)
def test_a_share_of_their_own_tests_passes(c_library, module, share, routines, tmp_path):
    options = "-q", "-p", "no:cacheprovider", "-m", "not slow", "-k", share, "--pyargs", module
    command = sys.executable, "-m", "pytest", *options
    calls = calls_in(supervised(c_library, *command, folder=tmp_path, CLBLAS_OFFLOAD="always"))
    assert all(calls[name][0] for name in routines.split())


@on_wheels
def test_copies_across_pages_are_shared_among_threads_that_then_end(c_library):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two cores")
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "2")
    done = supervised(c_library, sys.executable, PROGRAMS / "far_copies.py", **limits)
    assert done.stdout.split() == ["True"] * 6

"""`clblas.auto`: SciPy's results, on the side that the rule names."""

import copy
import inspect
import logging
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import blas, lapack

import clblas
from clblas import auto
from clblas.calls.host_run import HostRun
from clblas.calls.prepared import Prepared
from clblas.core.elements import BY_PREFIX, FLOAT32
from clblas.database.crossovers import NEVER, Crossover
from clblas.database.entries import Entry
from clblas.database.files import store_entries
from clblas.database.lookup import user_file
from clblas.interop import auto_routine, sides
from clblas.interop.forms import LAPACK_FORMS, SCIPY_FORMS
from clblas.interop.sides import LEAST_WORK, Offload, cost_of, crossover_for
from clblas.tuning.host_calls import even_lengths, host_arguments
from tests.routines.blas.calls import SCIPY_NAMES, RandomCall, split_name
from tests.support import assert_close, random_array, skip_unless_supported

FORMS = {form.name: form for form in SCIPY_FORMS}
ON_ARRAYS = [name for name, form in FORMS.items() if form.signature.level]


def with_setting(name, setting, on_host=None):
    return auto_routine.AutoRoutine(FORMS[name], on_host or FORMS[name].scipys, setting)


def side_of(routine, *args, **kwargs):
    with clblas.trace() as launches:
        routine(*args, **kwargs)
    return ("host", launches[0].origin) if launches[0].family == "host" else "device"


@pytest.fixture
def store(database, device):
    def put(stem, crossover):
        entry = crossover.entry(stem, "float32", 1.0, "a problem", "a driver")
        store_entries(user_file(device.identity), device.identity, [entry])

    return put


def test_it_has_all_of_scipys_routines_with_their_signatures():
    of_lapack = {name for name in clblas.lapack.__all__ if hasattr(lapack, name)}
    assert set(auto.__all__) == {*SCIPY_NAMES, *blas.__all__, *of_lapack}
    for name in SCIPY_NAMES:
        assert inspect.signature(getattr(auto, name)) == inspect.signature(getattr(clblas, name))
    holder = type("Holder", (), {"dot": auto.ddot})()
    assert holder.dot([1, 2], [3, 4]) == 11
    assert pickle.loads(pickle.dumps(auto.dgemm)) is auto.dgemm
    assert auto.drotg(3, 4) == blas.drotg(3, 4)


def test_get_blas_funcs():
    assert auto.get_blas_funcs(["gemm", "nrm2"], [np.ones(1, "F")]) == [auto.cgemm, auto.scnrm2]
    assert auto.get_blas_funcs("dot", dtype="d").typecode == "d"
    assert auto.get_blas_funcs("gemm", [clblas.zeros(1, "e")]) is clblas.hgemm


def test_the_rest_of_lapack_is_scipys():
    found = auto.get_lapack_funcs(["orgqr", "geev", "gesdd_lwork"], [clblas.zeros(1, "F")])
    assert found == [auto.cungqr, lapack.cgeev, lapack.cgesdd_lwork]
    assert (auto.dgeev, auto.get_lapack_funcs("potrf")) == (lapack.dgeev, auto.dpotrf)
    assert not hasattr(auto, "dnothing")
    part = with_setting("dsyevr", Offload.ALWAYS)(np.diag([3.0, 1, 2]), range="I", il=2, iu=2)
    assert (part[0][0], part[2]) == (2, 1)


@pytest.mark.parametrize(
    "form",
    [pytest.param(f, marks=() if f.name[0] == "d" else pytest.mark.slow) for f in LAPACK_FORMS],
    ids=lambda form: form.name,
)
def test_lapack_gives_scipys_results_on_either_side(form):
    skip_unless_supported(form.element)
    given = host_arguments(form, even_lengths(form, 6**form.signature.level))
    expected = form.scipys(**copy.deepcopy(given))
    np.testing.assert_equal(with_setting(form.name, Offload.AUTO)(**copy.deepcopy(given)), expected)
    with clblas.trace() as launches:
        got = with_setting(form.name, Offload.ALWAYS)(**given)
    assert launches[0].family != "host"
    assert [np.shape(each) for each in got] == [np.shape(each) for each in expected]
    # The first result has no signs or phases to choose, except for singular vectors.
    first = int(form.stem == "gesdd")
    assert_close(got[first], expected[first], form.element, 6**4)


@pytest.mark.parametrize("name", [name for name in ON_ARRAYS if not FORMS[name].is_lapack])
def test_on_the_host_the_results_are_scipys(name, rng):
    prefix, stem = split_name(name)
    routine = with_setting(name, Offload.NEVER)
    for _ in range(2):
        call = RandomCall(stem, BY_PREFIX[prefix], inspect.signature(routine).parameters, rng)
        given = call.arguments | call.clean
        expected = getattr(blas, name)(**copy.deepcopy(given))
        np.testing.assert_equal(routine(**copy.deepcopy(given)), expected)
        with clblas.trace() as launches:
            np.testing.assert_equal(routine(**given), expected)
        assert [(each.family, each.origin) for each in launches] == [("host", "environment")]


@pytest.mark.parametrize("name", [name for name in ON_ARRAYS if FORMS[name].element.prefix in "sc"])
def test_each_routine_turns_at_its_crossover(name, monkeypatch):
    """No call that has enough work may slip past the rule on the way for small ones."""
    form = FORMS[name]
    lengths = even_lengths(form, 1.03 * LEAST_WORK[form.signature.level])
    arguments = host_arguments(form, lengths)
    work, entries = cost_of(form.signature, lengths, reads_output=True)
    routine = with_setting(name, Offload.AUTO, lambda *_: "host")
    monkeypatch.setattr(auto_routine, "attempt", lambda *_: "device")
    for overhead, side in (work - entries, "device"), (work - entries + 1, "host"):
        found = Crossover(overhead, 1), "user"
        monkeypatch.setattr(auto_routine, "crossover_for", lambda *_, found=found: found)
        assert routine(**arguments) == side


def test_a_stored_crossover_weighs_work_against_entries(store, rng, caplog):
    store("gemm", Crossover(2**22, 30))
    square, wide = (np.asfortranarray(random_array(rng, (200, n), FLOAT32)) for n in (200, 4000))
    with clblas.trace() as launches, caplog.at_level(logging.DEBUG, "clblas"):
        assert_close(auto.sgemm(1, square, square), square @ square, FLOAT32, 200)
        auto.sgemm(1, wide[:20].copy("F"), wide, trans_b=1)
        auto.sdot([1], [2])
    assert launches[0].family.startswith("gemm")
    assert [(each.family, each.origin, each.parameters) for each in launches[-2:]] == [
        ("host", "user", {"overhead": 2**22, "entry_cost": 30}),
        ("host", "size", {}),
    ]
    assert [message for message in caplog.messages if "runs on" in message] == [
        "sgemm runs on the device (user)",
        "sgemm runs on the host (user)",
        "sdot runs on the host (size)",
    ]


def test_a_matrix_that_scipy_would_copy_goes_to_the_device(store):
    store("gemv", NEVER)
    a, x = np.ones((600, 600), "f"), np.ones(600, "f")
    assert side_of(auto.sgemv, 1, a, x) == "device"
    assert side_of(auto.sgemv, 1, a.T, x) == ("host", "user")


def test_the_defaults(database, pretend):
    def crossovers(**properties):
        device = pretend(is_cpu=False, shares_host_memory=False, has_float64=True, **properties)
        names = "sgemm", "dgemm", "sgemv", "sgetrf", "dsyevd"
        return [crossover_for(device, FORMS[name])[0] != NEVER for name in names]

    assert crossovers(compute_capability=80) == [True, True, False, True, True]
    assert crossovers(compute_capability=86) == [True, False, False, True, False]


@pytest.mark.parametrize(
    "parameters", [{}, {"overhead": -1}, {"overhead": "x"}, {"never": 0}, {"overhead": 10**400}]
)
def test_a_faulty_entry_gives_way_after_a_warning(database, device, parameters, caplog):
    entry = Entry("crossover_gemv", "float32", "1", parameters)
    store_entries(user_file(device.identity), device.identity, [entry])
    assert crossover_for(device, FORMS["sgemv"])[1] != "user"
    assert "its parameters must be" in caplog.text


@pytest.mark.parametrize("setting", Offload)
def test_device_operands_and_a_queue_always_mean_the_device(setting, queue):
    routine, a = with_setting("sgemm", setting), np.eye(2, dtype="f")
    assert isinstance(routine(1, a, b=clblas.asarray(a)), clblas.Array)
    assert isinstance(routine(1, a, a, 1, clblas.asarray(a)), clblas.Array)
    assert side_of(routine, 1, a, a, queue=queue) == "device"


@pytest.mark.parametrize("setting", [Offload.ALWAYS, Offload.NEVER])
def test_what_a_call_changes_and_refuses_is_the_same_on_both_sides(setting):
    axpy, gemm = (with_setting(name, setting) for name in ("saxpy", "sgemm"))
    y, a = np.ones(4, "f"), np.eye(2, dtype="f")
    assert axpy([1, 1], y[::2]).tolist() == [2, 2]
    assert gemm(1, a, a, 1, y.reshape(2, 2), overwrite_c=1).tolist() == [[2, 1], [1, 2]]
    assert y.tolist() == [1] * 4
    assert axpy([1] * 4, y) is y
    assert y.tolist() == [2] * 4
    with pytest.raises(ValueError, match="sgemm") as caught:
        gemm(1, a, a, 1, np.ones((3, 3), "f"))
    assert not isinstance(caught.value, clblas.Error)


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def laid_out(layout, shape):
    count = np.prod(shape)
    if layout == "unaligned":
        array = np.zeros(4 * count + 1, "B")[1:].view("f").reshape(shape, order="F")
    elif layout == "strided":
        array = np.zeros(2 * count, "f")[::2].reshape(shape, order="F")
    else:
        array = np.zeros(shape, "d" if layout == "float64" else "f", "C" if layout == "C" else "F")
    array[...] = np.arange(count).reshape(shape)
    return array


@pytest.mark.parametrize("kind", [np.asarray, memoryview, Tensor])
@pytest.mark.parametrize("layout", ["F", "C", "strided", "unaligned", "float64"])
def test_the_device_writes_to_an_output_just_where_scipy_does(kind, layout):
    a, x = np.ones((2, 2), "f"), np.ones(4, "f")
    for name, shape, call in (
        ("sgemm", (2, 2), lambda gemm, c: gemm(1, a, a, 1, c, overwrite_c=1)),
        ("sgemm", (2, 2), lambda gemm, c: gemm(1, a, a, 1, c, overwrite_c=0)),
        ("saxpy", (4,), lambda axpy, y: axpy(x, y)),
    ):
        ours, scipys = laid_out(layout, shape), laid_out(layout, shape)
        with clblas.trace() as launches:
            result = call(with_setting(name, Offload.ALWAYS), kind(ours))
        assert launches[0].family != "host"
        assert type(result) is np.ndarray
        np.testing.assert_array_equal(result, call(getattr(blas, name), kind(scipys)), strict=True)
        np.testing.assert_array_equal(ours, scipys)


def test_a_failure_of_the_device_is_redone_only_if_nothing_was_written(monkeypatch, caplog):
    def fail(*_):
        raise clblas.errors.DeviceError("the card has caught fire")

    axpy, y = with_setting("saxpy", Offload.ALWAYS), np.ones(3, "f")
    monkeypatch.setattr(sides, "_reported", set())
    with monkeypatch.context() as patch:
        patch.setattr(Prepared, "run", fail)
        assert [side_of(axpy, [1, 1, 1], y) for _ in range(2)] == [("host", "fallback")] * 2
    assert y.tolist() == [3] * 3
    assert caplog.text.count("caught fire") == 1
    monkeypatch.setattr(HostRun, "results", fail)
    with pytest.raises(clblas.errors.DeviceError, match="caught fire"):
        axpy([1, 1, 1], y)


def test_with_no_device_only_a_large_call_looks_for_one_and_warns_once():
    script = """if True:
        import sys, numpy as np, clblas.auto as blas
        print(blas.ddot([1, 2], [3, 4]), file=sys.stderr)
        for _ in range(2):
            print(blas.ddot(np.ones(2**20), np.ones(2**20)), file=sys.stderr)
    """
    environment = os.environ | {"CLBLAS_DEVICE": "absent", "CLBLAS_OFFLOAD": ""}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    small, warning, *large = done.stderr.decode().splitlines()
    assert (small, large) == ("11.0", ["1048576.0"] * 2)
    assert warning.startswith("BLAS calls stay on the host: no device matches 'absent'")
